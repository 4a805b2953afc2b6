// Lowers loads, stores and atomic updates.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Statements.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy {

Value Statements::indexValue(Value inameOrVariable) {
  VariableOp variable = asVariable(inameOrVariable);
  if (!variable)
    return inames.lookup(inameOrVariable);
  auto build = [&] {
    return convert(math.builder, math.loc, load(variable).re,
                   variable.getDtype(), math.builder.getIndexType());
  };
  if (!variable.isScalarArgument())
    return build();
  Value &known = inames[variable];
  return known ? known : known = math.inPrologue(build);
}

Value Statements::extentValue(VariableOp variable, AffineExpr expression) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return math.index(constant.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return indexValue(variable.getParameters()[symbol.getPosition()]);
  if (Value known = extents.lookup({variable, expression}))
    return known;
  auto binary = cast<AffineBinaryOpExpr>(expression);
  Value a = extentValue(variable, binary.getLHS());
  Value b = extentValue(variable, binary.getRHS());
  return extents[{variable, expression}] = math.inPrologue([&] {
    switch (expression.getKind()) {
    case AffineExprKind::Add:
      return math.add(a, b);
    case AffineExprKind::Mul:
      return math.mul(a, b);
    case AffineExprKind::Mod:
      return math.mod(a, b);
    case AffineExprKind::FloorDiv:
      return math.floorDiv(a, b);
    default:
      return math.neg(math.floorDiv(math.neg(a), b));
    }
  });
}

Value Statements::sizeOf(const Storage &storage) {
  if (storage.constantSize)
    return math.index(*storage.constantSize);
  Value size = math.index(1);
  for (VariableOp variable : storage.variables) {
    AffineExpr elements = variable.getLayout().getSize(variable.getContext());
    int64_t parts = isa<ComplexType>(variable.getDtype()) ? 2 : 1;
    size = math.max(extentValue(variable, elements * parts), size);
  }
  return size;
}

Value Statements::elementsOf(VariableOp variable) {
  return extentValue(variable,
                     variable.getLayout().getSize(variable.getContext()));
}

Value Statements::positionOf(VariableOp variable, ValueRange indices,
                             bool isLinear) {
  if (indices.empty() && !variable.getOffsetAttr())
    return math.index(0);
  Layout layout = variable.getLayout();
  Value position =
      layout.offset ? extentValue(variable, layout.offset) : math.index(0);
  if (isLinear)
    return math.add(valueOf(indices[0]).re, position);
  SmallVector<AffineExpr> strides = layout.getStrides();
  SmallVector<unsigned> order = layout.getAxisOrder();
  for (unsigned axis : llvm::reverse(order)) {
    Value index = valueOf(indices[axis]).re;
    position = math.add(position,
                        math.mul(index, extentValue(variable, strides[axis])));
  }
  return position;
}

/// The memref and the index of one part of the element at `position`.
std::pair<Value, Value> Statements::addressOf(VariableOp variable,
                                              Value position, int part) {
  Buffer buffer = memory.bufferOf(storages.of(variable));
  if (isa<ComplexType>(variable.getDtype()))
    position = math.add(math.mul(position, math.index(2)), math.index(part));
  if (buffer.copies)
    position = math.add(math.mul(position, buffer.copies), buffer.copy);
  return {buffer.memref, position};
}

/// `type`, as a vector if `like` is one.
static Type shapedLike(Value like, Type type) {
  auto vector = dyn_cast<VectorType>(like.getType());
  return vector ? vector.clone(type) : type;
}

Value Statements::fromStored(Value value, VariableOp variable) {
  Type own = shapedLike(value, storedType(variable.getDtype()));
  if (value.getType() != own)
    value = math.make<arith::BitcastOp>(own, value);
  if (!variable.getDtype().isInteger(1))
    return value;
  return math.make<arith::CmpIOp>(arith::CmpIPredicate::ne, value,
                                  math.constant(own, 0));
}

Value Statements::toStored(Value value, VariableOp variable) {
  Arithmetic::round(value);
  math.roundProducts();
  if (variable.getDtype().isInteger(1))
    value = math.make<arith::ExtUIOp>(
        shapedLike(value, math.builder.getI8Type()), value);
  Type element = shapedLike(value, storages.of(variable).element);
  return value.getType() == element
             ? value
             : math.make<arith::BitcastOp>(element, value);
}

Number Statements::load(VariableOp variable, ValueRange indices,
                        bool isLinear) {
  if (auto known = forwarded.find(variable); known != forwarded.end())
    return known->second;
  if (variable.isScalarArgument()) {
    Number argument = memory.scalarArgument(variable);
    return {fromStored(argument.re, variable), argument.im};
  }
  return loadAt(variable, positionOf(variable, indices, isLinear));
}

Number Statements::loadAt(VariableOp variable, Value position) {
  auto loadPart = [&](int part) {
    auto [memref, index] = addressOf(variable, position, part);
    return fromStored(math.make<memref::LoadOp>(memref, index), variable);
  };
  Value re = loadPart(0);
  return {re, isa<ComplexType>(variable.getDtype()) ? loadPart(1) : Value()};
}

void Statements::storeAt(VariableOp variable, Value position, Number number) {
  for (int part : llvm::seq(isa<ComplexType>(variable.getDtype()) ? 2 : 1)) {
    auto [memref, index] = addressOf(variable, position, part);
    memref::StoreOp::create(math.builder, math.loc,
                            toStored(part ? number.im : number.re, variable),
                            memref, index);
  }
}

bool Statements::isForwardable(VariableOp variable) {
  auto [entry, isNew] = forwardable.try_emplace(variable);
  if (isNew)
    entry->second =
        variable.getEffectiveSpace() == AddressSpace::Private &&
        !variable.getRank() && !variable.getBaseStorage() &&
        llvm::count_if(variable->getUsers(), llvm::IsaPred<StoreOp>) == 1;
  return entry->second;
}

void Statements::store(StoreOp write) {
  auto inBounds = enterIfInBounds(write);
  VariableOp variable = write.getVariableOp();
  Value position = positionOf(variable, write.getIndices(), write.getLinear());
  for (auto [part, value] : llvm::enumerate(flatten(write.getValue()))) {
    auto [memref, index] = addressOf(variable, position, part);
    memory.noteStore(write, memref::StoreOp::create(math.builder, math.loc,
                                                    toStored(value, variable),
                                                    memref, index));
  }
  if (!isForwardable(variable))
    return;
  Number number = forwarded[variable] = valueOf(write.getValue());
  forwardLog.push_back(variable);
  Operation *source = number.re.getDefiningOp();
  if (source && !number.im && !isa<arith::ConstantOp>(source) &&
      !isa<NameLoc>(source->getLoc()))
    source->setLoc(NameLoc::get(variable.getNameAttr(), source->getLoc()));
}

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
  for (Operation &op : *write->getBlock()) {
    if (isa<StoreOp>(op) && &op != write) {
      refuse(write, "an atomic instruction can have only one result");
      return;
    }
    WalkResult depends = op.walk([&](Operation *inner) {
      bool usesOld = llvm::any_of(inner->getOperands(), [&](Value operand) {
        return dependent.contains(operand.getDefiningOp());
      });
      return usesOld || readsStoredElement(inner, write)
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    if (&op != write && depends.wasInterrupted())
      dependent.insert(&op);
    else if (&op != write)
      lowerOp(&op);
  }
  if (dependent.empty())
    return store(write);

  VariableOp variable = write.getVariableOp();
  ArrayRef<Operation *> chain = dependent.getArrayRef();
  std::optional<Kind> kind = atomicKindOf(chain, write.getValue());
  if (!kind || !isa<LoadOp>(chain[0]) ||
      storages.of(variable).element != storedType(variable.getDtype()))
    return lowerAtomicLoop(write, chain);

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
  auto inBounds = enterIfInBounds(write);
  Value position = positionOf(variable, write.getIndices(), write.getLinear());
  for (auto [part, value] : llvm::enumerate(flatten(write.getValue()))) {
    auto [memref, index] = addressOf(variable, position, part);
    memref::AtomicRMWOp::create(math.builder, math.loc, *kind, value, memref,
                                index);
  }
}

void Statements::lowerAtomicLoop(StoreOp write,
                                 ArrayRef<Operation *> dependent) {
  VariableOp variable = write.getVariableOp();
  if (isa<ComplexType>(variable.getDtype())) {
    refuse(write,
           "an atomic update of a complex number can only add or subtract");
    return;
  }
  if (llvm::any_of(expressionOps(write.getIndices()), [&](Operation *op) {
        return llvm::is_contained(dependent, op);
      })) {
    refuse(write, "the subscript of an atomic update cannot read the element");
    return;
  }
  auto inBounds = enterIfInBounds(write);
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
}

} // namespace mlir::loopy
