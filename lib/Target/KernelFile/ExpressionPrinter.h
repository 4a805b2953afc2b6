// Prints the ops of an expression as text that builds the same values again.

#ifndef LOOPY_LIB_TARGET_KERNELFILE_EXPRESSIONPRINTER_H
#define LOOPY_LIB_TARGET_KERNELFILE_EXPRESSIONPRINTER_H

#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"

namespace mlir::loopy::knl {

/// An expression, with the type that the importer gives it. Unless it is a
/// literal, `isWeak` means that it may be weak.
struct Text {
  std::string text;
  SourceType type;
  Precedence precedence = Precedence::Atom;
  bool isLiteral = false;
};

/// `word` with `_` for each character that a name cannot hold.
std::string toName(StringRef word);
/// The value as `dtype`, without a cast.
Text printLiteral(Attribute value, Type dtype);

class ExpressionPrinter {
public:
  explicit ExpressionPrinter(KernelOp kernel);

  /// The valid and unique name of a variable or an iname.
  StringRef spell(Value value) const { return spellings.at(value); }
  bool isTaken(StringRef name) const { return names.isTaken(name); }

  /// Starts a statement, whose size is limited.
  void startStatement() { printedOps = 0; }
  /// Text that gives `value` when it is stored in a variable of `dtype`.
  std::string printAs(Value value, Type dtype) {
    return print(value, dtype).text;
  }
  /// The right side that gives `values`, as `dtypes`.
  std::string printValues(ValueRange values, ArrayRef<Type> dtypes);
  /// `a$tag[i, j]`.
  std::string printAccess(Value variable, ValueRange subscripts, bool isLinear,
                          ArrayAttr tags);
  std::string printNames(ValueRange values) const;

  /// The rules and external functions that what has been printed uses.
  ArrayRef<std::string> getRules() const { return ruleLines; }
  ArrayRef<std::string> getCombiners() const { return combinerLines; }
  const auto &getExternals() const { return externals; }

  /// Reports the first thing that has no text.
  void refuse(Operation *op, const Twine &what);
  bool hasFailed() const { return isRefused; }

private:
  struct RuleVersion {
    std::string name;
    SourceType result;
  };

  /// Text that gives `value` once it is converted to `wanted`.
  Text print(Value value, Type wanted);
  Text printExactly(Value value, Type dtype);
  /// Adds casts until `op` on `operands` computes in `dtype`, and returns the
  /// type that it then has. For `index`, any exact arithmetic does.
  SourceType unify(MutableArrayRef<Text> operands, Type dtype,
                   Operator op = Operator::None) const;
  SourceType unifyIndices(MutableArrayRef<Text> operands) const;
  Text printOp(Value value, Type wanted);
  Text unsupported(Operation *op, Type wanted);
  std::optional<Text> printConversion(Operation *op, Type wanted);
  Text printChain(Operation *root);
  Text printLogic(Operator op, Value left, Value right);
  Text printNot(const Text &operand);
  Text printComparison(Operation *op);
  Text printChoice(Value test, Value whenTrue, Value whenFalse, Type dtype);
  Text printPower(Operation *op);
  Text printFunction(Operation *op, Type wanted);
  Text printExternal(MathOp call);
  Text printBits(Operation *op);
  Text printRandom(RandomOp random);
  Text printReduction(CollectiveOpInterface op);
  /// The name of a rule that is the combiner of `op`.
  std::string defineCombiner(CollectiveOpInterface op);
  Text printRuleUse(ApplyOp use);
  RuleVersion defineRule(RuleOp rule);
  Type parameterType(Value parameter) const;
  /// The dtype in which `op` computes on values like `value`.
  Type computingType(Operation *op, Value value) const;

  KernelNames names;
  DenseMap<Value, std::string> spellings;
  InameTypes inameTypes;
  Type boolType, indexType, indexParameterType;

  DenseMap<RuleOp, RuleVersion> ruleVersions;
  /// The names that rules have got, by their own name and their text.
  llvm::StringMap<std::string> ruleNames;
  llvm::StringSet<> usedRuleNames;
  std::vector<std::string> ruleLines, combinerLines;
  llvm::MapVector<StringRef, ExternalFunction> externals;

  /// Whether the text stands anywhere in a subscript, and whether it is that
  /// arithmetic of a subscript which the importer makes exact.
  bool isInSubscript = false, isWidened = false;
  unsigned depth = 0;
  size_t printedOps = 0;
  bool isRefused = false;
};

// The steps that the printer's files share.

/// The text, in brackets if it binds less tightly than `least`.
std::string bracketed(Text operand, Precedence least);
Text castTo(Text operand, Type dtype);
std::string joinTexts(ArrayRef<Text> items);
std::string printTags(ArrayAttr tags);

} // namespace mlir::loopy::knl

#endif
