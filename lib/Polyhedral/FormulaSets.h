// Translates between affine formulas and isl, and answers the counter's
// questions about constraints.

#ifndef LOOPYDIALECT_LIB_POLYHEDRAL_FORMULASETS_H
#define LOOPYDIALECT_LIB_POLYHEDRAL_FORMULASETS_H

#include "LoopyDialect/Polyhedral/Formula.h"
#include "LoopyDialect/Polyhedral/Isl.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::loopy {

/// Affine formulas, none of which is negative. An equality takes two.
using Constraints = std::vector<Formula>;

/// Whether isl can express `formula`: it has degree one in symbols and floors.
bool isAffine(const Formula &formula);

/// Every symbol, variables too, is an isl parameter of the sets made here.
class FormulaSets {
public:
  explicit FormulaSets(const isl::Set &context);

  Atom getParameter(StringRef name);
  /// What is known of the parameters.
  const isl::Set &getContext() const { return context; }
  /// Until the next call, leaves out what does not bear on the parameters that
  /// `isUsed` accepts. isl's work is cubic in their number.
  void focus(function_ref<bool(StringRef)> isUsed);

  /// The values of the symbols that satisfy `constraints`.
  isl::Set where(ArrayRef<Formula> constraints) const;
  /// The values of the symbols at which a condition on affine formulas holds.
  isl::Set whereTrue(const Atom &condition) const;
  /// The constraints of `set`, with `variables` for its dimensions.
  Constraints getConstraints(const isl::BasicSet &set,
                             ArrayRef<Atom> variables);
  /// The condition that describes a set of parameters.
  Formula getCondition(const isl::Set &set);
  /// Some point of a set of parameters.
  Bindings getSample(const isl::Set &set);
  /// The extremes of `value` on `set`, if both are finite.
  std::optional<std::pair<BigInt, BigInt>> getRange(const Formula &value,
                                                    const isl::Set &set);

  /// If isl gives up, the answer is yes, which ends any search, and the failure
  /// is remembered.
  bool isEmpty(const isl::Set &set);
  /// Whether `constraints` have no solution in the context.
  bool contradict(ArrayRef<Formula> constraints);

  void fail() { failed = true; }
  bool hasFailed() const { return failed; }
  /// Counts work on formulas, by their size, and fails past a limit.
  void spend(size_t work);
  /// Starts a new query, with a full budget.
  void reset();

private:
  isl_ctx *getIsl() const { return isl_set_get_ctx(context.get()); }
  isl::Space getSpace(ArrayRef<Formula> formulas) const;
  Formula toFormula(const isl::Aff &aff, ArrayRef<Atom> variables);
  Fraction toFraction(isl_val *value);

  isl::Set context, whole;
  /// The positions of the parameters that constraints of `whole` connect.
  llvm::EquivalenceClasses<unsigned> related;
  llvm::StringMap<Atom> parameters;
  size_t spent = 0;
  bool failed = false;
};

} // namespace mlir::loopy

#endif
