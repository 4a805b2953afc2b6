// The ops that make a tensor or a memref, or give one other subscripts.

#include "Converter.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::loopy {

const Array *Converter::view(const Array &source, Indices shape,
                             std::function<Indices(Emitter &, Indices)> map) {
  Array array = source;
  array.shape = std::move(shape);
  array.isWhole = false;
  array.reshaped = nullptr;
  if (source.buffer)
    array.locate = [map, &source](Emitter &b, const Indices &indices) {
      return source.locate ? source.locate(b, map(b, indices))
                           : map(b, indices);
    };
  else
    array.compute = [map, &source](Emitter &b, const Indices &indices) {
      return source.compute(b, map(b, indices));
    };
  return keep(array);
}

const Array *Converter::reshape(const Array &given, Indices shape) {
  const Array &source = given.reshaped ? *given.reshaped : given;
  auto findLong = [&](ArrayRef<AffineExpr> all) {
    return llvm::filter_to_vector(llvm::seq(all.size()), [&](size_t axis) {
      return sizes.toConstant(all[axis]) != 1;
    });
  };
  SmallVector<size_t> from = findLong(source.shape), to = findLong(shape);
  // The axes fall into the smallest groups that have as many elements in both.
  SmallVector<std::pair<SmallVector<size_t>, SmallVector<size_t>>> groups;
  for (ArrayRef<size_t> old = from, fresh = to;
       !old.empty() || !fresh.empty();) {
    std::pair<size_t, size_t> taken = {old.size(), fresh.size()};
    AffineExpr a = sizes.constant(1);
    for (size_t i = 0; i + 1 < taken.first; ++i) {
      a = a * source.shape[old[i]];
      AffineExpr b = sizes.constant(1);
      for (size_t j = 0; j + 1 < taken.second; ++j)
        if (b = b * shape[fresh[j]]; sizes.areEqual(a, b))
          taken = {i + 1, j + 1};
    }
    groups.emplace_back(old.take_front(taken.first),
                        fresh.take_front(taken.second));
    old = old.drop_front(taken.first);
    fresh = fresh.drop_front(taken.second);
  }
  Array array =
      *view(source, shape, [=, &source](Emitter &, const Indices &indices) {
        Indices place(source.shape.size(), sizes.constant(0));
        for (const auto &[old, fresh] : groups) {
          AffineExpr flat = sizes.constant(0);
          for (size_t axis : fresh)
            flat = flat * shape[axis] + indices[axis];
          for (size_t axis : llvm::reverse(old)) {
            AffineExpr length = sizes.resolve(source.shape[axis]);
            place[axis] = axis == old[0] || length == 0 ? flat : flat % length;
            flat = length == 0 ? flat : flat.floorDiv(length);
          }
        }
        return place;
      });
  array.reshaped = &source;
  array.isWhole = source.isWhole && groups.size() == from.size() &&
                  groups.size() == to.size();
  return keep(array);
}

const Array *Converter::slice(const Array &source,
                              OffsetSizeAndStrideOpInterface op,
                              const llvm::SmallBitVector &dropped) {
  SmallVector<OpFoldResult> offsets = op.getMixedOffsets(),
                            strides = op.getMixedStrides();
  Indices shape;
  for (auto [axis, size] : llvm::enumerate(op.getMixedSizes())) {
    AffineExpr length = sizeOf(op.getLoc(), size), extent = source.shape[axis];
    if (!dropped[axis])
      shape.push_back(length);
    AffineExpr first = indexOf(offsets[axis]), step = indexOf(strides[axis]);
    if (!first || !step)
      continue;
    require(op.getLoc(), [&](KernelSets &sets) {
      isl::PwAff zero = sets.constant(0);
      auto isInside = [&](AffineExpr index) {
        isl::PwAff at = sizes.toIsl(sets, index);
        return isl::le(zero, at) & isl::lt(at, sizes.toIsl(sets, extent));
      };
      return isl::le(sizes.toIsl(sets, length), zero) |
             (isInside(first) & isInside(first + (length - 1) * step));
    });
  }
  return view(source, shape, [=](Emitter &b, const Indices &indices) {
    Indices place;
    const auto *next = indices.begin();
    for (auto [axis, offset] : llvm::enumerate(offsets))
      place.push_back(dropped[axis]
                          ? subscriptOf(b, offset)
                          : subscriptOf(b, offset) +
                                *next++ * subscriptOf(b, strides[axis]));
    return place;
  });
}

Indices Converter::shapeOf(Value result, ValueRange dynamicSizes) {
  auto next = dynamicSizes.begin();
  return llvm::map_to_vector(
      cast<ShapedType>(result.getType()).getShape(), [&](int64_t size) {
        return ShapedType::isStatic(size) ? sizes.constant(size)
                                          : sizeOf(result.getLoc(), *next++);
      });
}

const Array *Converter::expand(Operation *op,
                               ArrayRef<ReassociationIndices> groups,
                               ArrayRef<OpFoldResult> given) {
  const Array &source = *arrayOf(op->getOperand(0));
  ArrayRef<int64_t> known =
      cast<ShapedType>(op->getResult(0).getType()).getShape();
  Indices shape = getAffineConstantExprs(known, op->getContext());
  for (auto [whole, group] : llvm::zip(source.shape, groups)) {
    ArrayRef<int64_t> part = known.slice(group[0], group.size());
    int64_t rest = 1;
    for (int64_t size : part)
      rest *= ShapedType::isStatic(size) ? size : 1;
    AffineExpr product = sizes.constant(1);
    for (int64_t axis : group) {
      if (ShapedType::isDynamic(known[axis]))
        shape[axis] =
            llvm::count_if(part, ShapedType::isDynamic) == 1 && rest > 0
                ? sizes.resolve(whole.floorDiv(rest))
                : sizeOf(op->getLoc(), given[axis]);
      product = product * shape[axis];
    }
    equate(op->getLoc(), whole, product);
  }
  return reshape(source, shape);
}

bool Converter::convertView(Operation *op) {
  auto source = [&]() -> const Array & { return *arrayOf(op->getOperand(0)); };
  const Array *array =
      TypeSwitch<Operation *, const Array *>(op)
          .Case<tensor::ExtractSliceOp, memref::SubViewOp>([&](auto part) {
            return slice(source(), part, part.getDroppedDims());
          })
          .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>([&](auto wider) {
            return expand(op, wider.getReassociationIndices(),
                          wider.getMixedOutputShape());
          })
          .Case<tensor::CollapseShapeOp, memref::CollapseShapeOp>(
              [&](auto narrower) {
                Indices shape;
                for (const ReassociationIndices &group :
                     narrower.getReassociationIndices()) {
                  shape.push_back(sizes.constant(1));
                  for (int64_t axis : group)
                    shape.back() = shape.back() * source().shape[axis];
                }
                return reshape(source(), shape);
              })
          .Case([&](tensor::ReshapeOp any) -> const Array * {
            auto type = cast<ShapedType>(any.getType());
            auto list = any.getShape().getDefiningOp<tensor::FromElementsOp>();
            if (!type.hasStaticShape() && !list)
              return nullptr;
            Indices shape =
                type.hasStaticShape()
                    ? shapeOf(any, {})
                    : llvm::map_to_vector(list.getElements(), [&](Value size) {
                        return sizeOf(op->getLoc(), size);
                      });
            auto count = [&](const Indices &all) {
              return llvm::accumulate(all, sizes.constant(1),
                                      std::multiplies());
            };
            equate(op->getLoc(), count(source().shape), count(shape));
            return reshape(source(), shape);
          })
          .Case([&](memref::TransposeOp turned) {
            AffineMap order = turned.getPermutation();
            return view(source(),
                        applyPermutationMap<AffineExpr>(order, source().shape),
                        [=](Emitter &, const Indices &indices) {
                          return applyPermutationMap<AffineExpr>(
                              inversePermutation(order), indices);
                        });
          })
          .Case<tensor::CastOp, memref::CastOp, memref::MemorySpaceCastOp,
                memref::AssumeAlignmentOp>([&](auto) {
            auto type = cast<ShapedType>(op->getResult(0).getType());
            for (auto [size, known] :
                 llvm::zip(source().shape, type.getShape()))
              if (ShapedType::isStatic(known))
                equate(op->getLoc(), size, sizes.constant(known));
            return &source();
          })
          .Default(nullptr);
  if (array)
    define(op->getResult(0), array);
  return array;
}

bool Converter::convertSource(Operation *op) {
  if (op->getNumResults() != 1 || !isa<ShapedType>(op->getResult(0).getType()))
    return false;
  Location loc = op->getLoc();
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  const Array *array = nullptr;
  if (isAllocation(op) && (!isFromHost(result) || isLocal(result))) {
    Indices shape = shapeOf(result, op->getOperands());
    array = addTemporary(loc, element, shape, /*holdsTensor=*/false);
    array->buffer->filling = undefined(element, shape);
  } else if (auto fresh = dyn_cast<bufferization::AllocTensorOp>(op);
             fresh && fresh.getCopy()) {
    array = arrayOf(fresh.getCopy());
  } else if (fresh || isa<tensor::EmptyOp>(op)) {
    array = undefined(element, shapeOf(result, op->getOperands()));
  } else if (auto given = dyn_cast<arith::ConstantOp>(op)) {
    array = constant(loc, cast<ElementsAttr>(given.getValue()));
  } else if (auto named = dyn_cast<memref::GetGlobalOp>(op)) {
    auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
        op, named.getNameAttr());
    if (ElementsAttr contents = global.getConstantInitValue()) {
      array = constant(loc, contents);
    } else if (function) {
      std::ignore = refuse(loc, "a library has no global variables, such as '" +
                                    named.getName() + "'");
      return true;
    } else {
      array = arrayFromHost(result);
    }
  }
  if (array)
    arrays[result] = array;
  return array;
}

} // namespace mlir::loopy
