// Gives Hopper's copy engine an array for each operand: the operand's own, or a
// packed copy of it.

#ifndef LOOPY_LIB_CONVERSION_MATRIXUNITS_TENSORSOURCE_H
#define LOOPY_LIB_CONVERSION_MATRIXUNITS_TENSORSOURCE_H

#include "TileFunction.h"

#include <deque>

namespace mlir::loopy {

/// All its values are the host's.
class TensorSource {
public:
  /// The most axes that the copy engine takes.
  static constexpr size_t maxAxes = 5;

  TensorSource(const MatrixSite &site, const Contraction::Sweep &sweep,
               const Contraction::Operand &operand);

  /// Whether the engine can read the operand where it is, or packing it pays.
  Value isWorthIt() const;
  /// Sets `array`, `offset` and `strides`, and packs the operand if need be.
  void open();
  void close();

  const MatrixSite &site;
  const Contraction::Sweep &sweep;
  const Contraction::Operand &operand;
  /// Only 16-bit operands can be transposed on their way to `wgmma`.
  bool runsAlongTerms;
  /// The axes that the array has, the contiguous one first, and their lengths.
  SmallVector<unsigned> axes;
  Point lengths;

  Value array;
  /// In elements. The first axis has no stride.
  Value offset;
  SmallVector<Value> strides;

private:
  Index getPackedPitch() const;
  SmallVector<Value> pack();

  Value isInPlace;
};

/// Those of all operands of all sweeps.
using TensorSources = std::deque<TensorSource>;

/// Builds `use` for where `test` holds and all operands can have a source that
/// is worth it, and `otherwise` for the rest.
void withTensorSources(const MatrixSite &site, Value test,
                       function_ref<void(const TensorSources &)> use,
                       function_ref<void()> otherwise);

} // namespace mlir::loopy

#endif
