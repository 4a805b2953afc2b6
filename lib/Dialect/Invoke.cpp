// What `loopy.invoke` tells upstream about its operands, and its verifier.

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

static ArrayRef<int64_t> getReadOnly(InvokeOp op) {
  auto positions = op->getAttrOfType<DenseI64ArrayAttr>(InvokeOp::readOnlyName);
  return positions ? positions.asArrayRef() : ArrayRef<int64_t>();
}

MutableOperandRange InvokeOp::getDpsInitsMutable() {
  unsigned count = std::min(getNumResults(), getNumOperands());
  return {*this, getNumOperands() - count, count};
}

void InvokeOp::markReadOnly(KernelOp kernel) {
  SmallVector<int64_t> positions;
  for (auto [formal, operand] :
       llvm::zip(kernel.getArguments(), getArgumentsMutable()))
    if (isa<MemRefType>(operand.get().getType()) &&
        formal.getRole() == Role::Input)
      positions.push_back(operand.getOperandNumber());
  (*this)->removeAttr(readOnlyName);
  if (!positions.empty())
    (*this)->setAttr(readOnlyName,
                     DenseI64ArrayAttr::get(getContext(), positions));
}

// The kernel is not asked, since another thread may be changing it.
void InvokeOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : getArgumentsMutable()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (!llvm::is_contained(getReadOnly(*this), operand.getOperandNumber()))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

LogicalResult InvokeOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getCalleeAttr());
  if (!kernel || kernel.getFunction())
    return emitOpError("names no kernel: ") << getCalleeAttr();
  SmallVector<VariableOp> formals = kernel.getArguments();
  if (formals.size() != getArguments().size())
    return emitOpError("passes ")
           << getArguments().size() << " arguments, but '" << getCallee()
           << "' takes " << formals.size();
  for (auto [formal, operand] : llvm::zip(formals, getArgumentsMutable())) {
    Type type = operand.get().getType();
    auto array = dyn_cast<ShapedType>(type);
    bool fits = formal.isScalarArgument()
                    ? type == formal.getValueType()
                    : isa<MemRefType, RankedTensorType>(type) &&
                          array.getRank() == formal.getRank() &&
                          array.getElementType() == formal.getValueType();
    if (!fits)
      return emitOpError("passes ")
             << type << " for the argument '" << formal.getName() << "'";
    bool isWritten =
        formal.getRole() == Role::Output || formal.getRole() == Role::InOut;
    unsigned position = operand.getOperandNumber();
    if (isWritten && llvm::is_contained(getReadOnly(*this), position))
      return emitOpError("lists '")
             << formal.getName() << "' as read-only, but the kernel writes it";
    if ((isWritten && isa<TensorType>(type)) !=
        (position + getNumResults() >= formals.size()))
      return emitOpError("needs a result for each tensor that the kernel "
                         "writes, and these last; see '")
             << formal.getName() << "'";
  }
  return success();
}

} // namespace mlir::loopy
