// Makes temporaries private, local or global.

#include "Arrays.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_SETTEMPORARYADDRESSSPACE
#include "LoopyDialect/Transforms/LayoutPasses.h.inc"

LogicalResult
setTemporaryAddressSpace(KernelOp kernel,
                         const SetTemporaryAddressSpaceOptions &options) {
  auto temporaries =
      requireTemporaries(kernel, "temp-var-names", options.tempVarNames);
  if (failed(temporaries))
    return failure();
  std::optional<AddressSpace> space =
      symbolizeAddressSpace(StringRef(options.addressSpace).lower());
  if (!space)
    return emitError(kernel.getLoc())
           << "the address space must be 'private', 'local' or 'global', not '"
           << options.addressSpace << "'";
  DenseMap<StringAttr, VariableOp> storages;
  for (VariableOp temporary : *temporaries)
    storages[temporary.getStorageName()] = temporary;
  for (VariableOp other : kernel.getOps<VariableOp>())
    if (VariableOp temporary = storages.lookup(other.getStorageName());
        temporary && other.getSpace() && other.getSpace() != space &&
        !llvm::is_contained(*temporaries, other))
      return optionError(temporary)
             << "'" << temporary.getName() << "' shares its storage with '"
             << other.getName() << "', which is "
             << stringifyAddressSpace(*other.getSpace());
  for (VariableOp temporary : *temporaries)
    temporary.setSpace(space);
  return success();
}

namespace {
struct SetTemporaryAddressSpacePass
    : KernelPass<
          impl::SetTemporaryAddressSpaceBase<SetTemporaryAddressSpacePass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp kernel) override {
    return hasVariables(kernel, tempVarNames);
  }
  LogicalResult transform(KernelOp kernel) override {
    return setTemporaryAddressSpace(
        kernel, {llvm::to_vector(tempVarNames), addressSpace});
  }
};
} // namespace

} // namespace mlir::loopy
