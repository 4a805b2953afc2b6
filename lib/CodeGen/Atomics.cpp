// Lowers atomic updates, and the stores that keep their old value.

#include "LoopyDialect/Dialect/Editing.h"
#include "Statements.h"

namespace mlir::loopy {

using Kind = arith::AtomicRMWKind;

static std::optional<Kind> atomicKindOf(Operation *op) {
  using namespace arith;
  return TypeSwitch<Operation *, std::optional<Kind>>(op)
      .Case<AddFOp, SubFOp, complex::AddOp, complex::SubOp>(
          [](auto) { return Kind::addf; })
      .Case<AddIOp, SubIOp>([](auto) { return Kind::addi; })
      .Case([](MulFOp) { return Kind::mulf; })
      .Case([](MulIOp) { return Kind::muli; })
      .Case([](MinNumFOp) { return Kind::minnumf; })
      .Case([](MaxNumFOp) { return Kind::maxnumf; })
      .Case([](MinSIOp) { return Kind::mins; })
      .Case([](MaxSIOp) { return Kind::maxs; })
      .Case([](MinUIOp) { return Kind::minu; })
      .Case([](MaxUIOp) { return Kind::maxu; })
      .Case([](AndIOp) { return Kind::andi; })
      .Case([](OrIOp) { return Kind::ori; })
      .Case([](XOrIOp) { return Kind::xori; })
      .Default(std::nullopt);
}

/// The one operation that takes the old element, `chain[0]`, to the stored
/// value, if there is one: `(old + a) - b` is an addition.
static std::optional<Kind> atomicKindOf(ArrayRef<Operation *> chain,
                                        Value stored) {
  if (chain.size() < 2 || chain.back() != stored.getDefiningOp() ||
      stored.getType().isInteger(1))
    return std::nullopt;
  std::optional<Kind> kind = atomicKindOf(chain[1]);
  for (auto [previous, op] : llvm::zip(chain, chain.drop_front())) {
    Value old = previous->getResult(0);
    if (atomicKindOf(op) != kind || llvm::count(op->getOperands(), old) != 1 ||
        !old.hasOneUse() ||
        (isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(op) &&
         op->getOperand(1) == old))
      return std::nullopt;
  }
  return kind;
}

static bool readsStoredElement(Operation *op, StoreOp write) {
  auto read = dyn_cast<LoadOp>(op);
  return read && read.getVariable() == write.getVariable() &&
         read.getLinear() == write.getLinear() &&
         llvm::equal(read.getIndices(), write.getIndices(), areEquivalent);
}

void Statements::lowerAtomic(StoreOp write) {
  // What does not depend on the old element is computed once, beforehand.
  SetVector<Operation *> dependent;
  SmallVector<StoreOp, 1> others;
  for (Operation &op : *write->getBlock()) {
    if (auto other = dyn_cast<StoreOp>(op)) {
      others.append(other != write, other);
      continue;
    }
    WalkResult depends = op.walk([&](Operation *inner) {
      bool usesOld = llvm::any_of(inner->getOperands(), [&](Value operand) {
        return dependent.contains(operand.getDefiningOp());
      });
      return usesOld || readsStoredElement(inner, write)
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    if (depends.wasInterrupted())
      dependent.insert(&op);
    else
      lowerOp(&op);
  }
  VariableOp variable = write.getVariableOp();
  auto isDependent = [&](Operation *op) { return dependent.contains(op); };
  if (llvm::any_of(others, [&](StoreOp other) {
        return other.getAtomic() || other.getVariable() == variable;
      })) {
    refuse(write, "an atomic instruction can update only one element");
    return;
  }
  if (dependent.empty()) {
    llvm::for_each(others, [&](StoreOp other) { store(other); });
    return store(write);
  }
  if (llvm::any_of(expressionOps(write.getIndices()), isDependent)) {
    refuse(write, "the subscript of an atomic update cannot read the element");
    return;
  }

  auto chain =
      llvm::filter_to_vector(expressionOps(write.getValue()), isDependent);
  std::optional<Kind> kind = atomicKindOf(chain, write.getValue());
  bool isDirect =
      kind && isa<LoadOp>(chain[0]) &&
      storages.of(variable).element == storedType(variable.getDtype());
  if (isa<ComplexType>(variable.getDtype()) && (!isDirect || !others.empty())) {
    refuse(
        write,
        others.empty()
            ? "an atomic update of a complex number can only add or subtract"
            : "an atomic update of a complex number cannot give the old value");
    return;
  }
  math.loc = write.getLoc();
  auto inBounds = enterIfInBounds(write);
  Value old = isDirect ? lowerAtomicChain(write, *kind, chain)
                       : lowerAtomicLoop(write, chain);
  if (!old || others.empty())
    return;

  for (Operation *op : dependent)
    op->walk([&](LoadOp read) {
      if (readsStoredElement(read, write))
        fetched[read] = old;
    });
  // What is stored under the check of bounds is not at hand after it.
  size_t before = forwardLog.size();
  for (Operation *op : dependent)
    lowerOp(op);
  llvm::for_each(others, [&](StoreOp other) { store(other); });
  while (forwardLog.size() > before)
    forwarded.erase(forwardLog.pop_back_val());
  fetched.clear();
}

Value Statements::lowerAtomicChain(StoreOp write, Kind kind,
                                   ArrayRef<Operation *> chain) {
  // The operand is the chain with the old element left out.
  Operation *first = chain[1];
  Number rest = valueOf(
      first->getOperand(first->getOperand(0) == chain[0]->getResult(0)));
  if (isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(first))
    rest = {math.neg(rest.re), rest.im ? math.neg(rest.im) : rest.im};
  values[first->getResult(0)] = rest;
  for (Operation *op : chain.drop_front(2))
    lowerOp(op);
  math.loc = write.getLoc();
  VariableOp variable = write.getVariableOp();
  Value position = positionOf(variable, write.getIndices(), write.getLinear());
  Value old;
  for (auto [part, value] : llvm::enumerate(flatten(write.getValue()))) {
    auto [memref, index] = addressOf(variable, position, part);
    old = math.make<memref::AtomicRMWOp>(kind, value, memref, index);
  }
  return old;
}

Value Statements::lowerAtomicLoop(StoreOp write,
                                  ArrayRef<Operation *> dependent) {
  VariableOp variable = write.getVariableOp();
  auto [memref, index] = addressOf(
      variable, positionOf(variable, write.getIndices(), write.getLinear()), 0);
  auto update = memref::GenericAtomicRMWOp::create(math.builder, write.getLoc(),
                                                   memref, index);

  // Its body may not touch memory, so conditionals become selections.
  auto lowerPure = [&](Operation *op) {
    auto choice = dyn_cast<scf::IfOp>(op);
    auto read = dyn_cast<LoadOp>(op);
    if (choice) {
      for (auto [result, a, b] :
           llvm::zip(choice.getResults(), choice.thenYield().getOperands(),
                     choice.elseYield().getOperands())) {
        Value chosen = math.select(valueOf(choice.getCondition()).re,
                                   valueOf(a).re, valueOf(b).re);
        values[result] = {chosen};
      }
    } else if (readsStoredElement(op, write)) {
      values[read] = {fromStored(update.getCurrentValue(), variable)};
    } else if (!isa<scf::YieldOp>(op) && !(read && values.contains(read))) {
      lowerOp(op);
    }
  };
  // A load under a conditional is safe to do early if it is a scalar's, or if
  // the instruction does the same one anyway.
  for (Operation *op : dependent)
    op->walk([&](LoadOp read) {
      auto same =
          llvm::find_if(write->getBlock()->getOps<LoadOp>(), [&](LoadOp other) {
            return values.contains(other) && areEquivalent(read, other);
          });
      if (same != write->getBlock()->getOps<LoadOp>().end()) {
        Number known = values[*same];
        values[read] = known;
      } else if (read.getIndices().empty() &&
                 !readsStoredElement(read, write)) {
        lowerOp(read);
      }
    });
  inBlock(&update.getRegion().front(), [&] {
    for (Operation *op : dependent)
      op->walk(lowerPure);
    memref::AtomicYieldOp::create(
        math.builder, write.getLoc(),
        toStored(valueOf(write.getValue()).re, variable));
  });
  if (!llvm::all_of(llvm::make_pointer_range(update.getRegion().front()),
                    isMemoryEffectFree))
    refuse(write,
           "this atomic update loads or calls depending on the old value: "
           "compute that part in an instruction of its own");
  return failedOnce ? Value() : fromStored(update, variable);
}

} // namespace mlir::loopy
