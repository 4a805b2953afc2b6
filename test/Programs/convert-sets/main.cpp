// Prints each set as an attribute and as upstream's `IntegerSet`, and then the
// points from -9 to 9 of its `PresburgerSet`, with 4 for every parameter.

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Analysis/Presburger/PresburgerRelation.h"
#include "mlir/IR/IntegerSet.h"

using namespace mlir;

int main(int argc, char **argv) {
  MLIRContext context;
  context.loadDialect<loopy::LoopyDialect>();
  for (StringRef text : ArrayRef(argv + 1, argc - 1)) {
    auto set = loopy::SetAttr::fromString(&context, text);
    llvm::outs() << set << "\n";
    if (IntegerSet convex = set.toIntegerSet())
      llvm::outs() << IntegerSetAttr::get(convex) << "\n";
    FailureOr<presburger::PresburgerSet> points = set.toPresburgerSet();
    llvm::outs() << (failed(points) ? "too large" : "points:");
    SmallVector<int64_t> point(1 + set.getNumParameters(), 4);
    for (point[0] = -9; point[0] <= 9 && succeeded(points); ++point[0])
      if (points->containsPoint(point))
        llvm::outs() << " " << point[0];
    llvm::outs() << "\n";
  }
}
