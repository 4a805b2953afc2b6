// Builds the scalar arithmetic of one lowered function, folding as it goes.

#include "Arithmetic.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::loopy {

using namespace arith;

Arithmetic::Arithmetic(Block *entry, SymbolTable &symbols, Location loc)
    : builder(OpBuilder::atBlockEnd(entry)), loc(loc), symbols(symbols),
      prologueEnd(ConstantIndexOp::create(builder, loc, 0)) {}

Value Arithmetic::inPrologue(function_ref<Value()> build) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(prologueEnd);
  return build();
}

Value Arithmetic::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known)
    known = inPrologue([&] { return make<ConstantOp>(value); });
  return known;
}

Value Arithmetic::constant(Type type, double value) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr scalar = isa<FloatType>(element)
                         ? TypedAttr(builder.getFloatAttr(element, value))
                         : builder.getIntegerAttr(element, int64_t(value));
  if (auto vector = dyn_cast<VectorType>(type))
    return constant(DenseElementsAttr::get(vector, Attribute(scalar)));
  return constant(scalar);
}

template <typename AttrTy>
static AttrTy literalOf(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? dyn_cast<AttrTy>(constant.getValue()) : AttrTy();
}

static std::optional<int64_t> integerOf(Value value) {
  auto literal = literalOf<IntegerAttr>(value);
  return literal ? std::optional(literal.getValue().getSExtValue())
                 : std::nullopt;
}

static bool isExactly(Value value, double number) {
  auto literal = literalOf<FloatAttr>(value);
  return literal && literal.getValue().isExactlyValue(number);
}

static bool isReal(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

bool Arithmetic::isAtHand(Value value) {
  Operation *op = value.getDefiningOp();
  Block *block = builder.getInsertionBlock();
  Block::iterator next = builder.getInsertionPoint();
  // Comparing positions renumbers the block after every few insertions.
  return op &&
         (isa<ConstantOp>(op) ||
          (op->getBlock() == block &&
           (next == block->end() || next->hasTrait<OpTrait::IsTerminator>() ||
            op->isBeforeInBlock(&*next))));
}

/// Index arithmetic never overflows; other integers wrap around. Unrolled code
/// repeats its subscripts many times, and gets them only once.
template <typename OpTy>
Value Arithmetic::makeInteger(Value a, Value b) {
  bool isIndex = a.getType().isIndex();
  std::tuple key(TypeID::get<OpTy>(), a, b);
  if (Value known = indexResults.lookup(key);
      known && (known == a || known == b || isAtHand(known)))
    return known;
  Value result = builder.createOrFold<OpTy>(
      loc, a, b,
      isIndex ? IntegerOverflowFlags::nsw : IntegerOverflowFlags::none);
  if (auto folded = literalOf<IntegerAttr>(result))
    result = constant(folded);
  if (isIndex)
    indexResults[key] = result;
  return result;
}

/// The product that `value` is, or is the negative of, or null.
static MulFOp productIn(Value value) {
  while (auto negation = value.getDefiningOp<NegFOp>())
    value = negation.getOperand();
  return value.getDefiningOp<MulFOp>();
}

void Arithmetic::round(Value value) {
  if (MulFOp product = productIn(value))
    product.setFastmath(FastMathFlags::none);
}

/// Back ends fuse what both have `contract`, also through memory. So only a
/// product and the sum that it is a term of get it.
template <typename OpTy>
Value Arithmetic::makeSum(Value a, Value b) {
  FastMathFlags flags = FastMathFlags::none;
  for (Value term : {a, b})
    if (MulFOp product = productIn(term); openProducts.contains(product))
      product.setFastmath(flags = FastMathFlags::contract);
  return make<OpTy>(a, b, flags);
}

Value Arithmetic::add(Value a, Value b) {
  return isReal(a) ? makeSum<AddFOp>(a, b) : makeInteger<AddIOp>(a, b);
}

Value Arithmetic::sub(Value a, Value b) {
  return isReal(a) ? makeSum<SubFOp>(a, b) : makeInteger<SubIOp>(a, b);
}

Value Arithmetic::mul(Value a, Value b) {
  if (!isReal(a))
    return makeInteger<MulIOp>(a, b);
  if (literalOf<FloatAttr>(a))
    std::swap(a, b);
  if (isExactly(b, 1))
    return a;
  if (isExactly(a, 1))
    return b;
  if (isExactly(b, -1))
    return neg(a);
  Value product = make<MulFOp>(a, b);
  openProducts.insert(product.getDefiningOp());
  return product;
}

Value Arithmetic::neg(Value a) {
  if (!isReal(a))
    return sub(constant(a.getType(), 0), a);
  if (auto literal = literalOf<FloatAttr>(a))
    return constant(FloatAttr::get(a.getType(), -literal.getValue()));
  return make<NegFOp>(a);
}

Value Arithmetic::div(Value a, Value b) {
  return isExactly(b, 1) ? a : make<DivFOp>(a, b);
}

Value Arithmetic::less(Value a, Value b) {
  return isReal(a)
             ? make<CmpFOp>(CmpFPredicate::OLT, a, b)
             : builder.createOrFold<CmpIOp>(loc, CmpIPredicate::slt, a, b);
}

Value Arithmetic::equal(Value a, Value b) {
  return isReal(a) ? make<CmpFOp>(CmpFPredicate::OEQ, a, b)
                   : builder.createOrFold<CmpIOp>(loc, CmpIPredicate::eq, a, b);
}

Value Arithmetic::select(Value test, Value a, Value b) {
  return builder.createOrFold<SelectOp>(loc, test, a, b);
}

Value Arithmetic::min(Value a, Value b) {
  return isReal(a) ? make<MinNumFOp>(a, b)
                   : builder.createOrFold<MinSIOp>(loc, a, b);
}

Value Arithmetic::max(Value a, Value b) {
  return isReal(a) ? make<MaxNumFOp>(a, b)
                   : builder.createOrFold<MaxSIOp>(loc, a, b);
}

std::pair<Value, Value> Arithmetic::safeDivisor(Value b, bool isUnsigned) {
  Type type = b.getType();
  Value isSpecial = equal(b, constant(type, 0));
  if (!isUnsigned)
    isSpecial = builder.createOrFold<OrIOp>(loc, isSpecial,
                                            equal(b, constant(type, -1)));
  return {select(isSpecial, constant(type, 1), b), isSpecial};
}

Value Arithmetic::floorDiv(Value a, Value b, bool isUnsigned) {
  std::optional<int64_t> literal = integerOf(b);
  if (!isUnsigned && literal > 0 && llvm::isPowerOf2_64(*literal))
    return builder.createOrFold<ShRSIOp>(
        loc, a, constant(a.getType(), llvm::Log2_64(*literal)));
  auto [divisor, isSpecial] = safeDivisor(b, isUnsigned);
  Value quotient = isUnsigned
                       ? builder.createOrFold<DivUIOp>(loc, a, divisor)
                       : builder.createOrFold<FloorDivSIOp>(loc, a, divisor);
  return select(isSpecial, mul(a, b), quotient);
}

Value Arithmetic::mod(Value a, Value b, bool isUnsigned) {
  Type type = a.getType();
  std::optional<int64_t> literal = integerOf(b);
  if (literal > 0 && llvm::isPowerOf2_64(*literal))
    return builder.createOrFold<AndIOp>(loc, a, sub(b, constant(type, 1)));
  Value divisor = safeDivisor(b, isUnsigned).first, zero = constant(type, 0);
  if (isUnsigned)
    return builder.createOrFold<RemUIOp>(loc, a, divisor);
  Value rest = builder.createOrFold<RemSIOp>(loc, a, divisor);
  Value hasOtherSign =
      select(less(divisor, zero), less(zero, rest), less(rest, zero));
  return select(hasOtherSign, add(rest, divisor), rest);
}

Value Arithmetic::ceilDiv(Value a, Value b, bool isUnsigned) {
  Value quotient = floorDiv(a, b, isUnsigned);
  return select(equal(mod(a, b, isUnsigned), constant(a.getType(), 0)),
                quotient, add(quotient, constant(a.getType(), 1)));
}

Value Arithmetic::truncDiv(Value a, Value b) {
  auto [divisor, isSpecial] = safeDivisor(b, /*isUnsigned=*/false);
  return select(isSpecial, mul(a, b),
                builder.createOrFold<DivSIOp>(loc, a, divisor));
}

Value Arithmetic::truncRem(Value a, Value b) {
  return builder.createOrFold<RemSIOp>(
      loc, a, safeDivisor(b, /*isUnsigned=*/false).first);
}

/// Back ends go through `float32`. That step is exact once the low bits of a
/// large integer are gathered in one that only breaks ties.
Value Arithmetic::toBFloat(Value integer, Type type, bool isUnsigned) {
  constexpr int step = 12;
  Type own = integer.getType();
  Value magnitude = isUnsigned ? integer : make<math::AbsIOp>(integer);
  int width = int(getElementTypeOrSelf(own).getIntOrFloatBitWidth());
  for (int dropped = step; dropped + step < width; dropped += step) {
    Value low = constant(own, std::ldexp(1, dropped) - 1);
    Value sticky = make<OrIOp>(integer, add(make<AndIOp>(integer, low), low));
    sticky = make<AndIOp>(sticky, constant(own, -std::ldexp(1, dropped)));
    Value isLarge = make<CmpIOp>(CmpIPredicate::uge, magnitude,
                                 constant(own, std::ldexp(1, dropped + step)));
    integer = select(isLarge, sticky, integer);
  }
  return isUnsigned ? make<UIToFPOp>(type, integer)
                    : make<SIToFPOp>(type, integer);
}

Value Arithmetic::shift(Operation *kind, Value a, Value amount) {
  Type type = a.getType(), element = getElementTypeOrSelf(type);
  Value last = constant(
      type, element.isIndex() ? 63 : element.getIntOrFloatBitWidth() - 1);
  Value fits =
      builder.createOrFold<CmpIOp>(loc, CmpIPredicate::ule, amount, last);
  amount = select(fits, amount, last);
  if (isa<ShRSIOp>(kind))
    return make<ShRSIOp>(a, amount);
  Value shifted =
      isa<ShLIOp>(kind) ? make<ShLIOp>(a, amount) : make<ShRUIOp>(a, amount);
  return select(fits, shifted, constant(type, 0));
}

Value Arithmetic::integerPower(Value base, Value exponent) {
  Type type = base.getType();
  Value zero = constant(type, 0), one = constant(type, 1);
  if (std::optional<int64_t> literal = integerOf(exponent); literal >= 0)
    return *literal == 0
               ? one
               : repeatedProduct(base, *literal,
                                 [&](Value a, Value b) { return mul(a, b); });
  // Multiplication wraps, so reading the exponent as unsigned is right for
  // unsigned types, and for bases of 1 and -1 when it is negative.
  int64_t width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  auto loop = scf::ForOp::create(builder, loc, index(0), index(width), index(1),
                                 ValueRange{one, base, exponent});
  builder.setInsertionPointToStart(loop.getBody());
  Value product = loop.getRegionIterArg(0), square = loop.getRegionIterArg(1);
  Value bits = loop.getRegionIterArg(2);
  Value isEven = equal(make<AndIOp>(bits, one), zero);
  scf::YieldOp::create(builder, loc,
                       ValueRange{select(isEven, product, mul(product, square)),
                                  mul(square, square),
                                  make<ShRUIOp>(bits, one)});
  builder.setInsertionPointAfter(loop);
  return loop.getResult(0);
}

/// Null after an error.
static func::FuncOp declare(SymbolTable &symbols, Location loc, StringRef name,
                            FunctionType type) {
  Operation *known = symbols.lookup(name);
  if (!known) {
    auto declaration = func::FuncOp::create(loc, name, type);
    declaration.setPrivate();
    symbols.insert(declaration, symbols.getOp()->getRegion(0).front().begin());
    known = declaration;
  }
  auto function = dyn_cast<func::FuncOp>(known);
  if (function && function.getFunctionType() == type)
    return function;
  emitError(loc) << "cannot call the function '" << name
                 << "', because something else has its name";
  return {};
}

Value Arithmetic::call(StringRef name, ValueRange arguments, Type result) {
  func::FuncOp function =
      declare(symbols, loc, name,
              builder.getFunctionType(arguments.getTypes(), result));
  return function ? make<func::CallOp>(function, arguments) : Value();
}

FailureOr<Value> Arithmetic::callExternal(StringRef name, ValueRange arguments,
                                          Type result) {
  func::FuncOp function =
      declare(symbols, loc, name,
              builder.getFunctionType(arguments.getTypes(),
                                      ArrayRef(&result, result ? 1 : 0)));
  if (!function)
    return failure();
  // Until the kernels are gone, their calls must find their own function first.
  if (!result && function->getNextNode())
    function->moveAfter(&function->getBlock()->back());
  function->setAttr(externalMark, builder.getUnitAttr());
  auto call = func::CallOp::create(builder, loc, function, arguments);
  return result ? call.getResult(0) : Value();
}

Value Arithmetic::widened(ValueRange arguments, Type result,
                          function_ref<Value(ValueRange, Type)> build) {
  auto wide = [&](Type type) -> Type {
    Type element = getElementTypeOrSelf(type);
    if (!element.isF16() && !element.isBF16())
      return type;
    auto vector = dyn_cast<VectorType>(type);
    return vector ? Type(vector.clone(builder.getF32Type()))
                  : builder.getF32Type();
  };
  SmallVector<Value, 3> values;
  for (Value value : arguments)
    values.push_back(wide(value.getType()) == value.getType()
                         ? value
                         : make<ExtFOp>(wide(value.getType()), value));
  Value value = build(values, wide(result));
  return !value || value.getType() == result ? value
                                             : make<TruncFOp>(result, value);
}

Value Arithmetic::callMath(StringRef name, ValueRange arguments, Type result) {
  return widened(arguments, result, [&](ValueRange values, Type type) {
    bool isSingle =
        llvm::any_of(values.getTypes(), [](Type t) { return t.isF32(); });
    return call((name + (isSingle ? "f" : "")).str(), values, type);
  });
}

void Arithmetic::cleanUp() {
  Operation *function = prologueEnd->getParentOp();
  SmallVector<ConstantOp> literals;
  SmallVector<Operation *> unread;
  function->walk([&](Operation *op) {
    if (auto literal = dyn_cast<ConstantOp>(op))
      literals.push_back(literal);
    else if (isa<memref::AllocaOp>(op) &&
             llvm::all_of(op->getUsers(), llvm::IsaPred<memref::StoreOp>))
      llvm::append_range(unread, op->getUsers());
  });
  // The first of each value moves to the top, where it precedes all uses.
  DenseMap<Attribute, Value> merged;
  Operation *top = &function->getRegion(0).front().front();
  for (ConstantOp literal : literals) {
    auto [entry, isFirst] = merged.try_emplace(literal.getValue(), literal);
    if (!isFirst)
      literal.replaceAllUsesWith(entry->second);
    else if (literal == top)
      top = top->getNextNode();
    else
      literal->moveBefore(top);
  }
  for (Operation *store : unread)
    store->erase();
  function->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != function && op->use_empty() && isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace mlir::loopy
