// Writes blocks, loops and branches.

#include "Arithmetic.h"
#include "FunctionEmitter.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::source {

/// The most operations in an `scf.if` that is written as `?:`.
constexpr unsigned largestConditional = 48;

/// Whether the branches of `branch` need no statement.
static bool isConditionalExpression(scf::IfOp branch) {
  unsigned size = 0;
  auto isExpression = [&](Operation *op) {
    if (isa<scf::YieldOp>(op))
      return true;
    if (++size > largestConditional || op->getNumResults() != 1 ||
        isa<ShapedType>(op->getResult(0).getType()))
      return false;
    if (op == branch || isa<arith::ConstantOp>(op))
      return true;
    Value result = op->getResult(0);
    bool isPlain = isa<scf::IfOp, memref::LoadOp>(op) ||
                   (op->getNumRegions() == 0 && isMemoryEffectFree(op));
    return isPlain && result.hasOneUse() && getUserName(result).empty() &&
           result.user_begin()->getBlock() == op->getBlock();
  };
  return !branch
              ->walk<WalkOrder::PreOrder>([&](Operation *op) {
                return WalkResult(success(isExpression(op)));
              })
              .wasInterrupted();
}

LogicalResult
FunctionEmitter::emitBlock(Block &block,
                           function_ref<void(ValueRange)> finish) {
  llvm::SaveAndRestore<SmallVector<Value>> outerReads(pendingReads, {});
  names.openScope();
  for (Operation &op : block.without_terminator()) {
    hasRead = false;
    if (failed(emitOperation(&op)))
      return failure();
  }
  hasRead = false;
  if (finish)
    finish(block.getTerminator()->getOperands());
  finishBlock(block);
  names.closeScope();
  return success();
}

std::string FunctionEmitter::openLoop(Value variable, const Expr &lower,
                                      const Expr &upper, const Expr &step) {
  names.openScope();
  std::string name = claimName(variable, "i");
  bind(variable, {makeAtom(name)});
  return ("for (" + language.getValueType(variable.getType()) + " " + name +
          " = " + lower.text + "; " +
          makeBinary(makeAtom(name), "<", upper).text + "; " +
          (step.integer == 1 ? "++" + name : name + " += " + step.text) + ") {")
      .str();
}

/// Declares the variables that a region assigns `result` to. `initial` may be
/// null.
Lanes FunctionEmitter::declareResult(Value result, Value initial) {
  Type type = getElementTypeOrSelf(result);
  auto vector = dyn_cast<VectorType>(result.getType());
  Lanes lanes = initial ? takeLanes(initial)
                        : Lanes(vector ? vector.getNumElements() : 1);
  for (Expr &lane : lanes) {
    std::string name = claimName(result, initial ? "acc" : "tmp");
    code.add(language.getValueType(type) + " " + name +
             (initial ? " = " + language.toVariable(lane, type).text : "") +
             ";");
    lane = makeAtom(name);
  }
  bind(result, lanes);
  return lanes;
}

/// If the variables `areRead` by the values, all are assigned as if at once.
void FunctionEmitter::assignResults(ArrayRef<Lanes> variables,
                                    ValueRange values, bool areRead) {
  SmallVector<std::pair<std::string, Expr>> assignments;
  bool needsCopies = areRead && !variables.empty() &&
                     (variables.size() > 1 || variables[0].size() > 1);
  for (auto [lanes, value] : llvm::zip_equal(variables, values)) {
    Type type = getElementTypeOrSelf(value);
    for (auto [variable, lane] : llvm::zip_equal(lanes, takeLanes(value)))
      assignments.emplace_back(
          variable.text,
          needsCopies ? declareConstant(names.invent("next_" + variable.text),
                                        type, lane)
                      : language.toVariable(lane, type));
  }
  for (const auto &[name, value] : assignments)
    code.add(name + " = " + value.text + ";");
}

LogicalResult FunctionEmitter::emitFor(scf::ForOp loop) {
  if (loop.getUnsignedCmp() ||
      llvm::any_of(loop.getResultTypes(), llvm::IsaPred<MemRefType>))
    return refuse(loop);
  SmallVector<Lanes> variables;
  for (auto [result, initial, argument] : llvm::zip_equal(
           loop.getResults(), loop.getInitArgs(), loop.getRegionIterArgs())) {
    variables.push_back(declareResult(result, initial));
    bind(argument, variables.back());
  }
  Expr lower = takeSigned(loop.getLowerBound());
  flushReads();
  Expr upper = takeSigned(loop.getUpperBound());
  Expr step = takeSigned(loop.getStep());
  annotateLoop(loop);
  code.add(openLoop(loop.getInductionVar(), lower, upper, step));
  if (failed(emitBlock(*loop.getBody(), [&](ValueRange values) {
        assignResults(variables, values, /*areRead=*/true);
      })))
    return failure();
  names.closeScope();
  code.add("}");
  return success();
}

LogicalResult FunctionEmitter::emitWhile(scf::WhileOp loop) {
  if (!llvm::equal(loop.getConditionOp().getArgs(),
                   loop.getBeforeArguments()) ||
      llvm::any_of(loop.getResultTypes(), llvm::IsaPred<MemRefType>))
    return refuse(loop);
  SmallVector<Lanes> variables;
  for (auto [result, initial, before, after] :
       llvm::zip_equal(loop.getResults(), loop.getInits(),
                       loop.getBeforeArguments(), loop.getAfterArguments())) {
    bind(before, variables.emplace_back(declareResult(result, initial)));
    bind(after, variables.back());
  }
  flushReads();
  code.add("for (;;) {");
  // Both regions share the loop's braces, so the first one's names stay taken.
  LogicalResult body = failure();
  if (failed(emitBlock(*loop.getBeforeBody(), [&](ValueRange values) {
        code.add("if (" + makeUnary("!", take(values.front())).text + ") {");
        code.add("break;");
        code.add("}");
        body = emitBlock(*loop.getAfterBody(), [&](ValueRange next) {
          assignResults(variables, next, /*areRead=*/true);
        });
      })))
    return failure();
  code.add("}");
  return body;
}

LogicalResult FunctionEmitter::emitConditional(scf::IfOp branch) {
  Expr condition = take(branch.getCondition());
  bool readsMemory = hasRead;
  SmallVector<Expr, 2> choices;
  auto choose = [&](ValueRange values) {
    choices.push_back(take(values.front()));
    readsMemory |= hasRead;
  };
  bool wasInExpression = std::exchange(isInExpression, true);
  if (failed(emitBlock(*branch.thenBlock(), choose)) ||
      failed(emitBlock(*branch.elseBlock(), choose)))
    return failure();
  isInExpression = wasInExpression;
  hasRead = readsMemory;
  Value result = branch.getResult(0);
  define(result, {translateSelect(language, result.getType(), condition,
                                  choices[0], choices[1])});
  return success();
}

LogicalResult FunctionEmitter::emitIf(scf::IfOp branch) {
  if (llvm::any_of(branch.getResultTypes(), llvm::IsaPred<MemRefType>))
    return refuse(branch);
  if (isConditionalExpression(branch))
    return emitConditional(branch);
  Expr condition = take(branch.getCondition());
  flushReads();
  SmallVector<Lanes> variables;
  for (Value result : branch.getResults())
    variables.push_back(declareResult(result, /*initial=*/nullptr));
  auto assign = [&](ValueRange values) {
    assignResults(variables, values, /*areRead=*/false);
  };
  code.add("if (" + condition.text + ") {");
  if (failed(emitBlock(*branch.thenBlock(), assign)))
    return failure();
  Block *otherwise = branch.elseBlock();
  if (!otherwise ||
      (variables.empty() && otherwise->without_terminator().empty())) {
    code.add("}");
    return success();
  }
  size_t start = code.size();
  code.add("} else {");
  if (failed(emitBlock(*otherwise, assign)))
    return failure();
  code.closeElse(start);
  return success();
}

} // namespace mlir::loopy::source
