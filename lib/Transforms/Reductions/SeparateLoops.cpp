// Cuts a loop in pieces where a reduction over it stands between them.
//
//   for j: e[j] = exp(x[j])          for j_0: e[j_0] = exp(x[j_0])
//   total = sum(j, e[j])        =>   total = sum(j_0, e[j_0])
//   for j: y[j] = e[j] / total       for j: y[j] = e[j] / total
//
// That is the order which `Execution` gives such a kernel.

#include "LoopyDialect/Analysis/Execution.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transaction.h"
#include "Realization.h"

namespace mlir::loopy {

/// Groups the users of `loop` by how many reductions over it must end before
/// them.
static std::vector<SmallVector<InstructionOp>>
findStages(InstructionOrder &order, Value loop) {
  DenseSet<Operation *> reducing;
  bool isOccupied = false;
  for (Operation *user : loop.getUsers()) {
    isOccupied |= isa<InstructionOp>(user);
    if (isa<ReduceOp>(user))
      reducing.insert(user->getParentOfType<InstructionOp>());
  }
  std::vector<SmallVector<InstructionOp>> stages;
  if (!isOccupied || reducing.empty())
    return stages;
  auto isMember = [&](InstructionOp op) {
    return reducing.contains(op) || op.isWithin(loop);
  };
  DenseMap<Value, unsigned> stageOf;
  auto follow = [&] {
    for (InstructionOp op : order.getSorted())
      for (Value earlier : op.getAfter()) {
        unsigned least = stageOf.lookup(earlier) +
                         reducing.contains(earlier.getDefiningOp());
        stageOf[op] = std::max(stageOf.lookup(op), least);
      }
  };
  follow();

  // A reduction holds what it needs in its stage, and that holds its other
  // users. The rest joins what needs it, as the reset of a total does.
  DenseSet<Value> held;
  for (InstructionOp op : llvm::reverse(order.getSorted()))
    if (reducing.contains(op) || held.contains(op)) {
      held.insert(op);
      for (Value earlier : op.getAfter())
        if (stageOf.lookup(earlier) == stageOf.lookup(op))
          held.insert(earlier);
    }
  for (InstructionOp op : order.getSorted())
    for (Value earlier : op.getAfter())
      if (held.contains(earlier) && isMember(asInstruction(earlier)) &&
          stageOf.lookup(earlier) == stageOf.lookup(op))
        held.insert(op);
  for (InstructionOp op : llvm::reverse(order.getSorted()))
    for (Value earlier : op.getAfter())
      if (!held.contains(earlier) && isMember(op) &&
          isMember(asInstruction(earlier)))
        stageOf[earlier] =
            std::max(stageOf.lookup(earlier), stageOf.lookup(op));
  follow();

  for (InstructionOp op :
       llvm::make_filter_range(order.getSorted(), isMember)) {
    stages.resize(std::max<size_t>(stages.size(), stageOf.lookup(op) + 1));
    stages[stageOf.lookup(op)].push_back(op);
  }
  return stages;
}

static LogicalResult reportCrossing(InstructionOp writer, InstructionOp reader,
                                    Value variable, Value loop) {
  InFlightDiagnostic error = emitError(reader.getLoc());
  error << "the loop '" << nameOf(loop)
        << "' would have to be entered twice, with a reduction over it "
           "in between, but '"
        << nameOf(variable) << "' holds the value of only one iteration";
  error.attachNote(writer.getLoc())
      << "give it the subscript '" << nameOf(loop) << "', or make it a rule";
  return error;
}

/// A scalar holds one iteration's value, and so cannot pass to another loop.
static LogicalResult checkScalars(ArrayRef<SmallVector<InstructionOp>> stages,
                                  Value loop) {
  DenseMap<Value, InstructionOp> earlier;
  for (ArrayRef<InstructionOp> stage : stages) {
    for (InstructionOp reader : stage)
      for (Value variable : readVariables(reader)) {
        InstructionOp writer = earlier.lookup(variable);
        if (!writer || llvm::any_of(stage, [&](InstructionOp op) {
              return writtenVariables(op).contains(variable);
            }))
          continue;
        return reportCrossing(writer, reader, variable, loop);
      }
    for (InstructionOp writer : stage)
      for (StoreOp store : writer.getBody()->getOps<StoreOp>())
        if (writer.isWithin(loop) &&
            !readVariables(writer).contains(store.getVariable()) &&
            store.getVariableOp().isTemporary() && store.getIndices().empty())
          earlier[store.getVariable()] = writer;
  }
  return success();
}

/// Nor can whatever else the validator takes to have a copy for each iteration.
static LogicalResult checkCopies(KernelOp kernel, Value loop) {
  Execution execution(kernel);
  for (auto &[storage, list] : execution.getStorages()) {
    VariableOp variable = list[0]->variable;
    if (!variable.isTemporary() ||
        !llvm::is_contained(execution.copiesOf(variable).inames, loop))
      continue;
    for (const Access *read : list) {
      Flow flow = read->isWrite ? Flow() : execution.flowInto(*read);
      for (const Flow::Source &source : flow.sources)
        if (source.write->instruction != read->instruction &&
            !llvm::is_contained(execution.orderingLoops(*source.write, *read),
                                loop))
          return reportCrossing(source.write->instruction, read->instruction,
                                variable, loop);
    }
  }
  return success();
}

static LogicalResult separate(KernelOp kernel, Changes &changes, InameOp loop,
                              ArrayRef<InstructionOp> stage) {
  KernelSets sets(kernel);
  auto copies =
      duplicateLoops(sets, loop.getResult(),
                     KernelNames(kernel).freshName(loop.getName()), stage);
  if (failed(copies))
    return failure();
  InameOp copy = asIname(copies->front());
  changes.move(loop, copy);
  copy.setTagAttr(loop.getTagAttr());
  copy.setSlabsAttr(loop.getSlabsAttr());
  for (PriorityOp priority : kernel.list<PriorityOp>())
    if (llvm::is_contained(priority.getInames(), loop.getResult()))
      OpBuilder(priority).clone(*priority)->replaceUsesOfWith(loop, copy);
  return success();
}

LogicalResult separateLoopsAtReductions(KernelOp kernel) {
  InstructionOrder order(kernel);
  for (InameOp loop : kernel.list<InameOp>()) {
    if (!loop.isSequential())
      continue;
    std::vector<SmallVector<InstructionOp>> stages = findStages(order, loop);
    if (stages.size() < 2)
      continue;
    if (failed(checkScalars(stages, loop)) || failed(checkCopies(kernel, loop)))
      return failure();
    // An instruction may share the loop with two stages, and can have only one.
    auto cut = [&](Changes &changes) {
      return success(
          llvm::all_of(ArrayRef(stages).drop_back(), [&](auto &stage) {
            return succeeded(separate(kernel, changes, loop, stage));
          }));
    };
    Transaction edit(kernel);
    if (failed(edit.apply("",
                          "ending the loop '" + loop.getName() +
                              "' for a reduction over it",
                          cut)) ||
        failed(edit.commit()))
      return failure();
  }
  return success();
}

} // namespace mlir::loopy
