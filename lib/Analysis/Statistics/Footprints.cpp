// Counts the distinct elements that some accesses to one variable touch.

#include "Footprints.h"
#include "LoopyDialect/Polyhedral/Budgets.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include <set>

namespace mlir::loopy {

/// The elements that any of `accesses` touches. Uniting halves keeps the sets
/// that isl coalesces small.
static Estimate uniteFootprints(KernelSets &sets, ArrayRef<Access> accesses,
                                ValueRange apart) {
  if (isl::isTotalSpent())
    return {};
  if (accesses.size() == 1) {
    const Access &access = accesses.front();
    Estimate elements = footprint(sets, access);
    if (!elements.isExact && !access.isLinear)
      elements.set = withinShape(sets, elements.set, access.variable);
    elements.set = PointCounter::withoutInames(
        isl::toDimensions(elements.set, sets.ids(apart)));
    return elements;
  }
  size_t half = accesses.size() / 2;
  Estimate first = uniteFootprints(sets, accesses.take_front(half), apart);
  Estimate second = uniteFootprints(sets, accesses.drop_front(half), apart);
  sets.getContext().renewBudget();
  return {isl::coalesce(first.set | second.set),
          first.isExact && second.isExact};
}

static SmallVector<size_t> findConstantAxes(ArrayRef<Access> accesses) {
  return llvm::filter_to_vector<6>(
      llvm::seq(accesses.front().indices.size()), [&](size_t axis) {
        return llvm::all_of(accesses, [&](const Access &access) {
          return getConstantIntValue(access.indices[axis]).has_value();
        });
      });
}

/// Groups accesses by their subscripts on the axes where all are constant. No
/// two groups share an element. Plain repetitions are left out.
static std::map<SmallVector<int64_t>, SmallVector<Access>>
groupByConstants(ArrayRef<Access> accesses, ArrayRef<size_t> constantAxes) {
  std::map<SmallVector<int64_t>, SmallVector<Access>> groups;
  std::set<SmallVector<const void *>> seen;
  for (const Access &access : accesses) {
    SmallVector<const void *> spelling = {access.op->getBlock()};
    for (Value index : access.indices)
      spelling.push_back(index.getAsOpaquePointer());
    if (isa<LoadOp, StoreOp>(access.op) && !seen.insert(spelling).second)
      continue;
    SmallVector<int64_t> key;
    for (size_t axis : constantAxes)
      key.push_back(*getConstantIntValue(access.indices[axis]));
    groups[key].push_back(access);
  }
  return groups;
}

static Count countAllElements(VariableOp variable, PointCounter &points) {
  Layout layout = variable.getLayout();
  Count size = {1, layout.unsized ? Precision::Unknown : Precision::UpperBound};
  for (AffineExpr extent : layout.extents) {
    std::optional<Formula> length = points.toFormula(extent, layout);
    size = size * (length ? Count{Formula::group(*length)}
                          : Count{0, Precision::Unknown});
  }
  return size;
}

/// The better of two estimates from above.
static Count getLeast(const Count &a, const Count &b) {
  if (a.precision != b.precision)
    return a.precision < b.precision ? a : b;
  return {Formula::apply(Atom::Kind::Min, {a.value, b.value}), a.precision};
}

Count countDistinctElements(ArrayRef<Access> accesses, PointCounter &points,
                            Executions &executions, ValueRange apart) {
  Count elements;
  if (llvm::all_equal(llvm::map_range(
          accesses, [](const Access &access) { return access.isLinear; }))) {
    SmallVector<size_t> constantAxes = findConstantAxes(accesses);
    for (const auto &group : groupByConstants(accesses, constantAxes)) {
      // Without those axes, most groups are a set that has been counted before.
      Estimate part = uniteFootprints(points.getSets(), group.second, apart);
      for (size_t axis : llvm::reverse(constantAxes))
        part.set = isl::own(
            isl_set_project_out(part.set.release(), isl_dim_set, axis, 1));
      elements += points.count(part);
    }
  } else {
    elements.precision = Precision::Unknown;
  }
  if (elements.precision == Precision::Exact)
    return elements;

  if (elements.precision == Precision::Unknown && apart.empty())
    elements = countAllElements(accesses.front().variable, points);
  Count touches = {0, Precision::UpperBound};
  for (const Access &access : accesses)
    touches += executions.count(access.instruction, Granularity::WorkItem, {});
  return getLeast(elements, touches);
}

} // namespace mlir::loopy
