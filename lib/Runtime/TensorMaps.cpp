// Fills the parameters of a launch that tell Hopper's copy engine its arrays.

#include "TensorMaps.h"

namespace mlir::loopy::runtime {

// From CUtensorMapDataType and the enumerations after it in cuda.h.
static constexpr int typeUint8 = 0, typeUint16 = 1, typeTfloat32 = 11;
static constexpr int noInterleave = 0, swizzle128 = 3, promote128 = 2,
                     zeros = 0;
static constexpr size_t maxRank = 5;

Status TensorMapArguments::encode(const CudaLikeDriver &driver,
                                  const Function &function, void **arguments) {
  all.assign(arguments, arguments + function.parameterBytes.size());
  maps.reserve(function.tensorMaps.size());
  for (const TensorMap &map : function.tensorMaps) {
    const unsigned *next = map.parameters.data();
    auto takeNumber = [&] {
      return *static_cast<uint64_t *>(arguments[*next++]);
    };
    Encoded &encoded = maps.emplace_back();
    all[*next++] = &encoded;
    char *start = *static_cast<char **>(arguments[*next++]);
    start += takeNumber() * map.elementBytes;

    size_t rank = map.parameters.size() / 2 - 1;
    std::array<uint64_t, maxRank> lengths = {}, strides = {};
    for (size_t axis = 0; axis < rank; ++axis)
      lengths[axis] = takeNumber();
    for (size_t axis = 1; axis < rank; ++axis)
      strides[axis - 1] = takeNumber() * map.elementBytes;
    std::array<uint32_t, maxRank> box = {128 / map.elementBytes, map.lines, 1,
                                         1, 1},
                                  steps = {1, 1, 1, 1, 1};
    int type = map.elementBytes == 4   ? typeTfloat32
               : map.elementBytes == 2 ? typeUint16
                                       : typeUint8;
    if (CudaLikeDriver::Result result =
            driver.getFunctions().tensorMapEncodeTiled(
                &encoded, type, static_cast<uint32_t>(rank), start,
                lengths.data(), strides.data(), box.data(), steps.data(),
                noInterleave, swizzle128, promote128, zeros))
      return driver.check(result,
                          concat("describe an array to '", function.name, "'"));
  }
  return {};
}

} // namespace mlir::loopy::runtime
