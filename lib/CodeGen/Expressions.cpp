// Lowers the expressions of an instruction.

#include "Bits.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "Statements.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::loopy {

void Statements::inBlock(Block *block, function_ref<void()> build) {
  OpBuilder::InsertionGuard guard(math.builder);
  if (block->mightHaveTerminator())
    math.builder.setInsertionPoint(block->getTerminator());
  else
    math.builder.setInsertionPointToEnd(block);
  size_t before = forwardLog.size();
  build();
  while (forwardLog.size() > before)
    forwarded.erase(forwardLog.pop_back_val());
}

void Statements::buildIf(Value test, function_ref<void()> build,
                         function_ref<void()> otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(test)) {
    if (function_ref<void()> taken = *known ? build : otherwise)
      taken();
    return;
  }
  auto choice =
      scf::IfOp::create(math.builder, math.loc, test, bool(otherwise));
  inBlock(choice.thenBlock(), build);
  if (otherwise)
    inBlock(choice.elseBlock(), otherwise);
}

Number Statements::valueOf(Value source) {
  Operation *op = source.getDefiningOp();
  if (auto constant = dyn_cast_if_present<arith::ConstantOp>(op))
    return {math.constant(constant.getValue())};
  if (auto known = values.find(source); known != values.end())
    return known->second;
  auto constant = dyn_cast<complex::ConstantOp>(op);
  if (!constant)
    return {inames.lookup(source)};
  auto im = cast<FloatAttr>(constant.getValue()[1]);
  return {math.constant(cast<FloatAttr>(constant.getValue()[0])),
          im.getValue().isPosZero() ? Value() : math.constant(im)};
}

SmallVector<Value> Statements::flatten(ValueRange sources) {
  SmallVector<Value> parts;
  for (Value source : sources) {
    Number number = valueOf(source);
    parts.push_back(number.re);
    if (isa<ComplexType>(source.getType()))
      parts.push_back(number.im ? number.im
                                : math.constant(number.re.getType(), 0));
  }
  return parts;
}

void Statements::unflatten(ValueRange sources, ValueRange parts) {
  auto next = parts.begin();
  for (Value source : sources) {
    Value re = *next++;
    values[source] = {re,
                      isa<ComplexType>(source.getType()) ? *next++ : Value()};
  }
}

void Statements::lowerConditional(scf::IfOp choice) {
  auto lowerBranch = [&](Block *branch) {
    for (Operation &op : branch->without_terminator())
      lowerOp(&op);
    return flatten(branch->getTerminator()->getOperands());
  };
  if (choice.getResults().empty())
    return;
  Value test = valueOf(choice.getCondition()).re;
  if (std::optional<int64_t> known = getConstantIntValue(test))
    return unflatten(
        choice.getResults(),
        lowerBranch(*known ? choice.thenBlock() : choice.elseBlock()));
  SmallVector<Type> types;
  for (Type type : choice.getResultTypes()) {
    auto complex = dyn_cast<ComplexType>(type);
    types.append(complex ? 2 : 1, complex ? complex.getElementType() : type);
  }
  auto lowered =
      scf::IfOp::create(math.builder, math.loc, types, test, true, true);
  for (auto [from, to] : llvm::zip(choice->getRegions(), lowered->getRegions()))
    inBlock(&to.front(), [&, &from = from] {
      SmallVector<Value> results = lowerBranch(&from.front());
      scf::YieldOp::create(math.builder, math.loc, results);
    });
  unflatten(choice.getResults(), lowered.getResults());
}

Number Statements::refuse(Operation *op, const Twine &why) {
  if (!std::exchange(failedOnce, true) && !why.isTriviallyEmpty())
    emitError(op->getLoc(), why);
  if (op->getNumResults() == 0)
    return {};
  Type type = op->getResult(0).getType();
  return {math.constant(isa<ComplexType>(type) ? storedType(type) : type, 0)};
}

Number Statements::lowerComplex(Operation *op, ArrayRef<Number> operands) {
  if (isa<arith::SelectOp>(op)) {
    SmallVector<Value> parts = flatten(op->getOperands());
    return {math.select(parts[0], parts[1], parts[3]),
            math.select(parts[0], parts[2], parts[4])};
  }
  auto function = dyn_cast<MathOp>(op);
  StringRef name =
      function ? function.getFunction() : op->getName().stripDialect();
  Number result;
  if (!operands.empty() && isa<FloatType>(operands[0].re.getType()) &&
      !(function && function.getExternal()))
    result = buildComplex(math, name, operands);
  return result.re
             ? result
             : refuse(op, "'" + name + "' is not supported on complex numbers");
}

/// `op` again, on other operands.
static Value rebuild(Arithmetic &math, Operation *op, ValueRange operands,
                     Type type) {
  Operation *copy = math.builder.insert(
      Operation::create(math.loc, op->getName(), type, operands,
                        DictionaryAttr::get(op->getContext()),
                        op->getPropertiesStorage(), {}, 0));
  SmallVector<Value, 1> folded;
  if (isa<FloatType>(operands[0].getType()) ||
      failed(math.builder.tryFold(copy, folded)) || folded.empty())
    return copy->getResult(0);
  copy->erase();
  return folded[0];
}

static Value buildRealPower(Arithmetic &math, Value base, Value exponent) {
  std::optional<int64_t> literal = getConstantIntValue(exponent);
  if (APFloat real(0.0); matchPattern(exponent, m_ConstantFloat(&real)))
    literal = real.isExactlyValue(2) ? std::optional(2) : std::nullopt;
  Type type = base.getType();
  if (literal && *literal && *literal <= 32 && *literal >= -32) {
    Value product =
        repeatedProduct(base, std::abs(*literal),
                        [&](Value a, Value b) { return math.mul(a, b); });
    return *literal > 0 ? product : math.div(math.constant(type, 1), product);
  }
  if (exponent.getType() != type)
    exponent = math.make<arith::SIToFPOp>(type, exponent);
  return math.make<math::PowFOp>(base, exponent);
}

Value Statements::lowerReal(Operation *op, ValueRange operands, Type type) {
  using namespace arith;
  if (isa<MulFOp, MulIOp>(op))
    return math.mul(operands[0], operands[1]);
  if (isa<AddFOp, AddIOp>(op))
    return math.add(operands[0], operands[1]);
  if (isa<DivFOp>(op))
    return math.div(operands[0], operands[1]);
  if (isa<SubFOp, SubIOp>(op))
    return math.sub(operands[0], operands[1]);
  if (isa<NegFOp>(op))
    return math.neg(operands[0]);
  if (isa<FloorDivSIOp, DivUIOp>(op))
    return math.floorDiv(operands[0], operands[1], isa<DivUIOp>(op));
  if (isa<CeilDivSIOp, CeilDivUIOp>(op))
    return math.ceilDiv(operands[0], operands[1], isa<CeilDivUIOp>(op));
  if (isa<DivSIOp>(op))
    return math.truncDiv(operands[0], operands[1]);
  if (isa<RemSIOp>(op))
    return math.truncRem(operands[0], operands[1]);
  if (isa<SIToFPOp, UIToFPOp>(op) && getElementTypeOrSelf(type).isBF16())
    return math.toBFloat(operands[0], type, isa<UIToFPOp>(op));
  if (isa<ModOp, RemUIOp>(op))
    return math.mod(operands[0], operands[1], isa<RemUIOp>(op));
  if (isa<ShLIOp, ShRSIOp, ShRUIOp>(op))
    return math.shift(op, operands[0], operands[1]);
  if (isa<math::IPowIOp>(op) && type.isIndex()) {
    // Squaring may overflow on the way.
    Type wide = math.builder.getI64Type();
    auto cast = [&](Value value, Type to) {
      return math.builder.createOrFold<IndexCastOp>(math.loc, to, value);
    };
    return cast(
        lowerReal(op, {cast(operands[0], wide), cast(operands[1], wide)}, wide),
        type);
  }
  if (isa<math::IPowIOp>(op)) {
    Value power = math.integerPower(operands[0], operands[1]);
    if (dtypeOf(op->getResult(0)).isUnsignedInteger())
      return power;
    // A negative power is a fraction, and so zero, unless the base is 1 or -1.
    Value zero = math.constant(type, 0);
    Value isUnit = math.equal(math.make<math::AbsIOp>(operands[0]),
                              math.constant(type, 1));
    return math.select(math.less(operands[1], zero),
                       math.select(isUnit, power, zero), power);
  }
  if (isa<math::CtPopOp, math::CountLeadingZerosOp>(op) &&
      isa<IntegerType>(type))
    return buildBitCount(math, operands[0], isa<math::CtPopOp>(op));
  if (auto function = dyn_cast<MathOp>(op);
      function && !function.getExternal() && isa<IntegerType>(type) &&
      llvm::is_contained({"mul_hi", "umul_hi"}, function.getFunction()) &&
      operands.size() == 2 &&
      llvm::all_equal({type, operands[0].getType(), operands[1].getType()}))
    return buildHighProduct(math, operands[0], operands[1],
                            function.getFunction() == "umul_hi");
  if (auto function = dyn_cast<MathOp>(op))
    return function.getExternal()
               ? math.callExternal(function.getFunction(), operands, type)
                     .value_or(Value())
               : math.callMath(function.getFunction(), operands, type);
  if (!isa<math::MathDialect>(op->getDialect()) && !isa<RemFOp>(op))
    return rebuild(math, op, operands, type);
  return math.widened(operands, type, [&](ValueRange wide, Type wideType) {
    return isa<math::FPowIOp, math::PowFOp>(op)
               ? buildRealPower(math, wide[0], wide[1])
               : rebuild(math, op, wide, wideType);
  });
}

void Statements::lowerOp(Operation *op) {
  math.loc = op->getLoc();
  if (auto read = dyn_cast<LoadOp>(op)) {
    Value old = fetched.lookup(op);
    Number number = old ? Number{old} : loadInBounds(read);
    values[read] = number;
    return;
  }
  if (auto write = dyn_cast<StoreOp>(op))
    return store(write);
  if (auto choice = dyn_cast<scf::IfOp>(op))
    return lowerConditional(choice);
  if (isa<arith::ConstantOp, complex::ConstantOp>(op))
    return;
  if (auto random = dyn_cast<RandomOp>(op))
    return unflatten(random.getResults(),
                     buildRandom(math, *Generator::parse(random.getGenerator()),
                                 flatten(random.getWords())));
  if (op->getNumResults() != 1) {
    for (Value result : op->getResults())
      values[result] = {math.constant(result.getType(), 0)};
    refuse(op, "'" + op->getName().getStringRef() +
                   "' is not supported in a kernel");
    return;
  }

  Value source = op->getResult(0);
  bool isComplex = isa<ComplexType>(source.getType());
  SmallVector<Number, 3> operands;
  SmallVector<Value, 3> reals;
  for (Value operand : op->getOperands()) {
    isComplex |= isa<ComplexType>(operand.getType());
    reals.push_back(operands.emplace_back(valueOf(operand)).re);
  }
  Number result = isComplex ? lowerComplex(op, operands)
                            : Number{lowerReal(op, reals, source.getType())};
  values[source] = result.re ? result : refuse(op, Twine());
  if (result.re && op->hasAttr(roundedMark)) {
    llvm::for_each(flatten(source), Arithmetic::round);
    math.roundProducts();
  }
}

void Statements::lowerBody(InstructionOp instruction) {
  if (CallOp call = getCall(instruction))
    return lowerCall(call);
  for (StoreOp write : instruction.getBody()->getOps<StoreOp>())
    if (write.getAtomic() == Atomicity::Update &&
        memory.needsAtomics(storages.of(write.getVariableOp())))
      return lowerAtomic(write);
  for (Operation &op : *instruction.getBody())
    lowerOp(&op);
}

void Statements::lower(InstructionOp instruction) {
  values.clear();
  math.roundProducts();
  Value condition = instruction.getCondition();
  if (!condition)
    return lowerBody(instruction);
  for (Operation &op : instruction.getPredicate().front().without_terminator())
    lowerOp(&op);
  buildIf(valueOf(condition).re, [&] { lowerBody(instruction); });
}

SmallVector<Number> Statements::operandsOf(CollectiveOpInterface op) {
  values.clear();
  for (Operation &earlier :
       llvm::make_range(op->getBlock()->begin(), op->getIterator()))
    if (!isa<StoreOp>(earlier))
      lowerOp(&earlier);
  math.roundProducts();
  unflatten(op.getTerms(), flatten(op.getTerms()));
  return llvm::map_to_vector(op.getTerms(), [&](Value v) { return values[v]; });
}

SmallVector<Number> Statements::lowerApart(Block &block, ValueRange results) {
  for (Operation &op : block)
    lowerOp(&op);
  math.roundProducts();
  unflatten(results, flatten(results));
  auto numbers =
      llvm::map_to_vector(results, [&](Value v) { return values[v]; });
  values.clear();
  return numbers;
}

SmallVector<Number> Statements::neutralOf(CollectiveOpInterface op) {
  Block block;
  OpBuilder builder(op.getContext());
  builder.setInsertionPointToEnd(&block);
  return lowerApart(
      block, op.buildNeutral(builder, op.getLoc(), op.getTerms().getTypes()));
}

SmallVector<Number> Statements::combine(CollectiveOpInterface op,
                                        ArrayRef<Number> earlier,
                                        ArrayRef<Number> later) {
  Block block;
  for (ArrayRef<Number> numbers : {earlier, later})
    for (auto [source, number] : llvm::zip(op.getTerms(), numbers))
      values[block.addArgument(source.getType(), op.getLoc())] = number;
  OpBuilder builder(op.getContext());
  builder.setInsertionPointToEnd(&block);
  ValueRange operands = block.getArguments();
  return lowerApart(block,
                    op.buildCombination(builder, op.getLoc(),
                                        operands.take_front(earlier.size()),
                                        operands.drop_front(earlier.size())));
}

void Statements::finish(CollectiveOpInterface op, ArrayRef<Number> results) {
  values.clear();
  for (Operation &other : *op->getBlock()) {
    if (&other != op) {
      lowerOp(&other);
      continue;
    }
    for (auto [source, number] : llvm::zip(op->getResults(), results))
      values[source] = number;
  }
}

} // namespace mlir::loopy
