// Prints names, conversions, operators and conditionals.

#include "ExpressionPrinter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Language/Parser.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

using namespace arith;

/// The most ops in one statement. A value counts once for each of its uses.
static constexpr size_t maxPrintedOps = 10'000'000;

/// Stops at a use of a rule with an `index` that comes from 64 bits.
static WalkResult findWideIndex(ApplyOp use) {
  for (Value argument : use.getArguments())
    if (argument.getType().isIndex())
      for (Operation *op : expressionOps(argument))
        if (isa<IndexCastOp>(op) && op->getOperand(0).getType().isInteger(64))
          return WalkResult::interrupt();
  return WalkResult::advance();
}

ExpressionPrinter::ExpressionPrinter(KernelOp kernel) : names(kernel) {
  Builder builder(kernel.getContext());
  boolType = builder.getI1Type();
  indexType = builder.getIndexType();
  indexParameterType = builder.getI32Type();
  for (Operation &op : *kernel.getBody()) {
    if (!isa<VariableOp, InameOp>(op))
      continue;
    StringRef name = nameOf(op.getResult(0));
    spellings[op.getResult(0)] =
        isValidName(name) ? name.str() : names.freshName(toName(name));
    if (isa<InameOp>(op) &&
        inameTypes.lookup(op.getResult(0)).dtype.isInteger(64))
      indexParameterType = builder.getI64Type();
  }
  if (!kernel.getOps<RuleOp>().empty() &&
      kernel.walk(findWideIndex).wasInterrupted())
    indexParameterType = builder.getI64Type();
}

void ExpressionPrinter::refuse(Operation *op, const Twine &what) {
  if (!std::exchange(isRefused, true))
    emitError(op->getLoc()) << "a kernel file cannot express " << what;
}

Text ExpressionPrinter::unsupported(Operation *op, Type wanted) {
  refuse(op, "this '" + op->getName().getStringRef() + "'");
  return {"?", {wanted.isIndex() ? indexParameterType : wanted}};
}

std::string ExpressionPrinter::printNames(ValueRange values) const {
  return llvm::join(llvm::map_range(values, [&](Value v) { return spell(v); }),
                    ", ");
}

std::string ExpressionPrinter::printAccess(Value variable,
                                           ValueRange subscripts, bool isLinear,
                                           ArrayAttr tags) {
  std::string text = spell(variable).str() + printTags(tags);
  if (subscripts.empty())
    return text;
  llvm::SaveAndRestore inside(isInSubscript, true), widened(isWidened, true);
  auto items = llvm::map_to_vector<4>(
      subscripts, [&](Value index) { return print(index, indexType); });
  return text + (isLinear ? "[[" : "[") + joinTexts(items) +
         (isLinear ? "]]" : "]");
}

static Type withSign(Type type, bool isUnsigned) {
  if (!isa<IntegerType>(type) || type.isInteger(1))
    return type;
  return IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth(),
                          isUnsigned ? IntegerType::Unsigned
                                     : IntegerType::Signless);
}

Type ExpressionPrinter::computingType(Operation *op, Value value) const {
  bool isUnsigned =
      isa<DivUIOp, RemUIOp, ShRUIOp, CeilDivUIOp, MinUIOp, MaxUIOp>(op);
  if (value.getType().isIndex())
    return isUnsigned ? withSign(IntegerType::get(op->getContext(), 64), true)
                      : indexType;
  if (isUnsigned || isa<FloorDivSIOp, ModOp, ShRSIOp, CeilDivSIOp, DivSIOp,
                        RemSIOp, MinSIOp, MaxSIOp, math::AbsIOp>(op))
    return withSign(value.getType(), isUnsigned);
  return dtypeOf(value);
}

Text ExpressionPrinter::print(Value value, Type wanted) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  llvm::SaveAndRestore widened(isWidened,
                               isWidened && value.getType().isIndex());
  Operation *op = value.getDefiningOp();
  if (!op)
    return {spellings.at(value),
            {parameterType(value), true,
             value.getType().isIndex() ? Origin::Size : Origin::Data}};
  if (depth > 2 * maxNesting || ++printedOps > maxPrintedOps)
    refuse(op, "an expression this large or this deep");
  return isRefused ? unsupported(op, wanted) : printOp(value, wanted);
}

Text ExpressionPrinter::printExactly(Value value, Type dtype) {
  Text text = print(value, dtype);
  if (dtype.isIndex())
    unify(text, dtype);
  else if (text.type.dtype != dtype || text.type.isExact())
    return castTo(std::move(text), dtype);
  return text;
}

static Operator operatorOf(Operation *op) {
  return TypeSwitch<Operation *, Operator>(op)
      .Case<AddIOp, AddFOp, complex::AddOp>([](auto) { return Operator::Add; })
      .Case<SubIOp, SubFOp, complex::SubOp>(
          [](auto) { return Operator::Subtract; })
      .Case<MulIOp, MulFOp, complex::MulOp>(
          [](auto) { return Operator::Multiply; })
      .Case<DivFOp, complex::DivOp>([](auto) { return Operator::Divide; })
      .Case<FloorDivSIOp, DivUIOp>([](auto) { return Operator::FloorDivide; })
      .Case<ModOp, RemUIOp>([](auto) { return Operator::Modulo; })
      .Case<ShLIOp>([](auto) { return Operator::ShiftLeft; })
      .Case<ShRSIOp, ShRUIOp>([](auto) { return Operator::ShiftRight; })
      .Case<AndIOp>([](auto) { return Operator::BitAnd; })
      .Case<OrIOp>([](auto) { return Operator::BitOr; })
      .Case<XOrIOp>([](auto) { return Operator::BitXor; })
      .Default(Operator::None);
}

static bool isNegation(Operation *op) {
  return isa<NegFOp, complex::NegOp>(op) ||
         (isa<SubIOp>(op) && matchPattern(op->getOperand(0), m_Zero()));
}

Text ExpressionPrinter::printOp(Value value, Type wanted) {
  Operation *op = value.getDefiningOp();
  Type type = value.getType();
  if (isa<InameOp>(op))
    return {spell(value).str(), inameTypes.lookup(value)};
  if (auto load = dyn_cast<LoadOp>(op))
    return {printAccess(load.getVariable(), load.getIndices(), load.getLinear(),
                        load.getTagsAttr()),
            typeOfLoad(load.getVariableOp())};
  if (isa<ConstantOp, complex::ConstantOp>(op))
    return printLiteral(op->getAttr("value"),
                        signless(wanted) == type ? wanted : type);
  if (std::optional<Text> source = printConversion(op, wanted))
    return std::move(*source);
  if (auto select = dyn_cast<SelectOp>(op))
    return printChoice(select.getCondition(), select.getTrueValue(),
                       select.getFalseValue(), computingType(op, value));
  if (auto choice = dyn_cast<scf::IfOp>(op)) {
    unsigned position = cast<OpResult>(value).getResultNumber();
    return printChoice(
        choice.getCondition(), choice.thenYield().getOperand(position),
        choice.elseYield().getOperand(position), computingType(op, value));
  }
  if (isa<CmpIOp, CmpFOp, complex::EqualOp, complex::NotEqualOp>(op))
    return printComparison(op);
  if (auto use = dyn_cast<ApplyOp>(op))
    return printRuleUse(use);
  if (auto random = dyn_cast<RandomOp>(op); random && value == op->getResult(0))
    return printRandom(random);
  // A segmented scan may leave out its flags.
  auto scan = dyn_cast<ScanOp>(op);
  if (op->getNumResults() != 1u + (scan && isSegmented(scan.getKind())) ||
      value != op->getResult(0))
    return unsupported(op, wanted);
  if (auto collective = dyn_cast<CollectiveOpInterface>(op))
    return printReduction(collective);
  if (isa<XOrIOp>(op) && type == boolType &&
      matchPattern(op->getOperand(1), m_One()))
    return printNot(print(op->getOperand(0), boolType));
  if (type == boolType && isa<AndIOp, OrIOp>(op))
    return printLogic(isa<AndIOp>(op) ? Operator::And : Operator::Or,
                      op->getOperand(0), op->getOperand(1));
  if (operatorOf(op) == Operator::None && !isNegation(op))
    return printFunction(op, wanted);
  if (type == boolType && !isa<XOrIOp>(op))
    return unsupported(op, wanted);
  if (!isNegation(op))
    return printChain(op);
  Text operand =
      printExactly(op->getOperands().back(), computingType(op, value));
  if (type.isIndex() && !isWidened && !operand.type.comesFromSize() &&
      !operand.isLiteral && !operand.type.dtype.isInteger(64))
    operand =
        castTo(std::move(operand), IntegerType::get(op->getContext(), 64));
  operand.type.origin =
      resultOrigin(Operator::Negate, operand.type, operand.type);
  return {"-" + bracketed(operand, Precedence::Power), operand.type,
          Precedence::Unary, operand.isLiteral};
}

/// The complex number of which `re` and `im` are the converted parts, or null.
static Value convertedComplex(Value re, Value im) {
  auto source = [](Value part) {
    Operation *op = part.getDefiningOp();
    return isa_and_present<ExtFOp, TruncFOp>(op)
               ? op->getOperand(0).getDefiningOp()
               : nullptr;
  };
  auto real = dyn_cast_if_present<complex::ReOp>(source(re));
  auto imaginary = dyn_cast_if_present<complex::ImOp>(source(im));
  return real && imaginary && real.getComplex() == imaginary.getComplex()
             ? real.getComplex()
             : Value();
}

/// The operand of a conversion. Its user adds a cast if it needs one.
std::optional<Text> ExpressionPrinter::printConversion(Operation *op,
                                                       Type wanted) {
  Type to = op->getResult(0).getType();
  if (auto pair = dyn_cast<complex::CreateOp>(op)) {
    if (matchPattern(pair.getImaginary(), m_PosZeroFloat()))
      return print(pair.getReal(), pair.getReal().getType());
    if (Value whole = convertedComplex(pair.getReal(), pair.getImaginary()))
      return printExactly(whole, whole.getType());
  }
  if (!isa<ExtSIOp, ExtUIOp, TruncIOp, ExtFOp, TruncFOp, SIToFPOp, UIToFPOp,
           FPToSIOp, FPToUIOp, IndexCastOp, IndexCastUIOp>(op))
    return std::nullopt;
  Value operand = op->getOperand(0);
  if (auto step = operand.getDefiningOp<IndexCastOp>();
      step && step.getType().isInteger(64) && isa<SIToFPOp>(op))
    operand = step.getIn();
  Type from = operand.getType();
  bool isSigned = isa<ExtSIOp, SIToFPOp, IndexCastOp>(op);
  if (to == boolType || (from == boolType && isSigned))
    return unsupported(op, wanted);
  if (from.isIndex())
    return printExactly(operand, from);
  Text text =
      printExactly(operand, isa<TruncIOp>(op) ? dtypeOf(operand)
                                              : withSign(from, !isSigned));
  if (isWidened && from.isInteger(32) && isSigned &&
      text.precedence < Precedence::Atom && !text.isLiteral)
    return castTo(std::move(text), from);
  if (isa<FPToSIOp, FPToUIOp>(op))
    return castTo(std::move(text), withSign(to, isa<FPToUIOp>(op)));
  // A literal would be rounded only once, and a choice of literals too.
  return text.type.isWeak && !text.type.isInteger() && !isa<TruncFOp>(op)
             ? castTo(std::move(text), from)
             : text;
}

/// Follows the left operands without recursion, since a sum may be long.
Text ExpressionPrinter::printChain(Operation *root) {
  Type dtype = computingType(root, root->getResult(0));
  SmallVector<Operation *> spine = {root};
  while (Operation *next = spine.back()->getOperand(0).getDefiningOp()) {
    if (operatorOf(next) == Operator::None || isNegation(next) ||
        (dtype == boolType && !isa<XOrIOp>(next)) ||
        computingType(next, next->getResult(0)) != dtype)
      break;
    spine.push_back(next);
  }
  printedOps += spine.size();
  Text total = print(spine.back()->getOperand(0), dtype);
  for (Operation *op : llvm::reverse(spine)) {
    Operator infix = operatorOf(op);
    Precedence level = precedenceOf(infix);
    Text sides[] = {std::move(total), print(op->getOperand(1), dtype)};
    SourceType type = unify(sides, dtype, infix);
    type.origin = resultOrigin(infix, type, sides[1].type);
    total = {bracketed(std::move(sides[0]), level), type, level};
    total.text +=
        infix == Operator::Multiply ? "*" : " " + spellingOf(infix).str() + " ";
    total.text += bracketed(std::move(sides[1]), tighter(level));
    if (isInSubscript && type.isInteger() && type.isNarrow() &&
        !dtype.isIndex())
      total = castTo(std::move(total), dtype);
  }
  return total;
}

Text ExpressionPrinter::printNot(const Text &operand) {
  return {"not " + bracketed(operand, Precedence::Unary),
          {boolType},
          Precedence::Not};
}

/// `a and b` is an op on `i1`, or a conditional if `b` must not always run.
static std::optional<std::pair<Value, Value>> splitLogic(Operator op,
                                                         Value value) {
  Operation *definition = value.getDefiningOp();
  bool isAnd = op == Operator::And;
  if (isAnd ? isa_and_present<AndIOp>(definition)
            : isa_and_present<OrIOp>(definition))
    return std::pair(definition->getOperand(0), definition->getOperand(1));
  auto choice = dyn_cast_if_present<scf::IfOp>(definition);
  if (!choice || choice.getNumResults() != 1)
    return std::nullopt;
  Value whenTrue = choice.thenYield().getOperand(0);
  Value whenFalse = choice.elseYield().getOperand(0);
  if (isAnd ? matchPattern(whenFalse, m_Zero())
            : matchPattern(whenTrue, m_One()))
    return std::pair(choice.getCondition(), isAnd ? whenTrue : whenFalse);
  return std::nullopt;
}

Text ExpressionPrinter::printLogic(Operator op, Value left, Value right) {
  SmallVector<Value> terms = {right};
  while (auto sides = splitLogic(op, left)) {
    left = sides->first;
    terms.push_back(sides->second);
  }
  Precedence level = precedenceOf(op);
  Text all = {bracketed(print(left, boolType), level), {boolType}, level};
  for (Value term : llvm::reverse(terms))
    all.text += " " + spellingOf(op).str() + " " +
                bracketed(print(term, boolType), level);
  return all;
}

Text ExpressionPrinter::printChoice(Value test, Value whenTrue, Value whenFalse,
                                    Type dtype) {
  if (dtype == boolType && matchPattern(whenFalse, m_Zero()))
    return printLogic(Operator::And, test, whenTrue);
  if (dtype == boolType && matchPattern(whenTrue, m_One()))
    return printLogic(Operator::Or, test, whenFalse);
  Text branches[] = {print(whenTrue, dtype), print(whenFalse, dtype)};
  SourceType type = unify(branches, dtype);
  return {bracketed(std::move(branches[0]), Precedence::Or) + " if " +
              bracketed(print(test, boolType), Precedence::Or) + " else " +
              branches[1].text,
          type, Precedence::Conditional};
}

Text ExpressionPrinter::printComparison(Operation *op) {
  Type dtype = op->getOperand(0).getType();
  StringRef spelling = isa<complex::EqualOp>(op) ? "==" : "!=";
  bool isNegated = false;
  if (auto integers = dyn_cast<CmpIOp>(op)) {
    static constexpr StringLiteral spellings[] = {"==", "!=", "<",  "<=", ">",
                                                  ">=", "<",  "<=", ">",  ">="};
    CmpIPredicate predicate = integers.getPredicate();
    spelling = spellings[size_t(predicate)];
    bool isUnsigned = predicate >= CmpIPredicate::ult;
    if (predicate <= CmpIPredicate::ne)
      dtype = dtypeOf(op->getOperand(0));
    else if (dtype == boolType && !isUnsigned)
      return unsupported(op, boolType);
    else if (dtype.isIndex() && isUnsigned)
      dtype = withSign(IntegerType::get(op->getContext(), 64), true);
    else
      dtype = withSign(dtype, isUnsigned);
  } else if (auto reals = dyn_cast<CmpFOp>(op)) {
    // In the order of the predicates. A `~` negates.
    static constexpr StringLiteral spellings[] = {"False",
                                                  "==",
                                                  ">",
                                                  ">=",
                                                  "<",
                                                  "<=",
                                                  "islessgreater",
                                                  "~isunordered",
                                                  "~islessgreater",
                                                  "~<=",
                                                  "~<",
                                                  "~>=",
                                                  "~>",
                                                  "!=",
                                                  "isunordered",
                                                  "True"};
    spelling = spellings[size_t(reals.getPredicate())];
    isNegated = spelling.consume_front("~");
  }
  if (spelling == "True" || spelling == "False")
    return {spelling.str(), {boolType}};
  Text sides[] = {print(op->getOperand(0), dtype),
                  print(op->getOperand(1), dtype)};
  unify(sides, dtype);
  Text test =
      llvm::isAlpha(spelling[0])
          ? Text{spelling.str() + "(" + joinTexts(sides) + ")",
                 {IntegerType::get(op->getContext(), 32)}}
          : Text{bracketed(sides[0], Precedence::BitOr) + " " + spelling.str() +
                     " " + bracketed(sides[1], Precedence::BitOr),
                 {boolType},
                 Precedence::Comparison};
  return isNegated ? printNot(test) : test;
}

} // namespace mlir::loopy::knl
