// The counter-based generators of `loopy.random`, by their names.

#include "LoopyDialect/Dialect/Generators.h"
#include "mlir/IR/Builders.h"

namespace mlir::loopy {

std::optional<Generator> Generator::parse(StringRef name) {
  // The one of two spellings that comes next, or 0.
  auto take = [&](StringRef first, StringRef second) -> unsigned {
    return name.consume_front(first) ? 1 : name.consume_front(second) ? 2 : 0;
  };
  unsigned family = take("philox", "threefry"), words = 2 * take("2x", "4x");
  unsigned bits = 32 * take("32", "64"), realBits = 32 * take("_f32", "_f64");
  if (!family || !words || !bits || !name.empty())
    return std::nullopt;
  return Generator{family == 1, words, bits, realBits};
}

FunctionType Generator::getType(MLIRContext *context) const {
  Builder builder(context);
  Type word = builder.getIntegerType(bits);
  Type real = realBits == 32 ? builder.getF32Type() : builder.getF64Type();
  SmallVector<Type> results(words, realBits ? real : word);
  results.append(words, word);
  return builder.getFunctionType(SmallVector<Type>(words + getKeyWords(), word),
                                 results);
}

} // namespace mlir::loopy
