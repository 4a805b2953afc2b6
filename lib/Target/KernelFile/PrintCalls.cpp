// Prints powers, functions and rules.

#include "ExpressionPrinter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Language/Functions.h"
#include "LoopyDialect/Language/Parser.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

Text ExpressionPrinter::printPower(Operation *op) {
  Type dtype = dtypeOf(op->getResult(0));
  Value exponent = op->getOperand(1);
  bool isMixed = exponent.getType() != signless(dtype);
  // An integer exponent would pick another op, so its conversion stays.
  Text sides[] = {
      print(op->getOperand(0), dtype),
      isMixed || dtype.isIntOrIndex()
          ? printExactly(exponent, isMixed ? exponent.getType() : dtype)
          : print(exponent, dtype)};
  SourceType type;
  if (isMixed) {
    if (!(sides[0].type == SourceType{dtype}))
      sides[0] = castTo(std::move(sides[0]), dtype);
    if (sides[1].type.isWeak && !sides[1].isLiteral)
      sides[1] = castTo(std::move(sides[1]), exponent.getType());
    type = promote(sides[0].type, sides[1].type);
  } else {
    if (sides[1].type.isInteger() && !dtype.isIntOrIndex())
      sides[1] = castTo(std::move(sides[1]), dtype);
    type = unify(sides, dtype, Operator::Power);
    type.origin = resultOrigin(Operator::Power, type, sides[1].type);
  }
  Text power = {bracketed(sides[0], Precedence::Atom) + "**" +
                    bracketed(sides[1], Precedence::Power),
                type, Precedence::Power};
  return type.dtype == dtype || dtype.isIndex()
             ? power
             : castTo(std::move(power), dtype);
}

static const Function *functionOf(Operation *op) {
  if (auto call = dyn_cast<MathOp>(op))
    return findFunction(call.getFunction());
  if (isa<arith::RemFOp>(op))
    return findFunction("fmod");
  StringRef name = op->getName().getStringRef();
  auto isBuiltBy = [&](const Function &function) {
    return llvm::is_contained({function.realOp, function.complexOp,
                               function.signedOp, function.unsignedOp},
                              name);
  };
  if (auto alias = op->getAttrOfType<StringAttr>(functionNameAttribute))
    if (const Function *written = findFunction(alias);
        written && isBuiltBy(*written))
      return written;
  const Function *first = llvm::find_if(allFunctions(), isBuiltBy);
  return first == allFunctions().end() ? nullptr : first;
}

Text ExpressionPrinter::printFunction(Operation *op, Type wanted) {
  using Kind = Function::Kind;
  if (auto call = dyn_cast<MathOp>(op); call && call.getExternal())
    return printExternal(call);
  if (auto call = dyn_cast<MathOp>(op);
      isa<arith::BitcastOp, math::CtPopOp, math::CountLeadingZerosOp>(op) ||
      (call && call.getFunction().ends_with("mul_hi")))
    return printBits(op);
  if (isa<math::IPowIOp, math::FPowIOp, math::PowFOp, complex::PowOp,
          complex::PowiOp>(op) &&
      !op->hasAttr(functionNameAttribute))
    return printPower(op);
  const Function *function = functionOf(op);
  if (!function || function->arity != op->getNumOperands() ||
      op->getOperand(0).getType() == boolType)
    return unsupported(op, wanted);

  Type i32 = IntegerType::get(op->getContext(), 32);
  Type dtype = computingType(op, op->getOperand(0));
  bool scales = function->kind == Kind::Scaling;
  auto arguments =
      llvm::map_to_vector<3>(op->getOperands().drop_back(scales),
                             [&](Value v) { return print(v, dtype); });
  SourceType type = unify(arguments, dtype);
  if (!type.isInteger())
    type.isWeak = givesWeakReal(llvm::map_to_vector<3>(
        arguments, [](const Text &argument) { return argument.type; }));
  if (scales)
    arguments.push_back(
        printExactly(op->getOperand(1), op->getOperand(1).getType()));
  if (function->kind == Kind::Test || function->kind == Kind::Exponent)
    type = {i32};
  else if (!isa<IntegerType>(type.dtype))
    type.dtype = op->getResult(0).getType();
  return {function->name.str() + "(" + joinTexts(arguments) + ")", type};
}

Text ExpressionPrinter::printBits(Operation *op) {
  Type dtype = dtypeOf(op->getResult(0));
  if (dtype.isIndex() || dtype == boolType || !op->getNumOperands())
    return unsupported(op, dtype);
  auto call = dyn_cast<MathOp>(op);
  if (call && isa<IntegerType>(dtype))
    dtype = IntegerType::get(op->getContext(), dtype.getIntOrFloatBitWidth(),
                             call.getFunction() == "mul_hi"
                                 ? IntegerType::Signless
                                 : IntegerType::Unsigned);
  bool isCast = isa<arith::BitcastOp>(op);
  llvm::SaveAndRestore outside(isInSubscript, false);
  auto arguments =
      llvm::map_to_vector<2>(op->getOperands(), [&](Value operand) {
        Type own = isCast ? dtypeOf(operand) : dtype;
        Text text = printExactly(operand, own);
        return text.type.isWeak ? castTo(std::move(text), own) : text;
      });
  std::string head = isCast ? "bitcast(" + dtypeName(dtype).str() + ", "
                     : call ? "mul_hi("
                            : functionOf(op)->name.str() + "(";
  return {head + joinTexts(arguments) + ")", {dtype}};
}

Text ExpressionPrinter::printRandom(RandomOp random) {
  llvm::SaveAndRestore outside(isInSubscript, false);
  Type word = dtypeOf(random.getResults().back());
  auto words = llvm::map_to_vector(random.getWords(),
                                   [&](Value v) { return print(v, word); });
  return {random.getGenerator().str() + "(" + joinTexts(words) + ")",
          {dtypeOf(random.getResult(0))}};
}

Text ExpressionPrinter::printExternal(MathOp call) {
  auto typeOf = [&](Value value) {
    return value.getType().isIndex() ? IntegerType::get(call.getContext(), 64)
                                     : dtypeOf(value);
  };
  ExternalFunction used = {call.getFunction(),
                           llvm::map_to_vector(call.getArguments(), typeOf),
                           typeOf(call)};
  ExternalFunction known = externals.try_emplace(used.name, used).first->second;
  auto isAlike = [](Type a, Type b) { return signless(a) == signless(b); };
  if (!isValidName(used.name) || !isAlike(used.result, known.result) ||
      !llvm::equal(used.parameters, known.parameters, isAlike) ||
      usedRuleNames.contains(used.name)) {
    refuse(call, "this use of the name '" + used.name + "'");
    return {"?", {used.result}};
  }
  SmallVector<Text> arguments;
  for (auto [value, dtype] : llvm::zip(call.getArguments(), known.parameters))
    arguments.push_back(print(value, dtype));
  return {used.name.str() + "(" + joinTexts(arguments) + ")", {known.result}};
}

Type ExpressionPrinter::parameterType(Value parameter) const {
  return parameter.getType().isIndex() ? indexParameterType
                                       : parameter.getType();
}

/// Versions of one rule share a definition if they print alike.
ExpressionPrinter::RuleVersion ExpressionPrinter::defineRule(RuleOp rule) {
  if (auto known = ruleVersions.find(rule); known != ruleVersions.end())
    return known->second;
  llvm::StringSet<> hidden;
  rule.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (operand.getDefiningOp())
        hidden.insert(nameOf(operand));
  });
  for (auto [parameter, name] :
       llvm::zip(rule.getBody()->getArguments(),
                 rule.getParameters().getAsValueRange<StringAttr>()))
    spellings[parameter] = isValidName(name) && hidden.insert(name).second
                               ? name.str()
                               : names.freshName(toName(name));
  llvm::SaveAndRestore outside(isInSubscript, false), plain(isWidened, false);
  Text body = printExactly(rule.getValue(), dtypeOf(rule.getValue()));
  std::string definition =
      "(" + printNames(rule.getBody()->getArguments()) + ") := " + body.text;

  StringRef own = rule.getName();
  std::string &name = ruleNames[own.str() + definition];
  if (name.empty()) {
    bool isFree = isValidName(own) && !isBuiltIn(rule.getContext(), own) &&
                  !externals.contains(own) && !usedRuleNames.contains(own);
    name = isFree ? own.str() : names.freshName(toName(own));
    usedRuleNames.insert(name);
    ruleLines.push_back(name + definition);
  }
  return ruleVersions[rule] = {name, body.type};
}

Text ExpressionPrinter::printRuleUse(ApplyOp use) {
  RuleVersion version = defineRule(use.getRuleOp());
  SmallVector<Text> arguments;
  for (Value argument : use.getArguments()) {
    Type dtype = parameterType(argument);
    llvm::SaveAndRestore widened(isWidened, true);
    Text text = printExactly(argument, argument.getType());
    arguments.push_back(text.type.dtype == dtype ? text : castTo(text, dtype));
  }
  return {version.name + printTags(use.getTagsAttr()) + "(" +
              joinTexts(arguments) + ")",
          version.result};
}

} // namespace mlir::loopy::knl
