// A kernel's domains, subscripts and conditions as isl objects.
//
// Every iname and integer scalar is an isl *parameter*, so sets from anywhere
// in the kernel combine without lining up dimensions. Splitting `i` by 4 is
//
//   projectOut(domain & eq(of(i), of(outer) * 4 + of(inner)), id(i))

#ifndef LOOPYDIALECT_ANALYSIS_KERNELSETS_H
#define LOOPYDIALECT_ANALYSIS_KERNELSETS_H

#include "LoopyDialect/Analysis/InstructionOrder.h"
#include "LoopyDialect/Polyhedral/Isl.h"

#include <map>

namespace mlir::loopy {

/// These mark the inames whose subscripts a pass has made opaque, by whether it
/// had proved their iterations free of conflicts. The second also marks an
/// instruction whose stores only seem to depend on data, as a pass has made it.
constexpr StringLiteral independentMark = "loopy.independent";
constexpr StringLiteral dependentMark = "loopy.dependent";

/// Where a condition may be true and where it may be false. Unless it is exact,
/// the two overlap.
struct Condition {
  isl::Set whenTrue, whenFalse;
  bool isExact = false;
};

/// Works in the isl context of its thread, and caches what it has translated.
/// It stays valid through its own edits of domains; after other edits, call
/// `refresh`. Any result is null if isl gave up. Each query renews the budget.
class KernelSets {
public:
  /// With `ByCases`, an expression such as `1 << s` or `(i + 1) % n` counts as
  /// affine if the domains leave few cases in which it is. That suits proofs,
  /// but not code that is built from the result.
  enum Precision { Plain, ByCases };
  explicit KernelSets(KernelOp kernel, Precision precision = Plain);

  KernelOp getKernel() const { return kernel; }
  isl::Context &getContext() { return context; }
  InstructionOrder &getOrder();
  /// Forgets what is cached. Sets that were handed out stay valid.
  void refresh();
  /// Enough of that after expressions were replaced by equal ones.
  void forgetExpressions();

  /// The parameter for an iname or a variable handle. Other values of `copy`
  /// give further parameters, such as the same iname in a second instance.
  isl::Id id(Value value, unsigned copy = 0);
  SmallVector<isl::Id> ids(ValueRange values, unsigned copy = 0);
  /// Lets the scalar argument `own` stand for `other`, of another kernel.
  void identify(Value own, Value other) { identities[own] = other; }
  static Value valueOf(const isl::Id &id);
  /// That parameter as a function.
  isl::PwAff of(Value value, unsigned copy = 0);
  isl::PwAff constant(int64_t value);
  isl::Set universe();
  isl::Set nothing();
  /// `set` with copy `from` of each of `values` renamed to `copy`.
  isl::Set rename(const isl::Set &set, ValueRange values, unsigned copy,
                  unsigned from = 0);

  DomainOp domainOf(Value iname) const { return homes.lookup(iname); }
  /// The domains of `inames` and, transitively, of their outer inames.
  SmallVector<DomainOp> domainsOf(ValueRange inames) const;
  /// The temporaries that bound those domains.
  SmallVector<Value> dataParameters(ValueRange inames) const;

  isl::Set domain(DomainOp domain);
  /// The kernel's assumptions, and that unsigned parameters are not negative.
  isl::Set assumptions();
  /// The points of a statement within `inames`. Assumptions are not included.
  /// A temporary that bounds them is a parameter, unless it has one affine
  /// writer within those inames.
  isl::Set instances(ValueRange inames);
  /// `set` with the temporaries among its parameters quantified away.
  isl::Set withoutData(const isl::Set &set);
  /// The least and greatest value that `iname` takes for any arguments.
  std::pair<std::optional<int64_t>, std::optional<int64_t>>
  constantBounds(Value iname);

  /// An integer as a function of inames and scalar arguments, or null if it is
  /// none. A scalar temporary with one affine writer stands for that value.
  isl::PwAff affine(Value value);
  /// An extent or a stride, whose symbols are `parameters`.
  isl::PwAff affine(AffineExpr expression, ValueRange parameters);
  /// An `i1` in the same way.
  Condition condition(Value value);

  /// Adds a domain over `inames`. The other parameters of `set` become its
  /// outer inames and its parameters. Null if `set` is.
  DomainOp createDomain(OpBuilder &builder, Location loc, ValueRange inames,
                        const isl::Set &set);
  /// Erases `old` and puts such a domain in its place.
  DomainOp replaceDomain(DomainOp old, ValueRange inames, const isl::Set &set);
  /// Adds the fact `set`, whose parameters are scalar arguments.
  AssumeOp createAssumption(OpBuilder &builder, Location loc,
                            const isl::Set &set);

private:
  isl::Set bind(SetAttr attribute, ValueRange dimensions,
                ValueRange parameters);
  SetAttr unbind(const isl::Set &set, ValueRange dimensions,
                 ValueRange parameters);
  /// The one store to a scalar temporary, if it is unconditional and within
  /// no inames but `inames`.
  StoreOp soleStore(VariableOp variable, ValueRange inames);
  /// What `load` is sure to read, or null.
  Value forwardedValue(LoadOp load);
  isl::PwAff translate(Value value);
  isl::PwAff combine(Operation *op, const isl::PwAff &a, const isl::PwAff &b);
  isl::PwAff combineByCases(Operation *op, const isl::PwAff &a,
                            const isl::PwAff &b);
  Condition translateCondition(Value value);

  isl::Context &context;
  Precision precision;
  DenseMap<Value, Value> identities;
  KernelOp kernel;
  std::optional<InstructionOrder> order;
  DenseMap<Value, DomainOp> homes;
  std::map<SmallVector<void *>, isl::Set> knownInstances;
  DenseMap<Value, isl::PwAff> knownValues;
  DenseMap<Operation *, StoreOp> soleStores;
  isl::Set knownAssumptions;
  unsigned depth = 0;
};

} // namespace mlir::loopy

#endif
