// The ops that pad, join, gather or copy the elements of tensors and memrefs.

#include "Converter.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::loopy {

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
        if (llvm::any_of(arrayOf(op->getOperand(0))->reads,
                         [](TensorBuffer *buffer) {
                           return !buffer->variable.isTemporary();
                         }))
          std::ignore =
              refuse(loc, "it frees memory that it has not allocated");
      })
      .Default([&](Operation *) { isKnown = false; });
  return isKnown;
}

} // namespace mlir::loopy
