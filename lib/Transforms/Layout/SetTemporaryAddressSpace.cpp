// Makes temporaries private, local or global.

#include "ArrayEdits.h"
#include "LoopyDialect/Transforms/Inames.h"

namespace mlir::loopy {

static void setSpace(VariableOp temporary, AddressSpace space) {
  // Proofs of independence have passed over each iteration's own copy.
  if (space == AddressSpace::Global && temporary.getSpace() != space)
    for (Operation *user : temporary->getUsers())
      if (auto instruction = user->getParentOfType<InstructionOp>())
        llvm::for_each(instruction.getWithin(), forgetIndependence);
  temporary.setSpace(space);
}

LogicalResult setTemporaryAddressSpace(Transaction &edit,
                                       ArrayRef<VariableOp> temporaries,
                                       AddressSpace space) {
  KernelOp kernel = edit.getKernel();
  if (failed(checkTemporaries(temporaries)))
    return failure();
  DenseMap<StringAttr, VariableOp> storages;
  for (VariableOp temporary : temporaries)
    storages[temporary.getStorageName()] = temporary;
  for (VariableOp other : kernel.getOps<VariableOp>())
    if (VariableOp temporary = storages.lookup(other.getStorageName());
        temporary && other.getSpace() && other.getSpace() != space &&
        !llvm::is_contained(temporaries, other))
      return optionError(temporary)
             << "'" << temporary.getName() << "' shares its storage with '"
             << other.getName() << "', which is "
             << stringifyAddressSpace(*other.getSpace());
  return edit.apply("set-temporary-address-space", "this address space",
                    [&](Changes &) {
                      for (VariableOp temporary : temporaries)
                        setSpace(temporary, space);
                      return success();
                    });
}

const Transformation SetTemporaryAddressSpaceTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto temporaries = arguments.variables("temp-var-names");
      std::string text = arguments.text("address-space");
      std::optional<AddressSpace> space =
          symbolizeAddressSpace(StringRef(text).lower());
      if (!space)
        return arguments.reject() << "the address space must be 'private', "
                                     "'local' or 'global', not '"
                                  << text << "'";
      return arguments ? LogicalResult(setTemporaryAddressSpace(
                             edit, temporaries, *space))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasVariables("temp-var-names");
    }};

} // namespace mlir::loopy
