// What the transformations that order instructions share.

#include "Ordering.h"
#include "LoopyDialect/Analysis/InstructionOrder.h"

namespace mlir::loopy {

LogicalResult refuseCycle(KernelOp kernel, Instructions earlier,
                          Instructions later) {
  InstructionOrder order(kernel);
  DenseSet<InstructionOp> isEarlier(earlier.begin(), earlier.end());
  DenseSet<InstructionOp> isLater(later.begin(), later.end());
  for (InstructionOp second : later)
    for (InstructionOp first : earlier)
      if (first != second &&
          (order.precedes(second, first) ||
           (isEarlier.contains(second) && isLater.contains(first))))
        return emitError(second.getLoc())
               << "'" << second.getName() << "' cannot wait for '"
               << first.getName()
               << "', which depends on it: that would be a cycle";
  return success();
}

void appendNew(MutableOperandRange list, ArrayRef<Value> handles) {
  SetVector<Value> all(llvm::from_range, list.getAsOperandRange());
  all.insert_range(handles);
  list.assign(all.getArrayRef());
}

} // namespace mlir::loopy
