// Writes a `spirv.module` in binary form.

#include "Stages.h"

#include "mlir/Target/SPIRV/SPIRVBinaryUtils.h"
#include "mlir/Target/SPIRV/Serialization.h"

namespace mlir::loopy::shader {

/// Makes the composite specialization constant, if there is one, the group
/// size. The dialect cannot express that decoration.
static void markGroupSize(SmallVectorImpl<uint32_t> &words) {
  size_t decorations = 0;
  for (size_t at = spirv::kHeaderWordCount; at < words.size();
       at += words[at] >> 16) {
    auto opcode = spirv::Opcode(words[at] & 0xFFFF);
    if (opcode == spirv::Opcode::OpDecorate)
      decorations = at;
    if (opcode != spirv::Opcode::OpSpecConstantComposite)
      continue;
    words.insert(words.begin() + decorations,
                 {spirv::getPrefixedOpcode(4, spirv::Opcode::OpDecorate),
                  words[at + 2], uint32_t(spirv::Decoration::BuiltIn),
                  uint32_t(spirv::BuiltIn::WorkgroupSize)});
    return;
  }
}

LogicalResult serialize(Translation &translation) {
  SmallVector<uint32_t, 0> words;
  if (failed(spirv::serialize(translation.module, words)))
    return failure();
  markGroupSize(words);
  translation.result.bytes.assign(reinterpret_cast<const char *>(words.data()),
                                  words.size_in_bytes());
  return success();
}

} // namespace mlir::loopy::shader
