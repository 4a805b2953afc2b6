// Lowers loads and stores.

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
        llvm::none_of(variable->getUsers(), llvm::IsaPred<SubarrayOp>) &&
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

} // namespace mlir::loopy
