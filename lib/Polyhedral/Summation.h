// Sums a polynomial over the integer points of a parametric polytope.

#ifndef LOOPYDIALECT_LIB_POLYHEDRAL_SUMMATION_H
#define LOOPYDIALECT_LIB_POLYHEDRAL_SUMMATION_H

#include "FormulaSets.h"

namespace mlir::loopy {

/// The sum of `weight` over the values of `variables` that satisfy
/// `constraints`.
struct PolytopeSum {
  SmallVector<Atom> variables;
  Constraints constraints;
  Formula weight = 1;

  /// Puts `value` in the place of `atom` everywhere.
  void substitute(const Atom &atom, const Formula &value);
  /// The part of the sum in which `variable` is `residue` modulo `modulus`.
  PolytopeSum getResidueClass(const Atom &variable, const BigInt &modulus,
                              const BigInt &residue) const;
  /// Solves the equalities, makes each constraint's coefficients of variables
  /// coprime, and keeps the tightest of parallel constraints. Returns false if
  /// that shows there to be no point. No floor may depend on a variable.
  bool normalize();
  /// Drops the constraints that the others imply. Returns whether any were.
  bool removeRedundant(FormulaSets &sets);
};

/// The terms of an affine formula that depend on variables.
Formula getVariablePart(const Formula &formula);

/// The coefficient of `variable` in a constraint.
inline BigInt getCoefficient(const Formula &constraint, const Atom &variable) {
  return constraint.getCoefficient({variable}).num;
}

/// Evaluates sums one variable at a time. The work depends on the coefficients
/// of the constraints, and never on the number of points.
class Summation {
public:
  explicit Summation(FormulaSets &sets) : sets(sets) {}

  /// The result is a sum of polynomials, each times the condition under which
  /// it counts. It has no meaning if `sets` failed or the sum is infinite.
  Formula evaluate(PolytopeSum sum);
  bool isInfinite() const { return infinite; }

private:
  Formula sumOver(const Atom &variable, const PolytopeSum &sum);
  Formula splitForUnitCoefficients(const Atom &variable,
                                   const PolytopeSum &sum);

  FormulaSets &sets;
  bool infinite = false;
};

} // namespace mlir::loopy

#endif
