// Edits of one kernel that are proved one by one, and kept or undone together.

#include "LoopyDialect/Transforms/Transaction.h"
#include "LoopyDialect/Analysis/IslLimit.h"
#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Actions.h"
#include "LoopyDialect/Transforms/Calls.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy {

/// How many temporaries one step may leave in the wrong address space.
static constexpr unsigned maxDeferred = 16;

LogicalResult Transaction::commit() {
  present.reset();
  start.reset();
  undoLog.clear();
  return success();
}

void Transaction::undoOutside(size_t kept) {
  for (; undoLog.size() > kept; undoLog.pop_back())
    undoLog.back()();
}

void Transaction::undo() {
  if (start && start != present)
    start->restore();
  undoOutside(0);
  (void)commit();
}

LogicalResult Transaction::restate(function_ref<LogicalResult()> steps) {
  llvm::SaveAndRestore restating(isRestating, true);
  kernel.getContext()->executeAction<RestateAction>([] {}, {});
  return steps();
}

LogicalResult Transaction::group(StringRef pass,
                                 function_ref<LogicalResult()> steps) {
  llvm::SaveAndRestore name(runningPass,
                            runningPass.empty() ? pass : runningPass);
  if (!present)
    present = std::make_shared<Checkpoint>(kernel);
  if (!start)
    start = present;
  std::shared_ptr<Checkpoint> before = present;
  size_t logged = undoLog.size();
  if (succeeded(withinIslLimit(kernel, steps)))
    return success();
  if (present != before)
    before->restore();
  present = before;
  undoOutside(logged);
  return failure();
}

/// Records which pass made an iname parallel, or moved a temporary.
void Transaction::markChanges(KernelOp before) {
  if (runningPass.empty())
    return;
  DenseMap<StringAttr, std::pair<Attribute, Attribute>> former;
  auto stateOf = [](Operation &op) -> std::pair<Attribute, Attribute> {
    if (auto iname = dyn_cast<InameOp>(op))
      return {iname.isSequential() ? nullptr : iname.getTagAttr(), nullptr};
    auto variable = dyn_cast<VariableOp>(op);
    return {variable ? variable.getSpaceAttr() : nullptr,
            op.getDiscardableAttr(meantSpaceMark)};
  };
  for (Operation &op : *before.getBody())
    if (isa<InameOp, VariableOp>(op))
      former[op.getAttrOfType<StringAttr>("name")] = stateOf(op);
  for (Operation &op : *kernel.getBody()) {
    if (!isa<InameOp, VariableOp>(op))
      continue;
    auto state = stateOf(op);
    if (!(isa<InameOp>(op) ? state.first : state.second))
      op.removeDiscardableAttr(changedByMark);
    else if (former.lookup(op.getAttrOfType<StringAttr>("name")) != state)
      op.setDiscardableAttr(changedByMark,
                            StringAttr::get(getContext(), runningPass));
  }
}

namespace {
/// A kernel as the validator takes it, without rules and calls.
class PlainKernel {
public:
  PlainKernel(KernelOp kernel, Block *module) : kernel(kernel) {
    auto isPlain = [](Operation &op) {
      auto instruction = dyn_cast<InstructionOp>(op);
      return instruction ? instruction.getBody()->empty() ||
                               !isa<CallOp>(instruction.getBody()->back())
                         : !isa<RuleOp>(op);
    };
    if (llvm::all_of(*kernel.getBody(), isPlain))
      return;
    copy = expandedCopy(kernel, module);
    this->kernel = copy && succeeded(inlineAllCalls(*copy)) ? *copy : nullptr;
  }

  /// Null after an error.
  KernelOp kernel;

private:
  OwningOpRef<KernelOp> copy;
};
} // namespace

LogicalResult Transaction::change(function_ref<LogicalResult()> edit) {
  present.reset();
  pinNesting(kernel);
  dropSchedule(kernel);
  return edit();
}

/// Which lanes run as loops follows from the flow, so an edit that is not
/// compared could change it unnoticed.
static void pinUnrolledLanes(KernelOp kernel) {
  if (llvm::none_of(kernel.getOps<InameOp>(),
                    [](InameOp op) { return op.isLane(); }))
    return;
  ThreadDiagnosticHandler quiet(kernel.getContext(), [](Diagnostic &) {});
  PlainKernel plain(kernel, kernel->getBlock());
  if (!plain.kernel)
    return;
  KernelNames names(kernel);
  Execution execution(plain.kernel);
  for (Value lane : execution.getUnrolledLanes())
    if (InameOp iname = names.findIname(nameOf(lane)))
      iname.setTagAttr(tagWithoutLanes(iname));
}

LogicalResult Transaction::rewrite(StringRef pass,
                                   function_ref<LogicalResult()> edit) {
  return group(pass, [&] {
    return change([&] {
      pinUnrolledLanes(kernel);
      return edit();
    });
  });
}

LogicalResult Transaction::apply(StringRef pass, const Twine &action,
                                 function_ref<LogicalResult(Changes &)> edit) {
  return group(pass, [&] {
    KernelOp before = present->getCopy();
    Changes changes;
    if (failed(change([&] { return edit(changes); })) ||
        failed(prove(before, action, changes)))
      return failure();
    markChanges(before);
    for (const Changes::Staging &staging : changes.stagings)
      for (Operation *user : staging.temporary->getUsers())
        user->removeDiscardableAttr(stagedMark);
    return success();
  });
}

/// Gives whether `kernel` has a temporary in `storage`.
static bool setMeantSpace(KernelOp kernel, StringAttr storage,
                          std::optional<AddressSpace> space) {
  bool isFound = false;
  for (VariableOp variable : kernel.getOps<VariableOp>()) {
    if (!variable.isTemporary() || variable.getStorageName() != storage)
      continue;
    isFound = true;
    if (space)
      variable->setDiscardableAttr(
          meantSpaceMark,
          StringAttr::get(kernel.getContext(), stringifyAddressSpace(*space)));
    else
      variable->removeDiscardableAttr(meantSpaceMark);
  }
  return isFound;
}

LogicalResult Transaction::prove(KernelOp before, const Twine &action,
                                 const Changes &changes) {
  for (VariableOp variable : kernel.getOps<VariableOp>())
    if (auto meant = variable->getAttrOfType<StringAttr>(meantSpaceMark);
        meant && (isRestating || symbolizeAddressSpace(meant.getValue()) ==
                                     variable.getSpace()))
      variable->removeDiscardableAttr(meantSpaceMark);
  if (isRestating)
    return success();

  // What cannot be expanded has no result to keep, and lowering will say so.
  std::optional<PlainKernel> old;
  {
    ThreadDiagnosticHandler quiet(getContext(), [](Diagnostic &) {});
    old.emplace(before, kernel->getBlock());
  }
  if (!old->kernel)
    return success();
  PlainKernel now(kernel, kernel->getBlock());
  if (!now.kernel)
    return failure();

  // If only the address space of a temporary stands in the way, a later pass
  // may yet change that. Lowering refuses the kernel if none has.
  std::optional<Violation> violation =
      compareFlow(old->kernel, now.kernel, changes);
  auto isMendedBy = [&](AddressSpace space) {
    StringAttr storage = violation->storage;
    // A moved access was checked against the copies as they are.
    bool isStaged =
        llvm::any_of(changes.stagings, [&](Changes::Staging staging) {
          return !staging.isRecomputed &&
                 staging.temporary.getStorageName() == storage;
        });
    if ((!isStaged && (changes.movesReads || !changes.stagings.empty())) ||
        !storage || !setMeantSpace(kernel, storage, space))
      return false;
    setMeantSpace(now.kernel, storage, space);
    std::optional<Violation> next =
        compareFlow(old->kernel, now.kernel, changes);
    if (next && next->storage == storage)
      return false;
    violation = next;
    return true;
  };
  bool isParallel = llvm::any_of(now.kernel.getOps<InameOp>(),
                                 [](InameOp op) { return !op.isSequential(); });
  for (unsigned count = 0; violation; ++count) {
    Violation current = *violation;
    if (!isParallel || count == maxDeferred ||
        llvm::none_of(std::array{AddressSpace::Private, AddressSpace::Local,
                                 AddressSpace::Global},
                      isMendedBy))
      return refuse(action, current);
  }
  return success();
}

LogicalResult Transaction::refuse(const Twine &action,
                                  const Violation &violation) {
  InFlightDiagnostic error = mlir::emitError(violation.loc);
  if (!runningPass.empty())
    error << "--" << runningPass.str() << ": ";
  error << action.str() << (violation.isCertain ? " would" : " may")
        << " change the result: " << violation.text;
  if (violation.other)
    error.attachNote(violation.other->first)
        << "'" << violation.other->second << "' is here";
  if (!violation.isCertain)
    error.attachNote() << "where data decides, --add-nosync declares that two "
                          "accesses never meet; parallel updates must be "
                          "'atomic'";
  if (!runningPass.empty())
    error.attachNote() << "if the change is meant, the option 'restate' of --"
                       << runningPass.str() << " says so";
  return error;
}

} // namespace mlir::loopy
