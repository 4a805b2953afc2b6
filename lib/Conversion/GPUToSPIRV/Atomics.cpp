// Atomic updates: an instruction where SPIR-V has one, and otherwise a loop of
// compare-and-swap on the integer word that holds the element.

#include "Array.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::loopy::shader {

using arith::AtomicRMWKind;
using spirv::StorageClass;

/// The instruction for an update, or nothing.
static StringRef getInstructionName(AtomicRMWKind kind) {
  switch (kind) {
  case AtomicRMWKind::addf:
    return spirv::EXTAtomicFAddOp::getOperationName();
  case AtomicRMWKind::addi:
    return spirv::AtomicIAddOp::getOperationName();
  case AtomicRMWKind::andi:
    return spirv::AtomicAndOp::getOperationName();
  case AtomicRMWKind::ori:
    return spirv::AtomicOrOp::getOperationName();
  case AtomicRMWKind::xori:
    return spirv::AtomicXorOp::getOperationName();
  case AtomicRMWKind::maxs:
    return spirv::AtomicSMaxOp::getOperationName();
  case AtomicRMWKind::maxu:
    return spirv::AtomicUMaxOp::getOperationName();
  case AtomicRMWKind::mins:
    return spirv::AtomicSMinOp::getOperationName();
  case AtomicRMWKind::minu:
    return spirv::AtomicUMinOp::getOperationName();
  default:
    return {};
  }
}

static void generalize(memref::AtomicRMWOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto generic =
      memref::GenericAtomicRMWOp::create(b, op.getMemref(), op.getIndices());
  b.setInsertionPointToEnd(&generic.getAtomicBody().front());
  Value updated = op.getValue();
  if (op.getKind() != AtomicRMWKind::assign)
    updated = arith::getReductionOp(op.getKind(), b, op.getLoc(),
                                    generic.getCurrentValue(), updated);
  memref::AtomicYieldOp::create(b, updated);
  op.replaceAllUsesWith(generic.getResult());
  op.erase();
}

void generalizeAtomics(gpu::GPUFuncOp kernel, bool nativeFloatAtomics) {
  // A workgroup variable has one type, so an array of floats cannot have both
  // compare-and-swap and the float instruction.
  DenseSet<Value> swapped;
  kernel.walk(
      [&](memref::GenericAtomicRMWOp op) { swapped.insert(op.getMemref()); });
  kernel.walk([&](memref::AtomicRMWOp op) {
    Type type = getDeviceType(op.getType());
    if (getInstructionName(op.getKind()).empty() ||
        type.getIntOrFloatBitWidth() < 32 ||
        (isa<FloatType>(type) && !nativeFloatAtomics) ||
        op.getMemref().getDefiningOp<memref::AllocaOp>())
      swapped.insert(op.getMemref());
  });
  kernel.walk([&](memref::AtomicRMWOp op) {
    if (swapped.contains(op.getMemref()))
      generalize(op);
  });
}

static spirv::Scope getScope(const Array &array) {
  if (array.getStorage() == StorageClass::Workgroup)
    return spirv::Scope::Workgroup;
  // The scope of the whole device is optional in Vulkan's memory model.
  return array.getStorage() == StorageClass::PhysicalStorageBuffer
             ? spirv::Scope::QueueFamily
             : spirv::Scope::Device;
}

Term convertAtomic(ImplicitLocOpBuilder &b, memref::AtomicRMWOp op,
                   const Array &array) {
  Value pointer = array.getPointer({b, op.getIndices()[0]});
  NamedAttribute attributes[] = {
      {"memory_scope", b.getAttr<spirv::ScopeAttr>(getScope(array))},
      {"semantics",
       b.getAttr<spirv::MemorySemanticsAttr>(spirv::MemorySemantics::None)}};
  OperationState state(op.getLoc(), getInstructionName(op.getKind()),
                       {pointer, op.getValue()}, array.element, attributes);
  return {b, b.create(state)->getResult(0)};
}

/// Copies the body of `op`, and gives what it makes of `current`.
static Term applyBody(memref::GenericAtomicRMWOp op, Term current) {
  Block &body = op.getAtomicBody().front();
  IRMapping copies;
  copies.map(op.getCurrentValue(), current.getValue());
  for (Operation &step : body.without_terminator())
    current.getBuilder().clone(step, copies);
  return {current.getBuilder(),
          copies.lookupOrDefault(body.getTerminator()->getOperand(0))};
}

namespace {
/// The integer that holds an element from bit `shift` on.
struct Word {
  Value pointer;
  Term shift;
};
} // namespace

static Word findWord(const Array &array, Term index) {
  ImplicitLocOpBuilder &b = index.getBuilder();
  int width = std::max(32, int(array.element.getIntOrFloatBitWidth()));
  if (array.getStorage() == StorageClass::Workgroup)
    return {array.getPointer(index), index.adopt(0).toInteger(width)};
  Term address = array.getAddress(index);
  Term excess = address & (width / 8 - 1);
  Type type =
      spirv::PointerType::get(b.getIntegerType(width), array.getStorage());
  return {
      spirv::ConvertUToPtrOp::create(b, type, (address - excess).getValue()),
      (excess * 8).toInteger(width)};
}

Term convertAtomic(ImplicitLocOpBuilder &b, memref::GenericAtomicRMWOp op,
                   const Array &array) {
  Term index(b, op.getIndices()[0]);
  if (array.getStorage() == StorageClass::Function) {
    Term old = array.load(index);
    array.store(index, applyBody(op, old));
    return old;
  }
  Word word = findWord(array, index);
  auto extract = [&](Term bits) {
    return unpack(shiftRightUnsigned(bits, word.shift), array.element);
  };
  auto attempt = [&](const Terms &state) -> Terms {
    Term expected = state[0];
    Term old = extract(expected);
    Term updated = applyBody(op, old).getBits();
    Term change = (updated ^ old.getBits()).resizeUnsigned(expected.getWidth());
    Term found = expected.build<spirv::AtomicCompareExchangeOp>(
        word.pointer, getScope(array), spirv::MemorySemantics::None,
        spirv::MemorySemantics::None,
        (expected ^ (change << word.shift)).getValue(), expected.getValue());
    return {found, found != expected};
  };
  Term first = array.loadFrom(b, word.pointer);
  Term pending(b, arith::ConstantOp::create(b, b.getBoolAttr(true)));
  return extract(mathlib::repeat(
      {first, pending}, [](const Terms &state) { return state[1]; },
      attempt)[0]);
}

} // namespace mlir::loopy::shader
