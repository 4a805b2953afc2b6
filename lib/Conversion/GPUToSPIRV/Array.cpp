// Loads and stores.

#include "Array.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVTypes.h"

namespace mlir::loopy::shader {

using spirv::MemoryAccess;
using spirv::StorageClass;

Term unpack(Term word, Type type) {
  if (word.getType() == type)
    return word;
  return word.resizeUnsigned(int(type.getIntOrFloatBitWidth())).bitcast(type);
}

StorageClass Array::getStorage() const {
  auto pointer = dyn_cast<spirv::PointerType>(base.getType());
  return pointer ? pointer.getStorageClass()
                 : StorageClass::PhysicalStorageBuffer;
}

Type Array::getStoredType() const {
  auto pointer = dyn_cast<spirv::PointerType>(base.getType());
  Type type = pointer ? pointer.getPointeeType() : element;
  while (auto array = dyn_cast<spirv::ArrayType>(type))
    type = array.getElementType();
  return type;
}

Term Array::getAddress(Term index) const {
  Term start(index.getBuilder(), base);
  if (!base.getType().isInteger())
    start = index.build<spirv::ConvertPtrToUOp>(index.getType(), base);
  return start + index * (element.getIntOrFloatBitWidth() / 8);
}

Value Array::getPointer(Term index) const {
  ImplicitLocOpBuilder &b = index.getBuilder();
  auto pointer = dyn_cast<spirv::PointerType>(base.getType());
  if (!pointer)
    return spirv::ConvertUToPtrOp::create(
        b, spirv::PointerType::get(element, getStorage()),
        getAddress(index).getValue());
  auto array = dyn_cast<spirv::ArrayType>(pointer.getPointeeType());
  if (!array)
    return spirv::InBoundsPtrAccessChainOp::create(b, base, index.getValue(),
                                                   ValueRange());
  Term position = index.toInteger(32);
  auto row = dyn_cast<spirv::ArrayType>(array.getElementType());
  if (!row)
    return spirv::AccessChainOp::create(b, base, position.getValue());
  Value subscripts[] = {
      (position / row.getNumElements()).getValue(),
      remainderUnsigned(position, row.getNumElements()).getValue()};
  return spirv::AccessChainOp::create(b, base, subscripts);
}

/// The memory operands for an access to a value of `type` in `array`.
static std::pair<spirv::MemoryAccessAttr, IntegerAttr>
getMemoryOperands(Builder &b, const Array &array, Type type) {
  MemoryAccess flags =
      array.isShared ? MemoryAccess::NonPrivatePointer : MemoryAccess::None;
  IntegerAttr alignment;
  if (array.getStorage() == StorageClass::PhysicalStorageBuffer) {
    flags = flags | MemoryAccess::Aligned;
    alignment = b.getI32IntegerAttr(int(type.getIntOrFloatBitWidth() / 8));
  }
  if (flags == MemoryAccess::None)
    return {};
  return {b.getAttr<spirv::MemoryAccessAttr>(flags), alignment};
}

Term Array::loadFrom(ImplicitLocOpBuilder &b, Value pointer) const {
  Type type = cast<spirv::PointerType>(pointer.getType()).getPointeeType();
  auto [flags, alignment] = getMemoryOperands(b, *this, type);
  return {b, spirv::LoadOp::create(b, pointer, flags, alignment)};
}

Term Array::load(Term index) const {
  return unpack(loadFrom(index.getBuilder(), getPointer(index)), element);
}

void Array::store(Term index, Term value) const {
  ImplicitLocOpBuilder &b = index.getBuilder();
  Type stored = getStoredType();
  if (stored != element)
    value = value.getBits().resizeUnsigned(int(stored.getIntOrFloatBitWidth()));
  auto [flags, alignment] = getMemoryOperands(b, *this, stored);
  spirv::StoreOp::create(b, getPointer(index), value.getValue(), flags,
                         alignment);
}

LogicalResult convertAccesses(Value memref, const Array &array) {
  while (!memref.use_empty()) {
    Operation *op = *memref.user_begin();
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (auto load = dyn_cast<memref::LoadOp>(op))
      load.replaceAllUsesWith(array.load({b, load.getIndices()[0]}).getValue());
    else if (auto store = dyn_cast<memref::StoreOp>(op))
      array.store({b, store.getIndices()[0]}, {b, store.getValue()});
    else if (auto simple = dyn_cast<memref::AtomicRMWOp>(op))
      simple.replaceAllUsesWith(convertAtomic(b, simple, array).getValue());
    else if (auto generic = dyn_cast<memref::GenericAtomicRMWOp>(op))
      generic.replaceAllUsesWith(convertAtomic(b, generic, array).getValue());
    else
      return refuse(op);
    op->erase();
  }
  return success();
}

} // namespace mlir::loopy::shader
