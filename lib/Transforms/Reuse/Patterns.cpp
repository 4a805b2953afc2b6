// Footprints that the user spells out, such as `u[e, :, :]` or `f(i + 1)`.

#include "Patterns.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"

namespace mlir::loopy {

using knl::Expr;

/// Copies of the array's handle from this number on run through its slices.
static constexpr unsigned firstSliceCopy = 300;

/// The terms of `subscript` in the parts of the iname `name`, such as
/// `name_outer` and `name_inner`, scaled so that the finest has the factor 1.
static isl::PwAff partsIn(KernelSets &sets, const isl::Aff &subscript,
                          StringRef name) {
  SmallVector<std::pair<Value, int64_t>> parts;
  for (int at : llvm::seq(isl_aff_dim(subscript.get(), isl_dim_param))) {
    isl::Space space = isl::own(isl_aff_get_domain_space(subscript.get()));
    Value value = KernelSets::valueOf(
        isl::own(isl_space_get_dim_id(space.get(), isl_dim_param, at)));
    std::optional<int64_t> factor = isl::toInteger(isl::own(
        isl_aff_get_coefficient_val(subscript.get(), isl_dim_param, at)));
    if (factor.value_or(0) && asIname(value) &&
        nameOf(value).starts_with(name.str() + "_"))
      parts.emplace_back(value, *factor);
  }
  if (parts.empty())
    return {};
  int64_t unit = llvm::min_element(parts, [](auto &a, auto &b) {
                   return std::abs(a.second) < std::abs(b.second);
                 })->second;
  isl::PwAff sum = sets.constant(0);
  for (auto [iname, factor] : parts)
    sum = sum + sets.of(iname) * (factor / unit);
  return sum;
}

/// What the kernel's subscripts have in the place of the iname `name`, or null.
Value PatternReader::formerIname(StringRef name) {
  OpBuilder builder(sets.getKernel().getContext());
  builder.setInsertionPointToEnd(&scratch);
  for (const Reference &use : uses)
    for (const Subscript &subscript : use.subscripts)
      for (auto &[where, aff] : isl::pieces(subscript.affine))
        if (isl::PwAff value = partsIn(sets, aff, name))
          return buildFunction(builder, sets.getKernel().getLoc(), value,
                               sets.universe());
  return {};
}

Value PatternReader::build(const knl::Source &source, const Expr &expr) {
  knl::ExpressionBuilder expressions(sets.getKernel(), source);
  for (SmallVector<const Expr *> pending = {&expr}; !pending.empty();) {
    const Expr &next = *pending.pop_back_val();
    llvm::append_range(pending, llvm::make_pointer_range(next.operands));
    if (next.is(Expr::Kind::Name) && !names.isTaken(next.text))
      if (Value value = formerIname(next.text))
        expressions.bind(next.text, value);
  }
  OpBuilder builder(sets.getKernel().getContext());
  builder.setInsertionPointToEnd(&scratch);
  return expressions.build(builder, expr, builder.getIndexType());
}

FailureOr<Subscript> PatternReader::readSubscript(const knl::Source &source,
                                                  const Expr &expr) {
  Value value = build(source, expr);
  if (!value)
    return failure();
  if (std::optional<Subscript> subscript = Subscript::of(sets, value, sweep))
    return *subscript;
  return source.error(expr.text)
         << "the footprint '" << source.getText().str() << "' is not affine";
}

LogicalResult PatternReader::readSlice(const knl::Source &source,
                                       const Expr &slice,
                                       Reference &reference) {
  unsigned axis = reference.subscripts.size();
  Layout layout = array.getLayout();
  isl::PwAff ends[] = {sets.constant(0), {}};
  if (axis != 0 || !layout.unsized)
    ends[1] = sets.affine(layout.extents[axis], layout.parameters);
  for (auto [end, expr] : llvm::zip(ends, slice.operands)) {
    if (expr.is(Expr::Kind::Omitted))
      continue;
    Value value = build(source, expr);
    if (!value)
      return failure();
    end = sets.affine(value);
  }
  if (!ends[0] || !ends[1])
    return source.error(slice.text) << "the slice of axis " << axis << " of '"
                                    << array.getName() << "' has no affine end";
  isl::PwAff element = sets.of(array, firstSliceCopy + axis);
  reference.instances.set = reference.instances.set &
                            isl::le(ends[0], element) &
                            isl::lt(element, ends[1]);
  reference.subscripts.push_back({element});
  return success();
}

FailureOr<Reference> PatternReader::read(const Pattern &pattern,
                                         ArrayRef<Reference> own) {
  uses = own;
  Reference reference;
  reference.instances = {sets.universe(), false};
  for (const Expr &expr : pattern.operands) {
    if (array && expr.is(Expr::Kind::Slice)) {
      if (failed(readSlice(*pattern.source, expr, reference)))
        return failure();
      continue;
    }
    FailureOr<Subscript> subscript = readSubscript(*pattern.source, expr);
    if (failed(subscript))
      return failure();
    reference.subscripts.push_back(*subscript);
  }
  SetVector<Value> inames = reference.getSubscriptInames();
  for (const isl::Id &id : isl::usedParameters(reference.instances.set))
    if (Value value = KernelSets::valueOf(id); asIname(value))
      inames.insert(value);
  reference.inames.assign(inames.begin(), inames.end());
  return reference;
}

} // namespace mlir::loopy
