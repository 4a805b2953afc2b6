// The subscripts and instances of one access or rule use.

#include "Footprint.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

Value Subscript::build(OpBuilder &builder, Location loc, Type type,
                       const isl::Set &known) const {
  bool isZero = isl::toInteger(affine) == 0;
  if (isZero && offset.size() == 1 && !offset[0].isNegated &&
      offset[0].value.getType() == type)
    return cloneExpression(builder, offset[0].value);
  Type index = builder.getIndexType();
  SmallVector<Term> terms;
  for (auto [value, isNegated] : offset)
    terms.push_back({convert(builder, loc, cloneExpression(builder, value),
                             dtypeOf(value), index),
                     isNegated});
  if (!isZero) {
    terms.push_back({buildFunction(builder, loc, affine, known)});
    if (!terms.back().value)
      return {};
  }
  return convert(builder, loc, buildSum(builder, loc, index, terms), index,
                 type);
}

/// Whether `value` uses a swept iname, or a scalar that is written in its loop.
static bool varies(Value value, ValueRange sweep) {
  SetVector<Value> inames = freeInames(value);
  walkExpression(value, [&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op); load && load.getIndices().empty())
      for (InstructionOp writer : writersOf(load.getVariable()))
        inames.insert_range(writer.getWithin());
  });
  return llvm::any_of(sweep, [&](Value v) { return inames.contains(v); });
}

std::optional<Subscript> Subscript::of(KernelSets &sets, Value value,
                                       ValueRange sweep) {
  if (isl::PwAff whole = sets.affine(value))
    return Subscript{whole};
  Subscript result = {sets.constant(0)};
  Value sum = withoutIndexCasts(value);
  bool wraps = !sum.getType().isIndex() && !sum.getType().isInteger(32) &&
               !sum.getType().isInteger(64);
  for (Term term : wraps ? SmallVector<Term>{{value}} : termsOf(sum)) {
    if (isl::PwAff part = sets.affine(term.value))
      result.affine = result.affine + part * (term.isNegated ? -1 : 1);
    else if (varies(term.value, sweep))
      return std::nullopt;
    else
      result.offset.push_back(term);
  }
  return result;
}

static bool isConditional(Operation *op) {
  return op->getParentOfType<scf::IfOp>() ||
         op->getParentOfType<InstructionOp>().getCondition();
}

std::optional<Reference> Reference::of(KernelSets &sets, Operation *op,
                                       ValueRange subscripts,
                                       ValueRange sweep) {
  Reference result = {op, enclosingInames(op), evaluatedInstances(sets, op)};
  // Bounds that are read from data stay, since they may be fixed in the sweep.
  if (!sets.dataParameters(result.inames).empty())
    result.instances = {result.instances.set & sets.instances(result.inames),
                        !isConditional(op)};
  for (Value value : subscripts) {
    std::optional<Subscript> subscript = Subscript::of(sets, value, sweep);
    if (!subscript)
      return std::nullopt;
    result.subscripts.push_back(*subscript);
  }
  return result;
}

SetVector<Value> Reference::getSubscriptInames() const {
  SetVector<Value> used;
  for (const Subscript &subscript : subscripts) {
    for (const isl::Id &id : isl::usedParameters(subscript.affine))
      if (Value value = KernelSets::valueOf(id); asIname(value))
        used.insert(value);
    for (const Term &term : subscript.offset)
      used.insert_range(freeInames(term.value));
  }
  return used;
}

bool Reference::hasSameOffsets(const Reference &other) const {
  auto sameTerm = [](const Term &a, const Term &b) {
    return a.isNegated == b.isNegated && areAlike(a.value, b.value);
  };
  return llvm::equal(subscripts, other.subscripts,
                     [&](const Subscript &a, const Subscript &b) {
                       return llvm::equal(a.offset, b.offset, sameTerm);
                     });
}

} // namespace mlir::loopy
