// The verifiers that look at a whole instruction, rule, schedule or kernel.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "LoopyDialect/Dialect/Names.h"
#include "Verify.h"

namespace mlir::loopy {

static bool isExpressionOp(Operation *op) {
  return isa<LoadOp, ReduceOp, ApplyOp, ModOp, MathOp, RandomOp, YieldOp,
             scf::IfOp, scf::YieldOp>(op) ||
         isa_and_present<arith::ArithDialect, math::MathDialect,
                         complex::ComplexDialect>(op->getDialect());
}

static LogicalResult verifyExpressionOp(Operation *op) {
  if (!isExpressionOp(op))
    return op->emitOpError("cannot be part of an expression");
  for (Type type : op->getResultTypes())
    if (dtypeName(type).empty())
      return op->emitOpError("has the unsupported type ") << type;
  return success();
}

static bool endsInYield(Block &block) {
  return !block.empty() && isa<YieldOp>(block.back()) &&
         block.back().getNumOperands() == 1;
}

/// Checks that `op` reads only inames whose loops are around it.
static LogicalResult verifyInameUses(Operation *op, InstructionOp instruction) {
  for (OpOperand &use : op->getOpOperands()) {
    Value iname = use.get();
    if (!isa<IndexType>(iname.getType()) || !asIname(iname))
      continue;
    bool isInside = llvm::is_contained(enclosingInames(op), iname);
    if (!isInside && failed(verifyDefinition(iname)))
      return failure();
    if (!isValueUse(use) && isInside && isa<ReduceOp>(op))
      return emitError(op->getLoc())
             << "instruction '" << instruction.getName() << "' reduces over '"
             << nameOf(iname) << "', which it is already within";
    auto sweeps = [&](SubarrayOp part) {
      return llvm::is_contained(part.getSwept(), iname);
    };
    if (isValueUse(use) && !isInside &&
        llvm::none_of(instruction.getBody()->getOps<SubarrayOp>(), sweeps))
      return emitError(op->getLoc())
             << "instruction '" << instruction.getName() << "' uses the iname '"
             << nameOf(iname) << "', but is not within it";
  }
  return success();
}

static LogicalResult verifyPlace(ScanOp scan, InstructionOp instruction) {
  if (scan->getParentOfType<ReduceOp>() ||
      !instruction.getRegion().isAncestor(scan->getParentRegion())) {
    InFlightDiagnostic error = emitError(scan.getLoc());
    error << "a scan cannot stand in a reduction or in a condition";
    error.attachNote() << "assign it to a temporary first";
    return error;
  }
  for (Value iname : scan.getInames())
    if (!instruction.isWithin(iname))
      return emitError(scan.getLoc())
             << "instruction '" << instruction.getName() << "' scans along '"
             << nameOf(iname) << "', but is not within it";
  return success();
}

LogicalResult InstructionOp::verifyRegions() {
  if (failed(verifyInameList(*this, getWithin())))
    return failure();
  if (!llvm::all_of(getOperands().drop_front(getWithin().size()),
                    asInstruction))
    return emitOpError("expects results of 'loopy.instruction'");
  if (!getPredicate().empty() && !(endsInYield(getPredicate().front()) &&
                                   getCondition().getType().isInteger(1)))
    return emitOpError("has a predicate that does not yield one i1");

  unsigned stores = 0, others = 0;
  WalkResult result = walk([&](Operation *op) -> WalkResult {
    if (op == *this)
      return success();
    bool inBody = op->getBlock() == getBody();
    if (inBody && isa<YieldOp>(op))
      return op->emitOpError("cannot end the body of an instruction");
    if (inBody && isa<StoreOp>(op))
      ++stores;
    else if (inBody && isa<CallOp, BarrierOp>(op))
      others += op == &getBody()->back() ? 1 : 2;
    else if (auto scan = dyn_cast<ScanOp>(op))
      return success(succeeded(verifyPlace(scan, *this)) &&
                     succeeded(verifyInameUses(op, *this)));
    else if (!(inBody && (isa<SubarrayOp>(op) || spansGroup(op))) &&
             failed(verifyExpressionOp(op)))
      return failure();
    return verifyInameUses(op, *this);
  });
  if (result.wasInterrupted())
    return failure();
  if (llvm::count_if(llvm::make_pointer_range(*getBody()), spansGroup) > 1)
    return mlir::emitError(getLoc())
           << "an instruction can hold only one operation across a group";
  if (others > 1 || (others && stores))
    return emitOpError("must hold stores, or end in one call or one barrier");
  return success();
}

LogicalResult RuleOp::verifyRegions() {
  if (!endsInYield(*getBody()))
    return emitOpError("must yield one value");
  if (getParameters().size() != getBody()->getNumArguments())
    return emitOpError("must name each of its parameters");
  return failure(getBody()
                     ->walk([](Operation *op) -> WalkResult {
                       return verifyExpressionOp(op);
                     })
                     .wasInterrupted());
}

static LogicalResult verifyRun(RunOp run, DenseSet<Value> &done) {
  InstructionOp instruction = asInstruction(run.getInstruction());
  if (!instruction || !done.insert(instruction).second)
    return run.emitOpError("must name an instruction that runs nowhere else");
  if (failed(verifyForm(instruction)) ||
      failed(verifyInameList(instruction, instruction.getWithin())))
    return failure();
  for (Value earlier : instruction.getAfter())
    if (!done.contains(earlier))
      return failed(verifyDefinition(earlier))
                 ? failure()
                 : run.emitOpError("comes before its dependency '")
                       << nameOf(earlier) << "'";

  SmallVector<Value> loops;
  unsigned launches = 0;
  for (Operation *op = run->getParentOp(); !isa<ScheduleOp>(op);
       op = op->getParentOp()) {
    launches += isa<LaunchOp>(op);
    if (auto loop = dyn_cast<LoopOp>(op))
      loops.push_back(loop.getIname());
  }
  auto sequential =
      llvm::filter_to_vector(instruction.getWithin(), [](Value v) {
        return asIname(v) && asIname(v).isSequential();
      });
  if (!std::is_permutation(loops.begin(), loops.end(), sequential.begin(),
                           sequential.end()))
    return run.emitOpError("is not in exactly the sequential loops of '")
           << instruction.getName() << "'";
  BarrierOp barrier = instruction.getBarrier();
  if (launches != (barrier && barrier.isGlobal() ? 0 : 1))
    return run.emitOpError(
        "must be in one launch, or in none if it is a global barrier");
  return success();
}

LogicalResult ScheduleOp::verifyRegions() {
  DenseSet<Value> done;
  WalkResult result = getBody()->walk([&](Operation *op) -> WalkResult {
    if (auto run = dyn_cast<RunOp>(op))
      return verifyRun(run, done);
    auto barrier = dyn_cast<BarrierOp>(op);
    bool fits = barrier ? !barrier.isGlobal() && op->getParentOfType<LaunchOp>()
                        : isa<LoopOp, LaunchOp>(op) &&
                              op->walk([](RunOp) {
                                  return WalkResult::interrupt();
                                }).wasInterrupted();
    if (!fits)
      return op->emitOpError("has no place here in a schedule");
    return success();
  });
  if (result.wasInterrupted())
    return failure();
  for (auto instruction : (*this)->getBlock()->getOps<InstructionOp>())
    if (!done.contains(instruction))
      return failed(verifyForm(instruction))
                 ? failure()
                 : emitOpError("leaves out '") << instruction.getName() << "'";
  return success();
}

using Successors = function_ref<SmallVector<Value>(Value)>;

/// Some cycle among `nodes`, or nothing. It uses no recursion.
static SmallVector<Value> findCycle(ArrayRef<Value> nodes, Successors next) {
  DenseMap<Value, bool> finished;
  SmallVector<Value> path;
  SmallVector<SmallVector<Value>> pending = {SmallVector<Value>(nodes)};
  std::reverse(pending[0].begin(), pending[0].end());
  while (!pending.back().empty() || !path.empty()) {
    if (pending.back().empty()) {
      finished[path.pop_back_val()] = true;
      pending.pop_back();
      continue;
    }
    Value node = pending.back().pop_back_val();
    auto [entry, isNew] = finished.try_emplace(node, false);
    if (isNew) {
      path.push_back(node);
      pending.push_back(next(node));
    } else if (!entry->second) {
      return {llvm::find(path, node), path.end()};
    }
  }
  return {};
}

template <typename OpTy>
static LogicalResult refuseCycles(KernelOp kernel, StringRef what,
                                  Successors next) {
  SmallVector<Value> cycle =
      findCycle(llvm::to_vector_of<Value>(kernel.getOps<OpTy>()), next);
  if (cycle.empty())
    return success();
  return emitError(cycle[0].getLoc())
         << what << " form a cycle: " << quotedNames(cycle);
}

static LogicalResult verifyNames(KernelOp kernel) {
  DenseMap<StringRef, Operation *> names, ids;
  for (Operation &op : *kernel.getBody()) {
    if (!isa<VariableOp, InameOp, RuleOp, InstructionOp>(op))
      continue;
    StringRef name = nameOf(op.getResult(0));
    bool isId = isa<InstructionOp>(op);
    if (name.empty())
      return op.emitOpError("has an empty name");
    auto [entry, isNew] = (isId ? ids : names).try_emplace(name, &op);
    if (isNew || (isa<RuleOp>(op) && isa<RuleOp>(entry->second)))
      continue;
    InFlightDiagnostic error = emitError(op.getLoc());
    error << (isId ? "the instruction id '" : "the name '") << name
          << "' is used twice";
    error.attachNote(entry->second->getLoc()) << "first used here";
    return error;
  }
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  if (getBody()->getNumArguments())
    return emitOpError("takes its arguments as 'loopy.variable' ops");
  if (getUnchecked())
    for (StringRef check : getUnchecked()->getAsValueRange<StringAttr>())
      if (!llvm::is_contained(
              {"bounds", "lengths", "order", "overruns", "races", "updates"},
              check))
        return emitOpError("has no check called '") << check << "'";

  if ((*this)->hasAttr(externalMark) &&
      (!getFunction() || !getOps<InstructionOp>().empty()))
    return mlir::emitError(getLoc())
           << "only a function without instructions can be external";

  DenseMap<Value, DomainOp> domains;
  unsigned schedules = 0;
  for (Operation &op : *getBody()) {
    schedules += isa<ScheduleOp>(op);
    if (isa<arith::ConstantOp, complex::ConstantOp>(op)
            ? dtypeName(op.getResult(0).getType()).empty()
            : !isa<VariableOp, InameOp, DomainOp, AssumeOp, PriorityOp, RuleOp,
                   InstructionOp, ScheduleOp>(op) ||
                  schedules > 1)
      return op.emitOpError("cannot stand here in a kernel");
    if (auto domain = dyn_cast<DomainOp>(op))
      for (Value iname : domain.getInames())
        if (!domains.try_emplace(iname, domain).second)
          return mlir::emitError(op.getLoc())
                 << "the iname '" << nameOf(iname) << "' is in two domains";
  }
  for (InameOp iname : getOps<InameOp>())
    if (!domains.contains(iname))
      return mlir::emitError(iname.getLoc())
             << "the iname '" << iname.getName() << "' is in no domain";

  auto dependencies = [](Value instruction) {
    return llvm::to_vector_of<Value>(asInstruction(instruction).getAfter());
  };
  auto usedRules = [](Value rule) {
    SmallVector<Value> used;
    rule.getDefiningOp()->walk(
        [&](ApplyOp use) { used.push_back(use.getRule()); });
    return used;
  };
  return success(succeeded(verifyNames(*this)) &&
                 succeeded(refuseCycles<InstructionOp>(*this, "dependencies",
                                                       dependencies)) &&
                 succeeded(refuseCycles<RuleOp>(*this, "rules", usedRules)));
}

} // namespace mlir::loopy
