// Checks that the memory of a machine gives a kernel the flow that it means.
//
// The two differ where a temporary's address space is not the meant one, and
// where a reader lacks an axis along which the writers have copies: it means to
// see them all, but has only one.

#include "LoopyDialect/Analysis/Bounds.h"
#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Analysis/Collectives.h"
#include "LoopyDialect/Analysis/Validator.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Names.h"

namespace mlir::loopy {

using isl::Answer;
using isl::own;

static constexpr unsigned reader = Flow::reader;
/// The copy of an axis' first iname that stands for the reader's index there.
static constexpr unsigned place = 3;

namespace {

/// The reads of one launch.
class CopyCheck {
public:
  CopyCheck(Execution &execution, LaunchOp launch)
      : execution(execution), sets(execution.getSets()), grid(sets, launch),
        members(llvm::from_range, instructionsUnder(launch)) {}

  LogicalResult run();

private:
  bool isPlain(const Access &read, const Copies &copies);
  isl::Set sameCopy(const Copies &copies, const Access &write, unsigned copy,
                    const Access &read);
  isl::Set findPlaces(const Copies &copies, const Access &read);
  LogicalResult check(const Access &read, const Copies &copies);

  Execution &execution;
  KernelSets &sets;
  Grid grid;
  SetVector<InstructionOp> members;
};

} // namespace

bool CopyCheck::isPlain(const Access &read, const Copies &copies) {
  InstructionOp user = read.instruction;
  if (execution.meantSpaceOf(read.variable) != execution.spaceOf(read.variable))
    return false;
  // A reduction across the group does read every copy.
  bool combines = llvm::any_of(read.op->getUsers(), spansGroup);
  return copies.axes.empty() ||
         !execution.anyWrite(read, [&](const Access &write) {
           InstructionOp writer = write.instruction;
           return members.contains(writer) &&
                  llvm::any_of(writer.getWithin(), [&](Value iname) {
                    TagAttr tag = asIname(iname).getTagAttr();
                    if (user.isWithin(iname) ||
                        !llvm::is_contained(copies.axes, tag))
                      return false;
                    return Grid::Axis{tag}.inameAmong(user.getWithin())
                               ? !grid.getHostLoops().empty()
                               : !(combines && asIname(iname).isLocal());
                  });
         });
}

isl::Set CopyCheck::sameCopy(const Copies &copies, const Access &write,
                             unsigned copy, const Access &read) {
  if (!members.contains(write.instruction))
    return execution.sameCopy(copies, write.getInames(), copy, read.getInames(),
                              reader);
  isl::Set same = execution.sameCopy({{}, copies.inames}, write.getInames(),
                                     copy, read.getInames(), reader);
  for (const Grid::Axis &axis : grid.getAxes()) {
    if (!llvm::is_contained(copies.axes, axis.tag))
      continue;
    isl::PwAff index = sets.of(axis.inames.front(), place);
    auto isAt = [&](const Access &access, unsigned as) {
      InstructionOp op = access.instruction;
      Value iname = axis.inameAmong(op.getWithin());
      if (!iname)
        return axis.runsOnce(op) ? isl::eq(index, sets.constant(0))
                                 : sets.universe();
      return sets.rename(
          isl::eq(index, sets.of(iname) - grid.lowerBound(iname)),
          op.getWithin(), as);
    };
    same = same & isAt(write, copy) & isAt(read, reader);
  }
  return same;
}

/// The indices at which `read` runs, along the axes of `copies`.
isl::Set CopyCheck::findPlaces(const Copies &copies, const Access &read) {
  isl::Set places = sets.universe();
  for (const Grid::Axis &axis : grid.getAxes())
    if (llvm::is_contained(copies.axes, axis.tag)) {
      isl::PwAff index = sets.of(axis.inames.front(), place);
      places = places & isl::le(sets.constant(0), index) &
               isl::lt(index, axis.extent);
    }
  return sets.rename(places, grid.getHostLoops(), reader) &
         sameCopy(copies, read, reader, read);
}

static LogicalResult report(Execution &execution, const Access &write,
                            const Access &read, const isl::Set &pairs,
                            bool isLost) {
  KernelSets &sets = execution.getSets();
  VariableOp variable = read.variable;
  AddressSpace space = execution.spaceOf(variable);
  SmallVector<Value> parallel =
      llvm::filter_to_vector(write.getInames(), [](Value iname) {
        return !asIname(iname).isSequential();
      });
  bool isTooWide = !isLost || space > execution.meantSpaceOf(variable);
  bool hasExample = isl::isEmpty(pairs) == Answer::No;
  std::string example;
  if (hasExample) {
    Witness witness(sets, pairs);
    parallel = differingInames(witness, parallel, 0, reader);
    example = ": " + describeAccess(witness, write, 0, true) + " and " +
              describeAccess(witness, read, reader, true) + " " +
              witness.element(variable) + witness.arguments();
  }
  StringRef verb = hasExample && findConflicts(sets, write, read).isExact
                       ? "flows"
                       : "may flow";
  InFlightDiagnostic error = emitError(read.op->getLoc());
  if (isTooWide)
    error << "the iterations of " << quotedNames(parallel) << " share '"
          << variable.getName() << "', but each needs its own" << example;
  else
    error << "each work"
          << (space == AddressSpace::Private ? "-item" : " group")
          << " has its own '" << variable.getName() << "', but a value " << verb
          << " through it across the parallel " << quotedNames(parallel)
          << example;
  error.attachNote(write.op->getLoc())
      << (isTooWide ? "leave the iname sequential, or use "
                      "--privatize-temporaries-with-inames"
                    : "leave the iname sequential, or share the temporary with "
                      "--set-temporary-address-space");
  parallel.push_back(variable);
  blamePasses(error, parallel);
  return error;
}

LogicalResult CopyCheck::check(const Access &read, const Copies &copies) {
  FlowOptions meant, real;
  meant.isHidden = real.isHidden = [&](const Access &write) {
    return declareNosync(write, read);
  };
  real.sameCopy = [&](const Access &write, unsigned copy) {
    return sameCopy(copies, write, copy, read);
  };
  Flow should = execution.flowInto(read, meant);
  Flow is = execution.flowInto(read, real);
  isl::Set places = findPlaces(copies, read);
  for (bool isLost : {true, false})
    for (const auto &[write, pairs] : (isLost ? should : is).sources) {
      // Work-items that store the same value are one source.
      SmallVector<Value> idle, used = execution.valueInames(*write);
      for (Value iname : write->getInames())
        if (!llvm::is_contained(used, iname) &&
            !asIname(iname).isSequential() && footprint(sets, *write).isExact)
          idle.push_back(iname);
      isl::Set other = (isLost ? is : should).from(write);
      isl::Set differing =
          (pairs & places) - isl::projectOut(other, sets.ids(idle));
      if (isl::isEmpty(differing) != Answer::Yes)
        return report(execution, *write, read, differing, isLost);
    }
  return success();
}

/// What writes shared memory outside an axis runs once, and so fills one copy.
static LogicalResult checkTargets(const Grid &grid, InstructionOp instruction) {
  for (const Grid::Axis &axis : grid.getAxes())
    for (Value target : axis.runsOnce(instruction)
                            ? writtenVariables(instruction)
                            : SetVector<Value>())
      if (asVariable(target).getEffectiveSpace() <
          (axis.isLocal() ? AddressSpace::Local : AddressSpace::Global)) {
        InFlightDiagnostic error = emitError(instruction.getLoc());
        error << "'" << instruction.getName()
              << "' writes memory that is shared along " << axis.tag.str()
              << ", and also '" << nameOf(target) << "', which is not";
        error.attachNote() << "give its targets one address space with "
                              "--set-temporary-address-space";
        return error;
      }
  return success();
}

LogicalResult CopyCheck::run() {
  for (InstructionOp instruction : members)
    if (failed(checkTargets(grid, instruction)))
      return failure();
  DenseMap<StringAttr, Copies> known;
  for (InstructionOp instruction : members)
    for (const Access &read : execution.getAccesses().of(instruction)) {
      VariableOp variable = read.variable;
      if (read.isWrite || !variable.isTemporary())
        continue;
      auto [entry, isNew] = known.try_emplace(variable.getStorageName());
      if (isNew)
        entry->second =
            execution.copiesOf(variable, execution.spaceOf(variable));
      if (!isPlain(read, entry->second) &&
          (!execution.isUpdate(read) || keepsOldValue(read)) &&
          failed(check(read, entry->second)))
        return failure();
    }
  return success();
}

LogicalResult checkCopies(Execution &execution) {
  WalkResult result =
      execution.getKernel().getSchedule().walk([&](LaunchOp launch) {
        return WalkResult(CopyCheck(execution, launch).run());
      });
  return failure(result.wasInterrupted());
}

/// Explains a read that finds no value in `instances`.
static LogicalResult reportUnwritten(Execution &execution, const Access &read,
                                     const isl::Set &instances) {
  KernelSets &sets = execution.getSets();
  FlowOptions anyCopy;
  anyCopy.sameCopy = [&](const Access &, unsigned) { return sets.universe(); };
  for (const auto &[write, pairs] : execution.flowInto(read, anyCopy).sources)
    if (isl::isEmpty(pairs & instances) == Answer::No)
      return report(execution, *write, read, pairs & instances,
                    /*isLost=*/true);
  VariableOp variable = read.variable;
  Witness witness(sets,
                  footprint(sets, read).set &
                      sets.rename(instances, read.getInames(), 0, reader));
  InFlightDiagnostic error = emitError(read.op->getLoc());
  error << "nothing has written the temporary '" << variable.getName()
        << "' when " << describeAccess(witness, read, 0, true) << " "
        << witness.element(variable) << witness.arguments();
  error.attachNote(variable.getLoc())
      << "give it a value first, or let the loop that writes it end before "
         "this one starts";
  return error;
}

/// Each width of a base storage has memory of its own.
static LogicalResult checkWidths(Execution &execution, const Access &read) {
  VariableOp variable = read.variable;
  auto widthOf = [](VariableOp op) {
    return dtypeSize(op.getDtype()) / (isa<ComplexType>(op.getDtype()) ? 2 : 1);
  };
  if (!variable.getBaseStorage() ||
      llvm::all_of(
          execution.flowInto(read).sources, [&](const Flow::Source &source) {
            return widthOf(source.write->variable) == widthOf(variable);
          }))
    return success();
  return emitError(variable.getLoc())
         << "'" << variable.getName()
         << "' reads what a type of another width wrote to the base storage '"
         << *variable.getBaseStorage() << "', which is not supported";
}

FailureOr<SmallVector<const Access *>> checkUnwritten(Execution &execution) {
  SmallVector<const Access *> unsure;
  for (InstructionOp op : execution.getKernel().getOps<InstructionOp>())
    for (const Access &read : execution.getAccesses().of(op)) {
      VariableOp variable = read.variable;
      if (read.isWrite || !variable.isTemporary() ||
          execution.isCovered(read, execution.copiesOf(variable)))
        continue;
      isl::Set instances = execution.unwritten(read);
      KernelSets &sets = execution.getSets();
      if (execution.reachesOutput(read, instances) &&
          !isLeftToArguments(sets, evaluatedInstances(sets, read.op).set,
                             instances))
        return reportUnwritten(execution, read, instances);
      if (failed(checkWidths(execution, read)))
        return failure();
      unsure.push_back(&read);
    }
  return unsure;
}

} // namespace mlir::loopy
