// Turns atomic updates at affine subscripts into reductions.

#include "Atomics.h"
#include "LoopyDialect/Conversion/IndexPolynomial.h"
#include "Names.h"
#include "Parallelism.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy::source {
namespace {

/// Each thread has the accumulators of a launch on its stack.
constexpr int64_t mostAccumulatedElements = 4096;

struct Range {
  int64_t first, last;
  int64_t size() const { return last - first + 1; }
};

/// Updates whose subscripts are the same invariant base plus a bounded offset.
struct Cluster {
  Range range;
  SmallVector<std::pair<memref::AtomicRMWOp, IndexPolynomial>> updates;
};

using Clusters = std::map<IndexPolynomial, Cluster>;

/// Returns the constant that `bound` is, or that it is the `Extremum` of.
template <typename Extremum>
std::optional<int64_t> getLimit(Value bound) {
  std::optional<int64_t> limit = getConstantIntValue(bound);
  if (auto extremum = bound.getDefiningOp<Extremum>())
    for (Value operand : extremum->getOperands())
      limit = limit ? limit : getConstantIntValue(operand);
  return limit && llvm::isInt<24>(*limit) ? limit : std::nullopt;
}

/// Returns the values of the variable of a sequential loop.
std::optional<Range> getRange(Value variable) {
  scf::ForOp loop = scf::getForInductionVarOwner(variable);
  if (!loop)
    return std::nullopt;
  std::optional<int64_t> lower = getLimit<arith::MaxSIOp>(loop.getLowerBound());
  std::optional<int64_t> upper = getLimit<arith::MinSIOp>(loop.getUpperBound());
  if (!lower || !upper)
    return std::nullopt;
  return Range{*lower, std::max(*lower, *upper - 1)};
}

StringRef getClauseOperator(arith::AtomicRMWKind kind) {
  if (kind == arith::AtomicRMWKind::maxs)
    return "max";
  return kind == arith::AtomicRMWKind::mins ? "min" : getAtomicOperator(kind);
}

class Privatizer {
public:
  Privatizer(scf::ParallelOp launch, bool allowArrays,
             Accumulators &accumulators)
      : launch(launch), allowArrays(allowArrays), accumulators(accumulators),
        builder(launch), loc(builder.getUnknownLoc()) {}

  void privatize(Value array, ArrayRef<Operation *> users);

private:
  LogicalResult addToCluster(memref::AtomicRMWOp atomic, Clusters &clusters);
  void accumulate(Value array, const IndexPolynomial &base,
                  const Cluster &cluster);
  void forEachElement(int64_t count, function_ref<void(Value)> createBody);
  void merge(arith::AtomicRMWKind kind, Value part, Value identity, Value array,
             Value index);

  scf::ParallelOp launch;
  bool allowArrays;
  Accumulators &accumulators;
  OpBuilder builder;
  Location loc;
  IndexPolynomials polynomials;
  int64_t spareElements = mostAccumulatedElements;
};

} // namespace

LogicalResult Privatizer::addToCluster(memref::AtomicRMWOp atomic,
                                       Clusters &clusters) {
  IndexPolynomial base, offset;
  Range range = {0, 0};
  for (const auto &term : polynomials.expand(atomic.getIndices()[0])) {
    const auto &[monomial, coefficient] = term;
    if (polynomials.isInvariant(monomial, launch) &&
        (!monomial.empty() || !allowArrays)) {
      base.insert(term);
      continue;
    }
    std::optional<Range> values =
        monomial.empty() ? Range{1, 1}
                         : getRange(polynomials.getFactor(monomial[0]));
    if (!allowArrays || monomial.size() > 1 || !values ||
        !llvm::isInt<32>(coefficient))
      return failure();
    int64_t atFirst = values->first * coefficient;
    int64_t atLast = values->last * coefficient;
    range.first += std::min(atFirst, atLast);
    range.last += std::max(atFirst, atLast);
    offset.insert(term);
  }
  Cluster &cluster =
      clusters.try_emplace(base, Cluster{range, {}}).first->second;
  cluster.range = {std::min(cluster.range.first, range.first),
                   std::max(cluster.range.last, range.last)};
  cluster.updates.emplace_back(atomic, std::move(offset));
  return success();
}

void Privatizer::forEachElement(int64_t count,
                                function_ref<void(Value)> createBody) {
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, value);
  };
  Value first = constant(0);
  if (count == 1)
    return createBody(first);
  Value end = constant(count);
  auto loop = scf::ForOp::create(builder, loc, first, end, constant(1));
  builder.setInsertionPointToStart(loop.getBody());
  createBody(loop.getInductionVar());
}

/// An element that no update reached may lie outside the array, so a part that
/// is still the identity is left out.
void Privatizer::merge(arith::AtomicRMWKind kind, Value part, Value identity,
                       Value array, Value index) {
  Value isUsed = isa<FloatType>(part.getType())
                     ? builder.createOrFold<arith::CmpFOp>(
                           loc, arith::CmpFPredicate::UNE, part, identity)
                     : builder.createOrFold<arith::CmpIOp>(
                           loc, arith::CmpIPredicate::ne, part, identity);
  auto branch =
      scf::IfOp::create(builder, loc, isUsed, /*withElseRegion=*/false);
  builder.setInsertionPointToStart(branch.thenBlock());
  memref::AtomicRMWOp::create(builder, loc, kind, part, array, index);
}

void Privatizer::accumulate(Value array, const IndexPolynomial &base,
                            const Cluster &cluster) {
  memref::AtomicRMWOp sample = cluster.updates.front().first;
  arith::AtomicRMWKind kind = sample.getKind();
  Type type = sample.getType();
  int64_t size = cluster.range.size();
  builder.setInsertionPoint(launch);
  StringRef name = getUserName(array);
  auto accumulator =
      memref::AllocaOp::create(builder,
                               NameLoc::get(builder.getStringAttr(
                                   name + (name.empty() ? "" : "_") + "part")),
                               MemRefType::get(size, type));
  // The compiler's own code that combines the threads' parts has to wrap
  // around.
  if (type.isIntOrIndex() && !getAtomicOperator(kind).empty())
    accumulator->setAttr(unsignedAttrName, builder.getUnitAttr());
  accumulators[accumulator] = getClauseOperator(kind);
  builder.setInsertionPoint(accumulator);
  Value identity = arith::getIdentityValue(kind, type, builder, loc);
  builder.setInsertionPoint(launch);
  forEachElement(size, [&](Value element) {
    memref::StoreOp::create(builder, loc, identity, accumulator, element);
  });

  auto shift = [](IndexPolynomial polynomial, int64_t amount) {
    if ((polynomial[{}] += amount) == 0)
      polynomial.erase(IndexMonomial());
    return polynomial;
  };
  for (const auto &[atomic, offset] : cluster.updates) {
    builder.setInsertionPoint(atomic);
    expandToPlainUpdate(
        atomic, accumulator,
        polynomials.create(builder, loc, shift(offset, -cluster.range.first)));
  }
  builder.setInsertionPointAfter(launch);
  forEachElement(size, [&](Value element) {
    Value first =
        polynomials.create(builder, loc, shift(base, cluster.range.first));
    Value index = builder.createOrFold<arith::AddIOp>(loc, first, element);
    merge(kind, memref::LoadOp::create(builder, loc, accumulator, element),
          identity, array, index);
  });
}

void Privatizer::privatize(Value array, ArrayRef<Operation *> users) {
  auto sample = dyn_cast<memref::AtomicRMWOp>(users.front());
  if (!sample || getClauseOperator(sample.getKind()).empty() ||
      getWidth(sample.getType()) < 32 || sample.getIndices().size() != 1)
    return;
  Clusters clusters;
  for (Operation *user : users) {
    auto atomic = dyn_cast<memref::AtomicRMWOp>(user);
    if (!atomic || atomic.getKind() != sample.getKind() || !atomic->use_empty())
      return;
    // One that fits no cluster stays atomic, as the updates commute.
    (void)addToCluster(atomic, clusters);
  }
  for (const auto &[base, cluster] : clusters) {
    if (cluster.range.size() > spareElements)
      continue;
    spareElements -= cluster.range.size();
    accumulate(array, base, cluster);
  }
}

void privatizeReductions(scf::ParallelOp launch, bool allowArrays,
                         Accumulators &accumulators) {
  llvm::MapVector<Value, SmallVector<Operation *>> users;
  launch.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (isa<MemRefType>(operand.getType()) &&
          isDefinedOutside(operand, launch))
        users[operand].push_back(op);
  });
  Privatizer privatizer(launch, allowArrays, accumulators);
  for (const auto &[array, arrayUsers] : users)
    privatizer.privatize(array, arrayUsers);
}

} // namespace mlir::loopy::source
