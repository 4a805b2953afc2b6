// Makes an entry point of a `gpu.func`: its arguments, memory, indices,
// barriers and group size.

#include "Array.h"

#include "LoopyDialect/Runtime/VulkanInterface.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVTypes.h"

namespace mlir::loopy::shader {

using spirv::StorageClass;

/// A table up to this length is cheaper as a variable than in a buffer.
constexpr int64_t maxSmallTable = 16;
/// An instruction has less than 2^16 operands, so longer tables get rows.
constexpr int64_t maxRowLength = 1 << 15;

namespace {

class KernelConverter {
public:
  KernelConverter(gpu::GPUFuncOp kernel, Translation &translation)
      : kernel(kernel), translation(translation), b(kernel.getLoc(), kernel) {}

  LogicalResult convert();

private:
  void createFunction();
  Value getGlobal(const Twine &name, Type type, StorageClass storage);
  Term readPushConstant(size_t slot);
  Value readArgument(BlockArgument argument);
  Array createWorkgroupArray(BlockArgument attribution);
  Array createTable(DenseElementsAttr contents);
  Value readIndex(spirv::BuiltIn builtIn, gpu::Dimension axis);
  void createBarrier();
  LogicalResult convertOp(Operation *op);
  void checkLoopBudget();
  void declareEntryPoint();

  gpu::GPUFuncOp kernel;
  Translation &translation;
  ImplicitLocOpBuilder b;
  spirv::FuncOp function;
  SetVector<Attribute> inputs;
  bool sharesMemory = false;
};

} // namespace

static Type getElementType(Value memref) {
  return getDeviceType(cast<MemRefType>(memref.getType()).getElementType());
}

/// SPIR-V has no empty arrays.
static spirv::ArrayType getArrayType(Value memref, Type element) {
  int64_t length = cast<MemRefType>(memref.getType()).getNumElements();
  return spirv::ArrayType::get(element, std::max<int64_t>(length, 1));
}

void KernelConverter::createFunction() {
  SmallVector<Type> parameters;
  if (!translation.isVulkan())
    for (Value argument :
         kernel.getArguments().take_front(kernel.getNumArguments()))
      parameters.push_back(
          isa<MemRefType>(argument.getType())
              ? spirv::PointerType::get(getElementType(argument),
                                        StorageClass::CrossWorkgroup)
              : argument.getType());
  function = spirv::FuncOp::create(b, kernel.getName(),
                                   b.getFunctionType(parameters, {}));
  Block *body = function.addEntryBlock();
  body->getOperations().splice(body->end(), kernel.front().getOperations());
  b.setInsertionPointToStart(body);
}

/// A pointer to the module's variable `name`, which is made on first use.
Value KernelConverter::getGlobal(const Twine &name, Type type,
                                 StorageClass storage) {
  // Unlike the names of kernels, these have a dot.
  std::string symbol = ("loopy." + name).str();
  spirv::GlobalVariableOp &global = translation.globals[symbol];
  if (!global) {
    OpBuilder outside(function);
    global = spirv::GlobalVariableOp::create(
        outside, kernel.getLoc(), spirv::PointerType::get(type, storage),
        symbol);
  }
  if (storage == StorageClass::Input) {
    global.setBuiltInAttr(b.getStringAttr(name));
    inputs.insert(SymbolRefAttr::get(global));
  }
  return spirv::AddressOfOp::create(b, global);
}

Term KernelConverter::readPushConstant(size_t slot) {
  Type slots = spirv::ArrayType::get(b.getI64Type(), vulkan::slotCount, 8);
  Value block = getGlobal("slots", spirv::StructType::get(slots, 0),
                          StorageClass::PushConstant);
  Value subscripts[] = {
      spirv::ConstantOp::getZero(b.getI32Type(), b.getLoc(), b),
      arith::ConstantIntOp::create(b, int64_t(slot), 32)};
  Value pointer = spirv::AccessChainOp::create(b, block, subscripts);
  return {b, spirv::LoadOp::create(b, pointer)};
}

/// The value of a scalar, or the base of an array.
Value KernelConverter::readArgument(BlockArgument argument) {
  unsigned position = argument.getArgNumber();
  if (!translation.isVulkan())
    return function.getArgument(position);
  bool direct = vulkan::fitInPushConstants(kernel.getNumArguments());
  Term slot =
      readPushConstant(vulkan::firstArgumentSlot + (direct ? position : 0));
  if (!direct)
    slot = Array{slot.getValue(), slot.getType()}.load(slot.adopt(position));
  if (!isa<MemRefType>(argument.getType()))
    slot = unpack(slot, argument.getType());
  return slot.getValue();
}

Array KernelConverter::createWorkgroupArray(BlockArgument attribution) {
  Type element = getElementType(attribution);
  Type stored = element;
  if (llvm::any_of(attribution.getUsers(),
                   llvm::IsaPred<memref::GenericAtomicRMWOp>))
    stored = b.getIntegerType(std::max(32U, element.getIntOrFloatBitWidth()));
  spirv::ArrayType type = getArrayType(attribution, stored);
  int64_t elementBytes = std::max(1U, stored.getIntOrFloatBitWidth() / 8);
  int64_t &bytes = translation.result.localBytes[kernel.getName()];
  bytes =
      llvm::alignTo(bytes, elementBytes) + elementBytes * type.getNumElements();
  return {
      getGlobal(kernel.getName() + ".local" + Twine(attribution.getArgNumber()),
                type, StorageClass::Workgroup),
      element, sharesMemory};
}

static std::string getBytes(DenseElementsAttr contents) {
  ArrayRef<char> data = contents.getRawData();
  std::string bytes;
  for (int64_t copy = contents.isSplat() ? contents.size() : 1; copy > 0;
       --copy)
    bytes.append(data.data(), data.size());
  return bytes;
}

Array KernelConverter::createTable(DenseElementsAttr contents) {
  Type element = getDeviceType(contents.getElementType());
  int64_t length = contents.size();
  if (translation.options.tablesInBuffer && length > maxSmallTable) {
    std::string &tables = translation.result.tables;
    auto [place, isNew] =
        translation.tableOffsets.try_emplace(contents, tables.size());
    if (isNew) {
      tables += getBytes(contents);
      tables.resize(llvm::alignTo(tables.size(), 8));
    }
    Term address = readPushConstant(vulkan::tablesSlot) + place->second;
    return {address.getValue(), element};
  }
  SmallVector<int64_t> shape = {std::clamp<int64_t>(length, 1, maxRowLength)};
  Type type = spirv::ArrayType::get(element, shape.front());
  if (length > maxRowLength) {
    shape.insert(shape.begin(), llvm::divideCeilSigned(length, maxRowLength));
    type = spirv::ArrayType::get(type, shape.front());
  }
  auto tensor = RankedTensorType::get(shape, element);
  std::string bytes = getBytes(contents);
  bytes.resize(tensor.getNumElements() * element.getIntOrFloatBitWidth() / 8);
  Attribute padded =
      DenseElementsAttr::getFromRawBuffer(tensor, {bytes.data(), bytes.size()});
  return {createVariable(b, type, padded), element};
}

Value KernelConverter::readIndex(spirv::BuiltIn builtIn, gpu::Dimension axis) {
  Type type =
      VectorType::get(3, b.getIntegerType(translation.isVulkan() ? 32 : 64));
  Value indices = spirv::LoadOp::create(
      b, getGlobal(stringifyBuiltIn(builtIn), type, StorageClass::Input));
  Term index(b, spirv::CompositeExtractOp::create(b, indices, int32_t(axis)));
  return index.resizeUnsigned(64).getValue();
}

void KernelConverter::createBarrier() {
  using Semantics = spirv::MemorySemantics;
  Semantics semantics =
      translation.isVulkan()
          ? Semantics::AcquireRelease | Semantics::UniformMemory |
                Semantics::MakeAvailable | Semantics::MakeVisible
          : Semantics::SequentiallyConsistent | Semantics::CrossWorkgroupMemory;
  spirv::ControlBarrierOp::create(b, spirv::Scope::Workgroup,
                                  spirv::Scope::Workgroup,
                                  semantics | Semantics::WorkgroupMemory);
}

/// lavapipe gives a work-item a budget of 65,535 loop trips, and once that is
/// spent ends each loop after one trip. A last loop, whose length the driver's
/// compiler cannot know, finds out whether that has happened.
void KernelConverter::checkLoopBudget() {
  Term flag = readPushConstant(vulkan::flagSlot);
  Term trips = (flag.toInteger(32) & 3) + 4;
  Term done = mathlib::repeat(
      {trips.adopt(0)}, [&](const Terms &state) { return state[0] < trips; },
      [](const Terms &state) -> Terms { return {state[0] + 1}; })[0];
  auto raise = [&]() -> Terms {
    Array{flag.getValue(), trips.getType()}.store(flag.adopt(0), trips);
    return {};
  };
  computeIf(done != trips, raise, {});
}

/// Converts `op` if it is of the `gpu` dialect or makes a memref.
LogicalResult KernelConverter::convertOp(Operation *op) {
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  if (auto group = dyn_cast<gpu::BlockIdOp>(op)) {
    group.replaceAllUsesWith(
        readIndex(spirv::BuiltIn::WorkgroupId, group.getDimension()));
  } else if (auto item = dyn_cast<gpu::ThreadIdOp>(op)) {
    item.replaceAllUsesWith(
        readIndex(spirv::BuiltIn::LocalInvocationId, item.getDimension()));
  } else if (isa<gpu::BarrierOp>(op)) {
    createBarrier();
  } else if (isa<gpu::ReturnOp>(op)) {
    if (translation.isVulkan())
      checkLoopBudget();
    spirv::ReturnOp::create(b);
  } else if (auto alloca = dyn_cast<memref::AllocaOp>(op);
             alloca && alloca.getType().hasStaticShape()) {
    Type element = getElementType(alloca);
    Value variable = createVariable(b, getArrayType(alloca, element));
    if (failed(convertAccesses(alloca, {variable, element})))
      return failure();
  } else if (DenseElementsAttr table = translation.tableContents.lookup(op)) {
    translation.tableContents.erase(op);
    if (failed(convertAccesses(op->getResult(0), createTable(table))))
      return failure();
  } else {
    return refuse(op);
  }
  op->erase();
  return success();
}

/// Adds the specialization constants 0, 1 and 2, which set the group size.
static void declareGroupSize(ImplicitLocOpBuilder &b, spirv::ModuleOp module) {
  StringRef name = "group.size";
  if (!module.getOps<spirv::SpecConstantCompositeOp>().empty())
    return;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(module.getBody());
  SmallVector<Attribute> sizes;
  for (int axis = 0; axis < 3; ++axis) {
    auto size = spirv::SpecConstantOp::create(
        b, (name + "." + Twine(axis)).str(), b.getI32IntegerAttr(1));
    size->setAttr("spec_id", b.getI32IntegerAttr(axis));
    sizes.push_back(SymbolRefAttr::get(size));
  }
  spirv::SpecConstantCompositeOp::create(b, VectorType::get(3, b.getI32Type()),
                                         name, b.getArrayAttr(sizes));
}

void KernelConverter::declareEntryPoint() {
  b.setLoc(kernel.getLoc());
  b.setInsertionPointAfter(function);
  spirv::EntryPointOp::create(b,
                              translation.isVulkan()
                                  ? spirv::ExecutionModel::GLCompute
                                  : spirv::ExecutionModel::Kernel,
                              function, inputs.getArrayRef());
  if (std::optional<ArrayRef<int32_t>> size = kernel.getKnownBlockSize())
    spirv::ExecutionModeOp::create(b, function, spirv::ExecutionMode::LocalSize,
                                   *size);
  else if (translation.isVulkan())
    declareGroupSize(b, translation.module);
}

LogicalResult KernelConverter::convert() {
  if (!kernel.getBody().hasOneBlock() || kernel.getNumPrivateAttributions() > 0)
    return refuse(kernel) << " with several blocks or private attributions";
  SmallVector<Operation *> ops;
  kernel.getBody().walk([&](Operation *op) {
    if (isa<gpu::GPUDialect>(op->getDialect()) ||
        isa<memref::AllocaOp, memref::GetGlobalOp>(op))
      ops.push_back(op);
  });
  sharesMemory = translation.isVulkan() &&
                 llvm::any_of(ops, llvm::IsaPred<gpu::BarrierOp>);
  createFunction();

  // The accesses are converted last, as that removes the first op of the body.
  SmallVector<std::pair<Value, Array>> arrays;
  for (BlockArgument argument : kernel.getArguments()) {
    if (argument.use_empty())
      continue;
    if (argument.getArgNumber() >= kernel.getNumArguments())
      arrays.emplace_back(argument, createWorkgroupArray(argument));
    else if (isa<MemRefType>(argument.getType()))
      arrays.emplace_back(argument,
                          Array{readArgument(argument),
                                getElementType(argument), sharesMemory});
    else
      argument.replaceAllUsesWith(readArgument(argument));
  }
  for (Operation *op : ops)
    if (failed(convertOp(op)))
      return failure();
  for (auto &[memref, array] : arrays)
    if (failed(convertAccesses(memref, array)))
      return failure();
  declareEntryPoint();
  kernel.erase();
  return success();
}

LogicalResult convertKernel(gpu::GPUFuncOp kernel, Translation &translation) {
  return KernelConverter(kernel, translation).convert();
}

} // namespace mlir::loopy::shader
