// --claim-stores: lets only the last iteration store to each element.
//
//   y[p[i]] = e   =>   claims[p[c]] = max(claims[p[c]], c)  {atomic}
//                      y[p[i]] = e  {if=claims[p[i]] == i}

#include "../Reuse/Expressions.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/InstructionOrder.h"
#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Instructions.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::loopy {

namespace {
class Claims {
public:
  Claims(VariableOp array, Value loop)
      : array(array), loop(loop), additions(array.getParentOp()),
        sets(additions.sets) {}

  LogicalResult run();

private:
  InFlightDiagnostic refuse();
  LogicalResult findStores();
  LogicalResult checkDistinct();
  LogicalResult findSlice();
  FailureOr<InstructionOp> addClearing();
  FailureOr<SmallVector<InstructionOp>> addClaiming(InstructionOp clear);
  InstructionOp guard(StoreOp store);
  SmallVector<Value> cloneSubscripts(OpBuilder &builder, StoreOp store);
  Value buildKey(OpBuilder &builder);

  VariableOp array, claims;
  Value loop;
  Additions additions;
  KernelSets &sets;
  SmallVector<StoreOp> stores;
  /// What decides where the stores go.
  SetVector<InstructionOp> slice;
  SetVector<VariableOp> temporaries;
};
} // namespace

InFlightDiagnostic Claims::refuse() {
  return emitError(loop.getLoc())
         << "cannot claim the stores to '" << array.getName() << "' in '"
         << nameOf(loop) << "': ";
}

LogicalResult Claims::findStores() {
  if (!array.getRank() || array.getLayout().unsized || array.getBaseStorage() ||
      array.getEffectiveSpace() != AddressSpace::Global)
    return refuse() << "it must be a global array of a known shape";
  LoopNesting nesting(sets);
  for (InstructionOp instruction : sets.getKernel().getOps<InstructionOp>()) {
    if (!instruction.isWithin(loop))
      continue;
    if (failed(expandRuleUses(instruction)))
      return failure();
    if (nesting.sort(instruction.getWithin())[0] != loop ||
        instruction.getBarrier() ||
        !llvm::all_of(instruction.getWithin(),
                      [](Value v) { return asIname(v).isSequential(); }))
      return refuse() << "the loop must be outermost, and hold no barrier and "
                         "no parallel loop";
    if (readVariables(instruction).contains(array))
      return refuse() << "'" << instruction.getName() << "' reads the array";
    if (!writtenVariables(instruction).contains(array))
      continue;
    auto own = instruction.getBody()->getOps<StoreOp>();
    if (!llvm::hasSingleElement(own) ||
        writtenVariables(instruction).size() != 1 ||
        (*own.begin()).getLinear() || (*own.begin()).getVariable() != array)
      return refuse() << "'" << instruction.getName()
                      << "' is no plain store of one element";
    stores.push_back(*own.begin());
  }
  return stores.empty() ? LogicalResult(refuse() << "there are none")
                        : success();
}

LogicalResult Claims::checkDistinct() {
  auto accesses = llvm::map_to_vector(
      stores, [](StoreOp store) { return accessOf(store); });
  for (auto [position, a] : llvm::enumerate(accesses))
    for (const Access &b : ArrayRef(accesses).drop_front(position)) {
      if (areTriviallyDisjoint(a, b))
        continue;
      isl::Set pairs =
          findConflicts(sets, a, b).set & sameIteration(sets, loop);
      if (a.op == b.op)
        pairs = pairs & earlierIteration(sets, a.getInames());
      if (isl::isEmpty(pairs) != isl::Answer::Yes)
        return refuse() << "one iteration may store to an element twice";
    }
  return success();
}

LogicalResult Claims::findSlice() {
  SetVector<Value> needed;
  for (StoreOp store : stores) {
    InstructionOp instruction = store.getParentOp();
    SmallVector<Value> roots = store.getIndices();
    if (Value test = instruction.getCondition())
      roots.push_back(test);
    for (Value root : roots)
      walkExpression(root, [&](Operation *op) {
        if (auto load = dyn_cast<LoadOp>(op))
          needed.insert(load.getVariable());
      });
    needed.insert_range(sets.dataParameters(instruction.getWithin()));
  }
  for (size_t next = 0; next < needed.size(); ++next) {
    VariableOp variable = asVariable(needed[next]);
    SmallVector<InstructionOp> writers = writersOf(variable);
    auto isInside = [&](InstructionOp op) { return op.isWithin(loop); };
    if (llvm::none_of(writers, isInside) && !variable.getBaseStorage())
      continue;
    if (!variable.isTemporary() || variable.getBaseStorage() ||
        !llvm::all_of(writers, isInside))
      return refuse() << "'" << variable.getName()
                      << "' decides where they go, and is no temporary of the "
                         "loop alone";
    temporaries.insert(variable);
    for (InstructionOp writer : writers) {
      slice.insert(writer);
      needed.insert_range(readVariables(writer));
      needed.insert_range(writtenVariables(writer));
      needed.insert_range(sets.dataParameters(loopsOf(writer).getArrayRef()));
    }
  }
  return success();
}

SmallVector<Value> Claims::cloneSubscripts(OpBuilder &builder, StoreOp store) {
  return llvm::map_to_vector(store.getIndices(), [&](Value index) {
    return cloneExpression(builder, index);
  });
}

Value Claims::buildKey(OpBuilder &builder) {
  return arith::IndexCastOp::create(builder, loop.getLoc(),
                                    builder.getI64Type(), loop);
}

FailureOr<InstructionOp> Claims::addClearing() {
  Layout shape = array.getLayout(), layout;
  layout.extents = shape.extents;
  layout.parameters = shape.parameters;
  Location loc = loop.getLoc();
  claims = additions.addTemporary(loc, array.getName() + "_claims",
                                  IntegerType::get(loc.getContext(), 64),
                                  AddressSpace::Global, layout);
  claims.setAtomic(true);
  claims->setAttr(standsForMark,
                  StringAttr::get(loc.getContext(), array.getName()));
  SmallVector<Value> axes;
  isl::Set points = sets.universe();
  for (AffineExpr extent : layout.extents) {
    axes.push_back(additions.addIname(loc, claims.getName() + "_axis"));
    points =
        points & isl::le(sets.constant(0), sets.of(axes.back())) &
        isl::lt(sets.of(axes.back()), sets.affine(extent, layout.parameters));
  }
  if (failed(additions.addDomain(loc, axes, {}, points)))
    return failure();
  InstructionOp clear = additions.addInstruction(
      stores[0].getParentOp(), claims.getName() + "_clear", axes);
  auto builder = OpBuilder::atBlockEnd(clear.getBody());
  StoreOp::create(builder, loc,
                  arith::ConstantIntOp::create(builder, loc, INT64_MIN, 64),
                  claims, axes)
      .setAtomic(Atomicity::Init);
  return clear;
}

/// Gives the copy of the loop, in which a claim stands for each store.
FailureOr<SmallVector<InstructionOp>> Claims::addClaiming(InstructionOp clear) {
  SmallVector<InstructionOp> originals(slice.getArrayRef()), copies;
  for (InstructionOp original : originals) {
    copies.push_back(cast<InstructionOp>(OpBuilder(original).clone(*original)));
    copies.back().setName(
        additions.names.freshId(original.getName() + "_claim"));
  }
  for (StoreOp store : stores) {
    InstructionOp original = originals.emplace_back(store.getParentOp());
    InstructionOp claim = copies.emplace_back(additions.addInstruction(
        original, original.getName() + "_claim", original.getWithin()));
    if (Value test = original.getCondition())
      addPredicate(claim, [&](OpBuilder &builder) {
        return cloneExpression(builder, test);
      });
    auto builder = OpBuilder::atBlockEnd(claim.getBody());
    Location loc = store.getLoc();
    Value old =
        LoadOp::create(builder, loc, claims, cloneSubscripts(builder, store));
    Value latest = arith::MaxSIOp::create(builder, loc, old, buildKey(builder));
    StoreOp::create(builder, loc, latest, claims,
                    cloneSubscripts(builder, store))
        .setAtomic(Atomicity::Update);
  }

  // The copy starts after all that the loop waits for.
  InstructionOrder &order = sets.getOrder();
  SetVector<Value> before, inames;
  before.insert(clear);
  for (InstructionOp member : sets.getKernel().getOps<InstructionOp>())
    if (member.isWithin(loop))
      for (Value earlier : member.getAfter())
        if (!asInstruction(earlier).isWithin(loop))
          before.insert(earlier);
  size_t count = originals.size() - stores.size();
  for (auto [original, copy] : llvm::zip(originals, copies)) {
    SmallVector<Value> after(before.getArrayRef());
    for (size_t other : llvm::seq(count))
      if (order.precedes(originals[other], original))
        after.push_back(copies[other]);
    copy.getAfterMutable().assign(after);
    copy.getNosyncLocalMutable().clear();
    copy.getNosyncGlobalMutable().clear();
    inames.insert_range(loopsOf(copy));
  }

  sets.refresh();
  DenseSet<Operation *> owners(llvm::from_range, copies);
  auto names = llvm::map_to_vector(inames, [&](Value iname) {
    return additions.names.freshName(nameOf(iname) + "_claim");
  });
  FailureOr<SmallVector<Value>> loops =
      duplicateLoops(sets, inames.getArrayRef(), names, copies);
  if (failed(loops))
    return failure();
  for (Value iname : *loops)
    if (DomainOp home = sets.domainOf(iname);
        llvm::all_of(home.getInames(),
                     [&](Value v) { return llvm::is_contained(*loops, v); }))
      owners.insert(home);
    else if (!sets.dataParameters(iname).empty())
      return refuse() << "data bounds a loop that is tied to another";
  for (VariableOp temporary : temporaries) {
    auto own = cast<VariableOp>(OpBuilder(temporary).clone(*temporary));
    own.setName(additions.names.freshName(temporary.getName() + "_claim"));
    temporary.getResult().replaceUsesWithIf(own, [&](OpOperand &use) {
      return owners.contains(
          sets.getKernel().getBody()->findAncestorOpInBlock(*use.getOwner()));
    });
  }
  return copies;
}

/// Gives the instruction that stores now.
InstructionOp Claims::guard(StoreOp store) {
  InstructionOp instruction = store.getParentOp();
  Location loc = store.getLoc();
  // A reduction would test the claim for each of its terms.
  if (loopsOf(instruction).size() > instruction.getWithin().size()) {
    InstructionOp compute = instruction;
    SmallVector<InstructionOp> waiting = dependentsOf(compute);
    instruction =
        additions.addInstruction(compute, compute.getName() + "_store",
                                 compute.getWithin(), compute.getResult());
    instruction->moveAfter(compute);
    for (InstructionOp later : waiting)
      later.addDependency(instruction);
    if (Value test = compute.getCondition())
      addPredicate(instruction, [&](OpBuilder &builder) {
        return cloneExpression(builder, test);
      });
    VariableOp value =
        additions.addTemporary(loc, array.getName() + "_value",
                               array.getDtype(), AddressSpace::Private);
    OpBuilder here(store);
    StoreOp::create(here, loc, store.getValue(), value);
    auto builder = OpBuilder::atBlockEnd(instruction.getBody());
    Value stored = LoadOp::create(builder, loc, value);
    std::exchange(store, StoreOp::create(builder, loc, stored, array,
                                         cloneSubscripts(builder, store)))
        .erase();
    eraseUnusedExpressions(compute);
  }
  addPredicate(instruction, [&](OpBuilder &builder) -> Value {
    Value last =
        LoadOp::create(builder, loc, claims, cloneSubscripts(builder, store));
    return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, last,
                                 buildKey(builder));
  });
  return instruction;
}

LogicalResult Claims::run() {
  if (failed(findStores()) || failed(checkDistinct()) || failed(findSlice()))
    return failure();
  auto members = llvm::filter_to_vector(
      sets.getKernel().getOps<InstructionOp>(),
      [&](InstructionOp op) { return op.isWithin(loop); });
  FailureOr<InstructionOp> clear = addClearing();
  FailureOr<SmallVector<InstructionOp>> copies;
  if (failed(clear) || failed(copies = addClaiming(*clear)))
    return failure();
  for (InstructionOp member : members)
    if (llvm::none_of(member.getAfter(), [&](Value earlier) {
          return asInstruction(earlier).isWithin(loop);
        }))
      member.getAfterMutable().append(llvm::to_vector_of<Value>(*copies));
  auto guarded =
      llvm::map_to_vector(stores, [&](StoreOp store) { return guard(store); });
  auto storeOf = [](InstructionOp op) {
    return accessOf(*op.getBody()->getOps<StoreOp>().begin());
  };
  for (InstructionOp a : guarded)
    for (InstructionOp b : guarded)
      if (!areTriviallyDisjoint(storeOf(a), storeOf(b)))
        a.getNosyncGlobalMutable().append(b.getResult());
  return success();
}

LogicalResult claimStores(Transaction &edit, VariableOp array, Value iname) {
  return edit.rewrite("claim-stores",
                      [&] { return Claims(array, iname).run(); });
}

const Transformation ClaimStoresTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      VariableOp array = arguments.variable("var-name");
      InameOp iname = arguments.iname("iname");
      return arguments ? claimStores(edit, array, iname) : failure();
    },
    [](Arguments &arguments) { return arguments.hasInames("iname"); }};

} // namespace mlir::loopy
