// Turns reductions into accumulators and plain instructions.

#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Analysis/Collectives.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Collectives.h"
#include "LoopyDialect/Transforms/ReductionPasses.h"
#include "LoopyDialect/Transforms/Reductions.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "Realizer.h"

namespace mlir::loopy {

static bool hasReduction(InstructionOp instruction) {
  bool found = false;
  walkThroughRules(instruction,
                   [&](Operation *op) { found |= isa<ReduceOp, ScanOp>(op); });
  return found;
}

LogicalResult checkAxes(KernelSets &sets, CollectiveOpInterface op) {
  for (Value value : op.getCollectedInames()) {
    InameOp iname = asIname(value);
    std::string obstacle =
        iname.isHardware()
            ? findAxisObstacle(sets, op, value, iname.getTagAttr())
            : "";
    if (obstacle.empty())
      continue;
    InFlightDiagnostic error = emitError(op.getLoc());
    error << (op.givesPrefixes() ? "cannot scan along '"
                                 : "cannot reduce over '")
          << iname.getName() << "', which is " << iname.getTagAttr().str()
          << ", because " << obstacle;
    if (StringRef(obstacle).ends_with("bound"))
      error.attachNote() << "split it, and tag the inner iname";
    return error;
  }
  return success();
}

/// One reduction takes its terms by groups, then by work-items, the lowest axis
/// fastest, and then in a loop. If the order matters and is another one, this
/// cuts it into nested reductions.
static void nestInOrder(ReduceOp reduce) {
  SmallVector<Value> inames = reduce.getInames();
  if (!needsOrder(reduce) ||
      llvm::none_of(inames, [](Value v) { return asIname(v).isHardware(); }))
    return;
  auto mayPrecede = [](InameOp a, InameOp b) {
    return a.isGroup() || (a.isLocal() && !b.isGroup() &&
                           (!b.isLocal() || a.getTagAttr().getNumber() >
                                                b.getTagAttr().getNumber()));
  };
  ArrayRef<Value> rest = inames;
  for (size_t count = 1; count < rest.size(); ++count)
    if (!mayPrecede(asIname(rest[count - 1]), asIname(rest[count]))) {
      nestReduction(reduce, rest.take_front(count), rest.drop_front(count));
      rest = rest.drop_front(std::exchange(count, 0));
    }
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

  auto parts = realizeScans(kernel, chosen, races == Races::Refuse);
  if (failed(parts) ||
      (within.empty() && failed(separateLoopsAtReductions(kernel))))
    return failure();
  // Realizing a scan may erase what only served to compute its terms.
  DenseSet<InstructionOp> wanted(llvm::from_range,
                                 llvm::concat<InstructionOp>(chosen, *parts));
  chosen = kernel.list<InstructionOp>();
  llvm::erase_if(chosen,
                 [&](InstructionOp op) { return !wanted.contains(op); });
  for (InstructionOp instruction : chosen) {
    SmallVector<ReduceOp> reductions;
    instruction.walk([&](ReduceOp reduce) { reductions.push_back(reduce); });
    llvm::for_each(reductions, nestInOrder);
  }

  Additions additions(kernel);
  SmallVector<ReduceOp> outerFirst;
  DenseMap<Operation *, SmallVector<ReduceOp>> innerFirst;
  for (InstructionOp instruction : chosen)
    instruction->walk([&](Operation *op, const WalkStage &stage) {
      auto reduce = dyn_cast<ReduceOp>(op);
      if (!reduce || (!within.empty() && op->getParentOfType<ReduceOp>()))
        return;
      if (stage.isBeforeAllRegions())
        outerFirst.push_back(reduce);
      if (stage.isAfterAllRegions())
        innerFirst[instruction].push_back(reduce);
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
      if (arguments.truth("automagic-scans-ok")) {
        ThreadDiagnosticHandler quiet(edit.getContext(), [](Diagnostic &) {});
        auto reducing = llvm::filter_to_vector(
            within.empty() ? edit.getKernel().list<InstructionOp>() : within,
            hasReduction);
        if (!reducing.empty())
          (void)convertToScan(edit, {}, reducing);
      }
      return realizeReduction(edit, within);
    },
    [](Arguments &arguments) {
      return llvm::all_of(arguments.texts("insn-id-filter"), [&](StringRef id) {
        return arguments.getNames().findInstruction(id);
      });
    }};

} // namespace mlir::loopy
