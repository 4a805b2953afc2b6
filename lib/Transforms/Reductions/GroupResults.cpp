// The arrays and inames that take a reduction over group axes to its second
// launch.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Realization.h"

namespace mlir::loopy {

/// One work-item combines up to this many results.
static constexpr int64_t mostInSequence = 32;
/// The work-items that combine more, in a kernel with no local axes.
static constexpr int64_t defaultWidth = 128;

FailureOr<GroupResults>
GroupResults::create(Additions &additions, Location loc, ValueRange outer,
                     ValueRange groups, ArrayRef<VariableOp> accumulators) {
  KernelSets &sets = additions.sets;
  GroupResults results(loc);
  for (Value iname : outer)
    if (!asIname(iname).isSequential())
      results.axes.push_back(iname);
  llvm::append_range(results.axes, groups);
  results.groupCount = groups.size();

  if (Value iname = results.box.measure(sets, results.axes))
    return emitError(loc)
           << "cannot reduce over " << quotedNames(groups)
           << " in parallel, because the kernel's arguments do not bound '"
           << nameOf(iname) << "'";
  for (VariableOp accumulator : accumulators)
    results.arrays.push_back(additions.addTemporary(
        loc, accumulator.getName() + "_groups", accumulator.getDtype(),
        AddressSpace::Global, results.box.layout));
  if (failed(results.createInames(additions, outer, groups)))
    return failure();
  // Whatever shares one of the two launches did not ask for its axes.
  for (auto instruction : sets.getKernel().getOps<InstructionOp>())
    if (!instruction.getBarrier())
      instruction.setPartial(true);
  return results;
}

/// The longest local axis 0 that leaves the kernel's groups no larger than they
/// are, or 0 if that is not known.
static int64_t chooseWidth(KernelSets &sets) {
  int64_t width = 0;
  bool hasLocal = false;
  for (InameOp iname : sets.getKernel().getOps<InameOp>()) {
    hasLocal |= iname.isLocal();
    if (iname.hasTag(TagKind::Local) && iname.getTagAttr().getNumber() == 0)
      width = std::max(
          width, constantSpan(sets, sets.instances(iname.getResult()), iname)
                     .value_or(0));
  }
  return hasLocal ? width : defaultWidth;
}

LogicalResult GroupResults::createInames(Additions &additions, ValueRange outer,
                                         ValueRange groups) {
  KernelSets &sets = additions.sets;
  isl::Set points =
      sets.instances(llvm::to_vector(llvm::concat<Value>(outer, groups)));
  std::optional<int64_t> count = constantSpan(sets, points, groups.back());
  if ((!count || *count > mostInSequence) &&
      llvm::none_of(outer, [](Value v) { return asIname(v).isLocal(); }))
    width = chooseWidth(sets);

  for (Value iname : groups)
    inames.push_back(additions.addIname(loc, nameOf(iname) + "_result"));
  if (!width)
    return additions.addDomain(loc, inames, outer,
                               substitute(sets, points, groups, inames));

  Value last = groups.back();
  points = substitute(sets, points, groups.drop_back(),
                      ValueRange(inames).drop_back());
  Value item = additions.addIname(
      loc, nameOf(last) + "_item",
      TagAttr::get(loc.getContext(), TagKind::Local, /*number=*/0));
  points =
      points & isl::le(sets.constant(0), sets.of(item)) &
      isl::lt(sets.of(item), sets.constant(width)) &
      isl::eq(sets.of(last), sets.of(inames.back()) * width + sets.of(item));
  inames.push_back(item);
  return additions.addDomain(loc, inames, outer,
                             isl::projectOut(points, sets.id(last)));
}

void GroupResults::buildStores(OpBuilder &builder,
                               ArrayRef<VariableOp> accumulators) const {
  SmallVector<Value> subscripts = box.buildSubscripts(builder, loc, axes),
                     values;
  for (VariableOp accumulator : accumulators)
    values.push_back(LoadOp::create(builder, loc, accumulator));
  for (auto [value, array] : llvm::zip(values, arrays))
    StoreOp::create(builder, loc, value, array, subscripts);
}

SmallVector<Value> GroupResults::buildLoads(OpBuilder &builder) const {
  SmallVector<Value> values(ArrayRef(axes).drop_back(groupCount));
  llvm::append_range(values, ArrayRef(inames).take_front(groupCount));
  if (width) {
    Value start = arith::MulIOp::create(
        builder, loc, values.back(),
        arith::ConstantIndexOp::create(builder, loc, width));
    values.back() = arith::AddIOp::create(builder, loc, start, inames.back());
  }
  SmallVector<Value> subscripts = box.buildSubscripts(builder, loc, values);
  return llvm::map_to_vector(arrays, [&](VariableOp array) -> Value {
    return LoadOp::create(builder, loc, array, subscripts);
  });
}

} // namespace mlir::loopy
