// The description that a compiled library carries, and its JSON form.

#ifndef LOOPYDIALECT_RUNTIME_DESCRIPTION_H
#define LOOPYDIALECT_RUNTIME_DESCRIPTION_H

#include "LoopyDialect/Runtime/Device.h"
#include "LoopyDialect/Runtime/Signature.h"

namespace mlir::loopy::runtime {

/// The first word of a `loopy_library`. One library's runtime serves all that
/// are linked with it, so the upper half counts changes of its inner workings.
constexpr int32_t libraryVersion = (1 << 16) | LOOPY_FORMAT_VERSION;

struct Description {
  struct Image {
    std::string name;
    size_t bytes;
  };

  std::string target;
  /// Whether the kernels run on the host, directly on the caller's memory.
  bool runsOnHost = false;
  bool flushDenormals = false;
  std::vector<Signature> kernels;
  std::vector<Function> functions;
  std::vector<Image> images;
  /// What each check of bounds says if it fails, from `firstFault` on.
  std::vector<std::string> faults;
};

std::string printDescription(const Description &description);

/// Fails with `LOOPY_WRONG_VERSION` unless `json` is a description in this
/// version of the format.
Status parseDescription(std::string_view json, Description &description);

} // namespace mlir::loopy::runtime

#endif
