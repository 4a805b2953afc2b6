// --update-to-reduction: turns an update in a loop into one by a reduction.

#include "../Reuse/Expressions.h"
#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Reductions.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy {

namespace {
/// A store of `former OP terms`.
struct Update {
  ReductionKind kind;
  bool isUnsigned;
  Value former;
  SmallVector<Term> terms;
};
} // namespace

static std::optional<Update> matchUpdate(StoreOp store) {
  Update update = {ReductionKind::Sum, false, {}, {}};
  SmallVector<Term> terms = termsOf(store.getValue());
  if (Operation *op = store.getValue().getDefiningOp(); terms.size() == 1) {
    if (isa<arith::MulFOp, arith::MulIOp, complex::MulOp>(op))
      update.kind = ReductionKind::Product;
    else if (isa<arith::MaxNumFOp, arith::MaxSIOp, arith::MaxUIOp>(op))
      update.kind = ReductionKind::Max;
    else if (isa<arith::MinNumFOp, arith::MinSIOp, arith::MinUIOp>(op))
      update.kind = ReductionKind::Min;
    else
      return std::nullopt;
    update.isUnsigned = isa<arith::MaxUIOp, arith::MinUIOp>(op);
    terms = {{op->getOperand(0)}, {op->getOperand(1)}};
  }
  for (const Term &term : terms)
    if (!update.former && !term.isNegated && readsTarget(term.value, store))
      update.former = term.value;
    else
      update.terms.push_back(term);
  return update.former ? std::optional(update) : std::nullopt;
}

/// The other instructions that run in the loops `inames`, or that will.
static SetVector<InstructionOp> findNeighbours(InstructionOp instruction,
                                               ValueRange inames) {
  SetVector<InstructionOp> neighbours;
  for (Value iname : inames) {
    SetVector<InstructionOp> users;
    for (auto other : instruction.getParentOp().getOps<InstructionOp>())
      if (other != instruction && loopsOf(other).contains(iname))
        users.insert(other);
    if (llvm::any_of(users,
                     [&](InstructionOp op) { return op.isWithin(iname); }))
      neighbours.insert_range(users);
  }
  return neighbours;
}

/// Lets what waited for `instruction` in its loops wait for its operands alone.
static void release(InstructionOp instruction,
                    const SetVector<InstructionOp> &neighbours) {
  InstructionOrder order(instruction.getParentOp());
  for (InstructionOp neighbour : neighbours) {
    if (!order.precedes(instruction, neighbour))
      continue;
    for (InstructionOp later : dependentsOf(neighbour))
      if (!neighbours.contains(later))
        later.addDependency(instruction);
    SetVector<Value> after(llvm::from_range, neighbour.getAfter());
    if (after.remove(instruction))
      after.insert_range(instruction.getAfter());
    neighbour.getAfterMutable().assign(after.getArrayRef());
  }
}

/// Why the update cannot wait for the end of `inames`; empty if it can.
static std::string findObstacle(KernelSets &sets, InstructionOp instruction,
                                StoreOp store, ValueRange inames) {
  auto isReduced = [&](Value iname) {
    return llvm::is_contained(inames, iname);
  };
  StringAttr storage = store.getVariableOp().getStorageName();
  auto isTarget = [&](Value variable) {
    return asVariable(variable).getStorageName() == storage;
  };
  if (!llvm::all_of(inames, [&](Value v) { return instruction.isWithin(v); }) ||
      !llvm::all_of(instruction.getWithin(),
                    [&](Value v) { return asIname(v).isSequential(); }))
    return "it must be within those loops, and in no parallel one";
  if (llvm::count_if(collectAccesses(instruction, sets), [&](Access access) {
        return isTarget(access.variable);
      }) != 2)
    return "its terms read its target";
  SetVector<Value> subscriptsRead;
  for (Value index : store.getIndices()) {
    if (llvm::any_of(freeInames(index), isReduced))
      return "its target varies in those loops";
    walkExpression(index, [&](Operation *op) {
      if (auto load = dyn_cast<LoadOp>(op))
        subscriptsRead.insert(load.getVariable());
    });
  }
  SmallVector<Value> nest = LoopNesting(sets).sort(instruction.getWithin());
  ArrayRef<Value> moved(llvm::find_if(nest, isReduced), nest.end());
  for (InstructionOp other : findNeighbours(instruction, moved)) {
    SetVector<Value> written = writtenVariables(other),
                     read = readVariables(other);
    if (!llvm::all_of(moved, isReduced) || other.getBarrier() ||
        (sets.getOrder().precedes(instruction, other) &&
         llvm::any_of(written,
                      [&](Value v) {
                        return readVariables(instruction).contains(v) ||
                               asVariable(v).getBaseStorage();
                      })) ||
        llvm::any_of(written, isTarget) || llvm::any_of(read, isTarget) ||
        llvm::any_of(written,
                     [&](Value v) { return subscriptsRead.contains(v); }))
      return "'" + other.getName().str() + "' is in the way";
  }
  return "";
}

/// The condition of `instruction`, unless it is the same throughout `inames`.
static Value varyingCondition(InstructionOp instruction, ValueRange inames) {
  Value test = instruction.getCondition();
  if (!test)
    return {};
  bool varies = llvm::any_of(
      freeInames(test), [&](Value v) { return llvm::is_contained(inames, v); });
  walkExpression(test, [&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    varies |= load && !load.getVariableOp().isScalarArgument();
  });
  return varies ? test : Value();
}

static void reduceOver(InstructionOp instruction, StoreOp store,
                       const Update &update, ValueRange inames) {
  Location loc = store.getLoc();
  Type type = store.getValue().getType();
  OpBuilder builder(store);
  Value test = varyingCondition(instruction, inames);
  auto reduce = ReduceOp::create(builder, loc, type, update.kind, inames);
  reduce.setIsUnsigned(update.isUnsigned);
  auto buildTerm = [&](OpBuilder &inside) {
    IRMapping copies;
    auto terms = llvm::map_to_vector(update.terms, [&](Term term) {
      return Term{cloneExpression(inside, term.value, copies), term.isNegated};
    });
    return buildSum(inside, loc, type, terms);
  };
  {
    OpBuilder::InsertionGuard outside(builder);
    builder.setInsertionPointToStart(reduce.getBody());
    YieldOp::create(
        builder, loc,
        !test
            ? buildTerm(builder)
            : scf::IfOp::create(
                  builder, loc, cloneExpression(builder, test),
                  [&](OpBuilder &inside, Location) {
                    scf::YieldOp::create(inside, loc, buildTerm(inside));
                  },
                  [&](OpBuilder &inside, Location) {
                    scf::YieldOp::create(inside, loc,
                                         buildNeutral(inside, loc, update.kind,
                                                      update.isUnsigned, type));
                  })
                  .getResult(0));
  }
  store.getValueMutable().assign(
      buildCombination(builder, loc, update.kind, update.isUnsigned,
                       update.former, reduce.getResults())[0]);
  if (test) {
    instruction.getPredicate().dropAllReferences();
    instruction.getPredicate().getBlocks().clear();
  }
  for (Value iname : inames)
    replaceLoopUses(iname, {},
                    [&](Operation *user) { return user == instruction; });
  eraseUnusedExpressions(instruction);
}

LogicalResult updateToReduction(Transaction &edit, InstructionOp instruction,
                                ValueRange inames) {
  return edit.rewrite("update-to-reduction", [&]() -> LogicalResult {
    if (failed(expandRuleUses(instruction)))
      return failure();
    auto refuse = [&](const Twine &reason) {
      return emitError(instruction.getLoc())
             << "cannot turn '" << instruction.getName()
             << "' into a reduction over " << quotedNames(inames) << ": "
             << reason.str();
    };
    WalkResult shares = instruction.walk([](CollectiveOpInterface op) {
      return WalkResult(failure(op.spansGroup() || op.givesPrefixes()));
    });
    if (shares.wasInterrupted())
      return refuse("it holds a scan or an operation across a group");
    auto stores = instruction.getBody()->getOps<StoreOp>();
    std::optional<Update> update = llvm::hasSingleElement(stores)
                                       ? matchUpdate(*stores.begin())
                                       : std::nullopt;
    if (!update)
      return refuse(
          "it is no sum, product, minimum or maximum with its target");
    KernelSets sets(edit.getKernel());
    StoreOp store = *stores.begin();
    if (std::string obstacle = findObstacle(sets, instruction, store, inames);
        !obstacle.empty())
      return refuse(obstacle);
    // Without its condition or its loops, the store could reach further
    // elements.
    if ((varyingCondition(instruction, inames) ||
         !sets.dataParameters(inames).empty()) &&
        !llvm::all_of(store.getIndices(), [](Value v) {
          return asIname(v) || getConstantIntValue(v);
        }))
      return refuse("a condition may guard the subscripts of its target");
    release(instruction, findNeighbours(instruction, inames));
    reduceOver(instruction, store, *update, inames);
    return success();
  });
}

const Transformation UpdateToReductionTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames = arguments.inames("inames");
      auto instructions = arguments.instructions("insn-match");
      return success(arguments &&
                     llvm::all_of(instructions, [&](InstructionOp op) {
                       return succeeded(updateToReduction(edit, op, inames));
                     }));
    },
    [](Arguments &arguments) {
      return arguments.hasInames("inames") && arguments.hasMatch("insn-match");
    }};

} // namespace mlir::loopy
