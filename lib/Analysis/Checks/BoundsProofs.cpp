// Proves that subscripts stay within their extents, also where they are not
// affine. With `0 <= i < n` and `0 <= j < m`, the room that `x[i*m + j]` leaves
// in `x[n*m]` is
//
//   n*m - 1 - (i*m + j)  =  (n - i)*m + (-1 - j).
//
// `m` is not negative and `n - i` is at least 1, so the room is at least
// `m - 1 - j`, which is affine and never negative.

#include "LoopyDialect/Analysis/Bounds.h"
#include "LoopyDialect/Analysis/FrozenSets.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::loopy {
namespace {

using isl::own;

/// A product of affine functions, and a sum of such. An empty sum stands for a
/// value of which nothing is known.
using Term = SmallVector<isl::PwAff, 2>;
using Sum = SmallVector<Term, 2>;

constexpr unsigned maxDepth = 32, maxTerms = 16, maxQuestions = 256;

Sum add(Sum a, const Sum &b) {
  if (a.empty() || b.empty() || a.size() + b.size() > maxTerms)
    return {};
  a.append(b);
  return a;
}

Sum multiply(const Sum &a, const Sum &b) {
  Sum product;
  if (a.size() * b.size() <= maxTerms)
    for (const Term &left : a)
      for (const Term &right : b)
        product.emplace_back(left).append(right);
  return product;
}

/// The proofs for one access.
class Prover {
public:
  Prover(KernelSets &sets, const Access &access)
      : sets(sets), variable(access.variable),
        points(evaluatedInstances(sets, access.op).set & sets.assumptions()) {}

  bool staysBelow(Value index, AffineExpr extent) {
    Sum subscript = expand(index, 0);
    questions = 0;
    return isNeverNegative(subscript) &&
           isNeverNegative(add(add(expand(extent), constant(-1)),
                               multiply(subscript, constant(-1))));
  }

private:
  Sum constant(int64_t value) { return {{sets.constant(value)}}; }
  Sum expand(Value value, unsigned depth);
  Sum expand(AffineExpr extent);
  /// A new parameter that stands for a value which is only bounded.
  isl::PwAff addUnknown() { return sets.of(variable, ++unknowns); }
  isl::PwAff addUnknown(int64_t least, int64_t greatest);
  /// Null if `sum` has a product of two functions that are no constants.
  isl::PwAff toAffine(const Sum &sum);
  bool isNeverNegative(const Sum &sum);
  /// Whether that follows from writing `sum` as `quotient * factor + rest`.
  bool followsFromDividing(const Sum &sum, const isl::PwAff &factor);

  KernelSets &sets;
  VariableOp variable;
  isl::Set points;
  unsigned unknowns = 0, questions = 0;
};

} // namespace

isl::PwAff Prover::addUnknown(int64_t least, int64_t greatest) {
  isl::PwAff value = addUnknown();
  points = points & isl::le(sets.constant(least), value) &
           isl::le(value, sets.constant(greatest));
  return value;
}

Sum Prover::expand(Value value, unsigned depth) {
  using namespace arith;
  if (isl::PwAff function = sets.affine(value))
    return {{function}};
  Operation *op = value.getDefiningOp();
  if (!op || depth == maxDepth || unknowns > maxTerms)
    return {};
  auto operand = [&](unsigned position) {
    return expand(op->getOperand(position), depth + 1);
  };
  if (isa<IndexCastOp, IndexCastUIOp, ExtSIOp, ExtUIOp>(op)) {
    Type from = op->getOperand(0).getType();
    bool isSigned = isa<IndexCastOp, ExtSIOp>(op);
    if (from.isInteger() && from.getIntOrFloatBitWidth() < 32) {
      int64_t count = int64_t(1) << from.getIntOrFloatBitWidth();
      int64_t least = isSigned ? -count / 2 : 0;
      return {{addUnknown(least, least + count - 1)}};
    }
    if (isSigned && !from.isIndex() && value.getType().isIndex())
      return operand(0);
  }
  // Sums and products of other types may wrap around.
  if (value.getType().isIndex() && isa<AddIOp>(op))
    return add(operand(0), operand(1));
  if (value.getType().isIndex() && isa<SubIOp>(op))
    return add(operand(0), multiply(operand(1), constant(-1)));
  if (value.getType().isIndex() && isa<MulIOp>(op))
    return multiply(operand(0), operand(1));
  if (isa<MinSIOp, MaxSIOp>(op)) {
    isl::PwAff a = toAffine(operand(0)), b = toAffine(operand(1));
    if (a && b)
      return {{own((isa<MinSIOp>(op) ? isl_pw_aff_min : isl_pw_aff_max)(
          a.release(), b.release()))}};
  }
  if (isa<AndIOp>(op))
    for (Value mask : op->getOperands())
      if (int64_t bits = getConstantIntValue(mask).value_or(-1); bits >= 0)
        return {{addUnknown(0, bits)}};
  isl::PwAff unknown = addUnknown(), zero = sets.constant(0);
  if (isl::PwAff divisor =
          isa<ModOp>(op) ? sets.affine(op->getOperand(1)) : isl::PwAff())
    points = points & (isl::le(divisor, zero) |
                       (isl::le(zero, unknown) & isl::lt(unknown, divisor)));
  return {{unknown}};
}

Sum Prover::expand(AffineExpr extent) {
  if (isl::PwAff function = sets.affine(extent, variable.getParameters()))
    return {{function}};
  auto binary = cast<AffineBinaryOpExpr>(extent);
  Sum a = expand(binary.getLHS()), b = expand(binary.getRHS());
  if (extent.getKind() == AffineExprKind::Add)
    return add(a, b);
  return extent.getKind() == AffineExprKind::Mul ? multiply(a, b) : Sum();
}

isl::PwAff Prover::toAffine(const Sum &sum) {
  isl::PwAff total = sum.empty() ? isl::PwAff() : sets.constant(0);
  for (const Term &term : sum) {
    isl::PwAff product = sets.constant(1);
    for (const isl::PwAff &factor : term) {
      if (isl_pw_aff_is_cst(product.get()) != isl_bool_true &&
          isl_pw_aff_is_cst(factor.get()) != isl_bool_true)
        return {};
      product = own(isl_pw_aff_mul(product.release(), factor.copy()));
    }
    total = total + product;
  }
  return total;
}

bool Prover::isNeverNegative(const Sum &sum) {
  if (sum.empty() || ++questions > maxQuestions)
    return false;
  sets.getContext().renewBudget();
  if (isl::PwAff function = toAffine(sum)) {
    isl::Set negative = points & isl::lt(function, sets.constant(0));
    isl::Answer isSafe = isl::isEmpty(negative);
    if (isSafe == isl::Answer::No)
      isSafe = isl::isEmpty(withKnownFacts(sets, negative));
    return isSafe == isl::Answer::Yes;
  }
  const Term *product =
      llvm::find_if(sum, [&](const Term &term) { return !toAffine({term}); });
  return product != sum.end() &&
         llvm::any_of(llvm::reverse(*product), [&](const isl::PwAff &factor) {
           return isl_pw_aff_is_cst(factor.get()) == isl_bool_false &&
                  followsFromDividing(sum, factor);
         });
}

bool Prover::followsFromDividing(const Sum &sum, const isl::PwAff &factor) {
  Sum quotient, rest = constant(0);
  for (Term term : sum) {
    auto *same = llvm::find_if(term, [&](const isl::PwAff &other) {
      return isl_pw_aff_plain_is_equal(other.get(), factor.get()) ==
             isl_bool_true;
    });
    bool hasFactor = same != term.end();
    if (hasFactor)
      term.erase(same);
    (hasFactor ? quotient : rest).push_back(term);
  }
  if (!isNeverNegative({{factor}}))
    return false;
  if (isNeverNegative(add(quotient, constant(-1))))
    return isNeverNegative(add(rest, {{factor}}));
  return isNeverNegative(quotient) && isNeverNegative(rest);
}

/// Whether constants decide it.
static bool isVisiblyBelow(Value index, AffineExpr extent) {
  std::optional<int64_t> fixed = getConstantIntValue(index);
  auto limit = dyn_cast<AffineConstantExpr>(extent);
  return fixed && limit && *fixed >= 0 && *fixed < limit.getValue();
}

namespace {

/// Keeps the latest answers for one variable, which mostly serve the next.
class Answers {
public:
  explicit Answers(KernelSets &sets) : sets(sets) {}

  bool staysBelow(const Access &access, unsigned axis, AffineExpr extent) {
    constexpr size_t latest = 8;
    InstructionOp instruction = access.instruction;
    Value index = access.indices[axis];
    bool isUnconditional = access.op->getBlock() == instruction.getBody() &&
                           !instruction.getCondition();
    // A temporary may be known in one instruction and not in another.
    for (Entry entry : ArrayRef(entries).take_back(latest))
      if (isUnconditional && extent == entry.extent &&
          instruction.getWithin() == entry.instruction.getWithin() &&
          areEquivalent(index, entry.index) &&
          (!entry.answer || !readsTemporary(index)))
        return entry.answer;
    bool answer = Prover(sets, access).staysBelow(index, extent);
    if (isUnconditional)
      entries.push_back({instruction, index, extent, answer});
    return answer;
  }

private:
  struct Entry {
    InstructionOp instruction;
    Value index;
    AffineExpr extent;
    bool answer;
  };

  static bool readsTemporary(Value index) {
    return llvm::any_of(expressionOps(index), [](Operation *op) {
      auto load = dyn_cast<LoadOp>(op);
      return op->getNumRegions() ||
             (load && load.getVariableOp().isTemporary());
    });
  }

  KernelSets &sets;
  SmallVector<Entry> entries;
};

} // namespace

template <typename AccessOp>
static void judge(AccessOp op, Answers &answers, UnprovedAccesses &unproved) {
  VariableOp variable = op.getVariableOp();
  Access access = {op, op->template getParentOfType<InstructionOp>(), variable,
                   op.getIndices(), op->hasAttr("linear")};
  if (!access.instruction)
    return;
  for (auto [axis, index, extent] : llvm::enumerate(
           access.indices, getSubscriptLimits(variable, access.isLinear)))
    if (axis == 0 && variable.getUnsized()
            ? !access.instruction.getParentOp().skipsCheck("lengths")
            : !isVisiblyBelow(index, extent) &&
                  !answers.staysBelow(access, axis, extent))
      unproved[op].push_back(axis);
}

UnprovedAccesses findUnprovedAccesses(KernelOp kernel) {
  UnprovedAccesses unproved;
  if (kernel.skipsCheck("bounds"))
    return unproved;
  KernelSets sets(kernel, KernelSets::ByCases);
  FrozenSets frozen(sets);
  for (VariableOp variable : kernel.getOps<VariableOp>()) {
    if (variable.getRank() == 0)
      continue;
    Answers answers(sets);
    for (Operation *user : variable->getUsers()) {
      if (auto load = dyn_cast<LoadOp>(user))
        judge(load, answers, unproved);
      else if (auto store = dyn_cast<StoreOp>(user))
        judge(store, answers, unproved);
      else if (auto part = dyn_cast<SubarrayOp>(user))
        judge(part, answers, unproved);
    }
  }
  return unproved;
}

} // namespace mlir::loopy
