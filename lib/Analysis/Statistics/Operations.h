// Which of an instruction's ops count as operations, and under what names.

#ifndef LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_OPERATIONS_H
#define LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_OPERATIONS_H

#include "LoopyDialect/Dialect/Loopy.h"

#include <map>

namespace mlir::loopy {

/// How many operations there are of each name and dtype name.
using OperationTally = std::map<std::pair<std::string, StringRef>, int64_t>;

/// The operations in one run of the body of `instruction`.
OperationTally tallyOperations(InstructionOp instruction,
                               bool countWithinSubscripts);

/// The floating-point operations that one such operation stands for.
int64_t getFlopsPerOperation(StringRef name, StringRef dtype);

} // namespace mlir::loopy

#endif
