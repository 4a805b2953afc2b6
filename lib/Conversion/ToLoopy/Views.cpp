// The ops that make, rearrange or copy the elements of tensors and memrefs.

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

const Array *Converter::computed(
    Operation *op, Indices shape, ArrayRef<const Array *> inputs,
    std::function<Value(Emitter &, Indices)> compute, Type type) {
  Array array = {
      .element = getElementTypeOrSelf(type ? type : op->getResult(0).getType()),
      .shape = std::move(shape),
      .compute =
          [compute, loc = op->getLoc()](Emitter &outer,
                                        const Indices &indices) {
            Emitter b(loc, outer);
            return compute(b, indices);
          },
      .cost = op->getNumRegions() == 0};
  bool readsMemref = false;
  SmallVector<const Array *> all(inputs);
  for (Region &region : op->getRegions())
    region.walk([&](Operation *inner) {
      array.cost += isa<math::MathDialect>(inner->getDialect())
                        ? 10
                        : !inner->hasTrait<OpTrait::IsTerminator>() ||
                              isa<tensor::PadOp>(op);
      if (isa<tensor::ExtractOp>(inner))
        all.push_back(arrayOf(inner->getOperand(0)));
      readsMemref |= hasEffect<MemoryEffects::Read>(inner);
    });
  for (const Array *input : all) {
    array.cost += input->cost;
    array.reads.insert_range(input->reads);
  }
  return readsMemref ? copyToTemporary(op->getLoc(), array) : keep(array);
}

Value choose(Emitter &b, Value condition, Type type,
             function_ref<Value(Emitter &, bool)> branch) {
  auto choice = scf::IfOp::create(b, type, condition, true, true);
  for (bool isTrue : {true, false}) {
    Emitter inner = Emitter::atBlockEnd(
        b.getLoc(), isTrue ? choice.thenBlock() : choice.elseBlock());
    scf::YieldOp::create(inner, branch(inner, isTrue));
  }
  return choice.getResult(0);
}

Value Converter::isLess(Emitter &b, AffineExpr x, AffineExpr y) {
  Value first = sizes.build(b, b.getLoc(), x);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::slt, first,
                               sizes.build(b, b.getLoc(), y));
}

Value Converter::evaluate(Emitter &b, Region &region, const Indices &indices) {
  Scope scope = {b};
  for (auto [argument, index] : llvm::zip(region.getArguments(), indices))
    scope.mapping.map(argument, sizes.build(b, b.getLoc(), index));
  return scalar(scope, region.front().back().getOperand(0));
}

const Array *Converter::pad(Operation *op) {
  auto padding = cast<tensor::PadOp>(op);
  const Array *source = arrayOf(padding.getSource());
  Indices lows, shape;
  for (auto [low, size, high] :
       llvm::zip(padding.getMixedLowPad(), source->shape,
                 padding.getMixedHighPad())) {
    lows.push_back(sizeOf(op->getLoc(), low));
    shape.push_back(lows.back() + size + sizeOf(op->getLoc(), high));
  }
  return computed(op, shape, source, [=](Emitter &b, const Indices &indices) {
    Indices place;
    Value isInside;
    auto expect = [&](AffineExpr x, AffineExpr y) {
      Value test = isLess(b, x, y);
      isInside = isInside ? arith::AndIOp::create(b, isInside, test) : test;
    };
    for (auto [index, low, size, whole] :
         llvm::zip(indices, lows, source->shape, shape)) {
      place.push_back(index - low);
      if (sizes.toConstant(low) != 0)
        expect(low - 1, index);
      if (!sizes.areEqual(low + size, whole))
        expect(index, low + size);
    }
    if (!isInside)
      return load(b, *source, place);
    return choose(b, isInside, source->element,
                  [&](Emitter &inner, bool isTrue) {
                    return isTrue ? load(inner, *source, place)
                                  : evaluate(inner, op->getRegion(0), indices);
                  });
  });
}

const Array *Converter::concatenate(Operation *op, ValueRange parts) {
  if (parts.size() == 1)
    return arrayOf(parts[0]);
  const Array *first = concatenate(op, parts.take_front(parts.size() / 2));
  const Array *second = concatenate(op, parts.drop_front(parts.size() / 2));
  size_t axis = cast<tensor::ConcatOp>(op).getDim();
  Indices shape = first->shape;
  for (auto [position, size] : llvm::enumerate(shape))
    if (position == axis)
      size = size + second->shape[axis];
    else
      equate(op->getLoc(), size, second->shape[position]);
  // The checks know nothing of extents but what they are told.
  for (const Array *part : {first, second})
    require(op->getLoc(), [&](KernelSets &sets) {
      return isl::le(sets.constant(0), sizes.toIsl(sets, part->shape[axis]));
    });
  return computed(op, shape, {first, second}, [=](Emitter &b, Indices indices) {
    return choose(b, isLess(b, indices[axis], first->shape[axis]),
                  first->element, [&](Emitter &inner, bool isFirst) {
                    if (!isFirst)
                      indices[axis] = indices[axis] - first->shape[axis];
                    return load(inner, isFirst ? *first : *second, indices);
                  });
  });
}

const Array *Converter::gather(Operation *op) {
  const Array *source = forRereading(op->getOperand(0)),
              *places = forRereading(op->getOperand(1));
  ArrayRef<int64_t> axes = cast<tensor::GatherOp>(op).getGatherDims();
  size_t outer = places->shape.size() - 1;
  Indices shape(ArrayRef(places->shape).drop_back());
  for (auto [axis, size] : llvm::enumerate(source->shape))
    if (!llvm::is_contained(axes, axis))
      shape.push_back(size);
  const Array *rows = computed(
      op, shape, {source, places}, [=](Emitter &b, const Indices &indices) {
        Indices place(ArrayRef(indices).drop_front(outer)),
            row(ArrayRef(indices).take_front(outer));
        row.emplace_back();
        for (auto [position, axis] : llvm::enumerate(axes)) {
          row.back() = sizes.constant(int64_t(position));
          place.insert(
              place.begin() + axis,
              sizes.of(castIndex(b, load(b, *places, row), b.getIndexType())));
        }
        return load(b, *source, place);
      });
  if (cast<ShapedType>(op->getResult(0).getType()).getRank() ==
      int64_t(shape.size()))
    return rows;
  for (int64_t axis : axes)
    shape.insert(shape.begin() + int64_t(outer) + axis, sizes.constant(1));
  return reshape(*rows, shape);
}

void Converter::copyToMemref(Location loc, Value from, const Array &to) {
  const Array *source = arrayOf(from);
  for (auto [a, b] : llvm::zip(source->shape, to.shape))
    equate(loc, a, b);
  if (to.buffer && source->reads.contains(to.buffer) &&
      source->buffer != to.buffer)
    source = copyToTemporary(loc, *source);
  if (to.isWhole && source->buffer != to.buffer &&
      to.buffer->variable.getRole() != Role::Table)
    beginOverwrite(loc, to);
  if (succeeded(beginUpdate(loc, to)))
    copyArray(loc, *source, to);
}

bool Converter::convertTransfer(Operation *op) {
  Location loc = op->getLoc();
  if (isa<tensor::PadOp, tensor::GenerateOp>(op))
    for (Operation &inner : op->getRegion(0).front())
      if (failed(checkExpression(&inner)))
        return true;
  auto give = [&](const Array *array) { define(op->getResult(0), array); };
  bool isKnown = true;
  TypeSwitch<Operation *>(op)
      .Case([&](tensor::PadOp) { give(pad(op)); })
      .Case([&](tensor::ConcatOp) { give(concatenate(op, op->getOperands())); })
      .Case([&](tensor::GatherOp) { give(gather(op)); })
      .Case([&](tensor::GenerateOp any) {
        give(computed(op, shapeOf(any, any.getDynamicExtents()), {},
                      [=](Emitter &b, const Indices &indices) {
                        return evaluate(b, op->getRegion(0), indices);
                      }));
      })
      .Case([&](tensor::SplatOp all) {
        give(keep({.element = all.getInput().getType(),
                   .shape = shapeOf(all, all.getDynamicSizes()),
                   .compute = [=](Emitter &b, const Indices &) {
                     return scalar(b, op->getOperand(0));
                   }}));
      })
      .Case([&](tensor::FromElementsOp list) {
        const Array *array = addTemporary(loc, list.getType().getElementType(),
                                          shapeOf(list, {}));
        const Array *flat =
            reshape(*array, {sizes.constant(op->getNumOperands())});
        for (auto [position, element] : llvm::enumerate(list.getElements())) {
          Emitter b = addInstruction(loc);
          store(b, scalar(b, element), *flat,
                {sizes.constant(int64_t(position))});
        }
        give(array);
      })
      .Case([&](tensor::InsertSliceOp insert) {
        const Array *whole = claim(insert.getDestMutable());
        copyToMemref(loc, insert.getSource(),
                     *slice(*whole, insert, insert.getDroppedDims()));
        give(whole);
      })
      .Case<memref::CopyOp>([&](auto) {
        copyToMemref(loc, op->getOperand(0), *arrayOf(op->getOperand(1)));
      })
      .Case([&](gpu::MemcpyOp transfer) {
        copyToMemref(loc, transfer.getSrc(), *arrayOf(transfer.getDst()));
      })
      .Case([&](bufferization::MaterializeInDestinationOp into) {
        if (op->getNumResults())
          return give(arrayOf(into.getSource()));
        copyToMemref(loc, into.getSource(), *arrayOf(into.getDest()));
      })
      .Case<bufferization::ToTensorOp, bufferization::ToBufferOp,
            bufferization::CloneOp>([&](auto) {
        const Array *copy = copyToTemporary(loc, *arrayOf(op->getOperand(0)));
        copy->buffer->holdsTensor = isa<bufferization::ToTensorOp>(op);
        give(copy);
      })
      .Case([&](memref::ExtractStridedMetadataOp parts) {
        // Its base serves to free the memory, and the rest to invoke a kernel.
        const Array *array = arrayOf(parts.getSource());
        arrays[parts.getBaseBuffer()] = array;
        if (!llvm::all_of(parts.getBaseBuffer().getUsers(), isRelease))
          std::ignore =
              refuse(loc, "kernels cannot ask for the layout of a memref");
      })
      .Case<memref::DeallocOp, gpu::DeallocOp>([&](auto) {
        if (llvm::any_of(arrayOf(op->getOperand(0))->reads, [](Buffer *buffer) {
              return !buffer->variable.isTemporary();
            }))
          std::ignore =
              refuse(loc, "it frees memory that it has not allocated");
      })
      .Default([&](Operation *) { isKnown = false; });
  return isKnown;
}

} // namespace mlir::loopy
