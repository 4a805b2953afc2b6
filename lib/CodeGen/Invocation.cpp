// Lowers `loopy.invoke` to a call with flat memrefs.

#include "Invocation.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Storage.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

namespace mlir::loopy {

using arith::CmpIPredicate;

/// Whether two integers are visibly the same.
static bool areSame(Value a, Value b) {
  if (a == b)
    return true;
  auto x = dyn_cast<OpResult>(a), y = dyn_cast<OpResult>(b);
  return x && y && x.getResultNumber() == y.getResultNumber() &&
         isMemoryEffectFree(x.getOwner()) &&
         OperationEquivalence::isEquivalentTo(
             x.getOwner(), y.getOwner(),
             [](Value p, Value q) { return success(areSame(p, q)); }, nullptr,
             OperationEquivalence::IgnoreLocations);
}

namespace {

class CallBuilder {
public:
  CallBuilder(InvokeOp use, KernelOp kernel, bool onDevice)
      : use(use), kernel(kernel), onDevice(onDevice),
        builder(use.getLoc(), use) {}

  LogicalResult build();

private:
  /// An array argument, with the kernel's layout as values.
  struct Array {
    VariableOp variable;
    Value memref;
    SmallVector<Value> extents, strides;
    Value offset;
    /// Whether `memref` is in that layout, so that `flat` is a view of it.
    Value fits;
    Value flat;
  };

  Value index(int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  }
  Value truth(bool value) {
    return buildConstant(builder, use.getLoc(), builder.getI1Type(), value);
  }
  template <typename OpTy, typename... Operands>
  Value make(Operands... operands) {
    return builder.createOrFold<OpTy>(operands...);
  }
  Value compare(CmpIPredicate reflexive, Value a, Value b) {
    return areSame(a, b) ? truth(true) : make<arith::CmpIOp>(reflexive, a, b);
  }
  Value parameter(Value variable);
  LogicalResult require(Value condition, const Twine &complaint);
  SmallVector<Value> toStored(Value value);
  Value buildFits(const Array &array);
  FailureOr<Array> describe(VariableOp variable, Value memref);
  LogicalResult requireApart(ArrayRef<Array> arrays);
  void copy(const Array &array, Value buffer, bool toBuffer);
  void open(Array &array);
  void close(const Array &array);
  void cleanUp(Operation *before);

  InvokeOp use;
  KernelOp kernel;
  bool onDevice;
  ImplicitLocOpBuilder builder;
  DenseMap<Value, Value> actuals;
};

} // namespace

/// The operand for a scalar argument, as an `index`.
Value CallBuilder::parameter(Value variable) {
  Value actual = actuals.lookup(variable);
  if (auto cast = actual.getDefiningOp<arith::IndexCastOp>();
      cast && actual.getType().isInteger(64))
    return cast.getIn();
  return asVariable(variable).getDtype().isUnsignedInteger()
             ? make<arith::IndexCastUIOp>(builder.getIndexType(), actual)
             : make<arith::IndexCastOp>(builder.getIndexType(), actual);
}

LogicalResult CallBuilder::require(Value condition, const Twine &complaint) {
  std::string message =
      ("cannot invoke '" + use.getCallee() + "': " + complaint).str();
  if (matchPattern(condition, m_Zero()))
    return emitError(use.getLoc(), message);
  if (!matchPattern(condition, m_Constant()))
    cf::AssertOp::create(builder, condition, message);
  return success();
}

SmallVector<Value> CallBuilder::toStored(Value value) {
  if (isa<ComplexType>(value.getType()))
    return {complex::ReOp::create(builder, value),
            complex::ImOp::create(builder, value)};
  if (value.getType().isInteger(1))
    return {arith::ExtUIOp::create(builder, builder.getI8Type(), value)};
  return {value};
}

Value CallBuilder::buildFits(const Array &array) {
  auto type = cast<MemRefType>(array.memref.getType());
  VariableOp variable = array.variable;
  if (type.getElementType() != storedType(variable.getDtype()) ||
      type.getMemorySpace() || !type.isStrided())
    return truth(false);
  Value fits = truth(true);
  auto expect = [&](Value have, Value want) {
    fits = make<arith::AndIOp>(compare(CmpIPredicate::eq, have, want), fits);
  };
  auto metadata =
      memref::ExtractStridedMetadataOp::create(builder, array.memref);
  auto [strides, offset] = type.getStridesAndOffset();
  expect(ShapedType::isStatic(offset) ? index(offset) : metadata.getOffset(),
         array.offset);
  bool areDense = type.getLayout().isIdentity() && !variable.getAxes() &&
                  !variable.getStrides();
  for (auto [axis, stride] : llvm::enumerate(strides)) {
    if (!areDense)
      expect(ShapedType::isStatic(stride) ? index(stride)
                                          : metadata.getStrides()[axis],
             array.strides[axis]);
    else if (axis != 0)
      expect(make<memref::DimOp>(array.memref, index(axis)),
             array.extents[axis]);
  }
  return fits;
}

FailureOr<CallBuilder::Array> CallBuilder::describe(VariableOp variable,
                                                    Value memref) {
  Layout layout = variable.getLayout();
  auto evaluate = [&](AffineExpr expression) {
    return buildAffineExpr(builder, use.getLoc(), expression, [&](unsigned k) {
      return parameter(layout.parameters[k]);
    });
  };
  auto type = cast<MemRefType>(memref.getType());
  if (Attribute space = type.getMemorySpace();
      onDevice && (space == gpu::AddressSpaceAttr::get(
                                use.getContext(), gpu::AddressSpace::Global) ||
                   (isa_and_present<IntegerAttr>(space) &&
                    type.getMemorySpaceAsInt() == 1)))
    memref = memref::MemorySpaceCastOp::create(
        builder, MemRefType(MemRefType::Builder(type).setMemorySpace({})),
        memref);
  Array array = {variable, memref};
  for (auto [axis, extent] : llvm::enumerate(layout.extents)) {
    Value size = make<memref::DimOp>(memref, index(axis));
    array.extents.push_back(axis == 0 && layout.unsized ? size
                                                        : evaluate(extent));
    if (failed(require(compare(CmpIPredicate::sge, size, array.extents.back()),
                       "the memref for '" + variable.getName() +
                           "' is too short along axis " + Twine(axis))))
      return failure();
  }
  array.strides = llvm::map_to_vector(layout.getStrides(), evaluate);
  array.offset = layout.offset ? evaluate(layout.offset) : index(0);
  array.fits = buildFits(array);
  if (!onDevice)
    return array;
  if (failed(require(array.fits, "the device memory for '" +
                                     variable.getName() +
                                     "' is not in the kernel's layout")))
    return failure();
  array.fits = truth(true);
  return array;
}

/// Whether `memref` is, or is a view of, memory that no argument can share.
static bool isFresh(Value memref) {
  while (auto view = memref.getDefiningOp<ViewLikeOpInterface>())
    memref = view.getViewSource();
  return isa_and_present<memref::AllocOp, memref::AllocaOp, gpu::AllocOp>(
      memref.getDefiningOp());
}

/// Conversion could not see whether the arguments of a function overlap.
LogicalResult CallBuilder::requireApart(ArrayRef<Array> arrays) {
  // In bytes: where an array starts, how far it and a row reach, and a row's
  // stride.
  struct Extent {
    Value start, whole, row, stride, isEmpty;
  };
  auto measure = [&](Value memref) {
    auto parts = memref::ExtractStridedMetadataOp::create(builder, memref);
    Type element = getElementTypeOrSelf(memref);
    Value size = index(dtypeSize(element));
    Extent extent = {make<arith::AddIOp>(
                         make<memref::ExtractAlignedPointerAsIndexOp>(memref),
                         make<arith::MulIOp>(parts.getOffset(), size)),
                     size, size, size, truth(false)};
    for (auto [length, stride] :
         llvm::reverse(llvm::zip(parts.getSizes(), parts.getStrides()))) {
      extent.row = extent.whole;
      extent.stride = make<arith::MulIOp>(stride, size);
      extent.whole = make<arith::AddIOp>(
          extent.whole,
          make<arith::MulIOp>(make<arith::SubIOp>(length, index(1)),
                              extent.stride));
      extent.isEmpty = make<arith::OrIOp>(
          extent.isEmpty, compare(CmpIPredicate::eq, length, index(0)));
    }
    return extent;
  };
  auto isChecked = [](const Array &array) {
    return !isFresh(array.memref) &&
           cast<MemRefType>(array.memref.getType()).isStrided();
  };
  for (auto [position, first] : llvm::enumerate(arrays))
    for (const Array &second : arrays.take_front(position)) {
      VariableOp x = first.variable, y = second.variable;
      if ((x.getRole() == Role::Input && y.getRole() == Role::Input) ||
          !isChecked(first) || !isChecked(second))
        continue;
      Extent a = measure(first.memref), b = measure(second.memref);
      Value gap = make<arith::SubIOp>(b.start, a.start);
      // Columns of one matrix lie between each other's rows.
      Value stride = make<arith::MaxSIOp>(a.stride, index(1));
      Value shift = make<arith::RemSIOp>(
          make<arith::AddIOp>(make<arith::RemSIOp>(gap, stride), stride),
          stride);
      Value apart = make<arith::AndIOp>(
          compare(CmpIPredicate::eq, a.stride, b.stride),
          make<arith::AndIOp>(compare(CmpIPredicate::sle, a.row, shift),
                              compare(CmpIPredicate::sle,
                                      make<arith::AddIOp>(shift, b.row),
                                      stride)));
      for (Value other :
           {a.isEmpty, b.isEmpty, compare(CmpIPredicate::sle, a.whole, gap),
            compare(CmpIPredicate::sle, make<arith::AddIOp>(gap, b.whole),
                    index(0))})
        apart = make<arith::OrIOp>(apart, other);
      if (failed(require(apart, "the memrefs for '" + y.getName() + "' and '" +
                                    x.getName() + "' overlap")))
        return failure();
    }
  return success();
}

void CallBuilder::copy(const Array &array, Value buffer, bool toBuffer) {
  OpBuilder::InsertionGuard guard(builder);
  SmallVector<Value> indices;
  Value position = array.offset;
  for (auto [extent, stride] : llvm::zip(array.extents, array.strides)) {
    auto loop = scf::ForOp::create(builder, index(0), extent, index(1));
    builder.setInsertionPointToStart(loop.getBody());
    indices.push_back(loop.getInductionVar());
    position = make<arith::AddIOp>(make<arith::MulIOp>(indices.back(), stride),
                                   position);
  }
  Type type = VariableOp(array.variable).getValueType();
  SmallVector<Value> positions = {position};
  if (isa<ComplexType>(type)) {
    positions[0] = make<arith::MulIOp>(position, index(2));
    positions.push_back(make<arith::AddIOp>(positions[0], index(1)));
  }
  if (toBuffer) {
    Value element = memref::LoadOp::create(builder, array.memref, indices);
    for (auto [part, place] : llvm::zip(toStored(element), positions))
      memref::StoreOp::create(builder, part, buffer, place);
    return;
  }
  auto parts = llvm::map_to_vector(positions, [&](Value place) -> Value {
    return memref::LoadOp::create(builder, buffer, place);
  });
  Value element =
      parts.size() == 2
          ? complex::CreateOp::create(builder, type, parts[0], parts[1])
          : convert(builder, use.getLoc(), parts[0], parts[0].getType(), type);
  memref::StoreOp::create(builder, element, array.memref, indices);
}

/// Sets `array.flat`.
void CallBuilder::open(Array &array) {
  Value size = make<arith::AddIOp>(array.offset, index(1));
  for (auto [extent, stride] : llvm::zip(array.extents, array.strides))
    size = make<arith::AddIOp>(
        make<arith::MulIOp>(make<arith::SubIOp>(extent, index(1)), stride),
        size);
  if (isa<ComplexType>(array.variable.getDtype()))
    size = make<arith::MulIOp>(size, index(2));
  size = make<arith::MaxSIOp>(size, index(0));
  auto type = MemRefType::get(ShapedType::kDynamic,
                              storedType(array.variable.getDtype()));
  auto view = [&]() -> Value {
    return memref::ReinterpretCastOp::create(
        builder, type, array.memref, builder.getIndexAttr(0),
        ArrayRef<OpFoldResult>{size},
        ArrayRef<OpFoldResult>{builder.getIndexAttr(1)});
  };
  auto pack = [&] {
    Value buffer = memref::AllocOp::create(builder, type, size);
    copy(array, buffer, /*toBuffer=*/true);
    return buffer;
  };
  if (std::optional<int64_t> known = getConstantIntValue(array.fits)) {
    array.flat = *known ? view() : pack();
    return;
  }
  auto choice = scf::IfOp::create(builder, type, array.fits, true, true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(choice.thenBlock());
  scf::YieldOp::create(builder, view());
  builder.setInsertionPointToEnd(choice.elseBlock());
  scf::YieldOp::create(builder, pack());
  array.flat = choice.getResult(0);
}

void CallBuilder::close(const Array &array) {
  std::optional<int64_t> known = getConstantIntValue(array.fits);
  if (known && *known)
    return;
  OpBuilder::InsertionGuard guard(builder);
  if (!known)
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, make<arith::XOrIOp>(array.fits, truth(true)))
            .thenBlock());
  if (VariableOp(array.variable).getRole() != Role::Input)
    copy(array, array.flat, /*toBuffer=*/false);
  memref::DeallocOp::create(builder, array.flat);
}

/// Leaves only upstream ops that are used between `before` and the invocation.
void CallBuilder::cleanUp(Operation *before) {
  for (Operation *op = use->getPrevNode(); op != before;) {
    Operation *current = std::exchange(op, op->getPrevNode());
    if (auto mod = dyn_cast<ModOp>(current); mod && !mod.use_empty()) {
      builder.setInsertionPoint(mod);
      Value a = mod.getLhs(), b = mod.getRhs();
      mod.replaceAllUsesWith(make<arith::SubIOp>(
          a, make<arith::MulIOp>(make<arith::FloorDivSIOp>(a, b), b)));
    }
    if (isOpTriviallyDead(current))
      current->erase();
  }
}

LogicalResult CallBuilder::build() {
  Operation *before = use->getPrevNode();
  SmallVector<VariableOp> formals = kernel.getArguments();
  for (auto [variable, value] : llvm::zip(formals, use.getArguments()))
    actuals[variable] = value;

  if (!kernel.getOps<AssumeOp>().empty()) {
    KernelSets sets(kernel);
    Value holds = buildMembership(
        builder, use.getLoc(), sets.assumptions(), sets.universe(),
        [&](Value variable) { return parameter(variable); });
    if (holds && failed(require(holds, "an assumption does not hold")))
      return failure();
  }

  SmallVector<Value> operands;
  SmallVector<Array> arrays;
  for (auto [variable, value] : llvm::zip(formals, use.getArguments())) {
    if (variable.isScalarArgument()) {
      llvm::append_range(operands, toStored(value));
      continue;
    }
    FailureOr<Array> array = describe(variable, value);
    if (failed(array))
      return failure();
    open(arrays.emplace_back(*array));
    operands.push_back(arrays.back().flat);
  }
  if (kernel.isPrivate() && failed(requireApart(arrays)))
    return failure();
  func::CallOp::create(builder, use.getCallee(), TypeRange(), operands);
  for (const Array &array : arrays)
    close(array);
  cleanUp(before);
  return success();
}

LogicalResult buildCall(InvokeOp use, KernelOp kernel, bool onDevice) {
  return CallBuilder(use, kernel, onDevice).build();
}

} // namespace mlir::loopy
