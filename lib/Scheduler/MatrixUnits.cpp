// Puts sums of products on the matrix units.

#include "Stages.h"

namespace mlir::loopy {

bool hasMatrixUnits(StringRef target, StringRef chip) {
  if (target == "hip")
    return chip.empty() || chip == "gfx90a" || chip == "gfx942";
  unsigned version = 80;
  if (chip.consume_front("sm_"))
    chip.consumeInteger(10, version);
  return target == "cuda" && version >= 80;
}

bool mapToMatrixUnits(Script &script, const Nest &nest) {
  std::optional<Product> product = findProduct(nest);
  if (!script.how.hasMatrixUnits || !product)
    return false;
  // Most of a tile would be zeros.
  if (product->columns->length < 16 || product->depth->length < 8)
    return false;
  // TF32 changes the result, so it is no choice that tuning may try.
  bool allowsTf32 = script.how.choices.lookup("tf32") != 0;
  return script.run("use-matrix-units",
                    {{"rows", product->rows->name},
                     {"columns", product->columns->name},
                     {"tf32", allowsTf32 ? "true" : ""}},
                    "A product of matrices, in a type that the matrix units "
                    "multiply.") &&
         script.choose("matrix_units", {1, 0});
}

} // namespace mlir::loopy
