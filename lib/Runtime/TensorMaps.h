// Fills the parameters of a launch that tell Hopper's copy engine its arrays.

#ifndef LOOPY_LIB_RUNTIME_TENSORMAPS_H
#define LOOPY_LIB_RUNTIME_TENSORMAPS_H

#include "CudaLike.h"

namespace mlir::loopy::runtime {

class TensorMapArguments {
public:
  /// `arguments` are those of a launch of `function`.
  Status encode(const CudaLikeDriver &driver, const Function &function,
                void **arguments);
  /// The same arguments, with the maps in their places.
  void **get() { return all.data(); }

private:
  /// `CUtensorMap`.
  struct alignas(128) Encoded {
    std::array<uint64_t, 16> words;
  };

  std::vector<Encoded> maps;
  std::vector<void *> all;
};

} // namespace mlir::loopy::runtime

#endif
