// Registers the dialect, and holds the code that ODS generates for it.

#include "LoopyDialect/Dialect/Loopy.h"
#include "Syntax.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::loopy;

#include "LoopyDialect/Dialect/LoopyDialect.cpp.inc"
#include "LoopyDialect/Dialect/LoopyEnums.cpp.inc"
#include "LoopyDialect/Dialect/LoopyInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "LoopyDialect/Dialect/LoopyAttributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "LoopyDialect/Dialect/LoopyTypes.cpp.inc"

#define GET_OP_CLASSES
#include "LoopyDialect/Dialect/LoopyOps.cpp.inc"

void LoopyDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "LoopyDialect/Dialect/LoopyAttributes.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "LoopyDialect/Dialect/LoopyTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "LoopyDialect/Dialect/LoopyOps.cpp.inc"
      >();
}
