// Short forms for the index arithmetic, tests and intrinsics of tiles.

#include "Index.h"
#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

Register::Register(Arithmetic &math, Value first)
    : math(&math), memory(math.inPrologue([&] {
        return math.make<memref::AllocaOp>(MemRefType::get(1, first.getType()));
      })) {
  store(first);
}

Value Register::load() const {
  return math->make<memref::LoadOp>(memory, math->index(0));
}

void Register::store(Value value) const {
  memref::StoreOp::create(math->builder, math->loc, value, memory,
                          math->index(0));
}

void LoopCounter::advance(int64_t period) const {
  Index next = get() + 1;
  set(next.where(next.isBelow(period), 0));
}

/// Joins `tests` by `OpTy`, for which `neutral` changes nothing.
template <typename OpTy>
static Value join(Arithmetic &math, ArrayRef<Value> tests, bool neutral) {
  Value result;
  for (Value test : tests) {
    if (!matchPattern(test, m_Constant()))
      result = result ? math.make<OpTy>(result, test) : test;
    else if (isNever(test) == neutral)
      return test;
  }
  return result ? result : math.constant(math.builder.getBoolAttr(neutral));
}

Value allOf(Arithmetic &math, ArrayRef<Value> tests) {
  return join<arith::AndIOp>(math, tests, true);
}

Value anyOf(Arithmetic &math, ArrayRef<Value> tests) {
  return join<arith::OrIOp>(math, tests, false);
}

bool isNever(Value test) { return matchPattern(test, m_Zero()); }

std::pair<Index, Index> spread(Index item, int64_t items, int64_t pass,
                               int64_t width) {
  if (items % width == 0)
    return {item / width + pass * (items / width), item % width};
  Index number = item + pass * items;
  return {number / width, number % width};
}

Index addressOf(Arithmetic &math, Value memref) {
  return {math, math.make<memref::ExtractAlignedPointerAsIndexOp>(memref)};
}

static uint64_t alignmentOf(VectorType run) {
  return std::min<uint64_t>(
      run.getNumElements() * dtypeSize(run.getElementType()), widestAccess);
}

Value loadRun(Arithmetic &math, Value memref, Index position, int64_t count) {
  if (count == 1)
    return math.make<memref::LoadOp>(memref, Value(position));
  auto type = VectorType::get(
      count, cast<MemRefType>(memref.getType()).getElementType());
  auto load = vector::LoadOp::create(math.builder, math.loc, type, memref,
                                     Value(position));
  load.setAlignment(alignmentOf(type));
  return load;
}

void storeRun(Arithmetic &math, Value run, Value memref, Index position) {
  if (auto type = dyn_cast<VectorType>(run.getType()))
    vector::StoreOp::create(math.builder, math.loc, run, memref,
                            Value(position))
        .setAlignment(alignmentOf(type));
  else
    memref::StoreOp::create(math.builder, math.loc, run, memref,
                            Value(position));
}

Value buildRun(Arithmetic &math, ArrayRef<Value> elements) {
  if (elements.size() == 1)
    return elements[0];
  return math.make<vector::FromElementsOp>(
      VectorType::get(int64_t(elements.size()), elements[0].getType()),
      elements);
}

Value elementOf(Arithmetic &math, Value run, int64_t position) {
  return isa<VectorType>(run.getType())
             ? math.make<vector::ExtractOp>(run, position)
             : run;
}

/// The one type that stands for `results` in LLVM, or null for none.
static Type packTypes(ArrayRef<Type> results) {
  if (results.size() > 1)
    return LLVM::LLVMStructType::getLiteral(results[0].getContext(), results);
  return results.empty() ? Type() : results[0];
}

static SmallVector<Value> unpack(Arithmetic &math, Operation *op,
                                 int64_t count) {
  if (count < 2)
    return op->getResults();
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t position) {
    return math.make<LLVM::ExtractValueOp>(Value(op->getResult(0)), position);
  });
}

SmallVector<Value> callIntrinsic(Arithmetic &math, const Twine &name,
                                 ValueRange operands, ArrayRef<Type> results) {
  StringAttr symbol = math.builder.getStringAttr("llvm." + name);
  Operation *call =
      results.empty()
          ? LLVM::CallIntrinsicOp::create(math.builder, math.loc, symbol,
                                          operands)
          : LLVM::CallIntrinsicOp::create(math.builder, math.loc,
                                          packTypes(results), symbol, operands);
  return unpack(math, call, int64_t(results.size()));
}

SmallVector<Value> inlineAssembly(Arithmetic &math, const Twine &text,
                                  StringRef constraints, ValueRange operands,
                                  ArrayRef<Type> results) {
  auto assembly = LLVM::InlineAsmOp::create(
      math.builder, math.loc, packTypes(results), operands, text.str(),
      constraints, /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::tailcallkind::TailCallKind::None, LLVM::AsmDialectAttr(),
      ArrayAttr());
  return unpack(math, assembly, int64_t(results.size()));
}

} // namespace mlir::loopy
