// The elements that some references touch in one iteration of the outer loops,
// and their place in a temporary.

#include "Footprint.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Polyhedral/Extrema.h"

namespace mlir::loopy {

using isl::Answer;
using isl::own;

/// Copies of the subject's handle from this number on name its axes.
static constexpr unsigned firstAxisCopy = 200;

/// The most convex pieces of a footprint, and of what is known of it before it
/// becomes a box.
static constexpr int maxPieces = 32, maxPiecesInBox = 4;

/// A constant extent above this is used only if no formula is found.
static constexpr int64_t maxPreferredConstant = 1 << 16;

isl::Id Footprint::axisId(unsigned axis) const {
  return sets->id(subject, firstAxisCopy + axis);
}

isl::PwAff Footprint::axisValue(unsigned axis) const {
  return sets->of(subject, firstAxisCopy + axis);
}

SmallVector<isl::Id> Footprint::axisIds(std::optional<unsigned> except) const {
  SmallVector<isl::Id> ids;
  for (unsigned axis = 0; axis < bases.size(); ++axis)
    if (axis != except)
      ids.push_back(axisId(axis));
  return ids;
}

isl::Set Footprint::touchedBy(const Reference &reference) const {
  sets->getContext().renewBudget();
  isl::Set set = reference.instances.set;
  for (auto [axis, subscript] : llvm::enumerate(reference.subscripts))
    set = set & isl::eq(axisValue(axis), subscript.affine);
  return set;
}

bool Footprint::isFixedInIteration(const isl::Id &parameter) const {
  Value value = KernelSets::valueOf(parameter);
  auto isOuter = [&](Value iname) { return llvm::is_contained(outer, iname); };
  VariableOp variable = asVariable(value);
  if (!variable || variable.getRank() != 0)
    return isOuter(value);
  return llvm::all_of(writersOf(value), [&](InstructionOp writer) {
    return llvm::all_of(writer.getWithin(), isOuter);
  });
}

/// Quantifies away all that changes within an iteration of the outer loops.
isl::Set Footprint::swept(const isl::Set &set) const {
  SmallVector<isl::Id> axes = axisIds(), varying = isl::usedParameters(set);
  llvm::erase_if(varying, [&](const isl::Id &id) {
    auto isIt = [&](const isl::Id &axis) { return axis.get() == id.get(); };
    return llvm::any_of(axes, isIt) || isFixedInIteration(id);
  });
  return own(
      isl_set_drop_unused_params(isl::projectOut(set, varying).release()));
}

/// The subscripts along one axis, as the only dimension.
isl::Set Footprint::rangeOf(const isl::Set &set, unsigned axis) const {
  sets->getContext().renewBudget();
  return isl::toDimensions(isl::coalesce(isl::projectOut(set, axisIds(axis))),
                           axisId(axis));
}

static int countPieces(const isl::Set &set) {
  return isl_set_n_basic_set(set.get());
}

/// The greatest distance of two points of `range`, if a constant bounds it.
static std::optional<int64_t> widthOf(const isl::Set &range) {
  return isl::toInteger(
      isl::greatest(own(isl_set_sum(range.copy(), isl_set_neg(range.copy())))));
}

/// The points from the least of `range` to its greatest, or a plainer interval
/// that is at most twice as long.
static isl::Set intervalAround(isl::Set range, const isl::Set &known) {
  if (isl::Set hull = isl::findPlainerHull(range & known))
    if (std::optional<int64_t> width = widthOf(range & known);
        !width || widthOf(hull).value_or(INT64_MAX) / 2 <= *width)
      range = hull;
  auto beyond = [&](isl_map *(*order)(isl_space *)) {
    return isl::coalesce(own(
        isl_set_apply(range.copy(), order(isl_set_get_space(range.get())))));
  };
  return isl::coalesce(beyond(isl_map_lex_le) & beyond(isl_map_lex_ge));
}

isl::Set Footprint::boxAround(const isl::Set &set) const {
  isl::Set box = bases.empty() ? set : sets->universe();
  for (unsigned axis = 0; axis < bases.size(); ++axis) {
    isl::Set filled = intervalAround(rangeOf(set, axis), sets->assumptions());
    box = isl::coalesce(box & isl::toParameters(filled, axisId(axis)));
  }
  return box;
}

/// The constant terms of the subscripts.
static SmallVector<int64_t> constantsOf(const Reference &reference) {
  SmallVector<int64_t> constants;
  for (const Subscript &subscript : reference.subscripts)
    for (auto &[where, aff] : isl::pieces(subscript.affine))
      constants.push_back(
          isl::toInteger(own(isl_aff_get_constant_val(aff.get()))).value_or(0));
  return constants;
}

/// Finds `elements` and `certain`. Merging pieces takes time in the square of
/// their number, so neighbours are added one after the other.
LogicalResult Footprint::unite(ArrayRef<Reference> references, bool isBox) {
  SmallVector<std::pair<SmallVector<int64_t>, const Reference *>, 0> sorted;
  for (const Reference &reference : references)
    sorted.emplace_back(constantsOf(reference), &reference);
  llvm::stable_sort(sorted, llvm::less_first());

  elements = certain = sets->nothing();
  int merged = 0;
  bool isPadded = false;
  for (auto &[constants, reference] : sorted) {
    isl::Set part = swept(touchedBy(*reference));
    elements = elements | part;
    speculative |= !reference->instances.isExact;
    if (reference->instances.isExact && countPieces(certain) <= maxPieces)
      certain = certain | part;
    else
      isAllCertain = false;
    if (countPieces(elements) <= 2 * merged + 2)
      continue;
    elements = isl::coalesce(elements);
    if (countPieces(certain) <= maxPieces)
      certain = isl::coalesce(certain);
    if (isBox && countPieces(elements) > maxPiecesInBox) {
      elements = boxAround(elements);
      isPadded = true;
    }
    merged = countPieces(elements);
    if (merged > maxPieces) {
      InFlightDiagnostic error = emitError(sets->getKernel().getLoc());
      error << "the footprint of '" << nameOf(subject) << "' has more than "
            << maxPieces << " pieces";
      error.attachNote() << "'fetch-bounding-box' makes it one";
      return error;
    }
  }
  elements = isl::coalesce(elements);
  if (countPieces(certain) <= maxPieces)
    certain = isl::coalesce(certain);
  speculative = speculative && isl::isSubset(elements, certain) != Answer::Yes;
  conditional = speculative && references.front().op;
  speculative |= isPadded;
  return success();
}

static isl::PwAff everywhere(const isl::Aff &aff) {
  return own(isl_pw_aff_from_aff(aff.copy()));
}

/// Functions of the outer inames that may stay near the least subscript.
SmallVector<isl::PwAff>
Footprint::baseCandidates(unsigned axis, const isl::PwAff &subscript) const {
  SmallVector<isl::PwAff> candidates;
  auto addPieces = [&](const isl::Set &range) {
    for (auto &[where, aff] :
         isl::pieces(own(isl_set_dim_min(range.copy(), 0))))
      candidates.push_back(everywhere(aff));
  };
  for (auto &[where, aff] : isl::pieces(subscript)) {
    // The subscript at the point where all that varies is 0.
    isl::Set graph = own(isl_set_from_pw_aff(everywhere(aff).release()));
    for (const isl::Id &id : isl::usedParameters(graph))
      if (!isFixedInIteration(id))
        graph = isl::projectOut(
            own(isl_set_fix_si(
                graph.copy(), isl_dim_param,
                isl_set_find_dim_by_id(graph.get(), isl_dim_param, id.get()),
                0)),
            id);
    addPieces(graph);
  }
  addPieces(rangeOf(elements, axis));
  candidates.push_back(sets->constant(0));
  return candidates;
}

namespace {

/// The distances of an axis' subscripts from one candidate for its base.
struct Distances {
  Distances(KernelSets &sets, const isl::Set &range, const isl::PwAff &from)
      : from(from) {
    sets.getContext().renewBudget();
    isl::Set shift = own(isl_set_neg(isl_set_from_pw_aff(from.copy())));
    shift = own(
        isl_set_align_params(shift.release(), isl_set_get_space(range.get())));
    isl::Set aligned =
        own(isl_set_align_params(range.copy(), isl_set_get_space(shift.get())));
    set = own(isl_set_sum(aligned.release(), shift.release())) &
          sets.assumptions();
    least = isl::toInteger(isl::least(set));
    greatest = isl::toInteger(isl::greatest(set));
  }

  /// The constant extent that it needs, or the largest integer.
  int64_t getLength() const {
    int64_t span = 0;
    bool isFinite =
        least && greatest && !llvm::SubOverflow(*greatest, *least - 1, span);
    return isFinite ? span : INT64_MAX;
  }

  isl::PwAff from;
  isl::Set set;
  std::optional<int64_t> least, greatest;
};

} // namespace

/// An extent in the scalar arguments that has room for `distances`, or null.
static AffineExpr findFormula(KernelSets &sets, const Distances &distances,
                              Layout &layout) {
  if (!distances.least)
    return {};
  SmallVector<isl::Id> varying = isl::usedParameters(distances.set);
  llvm::erase_if(varying, [](const isl::Id &id) {
    VariableOp variable = asVariable(KernelSets::valueOf(id));
    return variable && variable.isScalarArgument();
  });
  isl::Set all = isl::projectOut(distances.set, varying);
  SmallVector<isl::PwAff> tops;
  isl::PwAff sum = sets.constant(0);
  for (auto &[where, aff] : isl::pieces(own(isl_set_dim_max(all.copy(), 0)))) {
    if (isl_aff_is_cst(aff.get()) == isl_bool_true)
      continue;
    tops.push_back(everywhere(aff));
    sum = sum + tops.back();
  }
  if (tops.size() > 1)
    tops.push_back(sum);
  for (const isl::PwAff &top : tops)
    if (std::optional<int64_t> slack = Distances(sets, all, top).greatest)
      if (AffineExpr extent =
              toExtent(top + sets.constant(*slack - *distances.least + 1),
                       sets.getKernel().getContext(), layout))
        return extent;
  return {};
}

LogicalResult Footprint::placeAxis(unsigned axis, const isl::PwAff &subscript) {
  isl::Set range = rangeOf(elements, axis);
  SmallVector<Distances> options;
  for (const isl::PwAff &candidate : baseCandidates(axis, subscript))
    if (llvm::none_of(options, [&](const Distances &known) {
          return isl_pw_aff_plain_is_equal(known.from.get(), candidate.get());
        }))
      options.emplace_back(*sets, range, candidate);
  auto choose = [&](const Distances &choice, AffineExpr extent) {
    bases[axis].affine = choice.from + sets->constant(*choice.least);
    if (extent != 1) {
      keptAxes.push_back(axis);
      layout.extents.push_back(extent);
    }
    return success();
  };
  auto chooseConstant = [&](const Distances &choice) {
    return choose(choice, getAffineConstantExpr(choice.getLength(),
                                                subject.getContext()));
  };

  const Distances &best =
      *llvm::min_element(options, [](const Distances &a, const Distances &b) {
        return a.getLength() < b.getLength();
      });
  if (best.getLength() == 1)
    return chooseConstant(best);
  // A base of several pieces costs a test at each use, so it must gain much.
  Distances exact(*sets, range, own(isl_set_dim_min(range.copy(), 0)));
  if (exact.getLength() == 1)
    return chooseConstant(exact);
  if (best.getLength() <= maxPreferredConstant)
    return chooseConstant(best);
  if (exact.getLength() <= maxPreferredConstant)
    return chooseConstant(exact);
  for (const Distances &option : options)
    if (AffineExpr extent = findFormula(*sets, option, layout))
      return choose(option, extent);
  if (best.getLength() < INT64_MAX)
    return chooseConstant(best);
  return emitError(sets->getKernel().getLoc())
         << "found no extent for axis " << axis << " of the temporary for '"
         << nameOf(subject) << "'";
}

FailureOr<Footprint> Footprint::compute(KernelSets &sets, Value subject,
                                        ArrayRef<Reference> references,
                                        ValueRange outer, bool isBox) {
  Footprint result(sets, subject);
  result.outer = outer;
  result.bases = references.front().subscripts;
  if (failed(result.unite(references, isBox)))
    return failure();
  result.elements = result.elements & sets.instances(outer);

  Location loc = sets.getKernel().getLoc();
  Answer isEmpty = isl::isEmpty(result.elements & sets.assumptions());
  if (isEmpty != Answer::No)
    return emitError(loc) << "the footprint of '" << nameOf(subject) << "' is "
                          << (isEmpty == Answer::Yes ? "empty"
                                                     : "too complex for isl");
  if (isBox) {
    isl::Set box = result.boxAround(result.elements) & sets.instances(outer);
    result.speculative |= isl::isSubset(box, result.elements) != Answer::Yes;
    result.elements = box;
  }
  for (auto [axis, subscript] : llvm::enumerate(references.front().subscripts))
    if (failed(result.placeAxis(axis, subscript.affine)))
      return failure();
  return result;
}

SetVector<Value> Footprint::getDataBounds() const {
  SetVector<Value> bounds;
  for (const isl::Id &id : isl::usedParameters(elements))
    if (VariableOp variable = asVariable(KernelSets::valueOf(id));
        variable && variable.isTemporary() && variable.getRank() == 0)
      bounds.insert(variable);
  return bounds;
}

bool Footprint::covers(const Reference &reference) const {
  if (!reference.hasSameOffsets({nullptr, {}, {}, bases}))
    return false;
  // An outer loop that is not around the reference has ended when it runs.
  SmallVector<Value> ended = llvm::filter_to_vector(outer, [&](Value iname) {
    return !llvm::is_contained(reference.inames, iname);
  });
  SetVector<Value> needed =
      Reference{nullptr, {}, {}, bases}.getSubscriptInames();
  if (llvm::any_of(ended, [&](Value iname) { return needed.contains(iname); }))
    return false;
  isl::Set iterations = sets->instances(outer);
  isl::Set touched = touchedBy(reference) & sets->assumptions();
  return isl::isSubset(touched & iterations, elements) == Answer::Yes &&
         isl::isSubset(touched,
                       isl::projectOut(iterations, sets->ids(ended))) ==
             Answer::Yes;
}

SmallVector<isl::PwAff>
Footprint::positionOf(const Reference &reference) const {
  return llvm::map_to_vector(keptAxes, [&](unsigned axis) {
    return reference.subscripts[axis].affine - bases[axis].affine;
  });
}

SmallVector<Subscript> Footprint::elementAt(ValueRange inames) const {
  SmallVector<Subscript> element = bases;
  for (auto [axis, iname] : llvm::zip(keptAxes, inames))
    element[axis].affine = element[axis].affine + sets->of(iname);
  return element;
}

isl::Set Footprint::toPoints(const isl::Set &set, ValueRange inames) const {
  sets->getContext().renewBudget();
  isl::Set points = set;
  for (auto [axis, subscript] : llvm::enumerate(elementAt(inames)))
    points = points & isl::eq(axisValue(axis), subscript.affine);
  return isl::coalesce(isl::projectOut(points, axisIds()));
}

isl::Set Footprint::pointsOf(ValueRange inames) const {
  return toPoints(elements, inames);
}

Footprint Footprint::withoutPadding() const {
  Footprint exact = *this;
  if (isAllCertain && speculative) {
    exact.elements = certain & sets->instances(outer);
    exact.speculative = false;
  }
  return exact;
}

isl::Set Footprint::certainPointsOf(ValueRange inames) const {
  return toPoints(certain, inames);
}

} // namespace mlir::loopy
