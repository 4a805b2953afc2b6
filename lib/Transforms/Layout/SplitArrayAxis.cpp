// Makes two axes of one.

#include "ArrayEdits.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/SetExpressions.h"

namespace mlir::loopy {

/// The most elements of a constant table after its axis is rounded up.
static constexpr int64_t maxTableSize = 1 << 24;

namespace {
struct Split {
  unsigned axis;
  int64_t count;
  bool isOuterFirst;

  unsigned outerAxis() const { return isOuterFirst ? axis : axis + 1; }
  unsigned innerAxis() const { return isOuterFirst ? axis + 1 : axis; }

  template <typename List, typename T>
  void replace(List &list, T outer, T inner) const {
    list[axis] = inner;
    list.insert(list.begin() + outerAxis(), outer);
  }
};
} // namespace

static Layout splitLayout(Layout layout, const Split &split) {
  SmallVector<unsigned> order = layout.getAxisOrder();
  AffineExpr extent = layout.extents[split.axis];
  split.replace(layout.extents,
                (extent + (split.count - 1)).floorDiv(split.count),
                getAffineConstantExpr(split.count, extent.getContext()));
  if (layout.axes.empty())
    layout.axes.resize(order.size());
  // The outer axis comes just after the inner one in the nesting.
  int64_t level = 0, outerLevel = 0;
  for (unsigned axis : order) {
    if (layout.axes[axis] >= 0)
      layout.axes[axis] = level++;
    if (axis == split.axis)
      outerLevel = level++;
  }
  split.replace(layout.axes, outerLevel, layout.axes[split.axis]);
  if (llvm::equal(llvm::reverse(layout.axes),
                  llvm::seq<int64_t>(order.size() + 1)))
    layout.axes.clear();
  if (!layout.strides.empty()) {
    AffineExpr stride = layout.strides[split.axis];
    split.replace(layout.strides, stride * split.count, stride);
    widenSlowerAxes(layout, split.outerAxis(), stride * extent);
  }
  return layout;
}

static DenseElementsAttr splitContents(DenseElementsAttr contents,
                                       const Split &split) {
  auto shape = llvm::to_vector(contents.getType().getShape());
  int64_t extent = shape[split.axis];
  int64_t rows = llvm::divideCeilSigned(extent, split.count);
  int64_t before = llvm::product_of(ArrayRef(shape).take_front(split.axis));
  int64_t after = llvm::product_of(ArrayRef(shape).drop_front(split.axis + 1));
  auto old = llvm::to_vector(contents.getValues<Attribute>());
  SmallVector<Attribute> values;
  for (int64_t i = 0; i < before; ++i)
    for (int64_t k = 0; k < rows * split.count; ++k) {
      int64_t at = split.isOuterFirst ? k : k % rows * split.count + k / rows;
      // Padding repeats the last entry.
      llvm::append_range(
          values, ArrayRef(old).slice(
                      (i * extent + std::min(at, extent - 1)) * after, after));
    }
  split.replace(shape, rows, split.count);
  return DenseElementsAttr::get(contents.getType().clone(shape), values);
}

/// The quotient and the remainder of `index`, the subscript of `access`.
static std::pair<Value, Value> divide(KernelSets &sets, OpBuilder &builder,
                                      Operation *access, Value index,
                                      int64_t count) {
  Location loc = access->getLoc();
  if (isl::PwAff value = sets.affine(index);
      value && !isa<SubarrayOp>(access) && !access->getParentOfType<RuleOp>()) {
    isl::Set known = evaluatedInstances(sets, access).set;
    isl::PwAff quotient = isl::own(isl_pw_aff_gist_params(
        isl::floorDiv(value, count).release(), known.copy()));
    auto pieces = isl::pieces(quotient);
    if (pieces.size() == 1 &&
        isl_aff_involves_locals(pieces[0].second.get()) == isl_bool_false) {
      Value outer = buildFunction(builder, loc, quotient, known);
      Value inner =
          buildFunction(builder, loc, value - quotient * count, known);
      if (outer && inner)
        return {outer, inner};
    }
  }
  Value divisor = arith::ConstantIndexOp::create(builder, loc, count);
  return {arith::FloorDivSIOp::create(builder, loc, index, divisor),
          ModOp::create(builder, loc, index, divisor)};
}

static LogicalResult check(VariableOp array, const Split &split) {
  if (array.getAxes() && (*array.getAxes())[split.axis] < 0)
    return optionError(array)
           << "cannot split axis " << split.axis << " of '" << array.getName()
           << "', which is 'vec' or 'sep'";
  if (array.getUnsized() && split.axis == 0 && !split.isOuterFirst)
    return optionError(array) << "cannot split axis 0 of '" << array.getName()
                              << "' in order F, since its length is not known";
  Layout layout = splitLayout(array.getLayout(), split);
  if (failed(checkMayReshape(array)) || failed(checkSize(array, layout)))
    return failure();
  if (array.getContents() &&
      layout.getConstantSize(array.getContext()) > maxTableSize)
    return optionError(array)
           << "'" << array.getName() << "' would be too large";
  return success();
}

static void apply(KernelSets &sets, VariableOp array, const Split &split) {
  editSubscripts(array, [&](OpBuilder &builder, Operation *access,
                            SmallVector<Value> &subscripts) {
    auto [outer, inner] =
        divide(sets, builder, access, subscripts[split.axis], split.count);
    split.replace(subscripts, outer, inner);
  });
  array.setLayout(splitLayout(array.getLayout(), split));
  if (std::optional<ElementsAttr> contents = array.getContents())
    array.setContentsAttr(
        splitContents(cast<DenseElementsAttr>(*contents), split));
  if (std::optional<ArrayAttr> old = array.getAxisNames()) {
    Builder builder(array);
    SmallVector<Attribute> names(old->getValue());
    StringRef name = cast<StringAttr>(names[split.axis]);
    split.replace(names, builder.getStringAttr(name + "_outer"),
                  builder.getStringAttr(name + "_inner"));
    array.setAxisNamesAttr(builder.getArrayAttr(names));
  }
}

LogicalResult splitArrayAxis(Transaction &edit, ArrayRef<VariableOp> arrays,
                             int64_t axis, int64_t count, bool isOuterFirst) {
  if (count < 1 || count > INT32_MAX)
    return edit.emitError() << "'count' must be between 1 and " << INT32_MAX;
  Split split = {unsigned(axis), count, isOuterFirst};
  for (VariableOp array : arrays)
    if (failed(checkAxis(array, axis)) || failed(check(array, split)))
      return failure();
  // An axis of length 1 is not worth a subscript.
  if (count == 1)
    return success();
  return edit.apply("split-array-axis", "splitting this axis", [&](Changes &) {
    KernelSets sets(edit.getKernel());
    for (VariableOp array : arrays)
      apply(sets, array, split);
    return success();
  });
}

const Transformation SplitArrayAxisTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto arrays = arguments.variables("array-names");
      int64_t axis = arguments.number("axis-nr"),
              count = arguments.number("count");
      std::string order = StringRef(arguments.text("order")).upper();
      if (order != "C" && order != "F")
        arguments.reject() << "the order must be 'C' or 'F', not '"
                           << arguments.text("order") << "'";
      return arguments ? LogicalResult(splitArrayAxis(edit, arrays, axis, count,
                                                      order == "C"))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasVariables("array-names"); }};

} // namespace mlir::loopy
