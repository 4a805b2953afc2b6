// Reads isl's notation for sets. isl's own reader would print its errors by
// itself, without our locations, and reserves names such as `max` and `mod`.

#ifndef LOOPY_LIB_TARGET_KERNELFILE_SETPARSER_H
#define LOOPY_LIB_TARGET_KERNELFILE_SETPARSER_H

#include "FileSyntax.h"
#include "LoopyDialect/Polyhedral/Isl.h"

namespace mlir::loopy::knl {

struct ParsedSet {
  /// Has no dimensions: each name is an isl parameter of that name.
  isl::Set set;
  /// The parts of the text that `and` and chains join. `set` is their
  /// intersection.
  SmallVector<isl::Set> conjuncts;
  Names inames;
  /// Those listed before `->`, and then those found in the constraints.
  Names parameters;
};

/// Reads `text`, a part of `source`: `[n] -> { [i] : 0 <= i < n }`. If
/// `allowsBare`, constraints may also stand alone. Reports a failure.
FailureOr<ParsedSet> parseSet(const Source &source, StringRef text,
                              isl::Context &context, bool allowsBare);

} // namespace mlir::loopy::knl

#endif
