// Owning handles over isl's C interface.

#include "LoopyDialect/Polyhedral/Isl.h"
#include "LoopyDialect/Polyhedral/Budgets.h"

#include <isl/options.h>

#include <climits>
#include <cstdlib>

namespace mlir::loopy::isl {

Context::Context(unsigned long budget) : context(isl_ctx_alloc()) {
  isl_options_set_on_error(context, ISL_ON_ERROR_CONTINUE);
  isl_ctx_set_max_operations(context, budget);
}

Context::~Context() { isl_ctx_free(context); }

void Context::renewBudget() { isl::renewBudget(context); }

static Answer toAnswer(isl_bool answer) {
  if (answer == isl_bool_error)
    return Answer::GaveUp;
  return answer ? Answer::Yes : Answer::No;
}

Answer isEmpty(const Set &set) { return toAnswer(isl_set_is_empty(set.get())); }

Answer isSubset(const Set &part, const Set &whole) {
  return toAnswer(isl_set_is_subset(part.get(), whole.get()));
}

Answer isEqual(const Set &a, const Set &b) {
  return toAnswer(isl_set_is_equal(a.get(), b.get()));
}

bool isUniverse(const Set &set) {
  return isl_set_plain_is_universe(set.get()) == isl_bool_true;
}

/// The one part of `set`, with the parameters of `model` first.
static isl_basic_set *solePart(const Set &set, isl_space *model) {
  isl_basic_set_list *parts = isl_set_get_basic_set_list(set.get());
  isl_basic_set *part = isl_basic_set_list_get_at(parts, 0);
  isl_basic_set_list_free(parts);
  return isl_basic_set_align_params(part, model);
}

/// `isl_set_intersect` searches each part of its result for a point, which
/// costs far more than the rest and only pays where parts multiply.
static Set intersectConvex(const Set &a, const Set &b, bool bIsParams) {
  isl_basic_set *second = solePart(b, isl_set_get_space(a.get()));
  isl_basic_set *first = solePart(a, isl_basic_set_get_space(second));
  return own(isl_set_from_basic_set(
      bIsParams ? isl_basic_set_intersect_params(first, second)
                : isl_basic_set_intersect(first, second)));
}

Set operator&(const Set &a, const Set &b) {
  weighSteps(a);
  weighSteps(b);
  for (auto [unit, other] : {std::tie(a, b), std::tie(b, a)})
    if (isl_set_dim(unit.get(), isl_dim_param) == 0 &&
        isl_set_is_params(unit.get()) == isl_bool_true && isUniverse(unit))
      return other;
  bool aIsParams = isl_set_is_params(a.get()) == isl_bool_true;
  bool bIsParams = isl_set_is_params(b.get()) == isl_bool_true;
  if (isl_set_n_basic_set(a.get()) == 1 && isl_set_n_basic_set(b.get()) == 1)
    return aIsParams && !bIsParams
               ? intersectConvex(b, a, true)
               : intersectConvex(a, b, aIsParams != bIsParams);
  if (aIsParams == bIsParams)
    return own(isl_set_intersect(a.copy(), b.copy()));
  return own(aIsParams ? isl_set_intersect_params(b.copy(), a.copy())
                       : isl_set_intersect_params(a.copy(), b.copy()));
}

Set operator|(const Set &a, const Set &b) {
  return own(isl_set_union(a.copy(), b.copy()));
}

Set operator-(const Set &a, const Set &b) {
  return own(isl_set_subtract(a.copy(), b.copy()));
}

Set coalesce(const Set &set) {
  Set merged = own(isl_set_coalesce(set.copy()));
  bool isRight =
      !merged ||
      isl_set_n_basic_set(merged.get()) == isl_set_n_basic_set(set.get()) ||
      isSubset(merged, set) == Answer::Yes;
  return isRight ? merged : set;
}

PwAff coalesce(const PwAff &function) {
  PwAff merged = own(isl_pw_aff_coalesce(function.copy()));
  if (!merged ||
      isl_pw_aff_plain_is_equal(merged.get(), function.get()) == isl_bool_true)
    return merged;
  auto graph = [](const PwAff &of) {
    bool isOfParameters =
        isl_set_is_params(own(isl_pw_aff_domain(of.copy())).get()) ==
        isl_bool_true;
    return own(isOfParameters ? isl_set_from_pw_aff(of.copy())
                              : isl_map_wrap(isl_map_from_pw_aff(of.copy())));
  };
  return isSubset(graph(merged), graph(function)) == Answer::Yes ? merged
                                                                 : function;
}

Set gist(const Set &set, const Set &known) {
  return own(isl_set_gist(set.copy(), known.copy()));
}

/// Two linear functions with integer factors that are defined everywhere, in
/// one space, with the parameters of `b` first. isl's piecewise functions would
/// spend ten times as long on their domains.
static std::optional<std::pair<isl_aff *, isl_aff *>>
alignPlain(const PwAff &a, const PwAff &b) {
  auto isPlain = [](const PwAff &function) {
    return isl_pw_aff_isa_aff(function.get()) == isl_bool_true &&
           isl_pw_aff_n_piece(function.get()) == 1 &&
           isl_pw_aff_dim(function.get(), isl_dim_in) == 0 &&
           isl_pw_aff_involves_nan(function.get()) == isl_bool_false;
  };
  if (!isPlain(a) || !isPlain(b))
    return std::nullopt;
  Aff x = own(isl_pw_aff_as_aff(a.copy())),
      y = own(isl_pw_aff_as_aff(b.copy()));
  auto isLinear = [](const Aff &function) {
    return isl_aff_dim(function.get(), isl_dim_div) == 0 &&
           toInteger(own(isl_aff_get_denominator_val(function.get()))) == 1;
  };
  if (!isLinear(x) || !isLinear(y))
    return std::nullopt;
  x = own(isl_aff_align_params(x.release(), isl_aff_get_space(y.get())));
  y = own(isl_aff_align_params(y.release(), isl_aff_get_space(x.get())));
  return std::pair(x.release(), y.release());
}

PwAff operator+(const PwAff &a, const PwAff &b) {
  if (auto plain = alignPlain(a, b))
    return own(isl_pw_aff_from_aff(isl_aff_add(plain->first, plain->second)));
  return own(isl_pw_aff_add(a.copy(), b.copy()));
}

PwAff operator-(const PwAff &a, const PwAff &b) {
  return a + own(isl_pw_aff_neg(b.copy()));
}

static isl_val *makeValue(const PwAff &like, int64_t value) {
  return like ? isl_val_int_from_si(isl_pw_aff_get_ctx(like.get()), value)
              : nullptr;
}

PwAff operator*(const PwAff &a, int64_t factor) {
  return own(isl_pw_aff_scale_val(a.copy(), makeValue(a, factor)));
}

PwAff floorDiv(const PwAff &a, int64_t divisor) {
  isl_val *magnitude = isl_val_abs(makeValue(a, divisor));
  return own(isl_pw_aff_floor(
      isl_pw_aff_scale_down_val((divisor < 0 ? a * -1 : a).copy(), magnitude)));
}

Set eq(const PwAff &a, const PwAff &b) {
  if (auto plain = alignPlain(a, b))
    return own(isl_aff_eq_set(plain->first, plain->second));
  return own(isl_pw_aff_eq_set(a.copy(), b.copy()));
}

Set ne(const PwAff &a, const PwAff &b) {
  if (auto plain = alignPlain(a, b))
    return own(isl_aff_ne_set(plain->first, plain->second));
  return own(isl_pw_aff_ne_set(a.copy(), b.copy()));
}

Set lt(const PwAff &a, const PwAff &b) {
  if (auto plain = alignPlain(b, a))
    return own(isl_aff_gt_set(plain->first, plain->second));
  return own(isl_pw_aff_lt_set(a.copy(), b.copy()));
}

Set le(const PwAff &a, const PwAff &b) {
  if (auto plain = alignPlain(b, a))
    return own(isl_aff_ge_set(plain->first, plain->second));
  return own(isl_pw_aff_le_set(a.copy(), b.copy()));
}

std::optional<int64_t> toInteger(const Val &value) {
  if (isl_val_is_int(value.get()) != isl_bool_true ||
      isl_val_cmp_si(value.get(), LONG_MAX) > 0 ||
      isl_val_cmp_si(value.get(), -LONG_MAX) < 0)
    return std::nullopt;
  return isl_val_get_num_si(value.get());
}

std::optional<int64_t> toInteger(const PwAff &function) {
  std::optional<int64_t> common;
  for (auto &[where, aff] : pieces(function)) {
    if (isl_aff_is_cst(aff.get()) != isl_bool_true)
      return std::nullopt;
    auto value = toInteger(own(isl_aff_get_constant_val(aff.get())));
    if (!value || (common && common != value))
      return std::nullopt;
    common = value;
  }
  return common;
}

llvm::SmallVector<Id> usedParameters(const Set &set) {
  llvm::SmallVector<Id> used;
  for (int i = 0, e = isl_set_dim(set.get(), isl_dim_param); i < e; ++i)
    if (isl_set_involves_dims(set.get(), isl_dim_param, i, 1))
      used.push_back(own(isl_set_get_dim_id(set.get(), isl_dim_param, i)));
  return used;
}

llvm::SmallVector<Id> usedParameters(const PwAff &function) {
  llvm::SmallVector<Id> used;
  isl_pw_aff *raw = function.get();
  for (int i = 0, e = isl_pw_aff_dim(raw, isl_dim_param); i < e; ++i)
    if (isl_pw_aff_involves_dims(raw, isl_dim_param, i, 1))
      used.push_back(own(isl_pw_aff_get_dim_id(raw, isl_dim_param, i)));
  return used;
}

static int findParameter(isl_set *set, const Id &parameter) {
  return isl_set_find_dim_by_id(set, isl_dim_param, parameter.get());
}

bool uses(const Set &set, const Id &parameter) {
  int at = findParameter(set.get(), parameter);
  return at >= 0 && isl_set_involves_dims(set.get(), isl_dim_param, at, 1);
}

Set projectOut(const Set &set, llvm::ArrayRef<Id> parameters) {
  isl_set *result = set.copy();
  // isl simplifies the whole set after each removal.
  constexpr size_t maxOneByOne = 8;
  if (result && parameters.size() > maxOneByOne) {
    isl_space *first = isl_space_unit(isl_set_get_ctx(result));
    for (const Id &parameter : parameters)
      if (findParameter(result, parameter) >= 0)
        first = isl_space_add_param_id(first, parameter.copy());
    int count = isl_space_dim(first, isl_dim_param);
    result = isl_set_align_params(result, first);
    return own(isl_set_project_out(result, isl_dim_param, 0, count));
  }
  for (const Id &parameter : parameters)
    if (int at = findParameter(result, parameter); at >= 0)
      result = isl_set_project_out(result, isl_dim_param, at, 1);
  return own(result);
}

Set toDimensions(const Set &set, llvm::ArrayRef<Id> parameters) {
  isl_set *result = set.copy();
  if (isl_set_is_params(result) == isl_bool_true)
    result = isl_set_from_params(result);
  for (const Id &parameter : parameters) {
    if (!result)
      break;
    int end = isl_set_dim(result, isl_dim_set);
    int at = findParameter(result, parameter);
    result = at < 0 ? isl_set_add_dims(result, isl_dim_set, 1)
                    : isl_set_move_dims(result, isl_dim_set, end, isl_dim_param,
                                        at, 1);
  }
  return own(result);
}

Set toParameters(const Set &set, llvm::ArrayRef<Id> parameters) {
  isl_set *result = set.copy();
  for (const Id &parameter : parameters) {
    if (!result)
      break;
    if (int at = findParameter(result, parameter); at >= 0) {
      result = isl_set_equate(result, isl_dim_param, at, isl_dim_set, 0);
      result = isl_set_project_out(result, isl_dim_set, 0, 1);
      continue;
    }
    int end = isl_set_dim(result, isl_dim_param);
    result = isl_set_set_dim_id(result, isl_dim_set, 0, parameter.copy());
    result = isl_set_move_dims(result, isl_dim_param, end, isl_dim_set, 0, 1);
  }
  return own(isl_set_params(result));
}

template <typename T>
static isl_stat append(T *item, void *list) {
  static_cast<llvm::SmallVector<Handle<T>> *>(list)->push_back(own(item));
  return isl_stat_ok;
}

llvm::SmallVector<BasicSet> basicSets(const Set &set) {
  llvm::SmallVector<BasicSet> list;
  isl_set_foreach_basic_set(set.get(), append<isl_basic_set>, &list);
  return list;
}

llvm::SmallVector<Constraint> constraints(const BasicSet &set) {
  llvm::SmallVector<Constraint> list;
  isl_basic_set_foreach_constraint(set.get(), append<isl_constraint>, &list);
  return list;
}

llvm::SmallVector<std::pair<Set, Aff>> pieces(const PwAff &function) {
  using List = llvm::SmallVector<std::pair<Set, Aff>>;
  List list;
  isl_pw_aff_foreach_piece(
      function.get(),
      [](isl_set *where, isl_aff *aff, void *list) {
        static_cast<List *>(list)->emplace_back(own(where), own(aff));
        return isl_stat_ok;
      },
      &list);
  return list;
}

static std::string takeString(char *text) {
  std::string result = text ? text : "";
  std::free(text);
  return result;
}

std::string toString(const Set &set) {
  return takeString(isl_set_to_str(set.get()));
}

std::string toString(const PwAff &function) {
  return takeString(isl_pw_aff_to_str(function.get()));
}

std::string toString(const Val &value) {
  return takeString(isl_val_to_str(value.get()));
}

} // namespace mlir::loopy::isl
