// Integer expressions and conditions as isl functions and sets.

#include "LoopyDialect/Analysis/FrozenSets.h"
#include "LoopyDialect/Analysis/KernelSets.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Polyhedral/Extrema.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy {

using isl::own;

/// A deeper expression, or one of more pieces, counts as not affine.
static constexpr unsigned maxDepth = 200, maxPieces = 32;
/// Up to so many tests are combined as they are written.
static constexpr unsigned maxShortChain = 6;

StoreOp KernelSets::soleStore(VariableOp variable, ValueRange inames) {
  auto [entry, isNew] = soleStores.try_emplace(variable);
  if (isNew && variable.isTemporary() && variable.getRank() == 0 &&
      !variable.getBaseStorage()) {
    // A pass may hold the body of an instruction outside the kernel.
    auto writers =
        llvm::filter_to_vector(variable->getUsers(), [](Operation *user) {
          return isa<StoreOp, SubarrayOp>(user) && user->getParentOp();
        });
    if (writers.size() == 1)
      entry->second = dyn_cast<StoreOp>(writers[0]);
  }
  StoreOp store = entry->second;
  if (!store)
    return {};
  auto writer = cast<InstructionOp>(store->getParentOp());
  auto isShared = [&](Value iname) {
    return llvm::is_contained(inames, iname);
  };
  return !writer.getCondition() && llvm::all_of(writer.getWithin(), isShared)
             ? store
             : StoreOp();
}

Value KernelSets::forwardedValue(LoadOp load) {
  auto reader = load->getParentOfType<InstructionOp>();
  StoreOp store = soleStore(load.getVariableOp(), enclosingInames(load));
  if (!reader || !store ||
      !getOrder().precedes(cast<InstructionOp>(store->getParentOp()), reader))
    return {};
  return store.getValue();
}

isl::PwAff KernelSets::affine(Value value) {
  if (!value.getType().isIntOrIndex() || !value.getDefiningOp() ||
      depth > maxDepth)
    return {};
  if (depth == 0)
    context.renewBudget();
  if (auto known = knownValues.find(value); known != knownValues.end())
    return known->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  isl::PwAff function = translate(value);
  if (function && isl_pw_aff_n_piece(function.get()) > int(maxPieces))
    function = {};
  knownValues[value] = function;
  // Ops come and go between queries, so only one query shares its results.
  if (depth == 1 && !FrozenSets::findMemo(*this))
    knownValues.shrink_and_clear();
  return function;
}

static isl::PwAff multiply(const isl::PwAff &a, const isl::PwAff &b) {
  // A literal, which leaves the other's domain and parameters as they are.
  for (auto [factor, other] : {std::tie(a, b), std::tie(b, a)})
    if (isl_pw_aff_dim(factor.get(), isl_dim_param) == 0 &&
        isl_pw_aff_isa_aff(factor.get()) == isl_bool_true)
      if (std::optional<int64_t> literal = isl::toInteger(factor))
        return other * *literal;
  if (isl_pw_aff_is_cst(a.get()) != isl_bool_true &&
      isl_pw_aff_is_cst(b.get()) != isl_bool_true)
    return {};
  return own(isl_pw_aff_mul(a.copy(), b.copy()));
}

static isl::PwAff divide(const isl::PwAff &a, const isl::PwAff &b) {
  std::optional<int64_t> divisor = isl::toInteger(b);
  return divisor && *divisor ? isl::floorDiv(a, *divisor) : isl::PwAff();
}

static isl::PwAff modulo(const isl::PwAff &a, const isl::PwAff &b) {
  return a - multiply(divide(a, b), b);
}

static isl::PwAff choose(const Condition &condition, const isl::PwAff &a,
                         const isl::PwAff &b) {
  if (!condition.isExact)
    return {};
  return own(isl_pw_aff_union_add(
      isl_pw_aff_intersect_params(a.copy(), condition.whenTrue.copy()),
      isl_pw_aff_intersect_params(b.copy(), condition.whenFalse.copy())));
}

/// The condition and the two values of a `select` or a conditional.
static SmallVector<Value, 3> choiceOperands(Value value) {
  if (auto select = value.getDefiningOp<arith::SelectOp>())
    return select->getOperands();
  auto choice = value.getDefiningOp<scf::IfOp>();
  if (!choice)
    return {};
  unsigned position = cast<OpResult>(value).getResultNumber();
  return {choice.getCondition(), choice.thenYield().getOperand(position),
          choice.elseYield().getOperand(position)};
}

isl::PwAff KernelSets::translate(Value value) {
  using namespace arith;
  Operation *op = value.getDefiningOp();
  if (isa<InameOp>(op))
    return of(value);
  if (value.getType().isInteger(1))
    return {};
  if (APInt literal; matchPattern(value, m_ConstantInt(&literal)))
    return constant(literal.getSExtValue());
  if (auto load = dyn_cast<LoadOp>(op)) {
    VariableOp variable = load.getVariableOp();
    if (variable.getDtype().isUnsignedInteger())
      return {};
    if (variable.isScalarArgument())
      return of(variable);
    Value stored = forwardedValue(load);
    return stored ? affine(stored) : isl::PwAff();
  }
  // Arithmetic in narrower types is meant to wrap around.
  if (value.getType().isInteger() &&
      value.getType().getIntOrFloatBitWidth() < 32)
    return {};
  if (auto choice = choiceOperands(value); !choice.empty())
    return choose(condition(choice[0]), affine(choice[1]), affine(choice[2]));
  if (isa<IndexCastOp, ExtSIOp, TruncIOp>(op))
    return affine(op->getOperand(0));
  if (isa<IndexCastUIOp, ExtUIOp>(op)) {
    if (op->getOperand(0).getType().isInteger(1))
      return choose(condition(op->getOperand(0)), constant(1), constant(0));
    auto load = op->getOperand(0).getDefiningOp<LoadOp>();
    bool isParameter = load && load.getVariableOp().isScalarArgument() &&
                       load.getVariableOp().getDtype().isUnsignedInteger();
    return isParameter ? of(load.getVariable()) : isl::PwAff();
  }
  if (isa<math::AbsIOp>(op)) {
    isl::PwAff a = affine(op->getOperand(0));
    return own(isl_pw_aff_max(a.copy(), (a * -1).release()));
  }
  if (!isa<AddIOp, SubIOp, MulIOp, FloorDivSIOp, CeilDivSIOp, DivSIOp, RemSIOp,
           ModOp, MinSIOp, MaxSIOp, ShLIOp, ShRSIOp>(op))
    return {};
  isl::PwAff a = affine(op->getOperand(0));
  isl::PwAff b = a ? affine(op->getOperand(1)) : isl::PwAff();
  if (!b)
    return {};
  isl::PwAff result = combine(op, a, b);
  return result || precision == Plain ? result : combineByCases(op, a, b);
}

/// With `0 <= s < 3`, `i << s` is `i` where `s = 0`, `2i` where `s = 1` and
/// `4i` where `s = 2`. With `0 <= i < n`, `(i + 1) % n` is `i + 1` below `n`,
/// and `i + 1 - n` from there on.
isl::PwAff KernelSets::combineByCases(Operation *op, const isl::PwAff &a,
                                      const isl::PwAff &b) {
  isl::Set points = withoutData(instances(enclosingInames(op))) & assumptions();
  isl::PwAff result;
  auto add = [&](const isl::Set &where, isl::PwAff value) {
    value = own(isl_pw_aff_intersect_params(value.release(), where.copy()));
    result = result
                 ? own(isl_pw_aff_union_add(result.release(), value.release()))
                 : value;
    return bool(value);
  };
  auto enumerate = [&](const isl::PwAff &few, const isl::PwAff &other) {
    if (llvm::any_of(isl::usedParameters(few), [](const isl::Id &id) {
          return valueOf(id).getDefiningOp()->hasAttr(independentMark);
        }))
      return false;
    // Each case of a product with a size has divisions of its own.
    bool hasSizes =
        llvm::any_of(isl::usedParameters(other),
                     [](const isl::Id &id) { return asVariable(valueOf(id)); });
    isl::Set values = own(isl_set_from_pw_aff(few.copy())) & points;
    auto first = isl::toInteger(isl::least(values));
    auto last = isl::toInteger(isl::greatest(values));
    if (!first || !last ||
        uint64_t(*last) - *first >= (hasSizes ? maxPieces / 4 : maxPieces))
      return false;
    return llvm::all_of(llvm::seq_inclusive(*first, *last), [&](int64_t value) {
      return add(isl::eq(few, constant(value)),
                 combine(op, other, constant(value)));
    });
  };
  if (enumerate(b, a) || (isa<arith::MulIOp>(op) && enumerate(a, b)))
    return result;
  result = {};
  if (isa<ModOp>(op) &&
      isl::isSubset(points, isl::le(b * -1, a) & isl::lt(a, b * 2)) ==
          isl::Answer::Yes)
    for (int64_t turns : {-1, 0, 1})
      add(isl::le(b * turns, a) & isl::lt(a, b * (turns + 1)), a - b * turns);
  return result;
}

isl::PwAff KernelSets::combine(Operation *op, const isl::PwAff &a,
                               const isl::PwAff &b) {
  using namespace arith;
  std::optional<int64_t> literal = isl::toInteger(b);
  if (isa<AddIOp, SubIOp>(op))
    return isa<AddIOp>(op) ? a + b : a - b;
  if (isa<MulIOp>(op))
    return multiply(a, b);
  if (isa<MinSIOp, MaxSIOp>(op))
    return own((isa<MinSIOp>(op) ? isl_pw_aff_min : isl_pw_aff_max)(a.copy(),
                                                                    b.copy()));
  if (isa<FloorDivSIOp, ModOp>(op))
    return isa<ModOp>(op) ? modulo(a, b) : divide(a, b);
  if (isa<CeilDivSIOp>(op))
    return divide(a * -1, b) * -1;
  if (!literal || *literal < 0)
    return {};
  if (isa<DivSIOp, RemSIOp>(op))
    return !*literal
               ? isl::PwAff()
               : own((isa<DivSIOp>(op) ? isl_pw_aff_tdiv_q : isl_pw_aff_tdiv_r)(
                     a.copy(), b.copy()));
  if (*literal > 30)
    return {};
  return isa<ShLIOp>(op) ? a * (1 << *literal)
                         : isl::floorDiv(a, 1 << *literal);
}

isl::PwAff KernelSets::affine(AffineExpr expression, ValueRange parameters) {
  if (auto literal = dyn_cast<AffineConstantExpr>(expression))
    return constant(literal.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return of(parameters[symbol.getPosition()]);
  auto binary = cast<AffineBinaryOpExpr>(expression);
  isl::PwAff a = affine(binary.getLHS(), parameters);
  isl::PwAff b = affine(binary.getRHS(), parameters);
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return multiply(a, b);
  case AffineExprKind::Mod:
    return modulo(a, b);
  case AffineExprKind::FloorDiv:
    return divide(a, b);
  default:
    return divide(a * -1, b) * -1;
  }
}

/// In few pieces, or null.
static Condition simplify(Condition condition) {
  for (isl::Set *side : {&condition.whenTrue, &condition.whenFalse}) {
    if (*side && isl_set_n_basic_set(side->get()) > 1)
      *side = isl::coalesce(*side);
    if (!*side || isl_set_n_basic_set(side->get()) > int(maxPieces))
      return {};
  }
  return condition;
}

Condition KernelSets::condition(Value value) {
  if (depth == 0)
    context.renewBudget();
  FrozenSets::Memo *memo = FrozenSets::findMemo(*this);
  if (Condition known = memo ? memo->conditions.lookup(value) : Condition();
      known.whenTrue)
    return known;
  Condition result;
  if (depth <= maxDepth && value.getDefiningOp()) {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    result = translateCondition(value);
    if (depth == 1 && !memo)
      knownValues.shrink_and_clear();
  }
  // A comparison has done this for itself.
  if (!value.getDefiningOp<arith::CmpIOp>())
    result = simplify(result);
  if (!result.whenTrue || !result.whenFalse)
    return {universe(), universe(), false};
  if (memo)
    memo->conditions[value] = result;
  return result;
}

static Condition compare(arith::CmpIPredicate predicate, const isl::PwAff &a,
                         const isl::PwAff &b) {
  using arith::CmpIPredicate;
  switch (predicate) {
  case CmpIPredicate::eq:
    return {isl::eq(a, b), isl::ne(a, b), true};
  case CmpIPredicate::ne:
    return {isl::ne(a, b), isl::eq(a, b), true};
  case CmpIPredicate::slt:
    return {isl::lt(a, b), isl::le(b, a), true};
  case CmpIPredicate::sle:
    return {isl::le(a, b), isl::lt(b, a), true};
  case CmpIPredicate::sgt:
    return compare(CmpIPredicate::slt, b, a);
  case CmpIPredicate::sge:
    return compare(CmpIPredicate::sle, b, a);
  default:
    return {};
  }
}

static Condition choose(const Condition &test, const Condition &a,
                        const Condition &b) {
  return {(test.whenTrue & a.whenTrue) | (test.whenFalse & b.whenTrue),
          (test.whenTrue & a.whenFalse) | (test.whenFalse & b.whenFalse),
          test.isExact && a.isExact && b.isExact};
}

static Condition translateComparison(KernelSets &sets,
                                     arith::CmpIOp comparison) {
  FrozenSets::Memo *memo = FrozenSets::findMemo(sets);
  std::tuple<Value, Value, unsigned> key(comparison.getLhs(),
                                         comparison.getRhs(),
                                         unsigned(comparison.getPredicate()));
  if (Condition known = memo ? memo->comparisons.lookup(key) : Condition();
      known.whenTrue)
    return known;
  isl::PwAff a = sets.affine(comparison.getLhs()),
             b = sets.affine(comparison.getRhs());
  Condition result =
      a && b ? simplify(compare(comparison.getPredicate(), a, b)) : Condition();
  if (memo)
    memo->comparisons[key] = result;
  return result;
}

/// The tests, each with a truth value, that together say that `value` has the
/// truth value `isTrue`.
static SmallVector<std::pair<Value, bool>> findLiterals(Value value,
                                                        bool isTrue) {
  SmallVector<std::pair<Value, bool>> literals, pending = {{value, isTrue}};
  llvm::SmallDenseSet<std::pair<Value, unsigned>> seen;
  while (!pending.empty()) {
    auto [test, holds] = pending.pop_back_val();
    Operation *op = test.getDefiningOp();
    if (!seen.insert({test, holds}).second)
      continue;
    if (holds ? isa_and_present<arith::AndIOp>(op)
              : isa_and_present<arith::OrIOp>(op))
      for (Value operand : llvm::reverse(op->getOperands()))
        pending.emplace_back(operand, holds);
    else if (isa_and_present<arith::XOrIOp>(op) &&
             matchPattern(op->getOperand(1), m_One()))
      pending.emplace_back(op->getOperand(0), !holds);
    else
      literals.emplace_back(test, holds);
  }
  return literals;
}

/// A long conjunction, such as the predicate of a late `elif`. Its convex tests
/// come first, as they mostly leave little for the others to cut to pieces.
static Condition translateChain(KernelSets &sets,
                                ArrayRef<std::pair<Value, bool>> literals) {
  SmallVector<isl::Set> parts;
  bool isExact = true;
  for (auto [test, holds] : literals) {
    Condition part = sets.condition(test);
    parts.push_back(holds ? part.whenTrue : part.whenFalse);
    isExact &= part.isExact;
  }
  auto countPieces = [](const isl::Set &set) {
    return isl_set_n_basic_set(set.get());
  };
  llvm::stable_sort(parts, [&](const isl::Set &a, const isl::Set &b) {
    return countPieces(a) < countPieces(b);
  });
  isl::Set all = sets.universe();
  for (const isl::Set &part : parts) {
    isl::Set next = all & part;
    if (countPieces(next) > int(maxPieces))
      next = isl::coalesce(next);
    if (!next || countPieces(next) > int(maxPieces))
      return {all, sets.universe(), false};
    all = next;
  }
  if (!isExact)
    return {all, sets.universe(), false};
  Condition exact = simplify({all, sets.universe() - all, true});
  return exact.whenTrue ? exact : Condition{all, sets.universe(), false};
}

Condition KernelSets::translateCondition(Value value) {
  Operation *op = value.getDefiningOp();
  if (APInt literal; matchPattern(value, m_ConstantInt(&literal)))
    return literal.isZero() ? Condition{nothing(), universe(), true}
                            : Condition{universe(), nothing(), true};
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return translateComparison(*this, comparison);
  if (auto load = dyn_cast<LoadOp>(op)) {
    Value stored = forwardedValue(load);
    return stored ? condition(stored) : Condition();
  }
  if (auto choice = choiceOperands(value); !choice.empty())
    return choose(condition(choice[0]), condition(choice[1]),
                  condition(choice[2]));
  if (!isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return {};
  bool isConjunction = isa<arith::AndIOp>(op);
  if (auto literals = findLiterals(value, isConjunction);
      literals.size() > maxShortChain) {
    Condition chain = translateChain(*this, literals);
    if (!isConjunction)
      std::swap(chain.whenTrue, chain.whenFalse);
    return chain;
  }
  Condition a = condition(op->getOperand(0)), b = condition(op->getOperand(1));
  if (isa<arith::XOrIOp>(op))
    return choose(a, {b.whenFalse, b.whenTrue, b.isExact}, b);
  bool isExact = a.isExact && b.isExact;
  if (isa<arith::AndIOp>(op))
    return {a.whenTrue & b.whenTrue, a.whenFalse | b.whenFalse, isExact};
  return {a.whenTrue | b.whenTrue, a.whenFalse & b.whenFalse, isExact};
}

} // namespace mlir::loopy
