// Names the axes of arrays.

#include "Arrays.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_SETARRAYAXISNAMES
#include "LoopyDialect/Transforms/LayoutPasses.h.inc"

LogicalResult setArrayAxisNames(KernelOp kernel,
                                const SetArrayAxisNamesOptions &options) {
  auto arrays = requireVariables(kernel, "ary-names", options.aryNames);
  if (failed(arrays))
    return failure();
  SetVector<StringRef> names;
  for (StringRef name : options.dimNames) {
    if (name.empty() || !llvm::all_of(name, [](char c) {
          return llvm::isAlnum(c) || c == '_';
        }))
      return emitError(kernel.getLoc())
             << "'" << name << "' is no valid name for an axis";
    if (!names.insert(name))
      return emitError(kernel.getLoc())
             << "two axes cannot both be called '" << name << "'";
  }
  for (VariableOp array : *arrays)
    if (array.getRank() != names.size())
      return optionError(array)
             << "'" << array.getName() << "' has " << array.getRank()
             << " axes, but 'dim-names' names " << names.size();
  for (VariableOp array : *arrays)
    array.setAxisNamesAttr(Builder(array).getStrArrayAttr(names.getArrayRef()));
  return success();
}

namespace {
struct SetArrayAxisNamesPass
    : KernelPass<impl::SetArrayAxisNamesBase<SetArrayAxisNamesPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp kernel) override {
    return hasVariables(kernel, aryNames);
  }
  LogicalResult transform(KernelOp kernel) override {
    return setArrayAxisNames(
        kernel, {llvm::to_vector(aryNames), llvm::to_vector(dimNames)});
  }
};
} // namespace

} // namespace mlir::loopy
