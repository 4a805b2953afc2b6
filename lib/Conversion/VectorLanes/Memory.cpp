// Widens loads and stores: one access for adjacent elements, and a gather or a
// scatter only for the rest.

#include "Widener.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::loopy {

/// The longest stride for which all elements are loaded, and some dropped.
static constexpr int64_t maxShuffledStride = 4;
/// How many scalar accesses may stand for the strided ones of a loop.
static constexpr int64_t maxUnrolledAccesses = 1024;

static Type elementOf(Value memref) {
  return cast<MemRefType>(memref.getType()).getElementType();
}

static std::optional<int64_t> strideOf(const Lanes &index) {
  return index.stride ? getConstantIntValue(index.stride) : std::nullopt;
}

std::pair<Value, Lanes> Widener::privateAddress(Value memref, Value index) {
  Value &array = privateArrays[memref];
  if (!array) {
    auto type = cast<MemRefType>(memref.getType());
    isPossible &= type.hasStaticShape();
    int64_t size = isPossible ? type.getNumElements() * width : 1;
    stackBytes += size * DataLayout().getTypeSize(type.getElementType());
    OpBuilder atEnd(b.getContext());
    atEnd.setInsertionPointToEnd(&arrays);
    array = memref::AllocaOp::create(
        atEnd, memref.getLoc(), MemRefType::get(size, type.getElementType()),
        b.getI64IntegerAttr(64));
  }
  Type type = b.getIndexType();
  Value copies = integer(type, width);
  if (Lanes lanes = lanesOf(index); lanes.isUniform())
    return {
        array,
        {b.createOrFold<arith::MulIOp>(lanes.first, copies), integer(type, 1)}};
  Value rows = arith::MulIOp::create(b, vectorOf(index), splat(copies));
  return {array,
          Lanes::varying(arith::AddIOp::create(b, rows, laneNumbers(type)))};
}

Value Widener::loadAdjacent(Value memref, Value first) {
  Type element = elementOf(memref);
  charge(1, mask && !unit.hasMaskedAccess ? 2.0 * width : registersOf(element));
  if (!mask)
    return vector::LoadOp::create(b, wide(element), memref, first);
  return vector::MaskedLoadOp::create(b, wide(element), memref, first, mask,
                                      zeros(element));
}

void Widener::storeAdjacent(Value vector, Value memref, Value first) {
  charge(1, mask && !unit.hasMaskedAccess ? 2.0 * width
                                          : registersOf(elementOf(memref)));
  auto whole = [&] {
    vector::StoreOp::create(b, vector, memref, first);
    return SmallVector<Value>();
  };
  if (!mask) {
    whole();
    return;
  }
  // Some processors take ten times as long for a masked store.
  choose(vector::ReductionOp::create(b, vector::CombiningKind::AND, mask),
         whole, [&] {
           vector::MaskedStoreOp::create(b, memref, first, mask, vector);
           return SmallVector<Value>();
         });
}

/// LLVM moves scalar accesses out of loops, but not a gather. Without an
/// instruction for one, it would make a branch for each lane, in quadratic
/// time.
SmallVector<OpFoldResult> Widener::chooseScalarLanes(const Lanes &index) {
  bool isTooLong = (unrolledAccesses += width) > maxUnrolledAccesses;
  if (unit.hasGathers ? mask || index.vector || isTooLong : isTooLong && !mask)
    return {};
  if (!mask)
    return getAsIndexOpFoldResult(b.getContext(),
                                  llvm::to_vector(llvm::seq(width)));
  SmallVector<OpFoldResult> &lanes = standIns[mask];
  if (!lanes.empty())
    return lanes;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(mask);
  Type type = b.getI32Type();
  Value numbers = laneNumbers(type);
  Value last = vector::ReductionOp::create(b, vector::CombiningKind::MAXSI,
                                           whereActive(numbers, zeros(type)));
  numbers = whereActive(numbers, splat(last));
  for (int64_t lane = 0; lane < width; ++lane)
    lanes.push_back(b.createOrFold<arith::IndexCastOp>(
        b.getIndexType(), vector::ExtractOp::create(b, numbers, lane)));
  return lanes;
}

Value Widener::loadApart(Value memref, const Lanes &index) {
  Type element = elementOf(memref);
  if (std::optional<int64_t> stride = strideOf(index);
      !mask && stride >= -maxShuffledStride && stride <= maxShuffledStride) {
    int64_t span = std::abs(*stride) * (width - 1);
    Value all = vector::LoadOp::create(
        b, VectorType::get(span + 1, element), memref,
        laneOf(index, b.getIndexAttr(*stride > 0 ? 0 : width - 1)));
    SmallVector<int64_t> positions;
    for (int64_t lane = 0; lane < width; ++lane)
      positions.push_back(lane * *stride + (*stride > 0 ? 0 : span));
    charge(1, 2.0 * std::abs(*stride) * registersOf(element));
    return vector::ShuffleOp::create(b, all, all, positions);
  }
  charge(1, 1.5 * width);
  SmallVector<Value> elements;
  for (OpFoldResult lane : chooseScalarLanes(index))
    elements.push_back(memref::LoadOp::create(b, memref, laneOf(index, lane)));
  if (!elements.empty())
    return vector::FromElementsOp::create(b, wide(element), elements);
  return vector::GatherOp::create(
      b, wide(element), memref, integer(b.getIndexType(), 0), vectorOf(index),
      mask ? mask : splat(integer(b.getI1Type(), -1)), zeros(element));
}

void Widener::storeApart(Value vector, Value memref, const Lanes &index) {
  charge(1, 2.0 * width);
  SmallVector<OpFoldResult> lanes = chooseScalarLanes(index);
  if (lanes.empty())
    vector::ScatterOp::create(
        b, Type(), memref, integer(b.getIndexType(), 0), vectorOf(index),
        mask ? mask : splat(integer(b.getI1Type(), -1)), vector);
  for (OpFoldResult lane : lanes) {
    Value element = vector::ExtractOp::create(b, vector, lane);
    memref::StoreOp::create(b, element, memref, laneOf(index, lane));
  }
}

std::pair<Value, Value> Widener::testAdjacent(const Lanes &index) {
  Type type = b.getIndexType();
  Value positions = whereActive(index.vector, zeros(type));
  Value first = vector::ExtractOp::create(b, positions, 0);
  Value differs =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ne, positions,
                            vectorOf(Lanes{first, integer(type, 1)}));
  Value isApart = vector::ReductionOp::create(
      b, vector::CombiningKind::OR, whereActive(differs, zeros(b.getI1Type())));
  charge(0, 2 * registersOf(type));
  return {arith::XOrIOp::create(b, isApart, integer(b.getI1Type(), -1)), first};
}

void Widener::widenLoad(memref::LoadOp load) {
  Value memref = load.getMemref(), result;
  Lanes index = lanesOf(load.getIndices()[0]);
  if (own.contains(memref)) {
    std::tie(memref, index) = privateAddress(memref, load.getIndices()[0]);
    result = index.vector ? loadApart(memref, index)
                          : vector::LoadOp::create(b, wide(load.getType()),
                                                   memref, index.first);
  } else if (index.isUniform()) {
    charge(0.5, 1);
    values[load] = {memref::LoadOp::create(b, memref, index.first)};
    return;
  } else if (strideOf(index) == 1) {
    result = loadAdjacent(memref, index.first);
  } else if (index.usualStride == 1) {
    std::pair<Value, Value> test = testAdjacent(index);
    result = choose(
        test.first,
        [&] { return SmallVector<Value>{loadAdjacent(memref, test.second)}; },
        [&] { return SmallVector<Value>{loadApart(memref, index)}; })[0];
  } else {
    result = loadApart(memref, index);
  }
  values[load] = Lanes::varying(result);
}

void Widener::widenStore(memref::StoreOp store) {
  Value memref = store.getMemref();
  Lanes index = lanesOf(store.getIndices()[0]);
  Lanes stored = lanesOf(store.getValue());
  if (!own.contains(memref) && index.isUniform() && stored.isUniform()) {
    charge(0.5, 1);
    memref::StoreOp::create(b, stored.first, memref, index.first);
    return;
  }
  Value vector = vectorOf(stored);
  if (own.contains(memref)) {
    std::tie(memref, index) = privateAddress(memref, store.getIndices()[0]);
    if (index.vector)
      return storeApart(vector, memref, index);
    // Unlike a masked store, this lets LLVM keep the array in registers.
    if (mask)
      vector = whereActive(
          vector, vector::LoadOp::create(b, cast<VectorType>(vector.getType()),
                                         memref, index.first));
    vector::StoreOp::create(b, vector, memref, index.first);
  } else if (strideOf(index) == 1) {
    storeAdjacent(vector, memref, index.first);
  } else if (index.usualStride == 1) {
    std::pair<Value, Value> test = testAdjacent(index);
    choose(
        test.first,
        [&] {
          storeAdjacent(vector, memref, test.second);
          return SmallVector<Value>();
        },
        [&] {
          storeApart(vector, memref, index);
          return SmallVector<Value>();
        });
  } else {
    storeApart(vector, memref, index);
  }
}

} // namespace mlir::loopy
