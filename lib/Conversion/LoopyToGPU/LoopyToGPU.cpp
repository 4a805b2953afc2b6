// The GPU back end: a `gpu.func` for each launch, and a host function.

#include "../MatrixUnits/MatrixLaunch.h"
#include "DeviceEmitter.h"
#include "LocalMemory.h"
#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Conversion/MatrixMarks.h"
#include "LoopyDialect/Transforms/GpuPasses.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::loopy {

/// A larger private temporary lives in global memory.
static constexpr int64_t maxPrivateBytes = 32 * 1024;

Value DeviceEmitter::receive(Value hostValue) {
  Value &argument = arguments[hostValue];
  if (!argument) {
    Block &entry = function.front();
    argument = entry.insertArgument(arguments.size() - 1, hostValue.getType(),
                                    hostValue.getLoc());
    function.setFunctionType(math.builder.getFunctionType(
        ValueRange(entry.getArguments().take_front(arguments.size()))
            .getTypes(),
        {}));
  }
  return argument;
}

Number DeviceEmitter::scalarArgument(VariableOp variable) {
  Number number = host.scalarArgument(variable);
  Value re = receive(number.re);
  return {re, number.im ? receive(number.im) : Value()};
}

Value DeviceEmitter::addLocalBuffer(Location loc, int64_t size, Type element) {
  auto space = gpu::AddressSpaceAttr::get(loc.getContext(),
                                          gpu::AddressSpace::Workgroup);
  return function.addWorkgroupAttribution(
      MemRefType::get(size, element, MemRefLayoutAttrInterface(), space), loc);
}

Buffer DeviceEmitter::addScratchBuffer(const Storage &storage) {
  Value copies = host.math.index(1), copy = math.index(0);
  for (auto [axis, extent] : llvm::zip(launch->grid.getAxes(), hostExtents)) {
    if (axis.isLocal() && storage.space == AddressSpace::Local)
      continue;
    copies = host.math.mul(copies, extent);
    std::optional<int64_t> constant = getConstantIntValue(extent);
    copy = math.inPrologue([&, &axis = axis, extent = extent] {
      return math.add(
          math.mul(copy, constant ? math.index(*constant) : receive(extent)),
          axisIndices[axis.tag]);
    });
  }
  scratch.push_back(host.allocate(
      storage, host.math.mul(host.statements.sizeOf(storage), copies)));
  Value memref = receive(scratch.back());
  return getConstantIntValue(copies) == 1
             ? Buffer{memref}
             : Buffer{memref, receive(copies), copy};
}

Buffer DeviceEmitter::bufferOf(const Storage &storage) {
  if (VariableOp(storage.variables[0]).getRole() == Role::Table)
    return {tableOf(storage)};
  if (storage.space == AddressSpace::Global)
    return {receive(host.globalMemref(storage))};
  Buffer &buffer = buffers[&storage];
  if (buffer.memref)
    return buffer;
  std::optional<int64_t> bytes = storage.constantBytes();
  if (bytes && storage.space == AddressSpace::Local)
    return buffer = {addLocalBuffer(storage.getLoc(), *storage.constantSize,
                                    storage.element)};
  if (!bytes || *bytes > maxPrivateBytes)
    return buffer = addScratchBuffer(storage);
  return buffer = {math.inPrologue([&]() -> Value {
           return memref::AllocaOp::create(
               math.builder, storage.getLoc(),
               MemRefType::get(*storage.constantSize, storage.element));
         })};
}

void DeviceEmitter::emitTargetStep(const Step &step) {
  if (step.kind == Step::Kind::Items)
    emitSteps(step.body);
  else if (step.kind == Step::Kind::Collective)
    emitCollective(findGroupOperation(step.instruction));
  else if (launch->grid.hasLocalAxes())
    gpu::BarrierOp::create(math.builder, step.loc);
}

void DeviceEmitter::emitLaunch(const Step &step) {
  launch = step.launch.get();
  for (Value iname : launch->grid.getHostLoops())
    statements.bindIname(iname, receive(host.statements.indexValue(iname)));
  for (const Grid::Axis &axis : launch->grid.getAxes()) {
    auto dimension = gpu::Dimension(axis.tag.getNumber());
    math.loc = namedLoc(axis.inames[0]);
    bindAxis(axis, math.inPrologue([&] {
      return axis.isLocal() ? math.make<gpu::ThreadIdOp>(dimension)
                            : math.make<gpu::BlockIdOp>(dimension);
    }));
  }
  emitSteps(step.body);
  gpu::ReturnOp::create(math.builder, step.loc);
  math.cleanUp();
}

namespace {

class HostEmitter : public EntryEmitter {
public:
  HostEmitter(KernelOp kernel, func::FuncOp function, SymbolTable &symbols,
              const StorageMap &storages, gpu::GPUModuleOp device,
              const DeviceOptions &options)
      : EntryEmitter(kernel, function, symbols, storages),
        name(kernel.getSymName()), deviceSymbols(device), options(options) {}

  Buffer bufferOf(const Storage &storage) override {
    return {globalMemref(storage)};
  }
  bool needsAtomics(const Storage &) override { return false; }

  Value allocate(const Storage &storage, Value size) override {
    return gpu::AllocOp::create(
               math.builder, storage.getLoc(),
               MemRefType::get(ShapedType::kDynamic, storage.element), Type(),
               ValueRange(), size, ValueRange())
        .getMemref();
  }
  void deallocate(Value memref) override {
    gpu::DeallocOp::create(math.builder, memref.getLoc(), Type(), ValueRange(),
                           memref);
  }

private:
  void emitTargetStep(const Step &step) override;
  void emitLaunch(const Step &step, StringRef functionName,
                  ArrayRef<Value> extents);
  /// Adds Hopper's own module on first use.
  SymbolTable &getDeviceSymbols(bool isForHopper);

  StringRef name;
  SymbolTable deviceSymbols;
  std::optional<SymbolTable> hopperSymbols;
  const DeviceOptions &options;
  unsigned launches = 0;
};

} // namespace

SymbolTable &HostEmitter::getDeviceSymbols(bool isForHopper) {
  if (isForHopper && !hopperSymbols) {
    Operation *device = deviceSymbols.getOp();
    OpBuilder detached(device->getContext());
    auto own = gpu::GPUModuleOp::create(detached, device->getLoc(),
                                        (name + "_hopper").str());
    own->setDiscardableAttr(hopperMark, detached.getUnitAttr());
    math.symbols.insert(own, std::next(device->getIterator()));
    hopperSymbols.emplace(own);
  }
  return isForHopper ? *hopperSymbols : deviceSymbols;
}

void HostEmitter::emitTargetStep(const Step &step) {
  std::string functionName = (name + "_launch" + Twine(launches++)).str();
  emitLaunchOnMatrixUnits({*this, storages, options, functionName, step.loc,
                           step.launch->grid.getHostLoops(),
                           [&](bool isForHopper) -> SymbolTable & {
                             return getDeviceSymbols(isForHopper);
                           },
                           [&] {
                             withExtents(step, [&](ArrayRef<Value> extents) {
                               emitLaunch(step, functionName, extents);
                             });
                           }},
                          step);
}

void HostEmitter::emitLaunch(const Step &step, StringRef functionName,
                             ArrayRef<Value> extents) {
  SmallVector<Value, 3> groups(3, math.index(1)), items = groups;
  for (auto [axis, extent] : llvm::zip(launch->grid.getAxes(), extents))
    (axis.isLocal() ? items : groups)[axis.tag.getNumber()] = extent;

  OpBuilder detached(step.loc.getContext());
  auto function = gpu::GPUFuncOp::create(detached, step.loc, functionName,
                                         detached.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    detached.getUnitAttr());
  deviceSymbols.insert(function);
  SmallVector<int32_t, 3> sizes;
  for (Value extent : items)
    if (std::optional<int64_t> size = getConstantIntValue(extent);
        size && llvm::isInt<32>(*size))
      sizes.push_back(*size);
  if (sizes.size() == 3)
    function.setKnownBlockSize(sizes);
  Attribute resident = options.residentGroups;
  for (const Grid::Axis &axis : launch->grid.getAxes())
    if (Attribute own = asIname(axis.inames[0])->getAttr(residentGroupsMark))
      resident = own;
  if (resident)
    function->setDiscardableAttr(residentGroupsMark, resident);

  DeviceEmitter device(*this, function, deviceSymbols, storages, options,
                       extents);
  device.emitLaunch(step);
  if (device.statements.hasFailed())
    statements.fail();
  gpu::LaunchFuncOp::create(math.builder, step.loc, function,
                            gpu::KernelDim3{groups[0], groups[1], groups[2]},
                            gpu::KernelDim3{items[0], items[1], items[2]},
                            /*dynamicSharedMemorySize=*/Value(),
                            device.getOperands());
  for (Value memref : device.getScratch())
    deallocate(memref);
}

LogicalResult lowerToGPU(ModuleOp module, const GpuLoweringOptions &options) {
  if (options.subgroupSize && !llvm::isPowerOf2_32(options.subgroupSize))
    return emitError(optionLocation(module))
           << "subgroup-size must be 0 or a power of two, but is "
           << options.subgroupSize;
  DeviceOptions forKernel{options, {}, {}};
  auto adapt = [&](KernelSets &sets) {
    forKernel.residentGroups = sets.getKernel()->getAttr(residentGroupsMark);
    padAgainstBankConflicts(sets, options.maxPaddedBytes);
    if (options.marksCopies)
      forKernel.deferrable = findDeferrableCopies(sets);
  };
  auto emit = [&](KernelOp kernel, func::FuncOp function, SymbolTable &symbols,
                  const StorageMap &storages, ArrayRef<Step> steps) {
    OpBuilder detached(module.getContext());
    auto device = gpu::GPUModuleOp::create(
        detached, kernel.getLoc(), (kernel.getSymName() + "_device").str());
    symbols.insert(device, kernel->getIterator());
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    detached.getUnitAttr());
    return HostEmitter(kernel, function, symbols, storages, device, forKernel)
        .emitKernel(steps);
  };
  PlanOptions plan;
  plan.loopsOverItems = false;
  plan.speculates = options.speculates;
  plan.versionsBarriers = options.versionsBarriers;
  plan.knowsMatrixUnits = !options.matrixChip.empty();
  if (failed(lowerKernels(module, emit, plan, adapt)))
    return failure();
  if (!options.keepsAssertions)
    recordFaults(module);
  return success();
}

} // namespace mlir::loopy
