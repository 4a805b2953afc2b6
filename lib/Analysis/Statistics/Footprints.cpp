// Counts the distinct elements that some accesses to one variable touch.

#include "Footprints.h"
#include "LoopyDialect/Polyhedral/Budgets.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include <set>

namespace mlir::loopy {

/// Shorter runs gain nothing from being taken at once.
static constexpr size_t minRun = 8;

/// An axis, and 1 or -1.
using Shift = std::pair<unsigned, int64_t>;

/// How `b` lies from `a`, if it always touches the neighbouring element.
static std::optional<Shift> findShift(KernelSets &sets, const Access &a,
                                      const Access &b) {
  if (!isa<LoadOp, StoreOp>(a.op) || !isa<LoadOp, StoreOp>(b.op))
    return std::nullopt;
  sets.getContext().renewBudget();
  std::optional<Shift> shift;
  for (auto [axis, from, to] : llvm::enumerate(a.indices, b.indices)) {
    isl::PwAff difference = sets.affine(to) - sets.affine(from);
    std::optional<int64_t> step = isl::toInteger(difference);
    if (!step || isl_pw_aff_isa_aff(difference.get()) != isl_bool_true ||
        (*step && (shift || (*step != 1 && *step != -1))))
      return std::nullopt;
    if (*step)
      shift = {axis, *step};
  }
  Estimate first = evaluatedInstances(sets, a.op),
           second = evaluatedInstances(sets, b.op);
  return first.isExact && second.isExact && first.set.get() == second.set.get()
             ? shift
             : std::nullopt;
}

/// `elements` and its next `count - 1` shifts.
static isl::Set sweep(const isl::Set &elements, Shift shift, size_t count) {
  isl_space *space = isl_set_get_space(elements.get());
  isl_set *offsets = isl_set_universe(isl_space_copy(space));
  int last = int(shift.second * int64_t(count - 1));
  for (int axis = 0; axis < isl_space_dim(space, isl_dim_set); ++axis) {
    int end = unsigned(axis) == shift.first ? last : 0;
    offsets =
        isl_set_lower_bound_si(offsets, isl_dim_set, axis, std::min(0, end));
    offsets =
        isl_set_upper_bound_si(offsets, isl_dim_set, axis, std::max(0, end));
  }
  isl_space_free(space);
  return isl::own(isl_set_sum(elements.copy(), offsets));
}

/// The footprint of the first of `accesses`, and of the run of neighbours that
/// follows it, as in a wide stencil. They are removed from the list.
static Estimate takeFootprint(KernelSets &sets, ArrayRef<Access> &accesses) {
  const Access &access = accesses.front();
  std::optional<Shift> shift;
  if (accesses.size() >= minRun)
    shift = findShift(sets, access, accesses[1]);
  size_t length = shift ? 2 : 1;
  while (shift && length < accesses.size() &&
         findShift(sets, accesses[length - 1], accesses[length]) == shift)
    ++length;
  Estimate elements = footprint(sets, access);
  if (length >= minRun)
    elements.set = sweep(elements.set, *shift, length);
  else if (!elements.isExact && !access.isLinear)
    elements.set = withinShape(sets, elements.set, access.variable);
  accesses = accesses.drop_front(length >= minRun ? length : 1);
  return elements;
}

/// Uniting halves keeps the sets that isl coalesces small.
static Estimate uniteHalves(KernelSets &sets, ArrayRef<Estimate> parts) {
  if (isl::isTotalSpent())
    return {};
  if (parts.size() == 1)
    return parts.front();
  Estimate first = uniteHalves(sets, parts.take_front(parts.size() / 2));
  Estimate second = uniteHalves(sets, parts.drop_front(parts.size() / 2));
  sets.getContext().renewBudget();
  return {isl::coalesce(first.set | second.set),
          first.isExact && second.isExact};
}

/// The elements that any of `accesses` touches.
static Estimate uniteFootprints(KernelSets &sets, ArrayRef<Access> accesses,
                                ValueRange apart) {
  SmallVector<Estimate> parts;
  while (!accesses.empty() && !isl::isTotalSpent()) {
    Estimate &part = parts.emplace_back(takeFootprint(sets, accesses));
    part.set = PointCounter::withoutInames(
        isl::toDimensions(part.set, sets.ids(apart)));
  }
  return uniteHalves(sets, parts);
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
