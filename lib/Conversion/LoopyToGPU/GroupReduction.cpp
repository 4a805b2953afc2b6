// Reduces across the work-items of a group: by shuffles where whole sub-groups
// or equal parts of them are reduced, and otherwise by a tree in local memory.

#include "DeviceEmitter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::loopy {

class GroupReduction {
public:
  GroupReduction(DeviceEmitter &device, GroupReduceOp reduce)
      : device(device), math(device.math), statements(device.statements),
        reduce(reduce), rank(math.index(0)), row(math.index(0)) {
    for (const Grid::Axis &axis : device.launch->grid.getAxes()) {
      if (!axis.isLocal())
        continue;
      bool isReduced =
          llvm::is_contained(reduce.getAxes(), axis.tag.getNumber());
      areAdjacent &= !isReduced || rows == 1;
      Value &position = isReduced ? rank : row;
      int64_t &count = isReduced ? width : rows;
      position = math.add(
          position, math.mul(device.axisIndices[axis.tag], math.index(count)));
      count *= *isl::toInteger(axis.extent);
    }
  }

  void emit() {
    Numbers values = statements.operandsOf(reduce);
    if (width > 1)
      values = canShuffle(values) ? byShuffles(values) : byTree(values);
    statements.finish(reduce, values);
  }

private:
  using Numbers = SmallVector<Number>;

  /// `numbers` with each real part replaced; `change` also gets its position.
  static Numbers mapParts(Numbers numbers,
                          function_ref<Value(Value, unsigned)> change) {
    unsigned position = 0;
    for (Number &number : numbers)
      for (Value *part : {&number.re, &number.im})
        if (*part)
          *part = change(*part, position++);
    return numbers;
  }

  bool canShuffle(ArrayRef<Number> values) const {
    int64_t subgroup = device.options.subgroupSize;
    bool commutes = reduce->getNumResults() == 1 || values.size() > 2;
    return subgroup && areAdjacent && commutes &&
           (width * rows) % subgroup == 0 &&
           (width % subgroup == 0 || subgroup % width == 0) &&
           llvm::all_of(values, [](Number number) {
             Type type = number.re.getType();
             return !type.isIndex() && type.getIntOrFloatBitWidth() >= 32;
           });
  }

  /// Local memory holds neither `i1` nor `index`.
  Type storedTypeOf(Value part) {
    return part.getType().isIndex() ? math.builder.getI64Type()
                                    : storedType(part.getType());
  }
  Value exchangeFor(Value part, unsigned position) {
    Value &buffer = device.exchanges[{position, storedTypeOf(part)}];
    if (!buffer)
      buffer = device.addLocalBuffer(
          NameLoc::get(math.builder.getStringAttr("partial"), reduce.getLoc()),
          width * rows, storedTypeOf(part));
    return buffer;
  }
  Value slot(Value column) {
    return math.add(math.mul(row, math.index(width)), column);
  }

  void put(const Numbers &values, Value column) {
    Value index = slot(column);
    mapParts(values, [&](Value part, unsigned position) {
      Value stored = convert(math.builder, math.loc, part, part.getType(),
                             storedTypeOf(part));
      memref::StoreOp::create(math.builder, math.loc, stored,
                              exchangeFor(part, position), index);
      return part;
    });
  }
  Numbers get(const Numbers &like, Value column) {
    Value index = slot(column);
    return mapParts(like, [&](Value part, unsigned position) {
      Value stored =
          math.make<memref::LoadOp>(exchangeFor(part, position), index);
      return convert(math.builder, math.loc, stored, stored.getType(),
                     part.getType());
    });
  }
  void barrier() { gpu::BarrierOp::create(math.builder, reduce.getLoc()); }
  Value isMultiple(int64_t step) {
    return math.equal(math.mod(rank, math.index(step)), math.index(0));
  }

  Numbers byShuffles(Numbers values) {
    int64_t subgroup = device.options.subgroupSize;
    for (int64_t distance = 1; distance < std::min(width, subgroup);
         distance *= 2) {
      Numbers others = mapParts(values, [&](Value part, unsigned) {
        return math.make<gpu::ShuffleOp>(
            part, int32_t(distance), int32_t(subgroup), gpu::ShuffleMode::XOR);
      });
      values = statements.combine(reduce, values, others);
    }
    if (width <= subgroup)
      return values;
    statements.buildIf(isMultiple(subgroup), [&] {
      put(values, math.floorDiv(rank, math.index(subgroup)));
    });
    barrier();
    Numbers total = get(values, math.index(0));
    for (int64_t part = 1; part < width / subgroup; ++part)
      total = statements.combine(reduce, total, get(values, math.index(part)));
    barrier();
    return total;
  }

  /// Combines neighbours first, which keeps the order of the values.
  Numbers byTree(const Numbers &values) {
    put(values, rank);
    barrier();
    for (int64_t distance = 1; distance < width; distance *= 2) {
      Value partner = math.add(rank, math.index(distance));
      Value hasWork = math.make<arith::AndIOp>(
          isMultiple(2 * distance), math.less(partner, math.index(width)));
      statements.buildIf(hasWork, [&] {
        Numbers own = get(values, rank);
        put(statements.combine(reduce, own, get(values, partner)), rank);
      });
      barrier();
    }
    Numbers total = get(values, math.index(0));
    barrier();
    return total;
  }

  DeviceEmitter &device;
  Arithmetic &math;
  Statements &statements;
  GroupReduceOp reduce;
  /// The group as `rows` reductions of `width` work-items, and this one's
  /// place.
  int64_t width = 1, rows = 1;
  Value rank, row;
  /// Whether the work-items of a row have consecutive numbers.
  bool areAdjacent = true;
};

void DeviceEmitter::emitGroupReduce(GroupReduceOp reduce) {
  GroupReduction(*this, reduce).emit();
}

} // namespace mlir::loopy
