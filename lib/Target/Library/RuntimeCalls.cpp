// Replaces the launches and allocations of host code by calls of the runtime.

#include "HostCode.h"

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Conversion/MatrixMarks.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::loopy {

using StubKind = RuntimeStub::Kind;

func::CallOp callStub(ImplicitLocOpBuilder &b, const RuntimeStub &stub,
                      TypeRange results, ValueRange operands,
                      LibraryParts &parts) {
  auto caller =
      b.getInsertionBlock()->getParent()->getParentOfType<func::FuncOp>();
  SmallVector<Value> all = {caller.getArgument(0)};
  llvm::append_range(all, operands);
  auto call = func::CallOp::create(b, stub.name, results, all);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfter(caller);
  func::FuncOp::create(b, stub.name, call.getCalleeType()).setPrivate();
  parts.stubs.push_back(stub);
  return call;
}

static RuntimeStub createStub(StubKind kind, StringRef stem,
                              const LibraryParts &parts) {
  return {kind, (stem + "." + Twine(parts.stubs.size())).str()};
}

static int64_t getBytes(Type type) {
  return type.isIndex() ? sizeof(int64_t) : DataLayout().getTypeSize(type);
}

/// An array with a negative length is empty. A length whose bytes would
/// overflow is capped, which still makes the allocation fail.
static Value buildBytes(ImplicitLocOpBuilder &b, MemRefType type,
                        ValueRange dynamicSizes) {
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, value);
  };
  int64_t elementBytes = getBytes(type.getElementType());
  Value length = type.hasStaticShape() ? constant(type.getNumElements())
                                       : dynamicSizes.front();
  length = b.createOrFold<arith::MaxSIOp>(length, constant(0));
  length = b.createOrFold<arith::MinSIOp>(length,
                                          constant(INT64_MAX / elementBytes));
  return b.createOrFold<arith::MulIOp>(length, constant(elementBytes));
}

static LogicalResult replaceAllocation(Operation *op, ValueRange dynamicSizes,
                                       LibraryParts &parts) {
  auto type = cast<MemRefType>(op->getResult(0).getType());
  if (type.getRank() != 1 || !type.getLayout().isIdentity())
    return op->emitError() << "cannot allocate " << type
                           << ", which is not a flat array";
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value array = callStub(b, createStub(StubKind::Allocate, "allocate", parts),
                         getBarePointerType(type),
                         buildBytes(b, type, dynamicSizes), parts)
                    .getResult(0);
  op->getResult(0).replaceAllUsesWith(
      b.createOrFold<memref::CastOp>(type, array));
  return success();
}

static void replaceRelease(Operation *op, Value array, LibraryParts &parts) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  callStub(b, createStub(StubKind::Release, "release", parts), {}, array,
           parts);
}

static void replaceFaultRecord(Operation *op, LibraryParts &parts) {
  auto type = cast<MemRefType>(op->getResult(0).getType());
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value record = callStub(b, createStub(StubKind::FaultRecord, "faults", parts),
                          getBarePointerType(type), {}, parts)
                     .getResult(0);
  op->getResult(0).replaceAllUsesWith(
      b.createOrFold<memref::CastOp>(type, record));
}

/// The position in its kernel's signature of an argument of a host function,
/// if only the runtime calls that.
static std::optional<size_t> findPosition(Value array,
                                          const LibraryParts &parts) {
  auto argument = dyn_cast<BlockArgument>(array);
  auto function = dyn_cast<func::FuncOp>(array.getParentBlock()->getParentOp());
  if (!argument || !function ||
      !SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
    return std::nullopt;
  for (const runtime::Signature &kernel : parts.description.kernels) {
    unsigned number = 1;
    for (auto [position, each] : llvm::enumerate(kernel.arguments)) {
      if (number == argument.getArgNumber() &&
          function.getName() == getHostName(kernel.name))
        return position;
      bool isPair =
          !each.isArray && each.type->kind == runtime::DType::Kind::Complex;
      number += isPair ? 2 : 1;
    }
  }
  return std::nullopt;
}

static void replaceLength(memref::DimOp length, LibraryParts &parts) {
  ImplicitLocOpBuilder b(length.getLoc(), length);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, value);
  };
  Value bytes = constant(INT64_MAX);
  if (std::optional<size_t> position = findPosition(length.getSource(), parts))
    bytes = callStub(b, createStub(StubKind::ArrayBytes, "bytes", parts),
                     b.getIndexType(), constant(int64_t(*position)), parts)
                .getResult(0);
  length.replaceAllUsesWith(b.createOrFold<arith::DivUIOp>(
      bytes, constant(getBytes(getElementTypeOrSelf(length.getSource())))));
}

static bool countsHopperUnits(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  return call && call.getCallee() == hopperUnitsFunction;
}

static void replaceUnitCount(Operation *op, LibraryParts &parts) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  op->replaceAllUsesWith(
      callStub(b, createStub(StubKind::HopperUnits, "units", parts),
               op->getResultTypes(), {}, parts));
}

static runtime::TensorMap describeTensorMap(DictionaryAttr map) {
  auto number = [&](StringRef name) {
    return unsigned(map.getAs<IntegerAttr>(name).getInt());
  };
  ArrayRef<int64_t> parameters = map.getAs<DenseI64ArrayAttr>("parameters");
  return {{parameters.begin(), parameters.end()},
          number("element_bytes"),
          number("lines")};
}

static runtime::Function describeFunction(gpu::LaunchFuncOp launch,
                                          const DeviceCode &code) {
  runtime::Function function;
  function.name = launch.getKernelName().str();
  for (Type type : launch.getKernelOperands().getTypes())
    function.parameterBytes.push_back(isa<MemRefType>(type) ? 0
                                                            : getBytes(type));
  if (Value bytes = launch.getDynamicSharedMemorySize())
    function.dynamicLocalBytes = getConstantIntValue(bytes).value_or(0);
  function.localBytes = std::max(code.localBytes.lookup(function.name),
                                 function.dynamicLocalBytes);
  function.isForHopper = launch->hasAttr(hopperMark);
  if (auto maps = launch->getAttrOfType<ArrayAttr>(tensorMapsMark))
    for (auto map : maps.getAsRange<DictionaryAttr>())
      function.tensorMaps.push_back(describeTensorMap(map));
  return function;
}

static LogicalResult replaceLaunch(gpu::LaunchFuncOp launch,
                                   llvm::StringMap<size_t> &positions,
                                   LibraryParts &parts) {
  if (parts.target.runsOnHost())
    return launch.emitError()
           << "the kernel is lowered for a GPU, but the target is '"
           << parts.target.name << "'";
  Value localBytes = launch.getDynamicSharedMemorySize();
  if (launch.hasClusterSize() || !launch.getGridSizeX().getType().isIndex() ||
      (localBytes && !getConstantIntValue(localBytes)))
    return launch.emitError("a launch must have 'index' sizes, no clusters and "
                            "a constant amount of local memory");
  std::vector<runtime::Function> &functions = parts.description.functions;
  auto [position, isNew] =
      positions.try_emplace(launch.getKernelName(), functions.size());
  if (isNew)
    functions.push_back(describeFunction(launch, parts.code));
  RuntimeStub stub = createStub(StubKind::Launch, "launch", parts);
  stub.function = position->second;
  SmallVector<Value> operands = {
      launch.getGridSizeX(),  launch.getGridSizeY(),  launch.getGridSizeZ(),
      launch.getBlockSizeX(), launch.getBlockSizeY(), launch.getBlockSizeZ()};
  llvm::append_range(operands, launch.getKernelOperands());
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  callStub(b, stub, b.getI32Type(), operands, parts);
  return success();
}

static bool accessesElements(Operation *op) {
  return isa<memref::GenericAtomicRMWOp>(op) ||
         hasEffect<MemoryEffects::Read>(op) ||
         hasEffect<MemoryEffects::Write>(op);
}

static LogicalResult replace(Operation *op, llvm::StringMap<size_t> &positions,
                             LibraryParts &parts) {
  if (auto async = dyn_cast<gpu::AsyncOpInterface>(op);
      async && (async.getAsyncToken() || !async.getAsyncDependencies().empty()))
    return op->emitError("asynchronous 'gpu' ops are not supported");
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
    return replaceLaunch(launch, positions, parts);
  if (auto length = dyn_cast<memref::DimOp>(op))
    replaceLength(length, parts);
  else if (countsHopperUnits(op))
    replaceUnitCount(op, parts);
  else if (op->hasAttr(boundsMark) && op->getNumResults())
    replaceFaultRecord(op, parts);
  else if (isa<gpu::AllocOp, memref::AllocOp>(op))
    return replaceAllocation(op, op->getOperands(), parts);
  else
    replaceRelease(op, op->getOperand(0), parts);
  return success();
}

LogicalResult callRuntime(ModuleOp module, LibraryParts &parts) {
  SmallVector<Operation *> requests;
  Operation *access = nullptr;
  module.walk([&](Operation *op) {
    if (isa<gpu::LaunchFuncOp, gpu::AllocOp, gpu::DeallocOp, memref::AllocOp,
            memref::DeallocOp>(op) ||
        countsHopperUnits(op) ||
        (isa<memref::AllocaOp, memref::DimOp>(op) && op->hasAttr(boundsMark)))
      requests.push_back(op);
    else if (!access && accessesElements(op))
      access = op;
  });
  if (access && !parts.target.runsOnHost())
    return access->emitError()
           << "the kernel is lowered for a CPU, but the target is '"
           << parts.target.name << "'";
  llvm::StringMap<size_t> positions;
  for (Operation *op : requests) {
    if (failed(replace(op, positions, parts)))
      return failure();
    op->erase();
  }
  return success();
}

} // namespace mlir::loopy
