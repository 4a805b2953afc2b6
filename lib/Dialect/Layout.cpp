// The shape of a variable and where its elements lie in memory.

#include "LoopyDialect/Dialect/Loopy.h"

#include <numeric>

namespace mlir::loopy {

Layout Layout::withExtents(MLIRContext *context, ArrayRef<int64_t> extents) {
  Layout layout;
  layout.extents = getAffineConstantExprs(extents, context);
  return layout;
}

AffineExpr Layout::symbolFor(Value parameter) {
  unsigned position = llvm::find(parameters, parameter) - parameters.begin();
  if (position == parameters.size())
    parameters.push_back(parameter);
  return getAffineSymbolExpr(position, parameter.getContext());
}

SmallVector<unsigned> Layout::getAxisOrder() const {
  SmallVector<unsigned> order(extents.size());
  std::iota(order.rbegin(), order.rend(), 0);
  auto level = [&](unsigned axis) {
    return axes[axis] == separateAxis ? INT64_MAX : axes[axis];
  };
  if (!axes.empty())
    llvm::stable_sort(
        order, [&](unsigned a, unsigned b) { return level(a) < level(b); });
  return order;
}

SmallVector<AffineExpr> Layout::getStrides() const {
  if (!strides.empty() || extents.empty())
    return strides;
  SmallVector<AffineExpr> dense(extents.size());
  AffineExpr stride = getAffineConstantExpr(1, extents[0].getContext());
  for (unsigned axis : getAxisOrder()) {
    dense[axis] = stride;
    stride = stride * extents[axis];
  }
  return dense;
}

AffineExpr Layout::getSize(MLIRContext *context) const {
  AffineExpr size = getAffineConstantExpr(1, context);
  for (auto [axis, extent] : llvm::enumerate(extents))
    size =
        strides.empty() ? size * extent : size + (extent - 1) * strides[axis];
  return offset ? size + offset : size;
}

std::optional<int64_t> Layout::getConstantSize(MLIRContext *context) const {
  auto constant = dyn_cast<AffineConstantExpr>(getSize(context));
  if (!constant || unsized)
    return std::nullopt;
  return std::max<int64_t>(constant.getValue(), 0);
}

void Layout::insertSlowestAxis(unsigned position, AffineExpr extent) {
  if (!strides.empty())
    strides.insert(strides.begin() + position, getSize(extent.getContext()));
  if (axes.empty() && position != 0)
    axes = llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(extents.size())));
  if (!axes.empty())
    axes.insert(axes.begin() + position,
                std::max<int64_t>(*llvm::max_element(axes) + 1, 0));
  extents.insert(extents.begin() + position, extent);
}

Layout VariableOp::getLayout() {
  Layout layout;
  layout.parameters = llvm::to_vector_of<Value>(getParameters());
  layout.extents = llvm::to_vector(getShape().getResults());
  layout.unsized = getUnsized();
  if (getAxes())
    layout.axes = llvm::to_vector(*getAxes());
  if (getStrides())
    layout.strides = llvm::to_vector(getStrides()->getResults());
  if (getOffset())
    layout.offset = getOffset()->getResult(0);
  return layout;
}

/// Writes `layout` to `properties`, and returns the parameters that it uses.
static SmallVector<Value> storeLayout(MLIRContext *context,
                                      const Layout &layout,
                                      VariableOp::Properties &properties) {
  SmallVector<AffineExpr> all = layout.extents;
  if (layout.unsized)
    all[0] = getAffineConstantExpr(0, context);
  llvm::append_range(all, layout.strides);
  if (layout.offset)
    all.push_back(layout.offset);

  Layout used;
  SmallVector<AffineExpr> symbols;
  for (auto [position, parameter] : llvm::enumerate(layout.parameters)) {
    auto isUsed = [position = position](AffineExpr expression) {
      return expression.isFunctionOfSymbol(position);
    };
    symbols.push_back(llvm::any_of(all, isUsed)
                          ? used.symbolFor(parameter)
                          : getAffineConstantExpr(0, context));
  }
  for (AffineExpr &expression : all)
    expression = expression.replaceSymbols(symbols);

  auto toMap = [&](size_t start, size_t count) {
    return AffineMapAttr::get(AffineMap::get(
        0, used.parameters.size(), ArrayRef(all).slice(start, count), context));
  };
  size_t rank = layout.extents.size();
  properties.shape = toMap(0, rank);
  properties.strides =
      layout.strides.empty() ? nullptr : toMap(rank, layout.strides.size());
  properties.offset = layout.offset ? toMap(all.size() - 1, 1) : nullptr;
  properties.unsized = layout.unsized ? UnitAttr::get(context) : nullptr;
  properties.axes = layout.axes.empty()
                        ? nullptr
                        : DenseI64ArrayAttr::get(context, layout.axes);
  return used.parameters;
}

void VariableOp::setLayout(const Layout &layout) {
  (*this)->setOperands(storeLayout(getContext(), layout, getProperties()));
}

void VariableOp::build(OpBuilder &builder, OperationState &state,
                       StringRef name, Role role, Type dtype,
                       const Layout &layout) {
  MLIRContext *context = builder.getContext();
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.name = builder.getStringAttr(name);
  properties.role = RoleAttr::get(context, role);
  properties.dtype = TypeAttr::get(dtype);
  state.addOperands(storeLayout(context, layout, properties));
  state.addTypes(VariableType::get(context));
}

} // namespace mlir::loopy
