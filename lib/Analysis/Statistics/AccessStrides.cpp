// How the element that an access touches moves along the hardware axes.

#include "AccessStrides.h"
#include "LoopyDialect/Polyhedral/Extrema.h"
#include "mlir/IR/Matchers.h"

#include <set>

namespace mlir::loopy {

using isl::own;

/// A larger subscript is not taken apart further.
static constexpr unsigned maxDepth = 200, maxTerms = 64;
static constexpr int64_t numBanks = 32, bankBytes = 4;
/// A wider sub-group is judged by this many of its work-items.
static constexpr unsigned maxLanes = 256;

/// Appends the values that `value` is computed from. A private variable stands
/// for all that is stored in it, and a loop for the data that bounds it.
static void appendInputs(KernelSets &sets, Value value,
                         SmallVectorImpl<Value> &inputs) {
  if (asIname(value)) {
    llvm::append_range(inputs, sets.dataParameters(value));
  } else if (VariableOp variable = asVariable(value)) {
    if (variable.getEffectiveSpace() != AddressSpace::Private)
      return;
    for (Operation *user : variable->getUsers())
      if (auto store = dyn_cast<StoreOp>(user)) {
        llvm::append_range(inputs, store->getOperands());
        if (Value condition = store.getParentOp().getCondition())
          inputs.push_back(condition);
      }
  } else if (Operation *op = value.getDefiningOp()) {
    op->walk([&](Operation *part) {
      llvm::append_range(inputs, part->getOperands());
    });
  }
}

const AccessStrides::Axes &AccessStrides::getAxes(Value root) {
  Axes found;
  DenseSet<Value> seen;
  SmallVector<Value> pending = {root};
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (!seen.insert(value).second)
      continue;
    if (auto known = axes.find(value); known != axes.end())
      found.insert_range(known->second);
    else if (InameOp iname = asIname(value); iname && iname.isHardware())
      found.insert(iname.getTagAttr());
    else
      appendInputs(points.getSets(), value, pending);
  }
  return axes[root] = found;
}

/// Sums and products are followed, so that `i*n + j` has a stride too. Anything
/// else but constants and scalar arguments becomes a variable of the
/// polynomial.
Formula AccessStrides::toPolynomial(Value value, unsigned depth) {
  if (auto known = polynomials.find(value); known != polynomials.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  auto operand = [&](unsigned i) {
    return toPolynomial(op->getOperand(i), depth + 1);
  };
  auto load = dyn_cast_or_null<LoadOp>(op);
  std::optional<Formula> result;
  if (APInt literal; matchPattern(value, m_ConstantInt(&literal)))
    result = Formula(BigInt(literal));
  else if (load && load.getVariableOp().isScalarArgument())
    result = points.getParameter(load.getVariable());
  else if (!op || depth > maxDepth)
    result = std::nullopt;
  else if (isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp>(op))
    result = operand(0);
  else if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op)) {
    Formula lhs = operand(0), rhs = operand(1);
    result = isa<arith::MulIOp>(op)   ? lhs * rhs
             : isa<arith::AddIOp>(op) ? lhs + rhs
                                      : lhs - rhs;
  }
  if (!result || result->getTerms().size() > maxTerms ||
      result->getDegree() > maxTerms) {
    Atom leaf = Atom::variable(leaves.size());
    leaves.emplace(leaf, value);
    result = leaf;
  }
  return polynomials[value] = *result;
}

/// Asks isl, which knows the domain: `(8*o + i) % 8` has slope 1 in `i` if
/// `0 <= i < 8`.
std::optional<Formula> AccessStrides::getConstantSlope(const Access &access,
                                                       Value index,
                                                       Value iname) {
  KernelSets &sets = points.getSets();
  isl::PwAff function = sets.affine(index);
  if (!function)
    return std::nullopt;
  // Copy 1 of the iname is the neighbour; 2 and 3 are the two subscripts.
  isl::Set domain = sets.instances(access.getInames()) & sets.assumptions();
  auto evaluated = [&](unsigned copy) {
    return domain & isl::eq(sets.of(iname, copy), function);
  };
  isl::Set slopes = isl::toDimensions(
      evaluated(2) & sets.rename(evaluated(3), iname, 1) &
          isl::eq(sets.of(iname, 1), sets.of(iname) + sets.constant(1)) &
          isl::eq(sets.of(iname, 4), sets.of(iname, 3) - sets.of(iname, 2)),
      sets.id(iname, 4));
  if (isl::isEmpty(slopes) == isl::Answer::Yes)
    return Formula();
  auto least = isl::toInteger(isl::least(slopes));
  auto greatest = isl::toInteger(isl::greatest(slopes));
  if (!least || least != greatest)
    return std::nullopt;
  return Formula(*least);
}

/// The change of `index` when `iname` grows by one, if it is always the same.
std::optional<Formula> AccessStrides::getSlope(const Access &access,
                                               Value index, Value iname) {
  Formula polynomial = toPolynomial(index);
  TagAttr tag = asIname(iname).getTagAttr();
  if (polynomial.find([&](const Atom &atom) {
        return atom.dependsOnVariable() && leaves.at(atom) != iname &&
               getAxes(leaves.at(atom)).contains(tag);
      }))
    return getConstantSlope(access, index, iname);
  Atom variable = *toPolynomial(iname).getAtom();
  Formula slope =
      polynomial.replace(variable, Formula(variable) + 1) - polynomial;
  if (slope.find([](const Atom &atom) { return atom.dependsOnVariable(); }))
    return std::nullopt;
  return slope;
}

Strides AccessStrides::get(const Access &access, TagKind kind) {
  Layout layout = VariableOp(access.variable).getLayout();
  SmallVector<AffineExpr> steps = layout.getStrides();
  Strides strides;
  for (Value iname : access.getInames()) {
    if (!asIname(iname).hasTag(kind))
      continue;
    std::optional<Formula> stride = Formula();
    for (auto [axis, index] : llvm::enumerate(access.indices)) {
      std::optional<Formula> slope = getSlope(access, index, iname);
      if (slope && slope->isZero())
        continue;
      std::optional<Formula> step =
          access.isLinear ? Formula(1) : points.toFormula(steps[axis], layout);
      if (stride && slope && step)
        *stride += *slope * *step;
      else
        stride.reset();
    }
    if (!stride || !stride->isZero())
      strides[asIname(iname).getTagAttr().getNumber()] = stride;
  }
  return strides;
}

unsigned countBankConflictWays(const Strides &strides,
                               const Executions::Extents &groupShape,
                               unsigned elementBytes, unsigned subgroupSize) {
  std::set<BigInt> words;
  for (int64_t lane = 0; lane < std::min(subgroupSize, maxLanes); ++lane) {
    BigInt rest(lane), element(0);
    for (const auto &[axis, extent] : groupShape) {
      BigInt length = std::max(
          extent.value.getInteger().value_or(BigInt(maxLanes)), BigInt(1));
      if (auto stride = strides.find(axis); stride != strides.end()) {
        if (!stride->second || !stride->second->getInteger())
          return 1;
        element += rest % length * *stride->second->getInteger();
      }
      rest /= length;
    }
    for (int64_t byte = 0; rest == 0 && byte < elementBytes; byte += bankBytes)
      words.insert(floorDiv(element * elementBytes + byte, BigInt(bankBytes)));
  }
  std::array<unsigned, numBanks> wordsInBank = {};
  for (const BigInt &word : words)
    ++wordsInBank[static_cast<int64_t>(mod(word, BigInt(numBanks)))];
  return llvm::divideCeil(*llvm::max_element(wordsInBank),
                          llvm::divideCeil(words.size(), numBanks));
}

} // namespace mlir::loopy
