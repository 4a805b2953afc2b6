// Builds uses of substitution rules, and a version of a rule for each list of
// argument types.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

static constexpr size_t maxVersions = 256;

/// The type of a parameter. An `int32` travels as an `index`, so that
/// subscripts in the rule stay exact.
static Type parameterType(SourceType type) {
  return type.computingType().isIndex() || type.dtype.isSignlessInteger(32)
             ? IndexType::get(type.dtype.getContext())
             : signless(type.dtype);
}

/// Of the versions that a kernel has, the one that takes `types`, or any.
static RuleOp closestVersion(ArrayRef<RuleOp> rules,
                             ArrayRef<SourceType> types) {
  for (RuleOp rule : rules)
    if (llvm::equal(rule.getBody()->getArgumentTypes(),
                    llvm::map_range(types, parameterType)))
      return rule;
  return rules.front();
}

/// Whether `body` mentions `name` anywhere but in subscripts.
static bool usesAsValue(const Expr &body, StringRef name) {
  if (body.is(Expr::Kind::Name))
    return body.text == name;
  return !body.is(Expr::Kind::Subscript) &&
         llvm::any_of(body.operands, [&](const Expr &part) {
           return usesAsValue(part, name);
         });
}

Operand ExpressionBuilder::applyRule(const Expr &use, const Symbol &symbol) {
  size_t arity = symbol.definition
                     ? symbol.definition->parameters.size()
                     : RuleOp(symbol.rules[0]).getBody()->getNumArguments();
  if (failed(checkArity(use, arity)))
    return {};
  Operands arguments;
  for (auto [position, argument] : llvm::enumerate(use.operands)) {
    const RuleDefinition *rule = symbol.definition;
    llvm::SaveAndRestore inside(
        isInSubscript,
        isInSubscript ||
            (hasNarrowIntegers && rule &&
             !usesAsValue(rule->body, rule->parameters[position])));
    if (!arguments.emplace_back(visit(argument)))
      return {};
  }
  auto types = llvm::map_to_vector(
      arguments, [](const Operand &argument) { return argument.type; });
  RuleVersion version;
  if (symbol.definition) {
    version = specialize(use, *symbol.definition, types);
  } else {
    version.rule = closestVersion(symbol.rules, types);
    Type dtype = dtypeOf(version.rule.getValue());
    version.result =
        dtype.isIndex() ? SourceType{builder.getI32Type(), false, Origin::Exact}
                        : SourceType{dtype};
  }
  if (!version.rule)
    return {};

  SmallVector<Value> values;
  for (auto [argument, type] :
       llvm::zip(arguments, version.rule.getBody()->getArgumentTypes())) {
    bool isComputed = argument.value && type.isIndex() &&
                      argument.type.dtype == argument.value.getType() &&
                      argument.type.dtype.isSignlessInteger(32);
    bool isSameWidth = signless(argument.type.dtype) == type;
    values.push_back(isComputed    ? widenToIndex(argument.value, true)
                     : isSameWidth ? cast(argument, argument.type.dtype)
                                   : cast(argument, type));
  }
  auto apply = create<ApplyOp>(version.rule, values);
  if (use.tagLength)
    apply.setTagsAttr(builder.getStrArrayAttr(use.getTags()));
  return result(version.result, apply);
}

ExpressionBuilder::RuleVersion
ExpressionBuilder::specialize(const Expr &use, const RuleDefinition &definition,
                              ArrayRef<SourceType> types) {
  // Wider integers are made exact afterwards, by `indexVersion`.
  bool isForSubscript = isInSubscript && hasNarrowIntegers;
  for (const RuleVersion &version : versions[&definition])
    if (llvm::equal(version.parameters, types) &&
        version.isForSubscript == isForSubscript)
      return version;
  if (versions[&definition].size() == maxVersions) {
    error(use) << "the rule '" << use.text << "' is used with more than "
               << maxVersions << " lists of argument types";
    return {};
  }
  if (!activeRules.insert(&definition).second) {
    error(use) << "the rule '" << use.text << "' uses itself";
    return {};
  }

  OpBuilder::InsertionGuard guard(builder);
  llvm::SaveAndRestore here(loc, source.locate(definition.name));
  llvm::SaveAndRestore inside(isInSubscript, isForSubscript);
  llvm::SaveAndRestore noLoops(loops, {});
  llvm::SaveAndRestore ownParameters(parameters, {});
  builder.setInsertionPointToEnd(kernel.getBody());
  auto rule = create<RuleOp>(definition.name, definition.parameters,
                             llvm::map_to_vector(types, parameterType));
  for (auto [name, type, value] :
       llvm::zip(definition.parameters, types, rule.getBody()->getArguments()))
    parameters.emplace_back(name, Operand(type, value));
  builder.setInsertionPointToEnd(rule.getBody());
  Operand value = visit(definition.body);
  activeRules.erase(&definition);
  if (!value)
    return {};
  create<YieldOp>(ownValue(value));
  if (sharedBefore)
    rule->moveBefore(sharedBefore);
  return versions[&definition].emplace_back(
      RuleVersion{llvm::to_vector(types), rule, value.type, isForSubscript});
}

/// A copy of `rule` that computes in `index`, or null if that changes nothing.
RuleOp ExpressionBuilder::indexVersion(RuleOp rule) {
  if (!symbols[rule.getName()].definition ||
      !isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                       arith::FloorDivSIOp, ModOp, scf::IfOp, ApplyOp>(
          rule.getValue().getDefiningOp()))
    return {};
  if (RuleOp known = indexVersions.lookup(rule))
    return known;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfter(rule);
  auto copy = llvm::cast<RuleOp>(builder.clone(*rule));
  OpOperand &yielded = copy.getBody()->back().getOpOperand(0);
  Value narrow = yielded.get();
  yielded.drop();
  builder.setInsertionPoint(yielded.getOwner());
  yielded.set(widenToIndex(narrow, false));
  return indexVersions[rule] = copy;
}

} // namespace mlir::loopy::knl
