// The elements of converted tensors and memrefs, and when they are stored.

#include "Converter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::loopy {

/// The most operations that an element may cost again, and that it may cost at
/// all, before it is stored.
static constexpr int64_t maxRepeated = 8, maxCost = 256;

const Array *Converter::arrayOf(Value value) {
  if (const Array *known = arrays.lookup(value))
    return known;
  // A view or a constant of the host is looked through.
  Operation *op = value.getDefiningOp();
  bool isPlain = op && llvm::all_of(op->getOperandTypes(), [](Type type) {
                   auto memref = dyn_cast<MemRefType>(type);
                   return !isa<ShapedType>(type) ||
                          isa<RankedTensorType>(type) ||
                          (memref && memref.isStrided());
                 });
  if (isPlain && !convertView(op))
    convertSource(op);
  if (!arrays.contains(value)) {
    if (function || !isFromHost(value))
      std::ignore =
          refuse(value.getLoc(), "kernels cannot tell where this memory lies");
    const Array *argument = arrayFromHost(value);
    arrays[value] = argument;
  }
  return arrays[value];
}

const Array *Converter::addBuffer(VariableOp variable, Type element,
                                  Indices shape) {
  TensorBuffer &buffer = buffers.emplace_back(TensorBuffer{
      variable, shape, llvm::to_vector(llvm::seq(int(shape.size())))});
  Array array = {.element = element,
                 .shape = std::move(shape),
                 .buffer = &buffer,
                 .isWhole = true};
  array.reads.insert(&buffer);
  return keep(array);
}

void Converter::allocate(Location loc, TensorBuffer &buffer, Type element) {
  Layout layout;
  buffer.axes.clear();
  for (auto [axis, size] : llvm::enumerate(buffer.shape)) {
    if (sizes.toConstant(size) == 1)
      continue;
    AffineExpr extent = sizes.toExtent(layout, makePlain(size));
    if (!extent)
      std::ignore =
          refuse(loc, "the arguments do not bound the size of a buffer");
    layout.extents.push_back(extent ? extent : sizes.constant(0));
    buffer.axes.push_back(int(axis));
  }
  buffer.variable = addScalar(nextName("t"), Role::Temporary, element);
  buffer.variable->setLoc(loc);
  buffer.variable.setLayout(layout);
}

const Array *Converter::addTemporary(Location loc, Type element, Indices shape,
                                     bool holdsTensor) {
  const Array *array = addBuffer({}, element, std::move(shape));
  allocate(loc, *array->buffer, element);
  array->buffer->home = block;
  array->buffer->holdsTensor = holdsTensor;
  return array;
}

const Array *Converter::undefined(Type element, Indices shape) {
  return keep({.element = element,
               .shape = std::move(shape),
               .compute =
                   [=](Emitter &b, const Indices &) {
                     return buildConstant(b, b.getLoc(), element, 0);
                   },
               .isUndefined = true});
}

const Array *Converter::constant(Location loc, ElementsAttr given) {
  Type element = given.getElementType();
  auto type = RankedTensorType::get(given.getShapedType().getShape(), element);
  Indices shape = getAffineConstantExprs(type.getShape(), loc.getContext());
  auto contents = dyn_cast<DenseElementsAttr>(given);
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(given))
    if (bool isSplat = false;
        !element.isInteger(1) &&
        DenseElementsAttr::isValidRawBuffer(type, resource.getData(), isSplat))
      contents = DenseElementsAttr::getFromRawBuffer(type, resource.getData());
  if (!contents) {
    std::ignore = refuse(loc, "the elements of a constant are not all given");
    return undefined(element, shape);
  }
  if (contents.isSplat())
    return keep({.element = element,
                 .shape = shape,
                 .compute = [=](Emitter &b, const Indices &) -> Value {
                   auto number = contents.getSplatValue<Attribute>();
                   if (auto parts = dyn_cast<ArrayAttr>(number))
                     return complex::ConstantOp::create(b, element, parts);
                   return arith::ConstantOp::create(b, cast<TypedAttr>(number));
                 }});
  VariableOp table = addScalar(nextName("c"), Role::Table, element);
  table.setLayout(Layout::withExtents(loc.getContext(), type.getShape()));
  table.setContentsAttr(
      element.isIndex() ? contents.mapValues(table.getDtype(),
                                             [](const APInt &x) { return x; })
                        : contents);
  return addBuffer(table, element, shape);
}

SmallVector<Value> Converter::subscripts(Emitter &b, const Array &array,
                                         Indices indices) {
  if (array.locate)
    indices = array.locate(b, indices);
  return llvm::map_to_vector(array.buffer->axes, [&](int axis) {
    return sizes.build(b, b.getLoc(),
                       axis < 0 ? sizes.constant(0) : indices[axis]);
  });
}

Value Converter::load(Emitter &b, const Array &array, Indices indices) {
  if (!array.buffer)
    return array.compute(b, indices);
  if (const Array *filling = array.buffer->filling)
    return filling->compute(b, indices);
  return castIndex(
      b,
      LoadOp::create(b, array.buffer->variable, subscripts(b, array, indices)),
      array.element);
}

StoreOp Converter::store(Emitter &b, Value value, const Array &array,
                         Indices indices) {
  VariableOp variable = array.buffer->variable;
  return StoreOp::create(b, castIndex(b, value, variable.getValueType()),
                         variable, subscripts(b, array, std::move(indices)));
}

void Converter::copyArray(Location loc, const Array &from, const Array &to) {
  if (from.isUndefined && !fillsUndefined) {
    hasUndefined = true;
    return;
  }
  forEachPoint(loc, from.shape, [&](Emitter &b, const Indices &indices) {
    store(b, load(b, from, indices), to, indices);
  });
}

const Array *Converter::copyToTemporary(Location loc, const Array &array) {
  const Array *copy = addTemporary(loc, array.element, array.shape);
  copyArray(loc, array, *copy);
  return copy;
}

const Array *Converter::forRereading(Value value) {
  const Array *array = arrayOf(value);
  if (array->cost == 0)
    return array;
  array = copyToTemporary(value.getLoc(), *array);
  // What a loop or a branch has stored is not there after it.
  if (value.getParentBlock() == block)
    arrays[value] = array;
  return array;
}

static bool readsElements(Operation *user) { return !isa<tensor::DimOp>(user); }

void Converter::define(Value value, const Array *array) {
  arrays[value] = array;
  if (array->cost == 0 || isFromHost(value))
    return;
  auto users = llvm::filter_to_vector(value.getUsers(), readsElements);
  bool isRepeated = llvm::any_of(users, [&](Operation *user) {
    return user->getBlock() != value.getParentBlock();
  });
  if (isRepeated || array->cost > maxCost ||
      array->cost * (int64_t(users.size()) - 1) > maxRepeated)
    forRereading(value);
}

const Array *Converter::claim(OpOperand &use) {
  Location loc = use.getOwner()->getLoc();
  auto isNeeded = [&](Value value) {
    return llvm::any_of(value.getUses(), [&](OpOperand &other) {
      auto span = spans.find(other.getOwner());
      return &other != &use && readsElements(other.getOwner()) &&
             (span == spans.end() ||
              span->second.first >= spans[use.getOwner()].first);
    });
  };
  const Array *array = arrayOf(use.get());
  TensorBuffer *buffer = array->buffer;
  if (!array->isWhole || !buffer->holdsTensor || buffer->home != block ||
      isNeeded(use.get()))
    return copyToTemporary(loc, *array);
  for (auto &[value, other] : llvm::to_vector(arrays))
    if (other->reads.contains(buffer) && isNeeded(value))
      arrays[value] = copyToTemporary(loc, *other);
  return array;
}

void Converter::storeFilling(TensorBuffer &buffer) {
  if (const Array *filling = std::exchange(buffer.filling, nullptr))
    copyArray(buffer.variable.getLoc(), *filling,
              {.element = filling->element,
               .shape = buffer.shape,
               .buffer = &buffer});
}

void Converter::storeFillings() {
  for (TensorBuffer &buffer : buffers)
    storeFilling(buffer);
}

LogicalResult Converter::beginUpdate(Location loc, const Array &array) {
  if (!array.buffer || array.buffer->variable.getRole() == Role::Table)
    return refuse(
        loc, "it writes a memref that is constant or that a loop has chosen");
  storeFilling(*array.buffer);
  return success();
}

void Converter::beginOverwrite(Location loc, const Array &array) {
  TensorBuffer &buffer = *array.buffer;
  buffer.filling = nullptr;
  // With a temporary for each state, each has one writer and can be inlined.
  if (buffer.home == block && !buffer.variable->use_empty())
    allocate(loc, buffer, array.element);
}

} // namespace mlir::loopy
