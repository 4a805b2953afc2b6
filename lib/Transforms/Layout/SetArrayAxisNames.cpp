// Names the axes of arrays.

#include "ArrayEdits.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

LogicalResult setArrayAxisNames(Transaction &edit, ArrayRef<VariableOp> arrays,
                                ArrayRef<std::string> wanted) {
  SetVector<StringRef> names;
  for (StringRef name : wanted) {
    if (name.empty() || !llvm::all_of(name, [](char c) {
          return llvm::isAlnum(c) || c == '_';
        }))
      return edit.emitError()
             << "'" << name << "' is no valid name for an axis";
    if (!names.insert(name))
      return edit.emitError()
             << "two axes cannot both be called '" << name << "'";
  }
  for (VariableOp array : arrays)
    if (array.getRank() != names.size())
      return optionError(array)
             << "'" << array.getName() << "' has " << array.getRank()
             << " axes, but 'dim-names' names " << names.size();
  return edit.rewrite("set-array-axis-names", [&] {
    for (VariableOp array : arrays)
      array.setAxisNamesAttr(
          Builder(array).getStrArrayAttr(names.getArrayRef()));
    return success();
  });
}

const Transformation SetArrayAxisNamesTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto arrays = arguments.variables("ary-names");
      return arguments ? LogicalResult(setArrayAxisNames(
                             edit, arrays, arguments.texts("dim-names")))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasVariables("ary-names"); }};

} // namespace mlir::loopy
