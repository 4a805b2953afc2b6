// The set attribute's canonical form, and its conversions to upstream's sets.

#include "LoopyDialect/Dialect/Sets.h"
#include "LoopyDialect/Polyhedral/ThreadContext.h"
#include "mlir/Analysis/Presburger/PresburgerRelation.h"
#include "mlir/IR/IntegerSet.h"
#include "llvm/ADT/StringExtras.h"
#include <isl/mat.h>
#include <map>

namespace mlir::loopy {

using isl::own;

static std::string nameAt(isl_dim_type type, int position) {
  return (type == isl_dim_param ? "s" : "d") + std::to_string(position);
}

static isl::Set sortPieces(const isl::Set &set) {
  std::map<std::string, isl::Set> pieces;
  for (const isl::BasicSet &part : isl::basicSets(set)) {
    isl::Set piece = own(isl_set_from_basic_set(part.copy()));
    pieces[isl::toString(piece)] = piece;
  }
  isl::Set all = own(isl_set_empty(isl_set_get_space(set.get())));
  for (const auto &[text, piece] : pieces)
    all = all | piece;
  return all;
}

SetAttr toSetAttr(MLIRContext *context, const isl::Set &set) {
  isl_set *result = isl_set_reset_tuple_id(isl_set_flatten(set.copy()));
  int parameters = isl_set_dim(result, isl_dim_param);
  int dimensions = isl_set_dim(result, isl_dim_set);
  for (isl_dim_type type : {isl_dim_param, isl_dim_set})
    for (int at = 0; at < isl_set_dim(result, type); ++at)
      result = isl_set_set_dim_name(result, type, at, nameAt(type, at).c_str());
  if (dimensions == 0)
    result = isl_set_params(result);
  isl::Set simple = own(isl_set_remove_redundancies(result));
  if (!simple)
    return {};
  if (isl_set_n_basic_set(simple.get()) > 1)
    simple = sortPieces(simple);
  if (!simple)
    return {};
  return SetAttr::get(context, isl::toString(simple), parameters, dimensions);
}

SetAttr SetAttr::fromString(MLIRContext *context, StringRef text) {
  return toSetAttr(context, isl::readSet(text));
}

namespace {
/// A conjunction. A row has the factors of the dimensions, of the parameters
/// and of the quotients, and then a constant.
struct Constraints {
  SmallVector<SmallVector<int64_t>> rows;
  SmallVector<bool> isEquality;
  /// Each is a row, and then its divisor.
  SmallVector<SmallVector<int64_t>> quotients;
};
} // namespace

static LogicalResult append(SmallVectorImpl<int64_t> &row, isl_val *value) {
  std::optional<int64_t> number = isl::toInteger(own(value));
  row.push_back(number.value_or(0));
  return success(number.has_value());
}

static FailureOr<Constraints> readConstraints(const isl::BasicSet &part) {
  Constraints all;
  bool fits = true;
  for (auto *read :
       {isl_basic_set_equalities_matrix, isl_basic_set_inequalities_matrix}) {
    isl_mat *matrix =
        read(part.get(), isl_dim_set, isl_dim_param, isl_dim_div, isl_dim_cst);
    for (int row = 0; row < isl_mat_rows(matrix); ++row) {
      all.isEquality.push_back(read == isl_basic_set_equalities_matrix);
      all.rows.emplace_back();
      for (int column = 0; column < isl_mat_cols(matrix); ++column)
        fits &= succeeded(append(all.rows.back(),
                                 isl_mat_get_element_val(matrix, row, column)));
    }
    isl_mat_free(matrix);
  }
  for (int at = 0; at < isl_basic_set_dim(part.get(), isl_dim_div); ++at) {
    isl::Aff fraction = own(isl_basic_set_get_div(part.get(), at));
    isl::Val divisor = own(isl_aff_get_denominator_val(fraction.get()));
    isl::Aff sum = own(isl_aff_scale_val(fraction.copy(), divisor.copy()));
    SmallVector<int64_t> &row = all.quotients.emplace_back();
    for (isl_dim_type type : {isl_dim_in, isl_dim_param, isl_dim_div})
      for (int k = 0; k < isl_aff_dim(sum.get(), type); ++k)
        fits &= succeeded(
            append(row, isl_aff_get_coefficient_val(sum.get(), type, k)));
    fits &= succeeded(append(row, isl_aff_get_constant_val(sum.get()))) &&
            succeeded(append(row, divisor.copy()));
  }
  if (!fits)
    return failure();
  return all;
}

static FailureOr<SmallVector<Constraints>> readParts(SetAttr attribute) {
  isl::Set set =
      own(isl_set_compute_divs(isl::readSet(attribute.getText()).release()));
  if (!set)
    return failure();
  SmallVector<Constraints> parts;
  for (const isl::BasicSet &part : isl::basicSets(set)) {
    FailureOr<Constraints> read = readConstraints(part);
    if (failed(read))
      return failure();
    parts.push_back(*read);
  }
  return parts;
}

IntegerSet SetAttr::toIntegerSet() const {
  FailureOr<SmallVector<Constraints>> parts = readParts(*this);
  if (failed(parts) || parts->size() > 1)
    return {};
  unsigned dimensions = getNumDimensions(), symbols = getNumParameters();
  if (parts->empty())
    return IntegerSet::getEmptySet(dimensions, symbols, getContext());
  const Constraints &all = parts->front();
  AffineExpr zero = getAffineConstantExpr(0, getContext());
  SmallVector<AffineExpr> quotients(all.quotients.size(), zero);
  auto toExpression = [&](ArrayRef<int64_t> row) {
    return getAffineExprFromFlatForm(row, dimensions, symbols, quotients,
                                     getContext());
  };
  for (auto [quotient, row] : llvm::zip(quotients, all.quotients))
    quotient = toExpression(ArrayRef(row).drop_back()).floorDiv(row.back());
  if (all.rows.empty())
    return IntegerSet::get(dimensions, symbols, zero, true);
  return IntegerSet::get(dimensions, symbols,
                         llvm::map_to_vector(all.rows, toExpression),
                         all.isEquality);
}

FailureOr<presburger::PresburgerSet> SetAttr::toPresburgerSet() const {
  using namespace presburger;
  FailureOr<SmallVector<Constraints>> parts = readParts(*this);
  if (failed(parts))
    return failure();
  auto space = [&](size_t locals) {
    return PresburgerSpace::getSetSpace(getNumDimensions(), getNumParameters(),
                                        locals);
  };
  PresburgerSet set = PresburgerSet::getEmpty(space(0));
  for (const Constraints &part : *parts) {
    IntegerPolyhedron points(space(0));
    for (ArrayRef<int64_t> row : part.quotients) {
      SmallVector<int64_t> dividend(row.take_front(points.getNumVars()));
      dividend.push_back(row[row.size() - 2]);
      std::ignore = points.addLocalFloorDiv(dividend, row.back());
    }
    for (auto [row, isEquality] : llvm::zip(part.rows, part.isEquality))
      isEquality ? points.addEquality(row) : points.addInequality(row);
    set.unionInPlace(PresburgerSet(points));
  }
  return set;
}

} // namespace mlir::loopy
