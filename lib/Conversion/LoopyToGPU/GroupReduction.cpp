// Reduces and scans across the work-items of a group: by shuffles where whole
// sub-groups or equal parts of them take part, and otherwise in local memory.

#include "DeviceEmitter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::loopy {

class GroupReduction {
public:
  GroupReduction(DeviceEmitter &device, CollectiveOpInterface reduce)
      : device(device), math(device.math), statements(device.statements),
        reduce(reduce), rank(math.index(0)), row(math.index(0)) {
    for (const Grid::Axis &axis : device.launch->grid.getAxes()) {
      if (!axis.isLocal())
        continue;
      bool isReduced =
          llvm::is_contained(reduce.getLocalAxes(), axis.tag.getNumber());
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
    if (reduce.givesPrefixes())
      prefix = statements.neutralOf(reduce);
    if (width > 1)
      values = canShuffle(values)       ? byShuffles(values)
               : reduce.givesPrefixes() ? byStretches(values)
                                        : byTree(values);
    values.append(prefix);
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
    return subgroup && areAdjacent && (width * rows) % subgroup == 0 &&
           (width % subgroup == 0 || subgroup % width == 0) &&
           llvm::all_of(values, [](Number number) {
             Type type = number.re.getType();
             return type.isInteger() || type.isF32() || type.isF64();
           });
  }

  Numbers choose(Value test, const Numbers &chosen, const Numbers &otherwise) {
    SmallVector<Value> parts;
    mapParts(chosen,
             [&](Value part, unsigned) { return parts.emplace_back(part); });
    return mapParts(otherwise, [&](Value part, unsigned position) {
      return math.select(test, parts[position], part);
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

  /// The value of the work-item whose number differs in the bit `distance`.
  Value shuffle(Value part, int64_t distance) {
    Type own = part.getType();
    Type moved =
        own.getIntOrFloatBitWidth() < 32 ? math.builder.getI32Type() : own;
    Value other = math.make<gpu::ShuffleOp>(
        convert(math.builder, math.loc, part, own, moved), int32_t(distance),
        int32_t(device.options.subgroupSize), gpu::ShuffleMode::XOR);
    return convert(math.builder, math.loc, other, moved, own);
  }

  /// Combines the totals of stretches of `length` work-items, and adds those
  /// before this work-item's stretch to its prefix.
  Numbers joinStretches(const Numbers &like, int64_t length,
                        function_ref<int64_t(int64_t)> columnOf) {
    Numbers total = get(like, math.index(columnOf(0))), earlier;
    if (!prefix.empty())
      earlier = statements.neutralOf(reduce);
    for (int64_t part = 1; part * length < width; ++part) {
      if (!prefix.empty())
        earlier =
            choose(math.less(rank, math.index(part * length)), earlier, total);
      total = statements.combine(reduce, total,
                                 get(like, math.index(columnOf(part))));
    }
    if (!prefix.empty())
      prefix = statements.combine(reduce, earlier, prefix);
    barrier();
    return total;
  }

  /// After each step, blocks of twice as many work-items have their total.
  Numbers byShuffles(Numbers values) {
    int64_t subgroup = device.options.subgroupSize;
    for (int64_t distance = 1; distance < std::min(width, subgroup);
         distance *= 2) {
      Numbers others = mapParts(values, [&](Value part, unsigned) {
        return shuffle(part, distance);
      });
      Value isFirst;
      if (reduce.dependsOnOrder())
        isFirst = math.less(math.mod(rank, math.index(2 * distance)),
                            math.index(distance));
      if (!prefix.empty())
        prefix =
            choose(isFirst, prefix, statements.combine(reduce, others, prefix));
      if (reduce.commutes()) {
        values = statements.combine(reduce, values, others);
        continue;
      }
      Numbers first = choose(isFirst, values, others);
      values =
          statements.combine(reduce, first, choose(isFirst, others, values));
    }
    if (width <= subgroup)
      return values;
    statements.buildIf(isMultiple(subgroup), [&] {
      put(values, math.floorDiv(rank, math.index(subgroup)));
    });
    barrier();
    return joinStretches(values, subgroup, [](int64_t part) { return part; });
  }

  /// One work-item scans each stretch in place.
  Numbers byStretches(const Numbers &values) {
    int64_t length = llvm::PowerOf2Ceil(std::ceil(std::sqrt(width)));
    put(values, rank);
    barrier();
    Value start = math.mul(rank, math.index(length));
    statements.buildIf(math.less(start, math.index(width)), [&] {
      Numbers running = get(values, start);
      for (int64_t step = 1; step < std::min(length, width); ++step) {
        Value column = math.add(start, math.index(step));
        if (width % length == 0 || step < width % length) {
          put(running =
                  statements.combine(reduce, running, get(values, column)),
              column);
          continue;
        }
        // The last stretch has ended.
        statements.buildIf(math.less(column, math.index(width)), [&] {
          Numbers before = get(values, math.sub(column, math.index(1)));
          put(statements.combine(reduce, before, get(values, column)), column);
        });
      }
    });
    barrier();
    Value neighbour = math.max(math.sub(rank, math.index(1)), math.index(0));
    prefix = choose(isMultiple(length), prefix, get(values, neighbour));
    return joinStretches(values, length, [&](int64_t part) {
      return std::min((part + 1) * length, width) - 1;
    });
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
  CollectiveOpInterface reduce;
  /// For a scan: what the work-items before this one give, as far as known.
  Numbers prefix;
  /// The group as `rows` reductions of `width` work-items, and this one's
  /// place.
  int64_t width = 1, rows = 1;
  Value rank, row;
  /// Whether the work-items of a row have consecutive numbers.
  bool areAdjacent = true;
};

void DeviceEmitter::emitCollective(CollectiveOpInterface op) {
  GroupReduction(*this, op).emit();
}

} // namespace mlir::loopy
