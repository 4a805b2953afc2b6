// Turns reductions into accumulators and plain instructions.

#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/ReductionPasses.h"
#include "LoopyDialect/Transforms/Reductions.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "Realizer.h"

namespace mlir::loopy {

static bool hasReduction(InstructionOp instruction) {
  bool found = false;
  walkThroughRules(instruction,
                   [&](Operation *op) { found |= isa<ReduceOp>(op); });
  return found;
}

static LogicalResult checkAxes(KernelSets &sets, ReduceOp reduce) {
  SmallVector<Value> inames = enclosingInames(reduce);
  llvm::append_range(inames, reduce.getInames());
  for (Value value : reduce.getInames()) {
    InameOp iname = asIname(value);
    if (!iname.isHardware())
      continue;
    auto refuse = [&] {
      return emitError(reduce.getLoc())
             << "cannot reduce over '" << iname.getName() << "', which is "
             << iname.getTagAttr().str() << ", because ";
    };
    if (iname.hasTag(TagKind::LocalAuto))
      return refuse() << "it has no axis yet";
    if (isSegmented(reduce.getKind()))
      return refuse() << "a segmented reduction runs in sequence";
    for (Value other : inames)
      if (other != value && asIname(other).getTagAttr() == iname.getTagAttr())
        return refuse() << "'" << nameOf(other) << "' has that axis too";
    auto fixed = llvm::filter_to_vector(inames, [&](Value other) {
      return other == value || !llvm::is_contained(reduce.getInames(), other);
    });
    if (iname.isLocal() && !constantSpan(sets, sets.instances(fixed), value)) {
      InFlightDiagnostic error = refuse() << "its length has no constant bound";
      error.attachNote() << "split it, and tag the inner iname";
      return error;
    }
  }
  return success();
}

/// Realizing puts a reduction and its store into separate instructions, where a
/// race between them would pass for an order.
static LogicalResult checkInputs(KernelOp kernel,
                                 ArrayRef<InstructionOp> instructions) {
  auto suspects = llvm::filter_to_vector(instructions, [](InstructionOp op) {
    auto isRead = [read = readVariables(op)](Value target) {
      return read.contains(target) || asVariable(target).getBaseStorage();
    };
    return llvm::any_of(writtenVariables(op), isRead) &&
           !llvm::all_of(op.getWithin(),
                         [](Value v) { return asIname(v).isSequential(); });
  });
  if (suspects.empty() || kernel.skipsCheck("races"))
    return success();
  Execution execution(kernel);
  KernelChecker checker(execution);
  return success(llvm::all_of(suspects, [&](InstructionOp op) {
    return succeeded(checker.checkReductionInputs(op));
  }));
}

/// Realizes the reductions of the instructions `within`, or of all if none.
static LogicalResult realize(KernelOp kernel, ArrayRef<InstructionOp> within,
                             Races races) {
  auto chosen = llvm::filter_to_vector(
      kernel.getOps<InstructionOp>(), [&](InstructionOp instruction) {
        return (within.empty() || llvm::is_contained(within, instruction)) &&
               hasReduction(instruction);
      });
  if (chosen.empty())
    return success();
  dropSchedule(kernel);
  if (!kernel.getOps<RuleOp>().empty()) {
    for (InstructionOp instruction : chosen)
      if (failed(expandRuleUses(instruction)) ||
          failed(instruction.verifyRegions()))
        return failure();
    eraseUnusedRules(kernel);
  }
  if (races == Races::Refuse && failed(checkInputs(kernel, chosen)))
    return failure();

  Additions additions(kernel);
  SmallVector<ReduceOp> outerFirst;
  DenseMap<Operation *, SmallVector<ReduceOp>> innerFirst;
  for (InstructionOp instruction : chosen)
    instruction->walk([&](Operation *op, const WalkStage &stage) {
      auto reduce = dyn_cast<ReduceOp>(op);
      if (!reduce || (!within.empty() && op->getParentOfType<ReduceOp>()))
        return;
      (stage.isBeforeAllRegions() ? outerFirst : innerFirst[instruction])
          .push_back(reduce);
    });
  for (ReduceOp reduce : outerFirst)
    if (failed(checkAxes(additions.sets, reduce)))
      return failure();
  if (failed(assignReductionLoops(additions, outerFirst)))
    return failure();

  Realizer realizer(additions);
  InstructionOrder order(kernel);
  for (InstructionOp instruction : order.getSorted())
    if (auto found = innerFirst.find(instruction); found != innerFirst.end())
      if (failed(realizer.realize(instruction, found->second)))
        return failure();
  return success();
}

LogicalResult realizeReductions(KernelOp kernel, Races races) {
  return realize(kernel, {}, races);
}

FailureOr<SmallVector<InstructionOp>>
realizeReduction(Transaction &edit, ArrayRef<InstructionOp> within) {
  for (InstructionOp instruction : within)
    if (!hasReduction(instruction))
      return emitError(instruction.getLoc())
             << "instruction '" << instruction.getName()
             << "' has no reduction";
  return edit.collect<InstructionOp>([&] {
    return edit.rewrite("realize-reduction", [&] {
      return realize(edit.getKernel(), within, Races::Refuse);
    });
  });
}

const Transformation RealizeReductionTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<InstructionOp> within;
      for (const std::string &id : arguments.texts("insn-id-filter"))
        if (!within.emplace_back(arguments.getNames().requireInstruction(id)))
          return failure();
      return realizeReduction(edit, within);
    },
    [](Arguments &arguments) {
      return llvm::all_of(arguments.texts("insn-id-filter"), [&](StringRef id) {
        return arguments.getNames().findInstruction(id);
      });
    }};

} // namespace mlir::loopy
