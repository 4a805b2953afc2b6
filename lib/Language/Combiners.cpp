// Builds the combiner of a user-defined reduction from a rule or a function.

#include "CombinerLaws.h"
#include "LoopyDialect/Analysis/InstructionOrder.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

const CombinerDefinition *ExpressionBuilder::findCombiner(const Expr &name) {
  if (auto found = combiners.find(name.text); found != combiners.end())
    return &found->second;
  InFlightDiagnostic diagnostic = error(name);
  diagnostic << "unknown reduction '" << name.text << "'";
  auto symbol = symbols.find(name.text);
  if (symbol != symbols.end() && !symbol->second.value) {
    diagnostic.attachNote()
        << "declare it with 'combiner " << name.text << " {neutral=...}'";
    return nullptr;
  }
  auto names = llvm::to_vector(combiners.keys());
  llvm::sort(names);
  names.append({"sum", "product", "min", "max", "any", "all", "and", "or",
                "xor", "argmin", "argmax"});
  suggestNearest(diagnostic, name.text, names);
  return nullptr;
}

ExpressionBuilder::Operands
ExpressionBuilder::inlineCombiner(const CombinerDefinition &combiner,
                                  ArrayRef<Operand> values) {
  KernelOp function = combiner.function;
  auto refuse = [&](Operation *op, const Twine &why) {
    InFlightDiagnostic diagnostic = error(combiner.name);
    diagnostic << "the function '" << combiner.name.text
               << "' cannot be a combiner, because " << why.str();
    diagnostic.attachNote(op->getLoc()) << "it is here";
    return Operands();
  };
  SmallVector<VariableOp> inputs, outputs;
  for (VariableOp variable : function.getOps<VariableOp>()) {
    if (variable.getRank() || variable.getBaseStorage())
      return refuse(variable, "'" + variable.getName() + "' is an array");
    if (variable.isArgument())
      (variable.getRole() == Role::Scalar || variable.getRole() == Role::Input
           ? inputs
           : outputs)
          .push_back(variable);
  }
  if (inputs.size() != values.size() || 2 * outputs.size() != values.size())
    return refuse(function, "it does not take " + Twine(values.size()) +
                                " scalars and give " +
                                Twine(values.size() / 2));

  // What each variable holds after the instructions so far.
  DenseMap<Value, Value> held;
  for (auto [input, value] : llvm::zip(inputs, values))
    held[input] = cast(value, input.getDtype());
  OwningOpRef<KernelOp> copy = function.clone();
  if (failed(expandAllRules(*copy)))
    return {};
  KernelNames original(function);
  auto keyOf = [&](Value own) -> Value {
    return original.findVariable(nameOf(own));
  };
  LoadOp unwritten;
  auto evaluate = [&](Value root, IRMapping &mapping) {
    for (Operation *op : expressionOps(root, &mapping)) {
      op->walk([&](LoadOp load) {
        if (Value value = held.lookup(keyOf(load.getVariable())))
          mapping.map(load.getResult(), value);
        else
          unwritten = load;
      });
      if (unwritten)
        return Value();
      if (isa<LoadOp>(op))
        continue;
      // A load inside a conditional is cloned with it, and replaced then.
      builder.clone(*op, mapping)->walk([&](LoadOp load) {
        load.replaceAllUsesWith(held.lookup(keyOf(load.getVariable())));
        load.erase();
      });
    }
    return mapping.lookup(root);
  };
  IRMapping mapping;
  for (Operation &op : *copy->getBody())
    if (op.hasTrait<OpTrait::ConstantLike>())
      builder.clone(op, mapping);
  InstructionOrder order(*copy);
  for (InstructionOp instruction : order.getSorted()) {
    WalkResult isPlain = instruction.walk([](Operation *op) {
      return WalkResult(
          failure(isa<CollectiveOpInterface, CallOp, BarrierOp>(op)));
    });
    if (isPlain.wasInterrupted() || !instruction.getWithin().empty())
      return refuse(instruction, "it has a loop, a call or a barrier");
    Value test = instruction.getCondition();
    test = test ? evaluate(test, mapping) : test;
    SmallVector<std::pair<Value, Value>> stored;
    for (StoreOp store : instruction.getBody()->getOps<StoreOp>())
      stored.emplace_back(keyOf(store.getVariable()),
                          evaluate(store.getValue(), mapping));
    if (unwritten)
      return refuse(unwritten, "it reads '" + nameOf(unwritten.getVariable()) +
                                   "' before writing it");
    for (auto [variable, value] : stored) {
      Value &now = held[variable];
      now = test && now ? create<arith::SelectOp>(test, value, now) : value;
    }
  }
  Operands results;
  for (VariableOp output : outputs) {
    if (!held.lookup(output))
      return refuse(output, "it does not write '" + output.getName() + "'");
    results.emplace_back(SourceType{output.getDtype()}, held[output]);
  }
  return results;
}

ExpressionBuilder::Operands
ExpressionBuilder::applyCombiner(const CombinerDefinition &combiner,
                                 ArrayRef<Operand> values) {
  llvm::SaveAndRestore inside(isInCombiner, true);
  llvm::SaveAndRestore noLoops(loops, {});
  llvm::SaveAndRestore ownParameters(parameters, {});
  llvm::SaveAndRestore here(loc, source.locate(combiner.name.text));
  for (const Operand &value : values)
    bound.insert(value.value);
  llvm::scope_exit release([&] {
    for (const Operand &value : values)
      bound.erase(value.value);
  });
  const RuleDefinition *rule = symbols.lookup(combiner.name.text).definition;
  if (!rule && combiner.function)
    return inlineCombiner(combiner, values);

  // Any other function is used as the rule `name(a, b) := name(a, b)` would.
  Expr operands[2] = {combiner.name, combiner.name};
  operands[0].text = "0", operands[1].text = "1";
  RuleDefinition call = {combiner.name.text, {"0", "1"}, combiner.name};
  call.body.kind = Expr::Kind::Call;
  call.body.operands = operands;
  rule = rule ? rule : &call;
  ArrayRef<Expr> bodies = rule->body.asList();
  if (rule->parameters.size() != values.size() ||
      2 * bodies.size() != values.size()) {
    error(combiner.name) << "a combiner with " << values.size() / 2
                         << (values.size() == 2 ? " neutral value"
                                                : " neutral values")
                         << " must take " << values.size() << " and give "
                         << values.size() / 2 << ", but '" << rule->name
                         << "' takes " << rule->parameters.size()
                         << " and gives " << bodies.size();
    return {};
  }
  for (auto [name, value] : llvm::zip(rule->parameters, values))
    parameters.emplace_back(name, value);
  Operands results;
  return succeeded(visitAll(bodies, results)) ? results : Operands();
}

/// The type of a value that is kept between combinations.
static SourceType asKept(SourceType type) {
  return {type.isExact() ? IntegerType::get(type.dtype.getContext(), 64)
                         : type.dtype,
          type.isWeak};
}

/// Operands of `types` for the arguments of `block`, which has them twice.
static SmallVector<Operand> describe(Block &block, ArrayRef<SourceType> types) {
  return llvm::map_to_vector(block.getArguments(), [&](BlockArgument argument) {
    return Operand(types[argument.getArgNumber() % types.size()], argument);
  });
}

LogicalResult ExpressionBuilder::fitTerms(const CombinerDefinition &combiner,
                                          MutableArrayRef<Operand> terms) {
  auto types = llvm::map_to_vector(
      terms, [](const Operand &term) { return asKept(term.type); });
  // Each value is promoted with what the combiner makes of it, until none
  // changes. Literals stay weak as long as that goes on.
  for (bool isSettled = false; !isSettled;) {
    OpBuilder::InsertionGuard guard(builder);
    Region scratch;
    Block *block = builder.createBlock(&scratch);
    for (SourceType type : llvm::concat<SourceType>(types, types))
      block->addArgument(signless(type.dtype), loc);
    Operands results = applyCombiner(combiner, describe(*block, types)),
             neutral;
    llvm::SaveAndRestore inside(isInCombiner, true);
    if (results.empty() || failed(visitAll(combiner.neutral, neutral)))
      return failure();
    SmallVector<SourceType> before = types;
    for (auto [type, result, start] : llvm::zip(types, results, neutral))
      if (combiner.function)
        type = {result.type.dtype};
      else if (!(type.isBool() && result.type.isBool()))
        type = asKept(promote(promote(type, asKept(result.type)), start.type));
    if (types != before)
      continue;
    for (SourceType &type : types)
      type.isWeak = false;
    isSettled = types == before;
  }
  for (auto [term, type] : llvm::zip(terms, types))
    term = {type, cast(term, type.dtype)};
  return success();
}

LogicalResult
ExpressionBuilder::defineRegions(CollectiveOpInterface op,
                                 const CombinerDefinition &combiner,
                                 ArrayRef<Operand> terms) {
  auto types =
      llvm::map_to_vector(terms, [](const Operand &t) { return t.type; });
  bool isBuilt = true;
  auto finish = [&](ArrayRef<Operand> operands) {
    SmallVector<Value> values;
    for (auto [operand, type] : llvm::zip(operands, types))
      values.push_back(cast(operand, type.dtype));
    isBuilt &= values.size() == types.size();
    return values;
  };
  OpBuilder::InsertionGuard guard(builder);
  defineCombiner(
      op,
      llvm::map_to_vector(types,
                          [](SourceType t) { return signless(t.dtype); }),
      [&](OpBuilder &inside, ValueRange, ValueRange) {
        builder = inside;
        return finish(applyCombiner(
            combiner, describe(*inside.getInsertionBlock(), types)));
      },
      [&](OpBuilder &inside) {
        builder = inside;
        Operands neutral;
        return finish(succeeded(visitAll(combiner.neutral, neutral))
                          ? neutral
                          : Operands());
      });
  if (!isBuilt)
    return failure();

  Value outsider;
  auto check = [&](Operation *part) {
    for (Value operand : part->getOperands())
      if (asIname(operand) ||
          (asVariable(operand) && !asVariable(operand).isScalarArgument()))
        outsider = operand;
  };
  for (Region &region : op.getDefinition())
    for (Operation &part : region.front()) {
      check(&part);
      walkThroughRules(&part, check);
    }
  if (outsider)
    return error(combiner.name)
           << "the combiner '" << combiner.name.text << "' uses '"
           << nameOf(outsider)
           << "', but may only use its parameters and scalar arguments";
  if (triedCombiners.insert(&combiner).second)
    warnOfBrokenLaws(op, source.locate(combiner.name.text), combiner.name.text);
  return success();
}

} // namespace mlir::loopy::knl
