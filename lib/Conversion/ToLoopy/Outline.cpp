// Replaces some ops of ordinary code by a kernel and its invocation.

#include "Outline.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::loopy {

std::unique_ptr<Converter>
runConverter(ArrayRef<Operation *> ops, func::FuncOp function,
             function_ref<void(Converter &)> prepare,
             function_ref<void(Converter &)> conclude) {
  for (bool fillsUndefined = false;; fillsUndefined = true) {
    auto converter = std::make_unique<Converter>(ops, function);
    converter->fillsUndefined = fillsUndefined;
    prepare(*converter);
    if (succeeded(converter->convert()))
      conclude(*converter);
    // A function's kernel is lowered next, which reports whatever else is
    // wrong.
    if (failed(converter->finish()) || (function && !converter->hasUndefined) ||
        succeeded(converter->check()) || !converter->hasUndefined)
      return converter;
  }
}

void reportRefusal(Operation *op, const Refusal &refusal) {
  InFlightDiagnostic remark = emitRemark(op->getLoc());
  remark << "'" << op->getName() << "' is not converted: " << refusal.why;
  if (refusal.loc != op->getLoc())
    remark.attachNote(refusal.loc) << "because of this";
}

void loadLoweredDialects(MLIRContext *context) {
  DialectRegistry dialects;
  insertLoweredDialects(dialects);
  for (StringRef name : dialects.getDialectNames())
    dialects.getDialectAllocator(name)(context);
}

Outliner::Outliner(ModuleOp module) : symbols(module) {
  loadLoweredDialects(module.getContext());
}

Outliner::~Outliner() {
  while (!leftovers.empty()) {
    Operation *op = leftovers.pop_back_val();
    if (isAllocation(op) && llvm::all_of(op->getUsers(), isRelease)) {
      for (Operation *release : llvm::make_early_inc_range(op->getUsers()))
        release->erase();
    } else if (!isOpTriviallyDead(op) || op->getNumRegions()) {
      continue;
    }
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp())
        leftovers.insert(source);
    op->erase();
  }
}

std::optional<Refusal> Outliner::outline(ArrayRef<Operation *> ops,
                                         StringRef suffix,
                                         Operation *principal) {
  DenseSet<Operation *> members(llvm::from_range, ops);
  Block *block = ops[0]->getBlock();
  SmallVector<Value> needed;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !members.contains(block->findAncestorOpInBlock(*user));
          }))
        needed.push_back(result);

  llvm::MapVector<VariableOp, Value> results;
  auto prepare = [&](Converter &converter) {
    for (Value operand : principal ? principal->getOperands() : ValueRange())
      if (isa<ShapedType>(operand.getType()) && converter.isFromHost(operand))
        converter.addArgument(operand);
  };
  auto conclude = [&](Converter &converter) {
    results.clear();
    // The tensors come last, as `loopy.invoke` wants them.
    for (bool isTensor : {false, true})
      for (Value value : needed) {
        if (isa<BaseMemRefType>(value.getType())) {
          std::ignore = converter.refuse(
              value.getLoc(), "other code uses a memref that it gives");
          converter.refusal->op = value.getDefiningOp();
        } else if (isa<TensorType>(value.getType()) == isTensor &&
                   !converter.isKnownToHost(value)) {
          results[converter.addResult(value)] = value;
        }
      }
  };
  std::unique_ptr<Converter> converter =
      runConverter(ops, {}, prepare, conclude);
  if (converter->refusal)
    return converter->refusal;

  auto function = ops[0]->getParentOfType<func::FuncOp>();
  Emitter b((principal ? principal : ops[0])->getLoc(), ops.back());
  KernelOp kernel = converter->getKernel();
  SmallVector<Value> operands;
  SmallVector<Type> types;
  for (VariableOp argument : kernel.getArguments()) {
    Value result = results.lookup(argument);
    if (!result) {
      operands.push_back(converter->buildOperand(b, argument));
    } else if (auto type = dyn_cast<RankedTensorType>(result.getType())) {
      SmallVector<Value> extents;
      for (unsigned axis : llvm::seq(argument.getRank()))
        if (type.isDynamicDim(axis))
          extents.push_back(converter->buildExtent(b, argument, axis));
      operands.push_back(tensor::EmptyOp::create(b, type, extents));
      types.push_back(type);
    } else {
      operands.push_back(memref::AllocOp::create(
          b, MemRefType::get({}, argument.getValueType())));
    }
  }
  auto invoke = InvokeOp::create(b, types, "", operands);
  IRMapping replacements;
  for (auto [argument, use] :
       llvm::zip(kernel.getArguments(), invoke.getArgumentsMutable())) {
    Value result = results.lookup(argument), cell = use.get();
    if (result && invoke.isDpsInit(&use)) {
      replacements.map(result, invoke.getTiedOpResult(&use));
    } else if (result) {
      replacements.map(result, castIndex(b, memref::LoadOp::create(b, cell),
                                         result.getType()));
      memref::DeallocOp::create(b, cell);
    }
  }
  for (Value value : needed)
    value.replaceAllUsesWith(replacements.contains(value)
                                 ? replacements.lookup(value)
                                 : converter->buildOnHost(b, value));
  kernels.push_back(converter->takeKernel());
  kernel->setLoc(b.getLoc());
  kernel.setSymName((function.getName() + "_" + suffix).str());
  kernel.setPrivate();
  invoke.setCallee(symbols.insert(kernel, function->getIterator()));
  invoke.markReadOnly(kernel);

  for (Operation *op : llvm::reverse(ops)) {
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (Operation *source = operand.getDefiningOp();
            source && converter->isFromHost(operand))
          leftovers.insert(source);
    });
    op->walk([&](Operation *inner) { leftovers.remove(inner); });
    op->erase();
  }
  return std::nullopt;
}

} // namespace mlir::loopy
