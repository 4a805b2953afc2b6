// Makes a failed check of bounds leave its number for the host to read.

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Runtime/Status.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy {

static constexpr StringLiteral messagesAttrName = "loopy.faults";

std::vector<std::string> getFaultMessages(ModuleOp module) {
  std::vector<std::string> messages;
  if (auto list = module->getAttrOfType<ArrayAttr>(messagesAttrName))
    for (Attribute item : list)
      messages.push_back(isa<StringAttr>(item) ? cast<StringAttr>(item).str()
                                               : "");
  return messages;
}

namespace {

class Recorder {
public:
  explicit Recorder(ModuleOp module)
      : module(module), b(module.getContext()),
        name(b.getStringAttr("out_of_bounds")) {
    for (const std::string &message : getFaultMessages(module))
      messages.insert({b.getStringAttr(message), messages.size()});
    module.walk([&](gpu::LaunchFuncOp launch) {
      launches[symbols.lookupSymbolIn(module, launch.getKernel())].push_back(
          launch);
    });
  }

  void replace(cf::AssertOp assertion);
  void moveToHost(memref::DimOp length, gpu::GPUFuncOp kernel);
  void finish() {
    module->setAttr(messagesAttrName,
                    b.getArrayAttr(llvm::to_vector(messages.keys())));
  }

private:
  Value recordOf(Operation *function);
  /// Adds a parameter, to which each launch passes what `build` gives.
  Value addParameter(gpu::GPUFuncOp kernel, Type type, Location loc,
                     function_ref<Value(gpu::LaunchFuncOp)> build);

  ModuleOp module;
  OpBuilder b;
  StringAttr name;
  SymbolTableCollection symbols;
  DenseMap<Operation *, SmallVector<gpu::LaunchFuncOp, 1>> launches;
  DenseMap<Operation *, Value> records;
  llvm::MapVector<Attribute, size_t> messages;
};

} // namespace

Value Recorder::addParameter(gpu::GPUFuncOp kernel, Type type, Location loc,
                             function_ref<Value(gpu::LaunchFuncOp)> build) {
  for (gpu::LaunchFuncOp launch : launches.lookup(kernel))
    launch.getKernelOperandsMutable().append(build(launch));
  unsigned position = kernel.getNumArguments();
  std::ignore = kernel.insertArgument(position, type, {}, loc);
  return kernel.getArgument(position);
}

Value Recorder::recordOf(Operation *function) {
  if (Value known = records.lookup(function))
    return known;
  auto type = MemRefType::get(ShapedType::kDynamic, b.getI32Type());
  Location loc = NameLoc::get(name, function->getLoc());
  if (auto kernel = dyn_cast<gpu::GPUFuncOp>(function)) {
    Value record = addParameter(kernel, type, loc, [&](auto launch) {
      Operation *host = launch->template getParentOfType<func::FuncOp>();
      if (Value known = records.lookup(host))
        return known;
      b.setInsertionPointToStart(&host->getRegion(0).front());
      auto alloc = gpu::AllocOp::create(
          b, loc, type, Type(), ValueRange(),
          ValueRange(arith::ConstantIndexOp::create(b, loc, 1)), ValueRange());
      alloc->setAttr(boundsMark, b.getUnitAttr());
      host->walk([&](func::ReturnOp end) {
        b.setInsertionPoint(end);
        gpu::DeallocOp::create(b, loc, Type(), ValueRange(), alloc.getMemref());
      });
      return records[host] = alloc.getMemref();
    });
    return records[function] = record;
  }
  b.setInsertionPointToStart(&function->getRegion(0).front());
  auto alloca =
      memref::AllocaOp::create(b, loc, MemRefType::get(1, b.getI32Type()));
  alloca->setAttr(boundsMark, b.getUnitAttr());
  return records[function] = alloca;
}

void Recorder::replace(cf::AssertOp assertion) {
  Value record = recordOf(assertion->getParentOfType<FunctionOpInterface>());
  size_t number =
      messages.insert({assertion.getMsgAttr(), messages.size()}).first->second;
  b.setInsertionPoint(assertion);
  Location loc = assertion.getLoc();
  Value value = arith::ConstantIntOp::create(
      b, loc, runtime::firstFault + int64_t(number), 32);
  Value zero = arith::ConstantIndexOp::create(b, loc, 0);
  memref::StoreOp::create(b, loc, value, record, zero)
      ->setAttr(boundsMark, b.getUnitAttr());
  assertion.erase();
}

void Recorder::moveToHost(memref::DimOp length, gpu::GPUFuncOp kernel) {
  auto array = dyn_cast<BlockArgument>(length.getSource());
  if (!array || array.getArgNumber() >= kernel.getNumArguments())
    return;
  Location loc = length.getLoc();
  if (auto named = dyn_cast<NameLoc>(array.getLoc()))
    loc = NameLoc::get(b.getStringAttr(named.getName().getValue() + "_length"),
                       loc);
  length.replaceAllUsesWith(
      addParameter(kernel, b.getIndexType(), loc, [&](auto launch) -> Value {
        b.setInsertionPoint(launch);
        auto onHost = memref::DimOp::create(
            b, loc, launch.getKernelOperand(array.getArgNumber()), 0);
        onHost->setAttr(boundsMark, b.getUnitAttr());
        return onHost;
      }));
  length.erase();
}

void recordFaults(ModuleOp module) {
  SmallVector<Operation *> marked;
  module.walk([&](Operation *op) {
    if (isa<cf::AssertOp, memref::DimOp>(op) && op->hasAttr(boundsMark) &&
        op->getParentOfType<FunctionOpInterface>())
      marked.push_back(op);
  });
  if (marked.empty())
    return;
  module.getContext()
      ->loadDialect<arith::ArithDialect, memref::MemRefDialect>();
  Recorder recorder(module);
  for (Operation *op : marked)
    if (auto kernel = op->getParentOfType<gpu::GPUFuncOp>();
        kernel && isa<memref::DimOp>(op))
      recorder.moveToHost(cast<memref::DimOp>(op), kernel);
    else if (auto assertion = dyn_cast<cf::AssertOp>(op))
      recorder.replace(assertion);
  recorder.finish();
}

} // namespace mlir::loopy
