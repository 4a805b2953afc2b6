// Finds the box that a contraction's points lie in, and the strides of its
// accesses along the box's axes.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Polyhedral/Extrema.h"
#include "Parts.h"

namespace mlir::loopy {

using Axis = Contraction::Axis;
using isl::own;

/// The parameter that stands for the whole value along `axis`.
static isl::Id idOf(KernelSets &sets, const Axis &axis) {
  return sets.id(axis.iname, axis.outer ? 1 : 0);
}

static SmallVector<isl::Id> idsOf(KernelSets &sets, ArrayRef<Axis> axes) {
  return llvm::map_to_vector(
      axes, [&](const Axis &axis) { return idOf(sets, axis); });
}

/// `points` with the halves of the rows and the columns put together again.
static isl::Set joinHalves(KernelSets &sets, isl::Set points,
                           ArrayRef<Axis> axes) {
  for (const Axis &axis : axes.take_front(Contraction::FirstBatch))
    points = isl::projectOut(
        points & isl::eq(sets.of(axis.iname, 1),
                         sets.of(axis.iname) + sets.of(axis.outer) * plainTile),
        sets.ids({axis.iname, axis.outer}));
  return isl::coalesce(points);
}

/// Gives `axis` the range that it has in `points`, and returns that range.
static isl::Set measure(KernelSets &sets, Axis &axis, const isl::Set &points) {
  isl::Set line = isl::toDimensions(points, idOf(sets, axis));
  isl::PwAff first = own(isl_set_dim_min(line.copy(), 0)),
             last = own(isl_set_dim_max(line.copy(), 0)),
             zero = sets.constant(0), one = sets.constant(1);
  if (isl_pw_aff_involves_nan(first.get()) != isl_bool_false ||
      isl_pw_aff_involves_nan(last.get()) != isl_bool_false)
    return {};
  // Both are 0 where there is no point.
  auto everywhere = [&](const isl::PwAff &function) {
    return isl::coalesce(
        own(isl_pw_aff_union_add(function.copy(), zero.copy())));
  };
  std::optional<int64_t> start = isl::toInteger(first);
  axis.first = start ? sets.constant(*start) : everywhere(first);
  axis.length = everywhere(last - first + one);
  axis.bound = isl::toInteger(
      isl::greatest(own(isl_set_from_pw_aff(axis.length.copy()))));
  isl::PwAff value = sets.of(axis.iname, axis.outer ? 1 : 0);
  return isl::le(axis.first, value) & isl::lt(value, axis.first + axis.length);
}

static bool areEqual(const isl::Set &a, const isl::Set &b) {
  return isl::isEqual(a, b) == isl::Answer::Yes;
}

LogicalResult measureResult(KernelSets &sets, Contraction &contraction,
                            ValueRange within, Refusal refuse) {
  MutableArrayRef<Axis> axes = contraction.axes;
  isl::Set halves = sets.instances(within) & sets.assumptions();
  for (const Axis &axis : axes.take_front(Contraction::FirstBatch))
    if (auto [least, greatest] = sets.constantBounds(axis.iname);
        !least || !greatest || *least < 0 || *greatest >= plainTile)
      return refuse(axis.iname.getLoc())
             << "'" << nameOf(axis.iname) << "' does not run from 0 to "
             << plainTile - 1;
  isl::Set points = joinHalves(sets, halves, axes);
  SmallVector<isl::Id> ids = idsOf(sets, axes);
  isl::Set box = contraction.context =
      isl::coalesce(isl::projectOut(points, ids));
  for (auto [position, axis] : llvm::enumerate(axes)) {
    SmallVector<isl::Id> others = ids;
    others.erase(others.begin() + position);
    box = box & measure(sets, axis, isl::projectOut(points, others));
  }
  if (areEqual(points, box))
    return success();
  // A triangle will do, since each operand is still read on a whole box.
  for (const isl::Id &side : ArrayRef(ids).take_front(Contraction::FirstBatch))
    if (!areEqual(isl::projectOut(points, side), isl::projectOut(box, side)))
      return refuse(axes[0].iname.getLoc())
             << "the rows or the columns have gaps, or their range depends on "
                "a batch";
  contraction.shape = halves;
  return success();
}

FailureOr<SmallVector<Axis, 2>> measureTerms(KernelSets &sets,
                                             const Contraction &contraction,
                                             InstructionOp update,
                                             ValueRange terms, Refusal refuse) {
  auto around = llvm::filter_to_vector(update.getWithin(), [&](Value iname) {
    return !llvm::is_contained(terms, iname);
  });
  auto pointsOf = [&](ValueRange inames) {
    return joinHalves(sets, sets.instances(inames) & sets.assumptions(),
                      contraction.axes);
  };
  isl::Set results = pointsOf(around), points = pointsOf(update.getWithin());
  SmallVector<isl::Id> ids = idsOf(sets, contraction.axes);
  for (bool varies : {false, true}) {
    SmallVector<Axis, 2> axes;
    isl::Set box = results;
    for (Value term : terms) {
      SmallVector<isl::Id> others(
          ArrayRef(ids).take_front(varies ? 2 : ids.size()));
      for (Value other : terms)
        if (other != term)
          others.push_back(sets.id(other));
      Axis &axis = axes.emplace_back(Axis{term});
      axis.varies = varies;
      box = box & measure(sets, axis, isl::projectOut(points, others));
      if (box && varies && !isl::toInteger(axis.first))
        box = {};
    }
    if (areEqual(points, box))
      return axes;
  }
  // Zeros cannot stand in for the missing terms: they might meet an infinity.
  return LogicalResult(refuse(update.getLoc())
                       << "the terms of a sum have gaps, or are not the same "
                          "for all rows and columns");
}

bool haveSameRanges(ArrayRef<Axis> a, ArrayRef<Axis> b) {
  auto isSame = [](const isl::PwAff &x, const isl::PwAff &y) {
    return isl::isEmpty(isl::ne(x, y)) == isl::Answer::Yes;
  };
  return llvm::equal(a, b, [&](const Axis &x, const Axis &y) {
    return isSame(x.first, y.first) && isSame(x.length, y.length);
  });
}

/// The change of `index` for a step of each of `axes`.
static std::optional<SmallVector<int64_t>>
findSteps(KernelSets &sets, Value index, ArrayRef<Axis> axes) {
  if (llvm::any_of(expressionOps(index), [](Operation *op) {
        auto load = dyn_cast<LoadOp>(op);
        return op->getNumRegions() ||
               (load && !load.getVariableOp().isScalarArgument());
      }))
    return std::nullopt;
  isl::PwAff function = sets.affine(index);
  if (!function || isl_pw_aff_n_piece(function.get()) != 1)
    return std::nullopt;
  isl::Aff linear = isl::pieces(function)[0].second;
  if (isl_aff_dim(linear.get(), isl_dim_div) != 0)
    return std::nullopt;
  isl::Space space = own(isl_aff_get_domain_space(linear.get()));
  auto stepOf = [&](Value iname) -> std::optional<int64_t> {
    int position = isl_space_find_dim_by_id(space.get(), isl_dim_param,
                                            sets.id(iname).get());
    return position < 0 ? 0
                        : isl::toInteger(own(isl_aff_get_coefficient_val(
                              linear.get(), isl_dim_param, position)));
  };
  SmallVector<int64_t> steps;
  for (const Axis &axis : axes) {
    std::optional<int64_t> step = stepOf(axis.iname);
    if (!step || !llvm::isInt<32>(*step) ||
        (axis.outer && stepOf(axis.outer) != *step * plainTile))
      return std::nullopt;
    steps.push_back(*step);
  }
  return steps;
}

std::optional<SmallVector<AffineExpr>>
findStrides(KernelSets &sets, Operation *access, ArrayRef<Axis> axes) {
  ValueRange operands = access->getOperands().drop_front(isa<StoreOp>(access));
  VariableOp variable = asVariable(operands[0]);
  Type type = variable.getDtype();
  if (variable.getEffectiveSpace() != AddressSpace::Global ||
      variable.getRole() == Role::Table || variable.isScalarArgument() ||
      variable.getBaseStorage() || isa<ComplexType>(type) || type.isInteger(1))
    return std::nullopt;
  MLIRContext *context = access->getContext();
  SmallVector<AffineExpr> layout = variable.getLayout().getStrides();
  if (access->hasAttr("linear"))
    layout = {getAffineConstantExpr(1, context)};
  SmallVector<AffineExpr> strides(axes.size(),
                                  getAffineConstantExpr(0, context));
  for (auto [index, distance] : llvm::zip(operands.drop_front(), layout)) {
    std::optional<SmallVector<int64_t>> steps = findSteps(sets, index, axes);
    if (!steps)
      return std::nullopt;
    for (auto [stride, step] : llvm::zip(strides, *steps))
      if (step)
        stride = stride + distance * step;
  }
  return strides;
}

void addStrides(KernelSets &sets, Contraction &contraction,
                const UnprovedAccesses &unproved, InstructionOp instruction,
                ArrayRef<Axis> terms) {
  SmallVector<Axis, 4> axes(ArrayRef(contraction.axes));
  llvm::append_range(axes, terms);
  for (Operation &op : *instruction.getBody())
    if (isa<LoadOp, StoreOp>(op) && !unproved.contains(&op))
      if (auto strides = findStrides(sets, &op, axes))
        contraction.strides[&op] = *strides;
}

} // namespace mlir::loopy
