// Fills the `gpu.func` of one launch.

#ifndef LOOPY_LIB_CONVERSION_LOOPYTOGPU_DEVICEEMITTER_H
#define LOOPY_LIB_CONVERSION_LOOPYTOGPU_DEVICEEMITTER_H

#include "../../CodeGen/Emitter.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::loopy {

/// What holds for all launches of a kernel.
struct DeviceOptions : GpuLoweringOptions {
  /// The stores that get `deferrableMark`.
  DenseSet<Operation *> deferrable;
  Attribute residentGroups;
};

class DeviceEmitter : public Emitter {
public:
  /// `host` stands just before the launch, whose axes have `extents` there.
  DeviceEmitter(EntryEmitter &host, gpu::GPUFuncOp function,
                SymbolTable &symbols, const StorageMap &storages,
                const DeviceOptions &options, ArrayRef<Value> extents)
      : Emitter(&function.front(), symbols, function.getLoc(), storages),
        host(host), function(function), options(options), hostExtents(extents) {
  }

  void emitLaunch(const Step &step);

  /// The host's values for the function's arguments.
  SmallVector<Value> getOperands() const {
    return llvm::to_vector(arguments.keys());
  }
  /// The buffers that the host must free after the launch.
  ArrayRef<Value> getScratch() const { return scratch; }

  gpu::GPUFuncOp getFunction() const { return function; }
  /// The argument that receives a value of the host.
  Value receive(Value hostValue);
  Value addLocalBuffer(Location loc, int64_t size, Type element);

  Number scalarArgument(VariableOp variable) override;
  Buffer bufferOf(const Storage &storage) override;
  bool needsAtomics(const Storage &storage) override {
    return storage.space != AddressSpace::Private;
  }
  void noteStore(StoreOp source, Operation *lowered) override {
    // A lone work-item gets no barriers, at which the copy would be awaited.
    if (options.deferrable.contains(source) && launch->grid.hasLocalAxes())
      lowered->setDiscardableAttr(deferrableMark, math.builder.getUnitAttr());
  }

private:
  void emitTargetStep(const Step &step) override;
  /// A copy for each group or work-item in one global buffer.
  Buffer addScratchBuffer(const Storage &storage);

  void emitCollective(CollectiveOpInterface op);

  friend class GroupReduction;

  EntryEmitter &host;
  gpu::GPUFuncOp function;
  const DeviceOptions &options;
  ArrayRef<Value> hostExtents;
  llvm::MapVector<Value, Value> arguments;
  DenseMap<const Storage *, Buffer> buffers;
  SmallVector<Value> scratch;
  /// The local buffers of group reductions, by operand position and type.
  DenseMap<std::pair<unsigned, Type>, Value> exchanges;
};

} // namespace mlir::loopy

#endif
