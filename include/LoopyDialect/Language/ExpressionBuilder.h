// Builds typed ops from a syntax tree, in the scope of a kernel.
//
//   knl::Source source("base + buffer", kernel.getLoc());
//   const knl::Expr *tree = source.parseExpression();
//   knl::ExpressionBuilder expressions(kernel, source);
//   expressions.bind("base", base);
//   Value sum = tree ? expressions.build(builder, *tree, dtype) : Value();

#ifndef LOOPYDIALECT_LANGUAGE_EXPRESSIONBUILDER_H
#define LOOPYDIALECT_LANGUAGE_EXPRESSIONBUILDER_H

#include "LoopyDialect/Language/Types.h"

namespace mlir::loopy::knl {

struct Function;
struct Reduction;

/// What an expression gives: a value, or a literal that has no op yet. The
/// value may be wider than the type: an `index` or an `i64` for an integer, and
/// an `f32` for a sum of narrower floats. It is false after an error.
struct Operand {
  SourceType type;
  Value value;
  Literal literal;

  Operand() = default;
  Operand(SourceType type, Value value) : type(type), value(value) {}
  Operand(const Literal &literal) : type(literal.type), literal(literal) {}
  explicit operator bool() const { return type.dtype != nullptr; }
};

/// `name(parameters) := body`.
struct RuleDefinition {
  StringRef name;
  SmallVector<StringRef> parameters;
  Expr body;
};

/// A pure function that is linked in.
struct ExternalFunction {
  StringRef name;
  SmallVector<Type> parameters;
  Type result;
};

/// `combiner name {neutral=(...), commutative}`.
struct CombinerDefinition {
  Expr name;
  ArrayRef<Expr> neutral;
  bool commutes = false;
  /// The function of that name, unless a rule or a scalar function is meant.
  KernelOp function;
};

/// Knows the variables, inames and rules that the kernel had at construction.
/// After an error, which it reports, it may leave unused ops behind.
class ExpressionBuilder {
public:
  ExpressionBuilder(KernelOp kernel, const Source &source);

  /// Makes `name` stand for `value`, whatever the kernel calls so. The value
  /// may be an iname, a variable handle, or anything that an expression gives.
  /// `dtype` defaults to `dtypeOf(value)`.
  void bind(StringRef name, Value value, Type dtype = {});

  /// Builds `expr` at the builder's position and converts it to `dtype`. That
  /// may be `index`, for a subscript, or null for the expression's own type.
  /// Null after an error.
  Value build(OpBuilder &builder, const Expr &expr, Type dtype = {});

  /// Builds a right side that has `count` values, and converts nothing yet.
  /// Empty after an error.
  SmallVector<Operand, 2> buildValues(OpBuilder &builder, const Expr &expr,
                                      unsigned count);
  /// Converts as a store does, at the builder's position.
  Value materialize(OpBuilder &builder, Location loc, const Operand &operand,
                    Type dtype);
  /// Builds the `i1` of `earlier and test`, or of `earlier and not test`.
  /// `earlier` may be null.
  Value buildGuard(OpBuilder &builder, Value earlier, const Expr &test,
                   bool isNegated);
  /// Builds the subscripts of `element`, a name or a subscript of `variable`.
  LogicalResult buildSubscripts(OpBuilder &builder, const Expr &element,
                                VariableOp variable,
                                SmallVectorImpl<Value> &indices);
  /// The inames that `names` lists. Fails if one is none.
  LogicalResult findInames(const Expr &names, SmallVectorImpl<Value> &inames);

  /// Adds a rule, of which each use builds the version for its argument types.
  /// Definitions must outlive the builder.
  void define(const RuleDefinition &rule) {
    symbols[rule.name].definition = &rule;
  }
  void define(const ExternalFunction &function) {
    externals[function.name] = &function;
  }
  void define(const CombinerDefinition &combiner) {
    combiners[combiner.name.text] = combiner;
  }
  /// Makes later uses build new versions, since types or bindings changed.
  void forgetRuleVersions() { versions.clear(); }
  /// From now on constants stand once in the kernel's body, and they and new
  /// rules go before `anchor`.
  void shareConstants(Operation *anchor) { sharedBefore = anchor; }
  /// States the loops around what is built next: `min(i, x)` does not reduce
  /// over one of these.
  void setLoops(ValueRange inames) {
    loops.assign(inames.begin(), inames.end());
  }
  /// Gives `variable` an inferred type. An exact one is held in 64 bits.
  void setInferredType(VariableOp variable, SourceType type);

private:
  struct Symbol {
    Value value;
    /// Null if the iname or the variable tells.
    SourceType type;
    const RuleDefinition *definition = nullptr;
    SmallVector<RuleOp, 0> rules;
  };
  struct RuleVersion {
    SmallVector<SourceType> parameters;
    RuleOp rule;
    SourceType result;
    bool isForSubscript = false;
  };
  using Operands = SmallVector<Operand, 2>;

  void enter(OpBuilder &builder, const Expr &expr);
  InFlightDiagnostic error(const Expr &expr) { return source.error(expr.text); }
  Operand visit(const Expr &expr);
  LogicalResult visitAll(ArrayRef<Expr> exprs, Operands &operands);
  Operand visitName(const Expr &expr);
  Operand visitLoad(const Expr &expr, const Symbol &symbol);
  Operand visitConditional(const Expr &expr);
  Value visitSubscript(const Expr &expr, StringRef array);
  LogicalResult visitSubscripts(const Expr &element, VariableOp variable,
                                SmallVectorImpl<Value> &indices);
  const Operand *findParameter(StringRef name) const;
  Value findIname(const Expr &name) const;

  // Conversions.cpp
  Value constant(Attribute value, Type type);
  Value constant(int64_t value, Type dtype);
  Value cast(const Operand &operand, Type dtype);
  Value ownValue(const Operand &operand);
  bool retypeChoice(Value value, Type from, Type to);
  Value widenToIndex(Value root, bool mustTruncateAlike);
  Value widenOne(Value value, bool mustTruncateAlike,
                 SmallVectorImpl<OpOperand *> &pending);
  SourceType commonType(const Operand &a, const Operand &b);
  SourceType widenInSubscript(SourceType type);
  Operand result(SourceType type, Operation *op);
  template <typename OpTy, typename... Args>
  OpTy create(Args &&...args) {
    return OpTy::create(builder, loc, std::forward<Args>(args)...);
  }

  // Operators.cpp
  Operand visitUnary(const Expr &expr);
  Operand visitChain(const Expr &expr);
  Operand visitComparisons(const Expr &expr);
  Operand arithmetic(Operator op, const Operand &a, const Operand &b,
                     const Expr &at);
  Operand power(const Operand &base, const Operand &exponent, SourceType type);
  Value compare(Operator op, const Operand &a, const Operand &b,
                const Expr &at);
  Value visitTest(const Expr &expr, bool isNegated);
  Value shortCircuit(Operator op, Value first, function_ref<Value()> second);

  // Calls.cpp
  Operand visitCall(const Expr &call);
  LogicalResult checkArity(const Expr &call, size_t expected);
  Operand callCast(const Expr &call, Type dtype);
  Operand callExternal(const Expr &call, const ExternalFunction &function);
  Operand callBuiltin(const Expr &call, const Function &function);
  Operand callOnFloats(const Expr &call, const Function &function,
                       ArrayRef<Operand> arguments);
  Operand callOnAnyNumber(const Expr &call, const Function &function,
                          ArrayRef<Operand> arguments);
  Operand callOp(const Function &function, StringRef opName, SourceType type,
                 ValueRange operands);

  // BitFunctions.cpp
  Operand callOnBits(const Expr &call, const Function &function);
  Operand callBitcast(const Expr &call);
  Operands callGenerator(const Expr &call, unsigned count);

  // Combiners.cpp
  /// Null after an error.
  const CombinerDefinition *findCombiner(const Expr &name);
  /// Converts `terms` to the types that `combiner` keeps, and gives its
  /// results those types.
  LogicalResult fitTerms(const CombinerDefinition &combiner,
                         MutableArrayRef<Operand> terms);
  LogicalResult defineRegions(CollectiveOpInterface op,
                              const CombinerDefinition &combiner,
                              ArrayRef<Operand> terms);
  /// Combines `values`, the earlier ones and then the later ones.
  Operands applyCombiner(const CombinerDefinition &combiner,
                         ArrayRef<Operand> values);
  Operands inlineCombiner(const CombinerDefinition &combiner,
                          ArrayRef<Operand> values);

  // ReductionUses.cpp
  bool isPlainExtremum(const Expr &call) const;
  Operands visitReduction(const Expr &call, const Reduction &reduction,
                          unsigned count);
  /// How many values `reduction` combines, or 0 after an error.
  size_t countValues(const Reduction &reduction);
  Operands visitReduced(const Reduction &reduction);
  Operand toAccumulated(const Reduction &reduction, const Operand &operand,
                        bool isFirst);
  Operands visitScan(const Expr &call, const Reduction &reduction);
  Operands visitGroupReduction(const Reduction &reduction);
  /// Completes `op`, and gives its results, of which `terms` has the types.
  Operands finishReduction(CollectiveOpInterface op, const Reduction &reduction,
                           const Operands &terms);

  // RuleUses.cpp
  Operand applyRule(const Expr &use, const Symbol &symbol);
  RuleVersion specialize(const Expr &use, const RuleDefinition &definition,
                         ArrayRef<SourceType> types);
  RuleOp indexVersion(RuleOp rule);

  KernelOp kernel;
  const Source &source;
  OpBuilder builder;
  Location loc;
  llvm::StringMap<Symbol> symbols;
  llvm::StringMap<const ExternalFunction *> externals;
  llvm::StringMap<CombinerDefinition> combiners;
  /// The combiners whose laws have been tried.
  DenseSet<const CombinerDefinition *> triedCombiners;
  bool isInCombiner = false;
  /// Values that are not ours to change.
  DenseSet<Value> bound;
  InameTypes inameTypes;
  SmallVector<Value> loops;
  unsigned depth = 0;
  /// Each chain of comparisons doubles the ops of what lies inside it.
  static constexpr unsigned maxOpenChains = 8;
  unsigned openChains = 0;
  bool isInSubscript = false, hasNarrowIntegers = false;

  Operation *sharedBefore = nullptr;
  DenseMap<std::pair<Attribute, Type>, Value> constants;

  /// The parameters of the rule that is being built.
  SmallVector<std::pair<StringRef, Operand>, 0> parameters;
  DenseMap<const RuleDefinition *, SmallVector<RuleVersion, 1>> versions;
  DenseMap<RuleOp, RuleOp> indexVersions;
  DenseSet<const RuleDefinition *> activeRules;
};

} // namespace mlir::loopy::knl

#endif
