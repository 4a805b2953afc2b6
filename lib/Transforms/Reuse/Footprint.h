// The elements that some references touch in one iteration of the outer loops,
// and their place in a temporary.
//
// For `a[16*io + ii + 1]` with `io` outer, the elements are
// `{ [x] : 16io + 1 <= x <= 16io + 16 }`, the base is `16io + 1`, and the
// temporary has the extent 16.

#ifndef LOOPY_TRANSFORMS_REUSE_FOOTPRINT_H
#define LOOPY_TRANSFORMS_REUSE_FOOTPRINT_H

#include "Expressions.h"
#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

/// An affine function plus terms that are not affine but stay the same over the
/// sweep, such as the `start[row]` of `start[row] + k`.
struct Subscript {
  isl::PwAff affine;
  SmallVector<Term, 0> offset;

  /// Nothing if `value` varies over `sweep` in a way that is not affine.
  static std::optional<Subscript> of(KernelSets &sets, Value value,
                                     ValueRange sweep);
  /// Computes it as a value of `type`. Null if isl gave up.
  Value build(OpBuilder &builder, Location loc, Type type,
              const isl::Set &known) const;
};

/// An access or a rule use, or a pattern for them that the user wrote.
struct Reference {
  /// Null for a pattern.
  Operation *op = nullptr;
  SmallVector<Value> inames;
  /// Where it may be evaluated, and whether it is sure to be.
  Estimate instances;
  SmallVector<Subscript> subscripts;

  /// Nothing if one of `subscripts` has no such form.
  static std::optional<Reference> of(KernelSets &sets, Operation *op,
                                     ValueRange subscripts, ValueRange sweep);
  /// The inames that the subscripts depend on.
  SetVector<Value> getSubscriptInames() const;
  bool hasSameOffsets(const Reference &other) const;
};

class Footprint {
public:
  /// `references` must have the same offsets. `subject` is the variable or the
  /// rule that they refer to. With `isBox`, all within the bounding box counts.
  static FailureOr<Footprint> compute(KernelSets &sets, Value subject,
                                      ArrayRef<Reference> references,
                                      ValueRange outer, bool isBox);

  ArrayRef<Value> getOuter() const { return outer; }
  /// The axes that are longer than 1. Only they are axes of the temporary.
  ArrayRef<unsigned> getKeptAxes() const { return keptAxes; }
  const Layout &getLayout() const { return layout; }
  /// Whether it may hold elements that nothing would have touched.
  bool isSpeculative() const { return speculative; }
  /// Whether that depends on a condition that is read from data.
  bool dependsOnData() const { return conditional; }
  /// The temporaries that bound it.
  SetVector<Value> getDataBounds() const;

  /// Whether the temporary holds all that `reference` touches, when it does.
  bool covers(const Reference &reference) const;
  /// The subscripts in the temporary of what `reference` touches.
  SmallVector<isl::PwAff> positionOf(const Reference &reference) const;
  const Subscript &getBase(unsigned axis) const { return bases[axis]; }
  /// The original subscripts of the element at the position `inames`.
  SmallVector<Subscript> elementAt(ValueRange inames) const;
  /// The positions that it holds, as values of `inames`.
  isl::Set pointsOf(ValueRange inames) const;
  /// Those of them that are sure to be touched.
  isl::Set certainPointsOf(ValueRange inames) const;
  /// The same without what a bounding box has added, if that can be told.
  Footprint withoutPadding() const;

private:
  Footprint(KernelSets &sets, Value subject) : sets(&sets), subject(subject) {}

  isl::Id axisId(unsigned axis) const;
  isl::PwAff axisValue(unsigned axis) const;
  SmallVector<isl::Id> axisIds(std::optional<unsigned> except = {}) const;
  isl::Set touchedBy(const Reference &reference) const;
  bool isFixedInIteration(const isl::Id &parameter) const;
  isl::Set swept(const isl::Set &set) const;
  isl::Set rangeOf(const isl::Set &set, unsigned axis) const;
  isl::Set boxAround(const isl::Set &set) const;
  LogicalResult unite(ArrayRef<Reference> references, bool isBox);
  SmallVector<isl::PwAff> baseCandidates(unsigned axis,
                                         const isl::PwAff &subscript) const;
  LogicalResult placeAxis(unsigned axis, const isl::PwAff &subscript);
  isl::Set toPoints(const isl::Set &set, ValueRange inames) const;

  KernelSets *sets;
  Value subject;
  SmallVector<Value> outer;
  SmallVector<Subscript> bases;
  SmallVector<unsigned> keptAxes;
  Layout layout;
  isl::Set elements, certain;
  bool speculative = false, conditional = false;
  /// Whether `certain` is all that is touched.
  bool isAllCertain = true;
};

} // namespace mlir::loopy

#endif
