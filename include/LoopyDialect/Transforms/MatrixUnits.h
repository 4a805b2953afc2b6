// The step that `--use-matrix-units` is.

#ifndef LOOPYDIALECT_TRANSFORMS_MATRIXUNITS_H
#define LOOPYDIALECT_TRANSFORMS_MATRIXUNITS_H

#include "LoopyDialect/Analysis/Contraction.h"
#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

LogicalResult useMatrixUnits(Transaction &edit, Value rows, Value columns,
                             const MatrixRequest &request = {});

} // namespace mlir::loopy

#endif
