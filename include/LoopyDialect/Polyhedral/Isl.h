// Owning handles over isl's C interface.
//
//   isl::Set both = isl::own(isl_set_intersect(a.copy(), b.copy()));
//
// `copy()` is for parameters marked __isl_take and `get()` for __isl_keep. An
// error or a spent budget gives a null handle, which every isl function passes
// on, so one test at the end of a computation is enough.

#ifndef LOOPYDIALECT_POLYHEDRAL_ISL_H
#define LOOPYDIALECT_POLYHEDRAL_ISL_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <isl/aff.h>
#include <isl/ast.h>
#include <isl/ast_build.h>
#include <isl/constraint.h>
#include <isl/id.h>
#include <isl/ilp.h>
#include <isl/local_space.h>
#include <isl/map.h>
#include <isl/point.h>
#include <isl/polynomial.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

#include <optional>
#include <string>
#include <utility>

namespace mlir::loopy::isl {

template <typename T>
struct Traits;

/// Owns one reference to an isl object, or none.
template <typename T>
class Handle {
public:
  Handle() = default;
  explicit Handle(T *owned) : object(owned) {}
  Handle(const Handle &other) : object(other.copy()) {}
  Handle(Handle &&other) noexcept : object(other.release()) {}
  ~Handle() { Traits<T>::free(object); }
  Handle &operator=(Handle other) {
    std::swap(object, other.object);
    return *this;
  }

  T *get() const { return object; }
  T *copy() const { return Traits<T>::copy(object); }
  T *release() { return std::exchange(object, nullptr); }
  explicit operator bool() const { return object != nullptr; }

private:
  T *object = nullptr;
};

template <typename T>
Handle<T> own(T *object) {
  return Handle<T>(object);
}

#define LOOPY_ISL_HANDLE(Name, type)                                           \
  template <>                                                                  \
  struct Traits<type> {                                                        \
    static type *copy(type *object) { return type##_copy(object); }            \
    static void free(type *object) { type##_free(object); }                    \
  };                                                                           \
  using Name = Handle<type>;

LOOPY_ISL_HANDLE(Aff, isl_aff)
LOOPY_ISL_HANDLE(AstBuild, isl_ast_build)
LOOPY_ISL_HANDLE(AstExpr, isl_ast_expr)
LOOPY_ISL_HANDLE(BasicSet, isl_basic_set)
LOOPY_ISL_HANDLE(Constraint, isl_constraint)
LOOPY_ISL_HANDLE(Id, isl_id)
LOOPY_ISL_HANDLE(LocalSpace, isl_local_space)
LOOPY_ISL_HANDLE(Map, isl_map)
LOOPY_ISL_HANDLE(MultiAff, isl_multi_aff)
LOOPY_ISL_HANDLE(Point, isl_point)
LOOPY_ISL_HANDLE(PwAff, isl_pw_aff)
LOOPY_ISL_HANDLE(PwMultiAff, isl_pw_multi_aff)
LOOPY_ISL_HANDLE(PwQPolynomial, isl_pw_qpolynomial)
LOOPY_ISL_HANDLE(QPolynomial, isl_qpolynomial)
LOOPY_ISL_HANDLE(Set, isl_set)
LOOPY_ISL_HANDLE(Space, isl_space)
LOOPY_ISL_HANDLE(StrideInfo, isl_stride_info)
LOOPY_ISL_HANDLE(Term, isl_term)
LOOPY_ISL_HANDLE(Val, isl_val)

/// An `isl_ctx` that reports errors by null results and works under a budget.
/// It belongs to one thread and must outlive every handle made in it.
class Context {
public:
  /// Elementary steps that isl may take between two calls of `renewBudget`.
  static constexpr unsigned long defaultBudget = 3'000'000;

  explicit Context(unsigned long budget = defaultBudget);
  Context(const Context &) = delete;
  Context &operator=(const Context &) = delete;
  ~Context();

  isl_ctx *get() const { return context; }

  /// Starts a new query: clears the last error and the count of steps.
  void renewBudget();

private:
  isl_ctx *context;
};

/// The answer to a question that isl may give up on.
enum class Answer { No, Yes, GaveUp };

Answer isEmpty(const Set &set);
Answer isSubset(const Set &part, const Set &whole);
Answer isEqual(const Set &a, const Set &b);

/// Whether `set` is visibly unconstrained.
bool isUniverse(const Set &set);

Set operator&(const Set &a, const Set &b);
Set operator|(const Set &a, const Set &b);
Set operator-(const Set &a, const Set &b);
/// The same in fewer pieces. Never call isl's own functions for this: in isl
/// 0.25 they can add points to a strided set, so these check the result.
Set coalesce(const Set &set);
PwAff coalesce(const PwAff &function);
/// `set` without the constraints that `known` implies.
Set gist(const Set &set, const Set &known);

PwAff operator+(const PwAff &a, const PwAff &b);
PwAff operator-(const PwAff &a, const PwAff &b);
PwAff operator*(const PwAff &a, int64_t factor);
PwAff floorDiv(const PwAff &a, int64_t divisor);
Set eq(const PwAff &a, const PwAff &b);
Set ne(const PwAff &a, const PwAff &b);
Set lt(const PwAff &a, const PwAff &b);
Set le(const PwAff &a, const PwAff &b);

/// The value, if it is an integer that fits.
std::optional<int64_t> toInteger(const Val &value);
/// The value, if `function` has the same one wherever it is defined.
std::optional<int64_t> toInteger(const PwAff &function);

/// The parameters that the constraints mention, in the order of the space.
llvm::SmallVector<Id> usedParameters(const Set &set);
llvm::SmallVector<Id> usedParameters(const PwAff &function);
bool uses(const Set &set, const Id &parameter);
/// Quantifies `parameters` away. Those that `set` lacks are skipped.
Set projectOut(const Set &set, llvm::ArrayRef<Id> parameters);
/// Turns `parameters` into further dimensions of `set`, in that order.
Set toDimensions(const Set &set, llvm::ArrayRef<Id> parameters);
/// Turns all dimensions of `set` into the given parameters.
Set toParameters(const Set &set, llvm::ArrayRef<Id> parameters);

llvm::SmallVector<BasicSet> basicSets(const Set &set);
llvm::SmallVector<Constraint> constraints(const BasicSet &set);
llvm::SmallVector<std::pair<Set, Aff>> pieces(const PwAff &function);

std::string toString(const Set &set);
std::string toString(const PwAff &function);
std::string toString(const Val &value);

} // namespace mlir::loopy::isl

#endif
