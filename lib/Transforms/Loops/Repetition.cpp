// Decides whether instructions may run more often, or over other points.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Legality.h"

namespace mlir::loopy {

AddressSpace spaceImpliedBy(const Access &write) {
  VariableOp variable = write.variable;
  if (!variable.isTemporary() || variable.getSpace())
    return variable.getEffectiveSpace();
  auto usesAll = [&](bool (InameOp::*isOfKind)()) {
    auto inames = llvm::filter_to_vector(
        write.getInames(), [&](Value v) { return (asIname(v).*isOfKind)(); });
    return !inames.empty() && llvm::all_of(inames, [&](Value iname) {
      return isSubscriptedBy(write, iname);
    });
  };
  if (usesAll(&InameOp::isGroup))
    return AddressSpace::Global;
  return usesAll(&InameOp::isLocal) ? AddressSpace::Local
                                    : AddressSpace::Private;
}

LogicalResult checkSamePoints(KernelSets &sets, InstructionOp instruction,
                              ValueRange inames, const isl::Set &before,
                              const isl::Set &after, const Twine &action) {
  if (isl_set_plain_is_equal(before.get(), after.get()) == isl_bool_true)
    return success();
  isl::Set differing =
      ((before - after) | (after - before)) & sets.assumptions();
  if (isl::isEmpty(differing) == isl::Answer::Yes)
    return success();
  isl::Set whileBothRun = differing &
                          isl::projectOut(before, sets.ids(inames)) &
                          isl::projectOut(after, sets.ids(inames));
  isl::Answer onlyIfEmpty = isl::isEmpty(whileBothRun);
  if (onlyIfEmpty == isl::Answer::GaveUp)
    return reportHardDomain(sets.getKernel(), inames);
  bool isWarning = onlyIfEmpty == isl::Answer::Yes &&
                   isl::isEmpty(before & after) == isl::Answer::No;
  if (onlyIfEmpty == isl::Answer::No)
    differing = whileBothRun;
  bool isLost = isl::isEmpty(differing & before) == isl::Answer::No;
  Witness witness(sets, isLost ? differing & before : differing);
  std::string iteration = witness.iteration(inames);
  InFlightDiagnostic report = isWarning ? emitWarning(instruction.getLoc())
                                        : emitError(instruction.getLoc());
  report << action << (isWarning ? " changes" : " would change")
         << " the result" << (isWarning ? " if a domain is empty" : "") << ": '"
         << instruction.getName() << "' would "
         << (isLost ? "no longer" : "also") << " run"
         << (iteration.empty() ? "" : " at ") << iteration
         << witness.arguments();
  report.attachNote() << "--assume can rule such arguments out";
  return success(isWarning);
}

namespace {

/// Judges the repetition of some instructions in one loop.
class Repetition {
public:
  Repetition(Dependences &flow, const SetVector<InstructionOp> &repeated,
             Value loop)
      : flow(flow), sets(flow.getSets()), repeated(repeated), loop(loop) {}

  LogicalResult check(const Twine &action);

private:
  bool isInLoop(const Access &access) const {
    return repeated.contains(access.instruction) ||
           llvm::is_contained(access.getInames(), loop);
  }
  bool hasOwnCopy(const Access &write) const;
  bool isHarmless(const Access &write, const Access &other);
  LogicalResult checkPair(const Access &write, const Access &other,
                          const Twine &action);
  LogicalResult checkPoints(InstructionOp instruction, const Twine &action);

  Dependences &flow;
  KernelSets &sets;
  const SetVector<InstructionOp> &repeated;
  Value loop;
};

} // namespace

/// Whether each iteration of the loop writes to memory of its own.
bool Repetition::hasOwnCopy(const Access &write) const {
  InameOp iname = asIname(loop);
  return iname.isHardware() &&
         spaceImpliedBy(write) <
             (iname.isLocal() ? AddressSpace::Local : AddressSpace::Global);
}

bool Repetition::isHarmless(const Access &write, const Access &other) {
  auto isRepeated = [&](InstructionOp op) { return repeated.contains(op); };
  bool repeatsWrite = isRepeated(write.instruction);
  bool repeatsOther = isRepeated(other.instruction);
  if ((!repeatsWrite && !repeatsOther) || !isInLoop(write) ||
      !isInLoop(other) || (repeatsWrite && hasOwnCopy(write)))
    return true;
  if (other.isWrite)
    return repeatsWrite && repeatsOther;
  if (repeatsOther)
    return repeatsWrite && flow.isFreshlyWritten(other, isRepeated);
  return sets.getOrder().precedes(write.instruction, other.instruction);
}

LogicalResult Repetition::checkPair(const Access &write, const Access &other,
                                    const Twine &action) {
  if (isHarmless(write, other))
    return success();
  Estimate conflicts = findConflicts(sets, write, other);
  isl::Answer areApart = isl::isEmpty(conflicts.set);
  if (areApart == isl::Answer::Yes)
    return success();
  InstructionOp writer = write.instruction, second = other.instruction;
  InFlightDiagnostic error =
      emitError((repeated.contains(writer) ? writer : second).getLoc());
  bool isProved = conflicts.isExact && areApart == isl::Answer::No;
  error << action << (isProved ? " would" : " may") << " change the result: '"
        << second.getName() << (other.isWrite ? "' writes '" : "' reads '")
        << VariableOp(other.variable).getName() << "', which ";
  if (writer == second)
    error << "it";
  else
    error << "'" << writer.getName() << "'";
  return error << " writes in each iteration of '" << nameOf(loop) << "'";
}

/// The loop may skip points only if nothing outside it sees the results.
LogicalResult Repetition::checkPoints(InstructionOp instruction,
                                      const Twine &action) {
  if (llvm::all_of(writtenVariables(instruction), [&](Value variable) {
        return asVariable(variable).isTemporary() &&
               llvm::all_of(flow.accessesTo(asVariable(variable)),
                            [&](const Access &a) { return isInLoop(a); });
      }))
    return success();
  SmallVector<Value> once = instruction.getWithin();
  llvm::erase(once, loop);
  SmallVector<Value> often = once;
  often.push_back(loop);
  isl::Set alone = sets.instances(once);
  isl::Set inLoop = isl::projectOut(sets.instances(often), sets.id(loop));
  if (instruction.isWithin(loop))
    std::swap(alone, inLoop);
  return checkSamePoints(sets, instruction, once, alone, inLoop, action);
}

LogicalResult Repetition::check(const Twine &action) {
  for (InstructionOp instruction : repeated) {
    for (Value bound : sets.dataParameters(loop))
      if (writtenVariables(instruction).contains(bound))
        return emitError(instruction.getLoc())
               << action << " is not possible: '" << instruction.getName()
               << "' writes '" << nameOf(bound) << "', which bounds '"
               << nameOf(loop) << "'";
    if (failed(checkPoints(instruction, action)))
      return failure();
  }
  return flow.forEachPair([&](const Access &write, const Access &other) {
    return checkPair(write, other, action);
  });
}

LogicalResult checkRepeatable(KernelOp kernel,
                              ArrayRef<InstructionOp> instructions,
                              ValueRange inames, const Twine &action) {
  if (instructions.empty())
    return success();
  OwningOpRef<KernelOp> copy = expandedCopy(kernel);
  if (!copy)
    return failure();
  KernelNames names(*copy);
  SetVector<InstructionOp> repeated;
  for (InstructionOp instruction : instructions)
    repeated.insert(names.findInstruction(instruction.getName()));
  Dependences flow(*copy);
  return success(llvm::all_of(inames, [&](Value iname) {
    return succeeded(Repetition(flow, repeated, names.findIname(nameOf(iname)))
                         .check(action));
  }));
}

} // namespace mlir::loopy
