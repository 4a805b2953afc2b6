// The cells of a private or local storage that one launch reads and writes.

#include "LaunchCells.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

/// Copies of a variable's handle name its subscripts and its byte offset.
static constexpr unsigned byteCopy = 99, firstAxisCopy = 100;

LaunchCells::LaunchCells(KernelSets &sets, LoopNesting &nesting,
                         const Grid &grid, ArrayRef<const Access *> accesses,
                         bool inBytes)
    : sets(sets), nesting(nesting), grid(grid), accesses(accesses),
      inBytes(inBytes) {
  for (const Access *access : accesses)
    if (access->isWrite)
      writes.insert(access);
}

isl::Set LaunchCells::toElements(const Access &access,
                                 const isl::Set &subscripts) {
  VariableOp variable = access.variable;
  MLIRContext *context = variable.getContext();
  Layout layout = variable.getLayout();
  if (access.isLinear) {
    layout.extents = {layout.getSize(context)};
    layout.strides = {getAffineConstantExpr(1, context)};
  }
  SmallVector<isl::Id> axes;
  isl::Set inside = sets.universe();
  isl::PwAff position = sets.constant(0);
  for (auto [extent, stride] : llvm::zip(layout.extents, layout.getStrides())) {
    isl::PwAff index = sets.of(variable, firstAxisCopy + axes.size());
    axes.push_back(sets.id(variable, firstAxisCopy + axes.size()));
    if (isl::PwAff end = sets.affine(extent, layout.parameters))
      inside = inside & isl::le(sets.constant(0), index) & isl::lt(index, end);
    auto step = dyn_cast<AffineConstantExpr>(stride);
    position = step ? position + index * step.getValue() : isl::PwAff();
  }
  isl::Set elements = isl::toParameters(subscripts, axes) & inside;
  if (!inBytes)
    return isl::toDimensions(elements, axes);
  int64_t size = dtypeSize(variable.getDtype());
  elements =
      elements &
      isl::eq(isl::floorDiv(sets.of(variable, byteCopy), size), position);
  return isl::toDimensions(isl::projectOut(elements, axes),
                           sets.id(variable, byteCopy));
}

/// The parameter for the index along a hardware axis. It belongs to no value.
static isl::PwAff hardwareIndex(KernelSets &sets, TagAttr tag) {
  return isl::own(isl_pw_aff_param_on_domain_id(
      sets.universe().release(),
      isl_id_alloc(sets.getContext().get(), tag.str().c_str(), nullptr)));
}

Estimate LaunchCells::cellsOf(const Access &access) {
  auto [entry, isNew] = knownCells.try_emplace(&access);
  if (!isNew)
    return entry->second;
  Estimate cells = footprint(sets, access);
  cells.set = toElements(access, cells.set) & sets.assumptions();
  InstructionOp instruction = access.instruction;
  bool isPrivate =
      VariableOp(access.variable).getEffectiveSpace() == AddressSpace::Private;
  for (const Grid::Axis &axis : grid.getAxes())
    if (Value iname = axis.inameAmong(instruction.getWithin());
        iname && (isPrivate || !axis.isLocal()))
      cells.set = cells.set &
                  isl::eq(hardwareIndex(sets, axis.tag),
                          grid.copyIndex(iname, VariableOp(access.variable)));
  return entry->second = cells;
}

static bool sharesCondition(InstructionOp writer, InstructionOp reader) {
  return !writer.getCondition() ||
         (reader.getCondition() &&
          areEquivalent(writer.getCondition(), reader.getCondition()));
}

bool LaunchCells::plainlyCovers(const Access &write, const Access &read) {
  InstructionOp writer = write.instruction, reader = read.instruction;
  return haveSameAxes(write, read) && sharesCondition(writer, reader) &&
         llvm::all_of(writer.getWithin(),
                      [&](Value iname) { return reader.isWithin(iname); }) &&
         llvm::equal(write.indices, read.indices, areEquivalent) &&
         sets.getOrder().precedes(writer, reader);
}

/// Whether `write` touches all of its estimated cells whenever `read` happens:
/// whatever data decides about the one, it decides about the other.
bool LaunchCells::happensWith(const Access &write, const Access &read) {
  InstructionOp writer = write.instruction, reader = read.instruction;
  if (cellsOf(write).isExact)
    return true;
  auto own = llvm::filter_to_vector(
      writer.getWithin(), [&](Value iname) { return !reader.isWithin(iname); });
  return (sharesCondition(writer, reader) ||
          sets.condition(writer.getCondition()).isExact) &&
         sets.dataParameters(own).empty() &&
         llvm::all_of(write.indices,
                      [&](Value index) { return bool(sets.affine(index)); });
}

LaunchCells::ExposedRead LaunchCells::expose(const Access &read) {
  SmallVector<Value> inames = read.getInames();
  Estimate all = cellsOf(read);
  isl::Set possible = sets.rename(all.set, inames, 1), certain = possible;
  writes.anyConflicting(read, [&](const Access &write) {
    isl::Set covered = isl::projectOut(
        cellsOf(write).set & nesting.happensBefore(write, read) &
            sameIteration(sets, grid.getHostLoops()),
        sets.ids(write.getInames()));
    if (happensWith(write, read))
      possible = possible - covered;
    // A read whose elements depend on data may want just the written ones.
    certain =
        all.isExact
            ? certain - covered
            : certain &
                  (sets.universe() -
                   isl::own(isl_set_params((certain & covered).release())));
    return isl::isEmpty(possible) == isl::Answer::Yes;
  });
  SmallVector<isl::Id> instance = sets.ids(inames, 1);
  return {&read, isl::projectOut(possible, instance),
          isl::projectOut(certain, instance), all.isExact};
}

SmallVector<LaunchCells::ExposedRead, 0> LaunchCells::findExposedReads() {
  SmallVector<ExposedRead, 0> reads;
  for (const Access *read : accesses) {
    if (read->isWrite || writes.anyConflicting(*read, [&](const Access &write) {
          return plainlyCovers(write, *read);
        }))
      continue;
    ExposedRead exposed = expose(*read);
    if (isl::isEmpty(exposed.cells) != isl::Answer::Yes)
      reads.push_back(exposed);
  }
  return reads;
}

bool LaunchCells::mayWrite(const isl::Set &cells) {
  return llvm::any_of(writes.all(), [&](const Access *write) {
    return isl::isEmpty(cellsOf(*write).set & cells) != isl::Answer::Yes;
  });
}

isl::Set LaunchCells::withoutWritten(isl::Set cells) {
  for (const Access *write : writes.all())
    cells = cells -
            isl::projectOut(cellsOf(*write).set, sets.ids(write->getInames()));
  return cells;
}

static SmallVector<isl::Id> hardwareIndicesOf(const isl::Set &cells) {
  return llvm::filter_to_vector(isl::usedParameters(cells), [](isl::Id id) {
    return !isl_id_get_user(id.get());
  });
}

bool LaunchCells::mayWriteElsewhere(const isl::Set &cells,
                                    const ExposedRead &read) {
  isl::Set elements = isl::projectOut(cells, hardwareIndicesOf(cells));
  return llvm::any_of(writes.all(), [&](const Access *write) {
    isl::Set written = cellsOf(*write).set;
    return llvm::all_of(
               hardwareIndicesOf(written),
               [&](isl::Id axis) { return isl::uses(read.cells, axis); }) &&
           isl::isEmpty(written & elements) != isl::Answer::Yes;
  });
}

bool LaunchCells::overwrites(const isl::Set &cells) {
  ArrayRef<Value> loops = grid.getHostLoops();
  isl::Set rest = cells & sets.withoutData(sets.instances(loops));
  for (const Access *write : writes.all()) {
    SmallVector<Value> inner = write->getInames();
    llvm::erase_if(inner,
                   [&](Value v) { return llvm::is_contained(loops, v); });
    if (Estimate written = cellsOf(*write); written.isExact)
      rest = rest - isl::projectOut(written.set, sets.ids(inner));
  }
  return isl::isEmpty(rest) == isl::Answer::Yes;
}

} // namespace mlir::loopy
