// What a converted kernel takes from the code around it, and gives back.

#include "Converter.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "mlir/Analysis/AliasAnalysis/LocalAliasAnalysis.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::loopy {

bool isAllocation(Operation *op) {
  return isa_and_present<memref::AllocOp, memref::AllocaOp, gpu::AllocOp>(op);
}

bool isRelease(Operation *op) {
  return isa<memref::DeallocOp, gpu::DeallocOp>(op);
}

Value underlying(Value memref) {
  while (auto view = memref.getDefiningOp<ViewLikeOpInterface>())
    memref = view.getViewSource();
  return memref;
}

bool Converter::isFromHost(Value value) const {
  Operation *op = value.getDefiningOp();
  return !spans.contains(op ? op : value.getParentBlock()->getParentOp());
}

/// Whether the contents of an allocation by the host matter to no other code.
bool Converter::isLocal(Value allocation) const {
  return allocation.getParentBlock() == ops[0]->getBlock() &&
         llvm::all_of(allocation.getUsers(), [&](Operation *user) {
           return spans.contains(user) || isRelease(user) ||
                  isa<memref::DimOp>(user) ||
                  (isa<memref::SubViewOp, memref::CastOp, memref::ExpandShapeOp,
                       memref::CollapseShapeOp>(user) &&
                   isLocal(user->getResult(0)));
         });
}

VariableOp Converter::addParameter(const Twine &name, Type type,
                                   HostValue value) {
  VariableOp variable = addScalar(name, Role::Scalar, type);
  hostValues[variable] = std::move(value);
  return variable;
}

VariableOp Converter::scalarFromHost(Value value, const Twine &name) {
  VariableOp &variable = scalars[value];
  if (!variable)
    variable =
        addParameter(name.str().empty() ? nextName("p") : name.str(),
                     value.getType(), [=](OpBuilder &) { return value; });
  return variable;
}

Layout Converter::layoutOf(Value value, StringRef name, Indices &shape) {
  auto type = cast<ShapedType>(value.getType());
  Location loc = value.getLoc();
  Type index = IndexType::get(type.getContext());
  auto argument = dyn_cast<BlockArgument>(value);
  bool isOfFunction = argument && argument.getOwner()->isEntryBlock() &&
                      isa<func::FuncOp>(argument.getOwner()->getParentOp());
  Layout layout;
  for (auto [position, size] : llvm::enumerate(type.getShape())) {
    shape.push_back(sizes.constant(size));
    if (ShapedType::isDynamic(size)) {
      VariableOp extent = addParameter(
          isOfFunction ? ("arg" + Twine(argument.getArgNumber()) + "_dim" +
                          Twine(position))
                             .str()
                       : nextName("n"),
          index, [=, axis = int64_t(position)](OpBuilder &host) {
            return isa<TensorType>(type)
                       ? host.createOrFold<tensor::DimOp>(loc, value, axis)
                       : host.createOrFold<memref::DimOp>(loc, value, axis);
          });
      sizeArguments.insert(extent);
      shape.back() = sizes.of(extent);
    }
    layout.extents.push_back(sizes.toExtent(layout, shape.back()));
  }
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref || memref.getLayout().isIdentity())
    return layout;
  auto [strides, offset] = memref.getStridesAndOffset();
  // A library's caller is told the layout, so a free one can be dense.
  if (function &&
      (ShapedType::isDynamic(offset) || ShapedType::isDynamicShape(strides)))
    return layout;
  // The results of the metadata op are the base, offset, sizes and strides.
  auto part = [&](int64_t known, const Twine &suffix, unsigned result) {
    if (ShapedType::isStatic(known))
      return sizes.constant(known);
    return layout.symbolFor(
        addParameter(name + suffix, index, [=](OpBuilder &host) -> Value {
          return memref::ExtractStridedMetadataOp::create(host, loc, value)
              ->getResult(result);
        }));
  };
  for (auto [axis, stride] : llvm::enumerate(strides))
    layout.strides.push_back(
        part(stride, "_stride" + Twine(axis), 2 + type.getRank() + axis));
  if (offset != 0)
    layout.offset = part(offset, "_offset", 1);
  return layout;
}

const Array *Converter::arrayFromHost(Value value, const Twine &given) {
  Type element = getElementTypeOrSelf(value);
  if (element.isIndex() && !function)
    std::ignore =
        refuse(value.getLoc(), "an argument has elements of type 'index'");
  if (auto global = value.getDefiningOp<memref::GetGlobalOp>())
    for (Value other : llvm::make_first_range(hostArrays))
      if (auto same = other.getDefiningOp<memref::GetGlobalOp>();
          same && same.getName() == global.getName())
        return arrays[other];
  std::string name = given.str().empty() ? nextName("a") : given.str();
  Indices shape;
  Layout layout = layoutOf(value, name, shape);
  VariableOp variable = addScalar(
      name, isa<TensorType>(value.getType()) ? Role::Input : Role::InOut,
      element);
  variable.setLayout(layout);
  hostValues[variable] = [=](OpBuilder &) { return value; };
  hostArrays[value] = variable;
  return addBuffer(variable, element, shape);
}

void Converter::addArgument(Value value, const Twine &name) {
  if (failed(checkType(value.getLoc(), value.getType())))
    return;
  if (!isa<ShapedType>(value.getType()))
    scalarFromHost(value, name);
  else if (function)
    arrays[value] = arrayFromHost(value, name);
  else
    arrayOf(value);
}

AffineExpr Converter::makePlain(AffineExpr size) {
  size = sizes.resolve(size);
  if (function || sizes.isPlain(size) || !sizes.isFixed(size))
    return size;
  AffineExpr &plain = hostSizes[size];
  if (!plain) {
    VariableOp variable = addParameter(
        nextName("n"), IndexType::get(size.getContext()),
        [this, size](OpBuilder &host) { return buildOnHost(host, size); });
    plain = sizes.of(variable);
  }
  return plain;
}

Value Converter::buildOnHost(OpBuilder &host, AffineExpr size) {
  Emitter b(getKernel().getLoc(), host);
  return sizes.build(b, b.getLoc(), size, [&](Value variable) {
    return castIndex(b, hostValues[variable.getDefiningOp()](b),
                     b.getIndexType());
  });
}

bool Converter::isKnownToHost(Value value) {
  AffineExpr size =
      value.getType().isIntOrIndex() ? indexOf(value) : AffineExpr();
  return size && sizes.isFixed(size);
}

Value Converter::buildOnHost(OpBuilder &host, Value value) {
  Emitter b(value.getLoc(), host);
  return castIndex(b, buildOnHost(b, indexOf(value)), value.getType());
}

Value Converter::buildOperand(OpBuilder &host, VariableOp argument) {
  Emitter b(getKernel().getLoc(), host);
  Value value = hostValues[argument](b);
  return argument.isScalarArgument()
             ? castIndex(b, value, argument.getValueType())
             : value;
}

Value Converter::buildExtent(OpBuilder &host, VariableOp output,
                             unsigned axis) {
  return buildOnHost(host, results[output][axis]);
}

/// Gives the variable of `buffer` the axes of length 1 in `shape`.
static void restoreAxes(TensorBuffer &buffer, ArrayRef<AffineExpr> shape,
                        const Sizes &sizes) {
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (sizes.toConstant(size) != 1)
      continue;
    buffer.axes.insert(buffer.axes.begin() + axis, -1);
    for (Operation *user : llvm::to_vector(buffer.variable->getUsers())) {
      OpBuilder builder(user);
      user->insertOperands(
          axis + (isa<StoreOp>(user) ? 2 : 1),
          {arith::ConstantIndexOp::create(builder, user->getLoc(), 0)});
    }
  }
}

VariableOp Converter::addResult(Value value, const Twine &given) {
  Location loc = value.getLoc();
  if (failed(checkType(loc, value.getType())))
    return {};
  std::string name = given.str().empty() ? nextName("a") : given.str();
  Type element = getElementTypeOrSelf(value);
  const Array *array =
      isa<ShapedType>(value.getType())
          ? arrayOf(value)
          : keep({.element = element,
                  .compute = [this, value](Emitter &b, const Indices &) {
                    return scalar(b, value);
                  }});
  Layout layout;
  for (AffineExpr size : array->shape) {
    AffineExpr plain = makePlain(size);
    if (!sizes.isPlain(plain) || (element.isIndex() && !function)) {
      std::ignore = refuse(loc, "the shape or type of a result does not follow "
                                "from those of the arguments");
      return {};
    }
    layout.extents.push_back(sizes.toExtent(layout, plain));
  }
  // A temporary that holds just the result becomes it.
  TensorBuffer *buffer = array->isWhole ? array->buffer : nullptr;
  VariableOp output = buffer ? buffer->variable : VariableOp();
  auto isLong = [&](AffineExpr size) { return sizes.toConstant(size) != 1; };
  if (output && output.isTemporary() && !buffer->filling &&
      output.getRank() == llvm::count_if(array->shape, isLong) &&
      llvm::all_of(output->getUsers(), llvm::IsaPred<LoadOp, StoreOp>)) {
    restoreAxes(*buffer, array->shape, sizes);
    names.insert(name);
    output.setName(name);
    output.setRole(Role::Output);
    output.removeSpaceAttr();
  } else {
    output = addScalar(name, Role::Output, element);
    buffer = nullptr;
  }
  output.setLayout(layout);
  results[output] = array->shape;
  if (!buffer && !array->isUndefined)
    copyArray(loc, *array, *addBuffer(output, element, array->shape));
  return refusal ? VariableOp() : output;
}

/// The loop that hands `memref` round among its carried values, if any.
static scf::ForOp findSwappingLoop(Value memref) {
  Operation *op = memref.getDefiningOp();
  auto loop =
      dyn_cast<scf::ForOp>(op ? op : memref.getParentBlock()->getParentOp());
  SmallVector<unsigned> sources;
  return loop && swapsBuffers(loop, sources) ? loop : nullptr;
}

static bool mayOverlap(Value a, Value b) {
  a = underlying(a);
  b = underlying(b);
  if (a == b)
    return true;
  if (!findSwappingLoop(a))
    std::swap(a, b);
  if (scf::ForOp loop = findSwappingLoop(a)) {
    auto all = llvm::filter_to_vector(loop.getInitArgs(), [](Value value) {
      return isa<MemRefType>(value.getType());
    });
    if (findSwappingLoop(b) != loop)
      return llvm::any_of(all, [&](Value each) { return mayOverlap(each, b); });
    for (auto [position, first] : llvm::enumerate(all))
      for (Value second : ArrayRef(all).take_front(position))
        if (mayOverlap(first, second))
          return true;
    return false;
  }
  auto globalA = a.getDefiningOp<memref::GetGlobalOp>();
  auto globalB = b.getDefiningOp<memref::GetGlobalOp>();
  if (globalA && globalB)
    return globalA.getName() == globalB.getName();
  // Arguments are compared when the kernel is invoked.
  auto isSeparate = [](Value memref) {
    if (Operation *op = memref.getDefiningOp())
      return isa<memref::GetGlobalOp>(op) || isAllocation(op);
    Block *block = memref.getParentBlock();
    return block->isEntryBlock() && isa<func::FuncOp>(block->getParentOp());
  };
  return !(isSeparate(a) && isSeparate(b)) &&
         !LocalAliasAnalysis().alias(a, b).isNo();
}

void Converter::checkOverlap() {
  for (auto [written, array] : hostArrays)
    for (auto [other, otherArray] : hostArrays)
      if (array.getRole() != Role::Input && other != written &&
          isa<MemRefType>(other.getType()) && !otherArray->use_empty() &&
          mayOverlap(written, other))
        std::ignore = refuse(written.getLoc(),
                             "a memref that it writes may overlap another one");
}

} // namespace mlir::loopy
