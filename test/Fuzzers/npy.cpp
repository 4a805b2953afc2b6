// Fuzzes the reader of `.npy` files. What it accepts survives a round trip.

#include "Npy.h"

#include <cstdlib>
#include <cstring>
#include <sstream>

using namespace mlir::loopy::runtime;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::istringstream input(std::string(data, data + size));
  Array first, second;
  // A `bfloat16` array is written in another type.
  if (readNpy(input, first).failed() ||
      std::string_view(first.type->name) == "bfloat16")
    return 0;
  std::stringstream copy;
  if (writeNpy(copy, first).failed() || readNpy(copy, second).failed() ||
      first.type != second.type || first.shape != second.shape ||
      std::memcmp(first.at(0), second.at(0), first.buffer.bytes) != 0)
    std::abort();
  return 0;
}
