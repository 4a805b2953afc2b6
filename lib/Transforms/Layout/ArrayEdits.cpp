// What the transformations of layouts and signatures share.

#include "ArrayEdits.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy {

/// The most elements in an array of constant size.
static constexpr double maxElements = 0x1p56;

LogicalResult checkTemporaries(ArrayRef<VariableOp> variables) {
  for (VariableOp variable : variables)
    if (!variable.isTemporary())
      return optionError(variable)
             << "'" << variable.getName() << "' is no temporary";
  return success();
}

InFlightDiagnostic optionError(VariableOp variable) {
  return emitError(variable->getParentOp()->getLoc());
}

LogicalResult checkAxis(VariableOp array, int64_t axis) {
  if (axis >= 0 && axis < array.getRank())
    return success();
  return optionError(array)
         << "'" << array.getName() << "' has " << array.getRank()
         << " axes, so none is number " << axis;
}

/// Whether an instruction may read from `to` what one has written to `from`.
static bool mayFlow(KernelOp kernel, VariableOp from, VariableOp to) {
  SmallVector<InstructionOp> sources, writers, readers;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    SetVector<Value> written = writtenVariables(instruction);
    if (written.contains(from))
      sources.push_back(instruction);
    if (written.contains(to))
      writers.push_back(instruction);
    if (readVariables(instruction).contains(to))
      readers.push_back(instruction);
  }
  InstructionOrder order(kernel);
  for (InstructionOp reader : readers)
    for (InstructionOp source : sources) {
      auto hides = [&](InstructionOp writer) {
        return order.precedes(writer, reader) &&
               (order.precedes(source, writer) ||
                order.precedes(reader, source));
      };
      if (llvm::none_of(writers, hides))
        return true;
    }
  return false;
}

LogicalResult checkMayMove(VariableOp array) {
  if (!array.getBaseStorage())
    return success();
  auto kernel = cast<KernelOp>(array->getParentOp());
  for (VariableOp other : kernel.getOps<VariableOp>())
    if (other != array && other.getStorageName() == array.getStorageName() &&
        (mayFlow(kernel, array, other) || mayFlow(kernel, other, array)))
      return optionError(array)
             << "cannot change the layout of '" << array.getName()
             << "', because it shares its values with '" << other.getName()
             << "'";
  return success();
}

LogicalResult checkMayReshape(VariableOp array) {
  auto kernel = cast<KernelOp>(array->getParentOp());
  if (!array.isArgument() || findCallers(kernel).empty())
    return checkMayMove(array);
  InFlightDiagnostic error = optionError(array);
  error << "cannot change the argument '" << array.getName() << "', because '"
        << kernel.getSymName() << "' is called";
  error.attachNote() << "inline the calls first";
  return error;
}

LogicalResult checkSize(VariableOp array, const Layout &layout) {
  auto valueOf = [](AffineExpr size) {
    auto constant = dyn_cast<AffineConstantExpr>(size);
    return constant ? std::abs(double(constant.getValue())) : 1.0;
  };
  double dense = 1, strided = 0;
  for (auto [extent, stride] : llvm::zip(layout.extents, layout.getStrides())) {
    dense *= valueOf(extent);
    strided += valueOf(extent) * valueOf(stride);
  }
  if (std::max(dense, strided) <= maxElements)
    return success();
  return optionError(array) << "'" << array.getName() << "' would be too large";
}

void editSubscripts(
    VariableOp array,
    function_ref<void(OpBuilder &, Operation *, SmallVector<Value> &)> edit) {
  removeLinearAccesses(array);
  SetVector<Operation *> owners;
  for (Operation *user : llvm::to_vector(array->getUsers()))
    TypeSwitch<Operation *>(user).Case<LoadOp, StoreOp, SubarrayOp>(
        [&](auto access) {
          OpBuilder builder(access);
          SmallVector<Value> subscripts = access.getIndices();
          edit(builder, access, subscripts);
          access.getIndicesMutable().assign(subscripts);
          owners.insert(array->getBlock()->findAncestorOpInBlock(*user));
        });
  llvm::for_each(owners, eraseUnusedExpressions);
}

void widenSlowerAxes(Layout &layout, unsigned axis, AffineExpr oldSpan) {
  SmallVector<unsigned> order = layout.getAxisOrder();
  for (unsigned next :
       llvm::make_range(llvm::find(order, axis) + 1, order.end())) {
    AffineExpr span = layout.strides[axis] * layout.extents[axis];
    AffineExpr &stride = layout.strides[next];
    auto room = dyn_cast<AffineConstantExpr>(stride - span);
    if (room && room.getValue() >= 0)
      return;
    AffineExpr widened = stride == oldSpan ? span : stride + span - oldSpan;
    oldSpan = stride * layout.extents[next];
    stride = widened;
    axis = next;
  }
}

SmallVector<Operation *> findCallers(KernelOp kernel) {
  SmallVector<Operation *> callers;
  if (Operation *module = kernel->getParentOp())
    module->walk([&](Operation *op) {
      TypeSwitch<Operation *>(op).Case<CallOp, InvokeOp>([&](auto call) {
        if (call.getCallee() == kernel.getSymName())
          callers.push_back(op);
      });
    });
  return callers;
}

void setSignature(Transaction &edit, ArrayRef<VariableOp> arguments) {
  KernelOp kernel = edit.getKernel();
  SmallVector<VariableOp> old = kernel.getArguments();
  DenseMap<Operation *, unsigned> positions;
  for (auto [position, argument] : llvm::enumerate(old))
    positions[argument] = position;
  SmallVector<Operation *> calls = findCallers(kernel);
  SetVector<KernelOp> callers;
  for (Operation *call : calls)
    if (auto caller = call->getParentOfType<KernelOp>())
      callers.insert(caller);
    else
      edit.onUndo([call, operands = SmallVector<Value>(call->getOperands()),
                   attributes = call->getDiscardableAttrDictionary()] {
        call->setOperands(operands);
        call->setDiscardableAttrs(attributes);
      });
  for (KernelOp caller : callers)
    edit.onUndo(
        [saved = std::make_unique<Checkpoint>(caller)] { saved->restore(); });
  for (Operation *call : calls) {
    call->setOperands(llvm::map_to_vector(arguments, [&](VariableOp argument) {
      return call->getOperand(positions[argument]);
    }));
    if (isa<CallOp>(call))
      eraseUnusedExpressions(call->getParentOp());
  }
  for (VariableOp argument : llvm::reverse(arguments)) {
    argument->moveBefore(&kernel.getBody()->front());
    positions.erase(argument);
  }
  for (VariableOp argument : old)
    if (positions.contains(argument))
      eraseDeclaration(argument);
  for (Operation *call : calls)
    if (call->hasAttr(InvokeOp::readOnlyName))
      cast<InvokeOp>(call).markReadOnly(kernel);
}

} // namespace mlir::loopy
