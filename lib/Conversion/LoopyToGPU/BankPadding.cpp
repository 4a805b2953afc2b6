// Pads local arrays against bank conflicts. Each candidate layout is priced by
// replaying every access for the first 32 work-items of a group.

#include "LocalMemory.h"
#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

namespace mlir::loopy {
namespace {

constexpr int64_t banks = 32, bankBytes = 4;
/// The trip count that a loop without a constant one is taken to have.
constexpr int64_t typicalTrips = 16;
/// An array's further accesses are taken to be like these.
constexpr size_t maxSamples = 128;

using Subscripts = SmallVector<int64_t, 4>;
using Point = DenseMap<Value, int64_t>;

/// One load or store, in the first iteration of all loops.
struct Sample {
  /// The subscripts of each work-item.
  SmallVector<Subscripts, 0> items;
  /// For each unrolled iname, its length and what one step adds to them.
  SmallVector<std::pair<int64_t, Subscripts>> steps;
  double count = 1;
};

/// A small subscript's value. Inames that `point` lacks are 0.
std::optional<int64_t> evaluate(Value index, const Point &point,
                                unsigned depth = 0) {
  using namespace arith;
  if (asIname(index))
    return point.lookup(index);
  Operation *op = index.getDefiningOp();
  std::optional<int64_t> result = getConstantIntValue(index);
  if (isa_and_present<AddIOp, SubIOp, MulIOp, FloorDivSIOp, ModOp>(op) &&
      depth < 12) {
    std::optional<int64_t> a = evaluate(op->getOperand(0), point, depth + 1),
                           b = evaluate(op->getOperand(1), point, depth + 1);
    if (!a || !b || (isa<FloorDivSIOp, ModOp>(op) && *b <= 0))
      return std::nullopt;
    if (isa<FloorDivSIOp, ModOp>(op))
      return isa<ModOp>(op) ? llvm::mod(*a, *b)
                            : llvm::divideFloorSigned(*a, *b);
    result = isa<MulIOp>(op) ? *a * *b : *a + (isa<AddIOp>(op) ? *b : -*b);
  }
  return result && llvm::isInt<28>(*result) ? result : std::nullopt;
}

/// Subscripts that are not known count as 0.
Subscripts evaluate(ValueRange indices, const Point &point) {
  return llvm::map_to_vector<4>(
      indices, [&](Value index) { return evaluate(index, point).value_or(0); });
}

int64_t dot(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), int64_t(0));
}

/// The passes that the banks need for `bytes` at each of `addresses`.
int64_t countPasses(ArrayRef<int64_t> addresses, int64_t bytes) {
  SmallVector<int64_t, 4 * banks> words;
  for (int64_t address : addresses)
    for (int64_t byte = 0; byte < bytes; byte += bankBytes)
      words.push_back(llvm::divideFloorSigned(address + byte, bankBytes));
  llvm::sort(words);
  words.erase(llvm::unique(words), words.end());
  std::array<int64_t, banks> loads = {};
  for (int64_t word : words)
    ++loads[llvm::mod(word, banks)];
  return *llvm::max_element(loads);
}

double costOf(const Sample &sample, ArrayRef<int64_t> strides,
              int64_t elementBytes) {
  // Neighbours along an unrolled iname are one access, if rows keep it aligned.
  int64_t width = 1;
  for (const auto &[length, step] : sample.steps)
    if (dot(step, strides) == 1)
      width = std::gcd(length, widestAccess / elementBytes);
  int64_t first = dot(sample.items[0], strides);
  SmallVector<int64_t, banks> addresses;
  for (const Subscripts &item : sample.items) {
    width = std::gcd(width, dot(item, strides) - first);
    addresses.push_back((dot(item, strides) - first) * elementBytes);
  }
  for (int64_t stride : strides)
    width = stride == 1 ? width : std::gcd(width, stride);

  // A wide access serves part of the work-items at a time, or twice as many if
  // they share elements.
  int64_t bytes = width * elementBytes;
  int64_t parts = std::max<int64_t>(bytes / bankBytes, 1), passes = parts / 2;
  if (countPasses(addresses, bytes) > passes) {
    passes = 0;
    for (ArrayRef<int64_t> rest = addresses; !rest.empty();) {
      size_t size = std::min<size_t>(banks / parts, rest.size());
      passes += countPasses(rest.take_front(size), bytes);
      rest = rest.drop_front(size);
    }
  }
  // Issuing the instruction counts as one pass more.
  return sample.count * (passes + 1) / width;
}

class Sampler {
public:
  explicit Sampler(KernelSets &sets) : sets(sets) {
    sets.getKernel().getSchedule().walk([&](LaunchOp launch) {
      for (InstructionOp instruction : instructionsUnder(launch))
        launches[instruction] = launch;
    });
  }

  Sample take(Operation *op, ValueRange indices);

private:
  int64_t lengthOf(Value iname) {
    auto [entry, isNew] = lengths.try_emplace(iname);
    if (isNew)
      entry->second = constantLength(sets, iname).value_or(typicalTrips);
    return entry->second;
  }
  /// The extent of each local axis.
  ArrayRef<int64_t> groupShape(LaunchOp launch);

  KernelSets &sets;
  DenseMap<Operation *, LaunchOp> launches;
  DenseMap<Operation *, SmallVector<int64_t, 3>> shapes;
  DenseMap<Value, int64_t> lengths;
};

ArrayRef<int64_t> Sampler::groupShape(LaunchOp launch) {
  auto [entry, isNew] = shapes.try_emplace(launch, 3, 1);
  if (isNew && launch)
    for (InstructionOp instruction : instructionsUnder(launch))
      for (Value iname : instruction.getWithin())
        if (asIname(iname).isLocal()) {
          int64_t &extent =
              entry->second[asIname(iname).getTagAttr().getNumber()];
          extent = std::max(extent, lengthOf(iname));
        }
  return entry->second;
}

Sample Sampler::take(Operation *op, ValueRange indices) {
  auto instruction = op->getParentOfType<InstructionOp>();
  Sample sample;
  for (int64_t item = 0; item < banks; ++item) {
    SmallVector<int64_t, 3> place;
    int64_t rest = item;
    for (int64_t extent : groupShape(launches.lookup(instruction))) {
      place.push_back(rest % extent);
      rest /= extent;
    }
    Point point;
    for (Value iname : instruction.getWithin())
      if (asIname(iname).isLocal())
        point[iname] = std::min(place[asIname(iname).getTagAttr().getNumber()],
                                lengthOf(iname) - 1);
    if (!rest)
      sample.items.push_back(evaluate(indices, point));
  }
  for (Value iname : instruction.getWithin()) {
    InameOp loop = asIname(iname);
    if (loop.isHardware())
      continue;
    if (loop.isLane() || loop.hasTag(TagKind::Unroll)) {
      Subscripts step = evaluate(indices, {{iname, 1}}),
                 origin = evaluate(indices, Point());
      // The copies of an unrolled loop share a load that does not vary in it.
      if (step == origin)
        continue;
      for (auto [after, before] : llvm::zip(step, origin))
        after -= before;
      sample.steps.emplace_back(lengthOf(iname), step);
    }
    sample.count *= lengthOf(iname);
  }
  return sample;
}

/// The bytes of a local temporary of constant size, and otherwise 0.
int64_t localBytes(VariableOp variable) {
  if (variable.getEffectiveSpace() != AddressSpace::Local)
    return 0;
  int64_t size =
      variable.getLayout().getConstantSize(variable.getContext()).value_or(0);
  return std::min<int64_t>(size, INT32_MAX) * dtypeSize(variable.getDtype());
}

/// Whether nothing but subscripts relies on where the elements are.
bool isFreeToPad(VariableOp variable) {
  return variable.getRank() > 1 && localBytes(variable) &&
         variable.getParameters().empty() && !variable.getStrides() &&
         !variable.getOffset() && !variable.getBaseStorage() &&
         llvm::all_of(variable->getUsers(), [](Operation *user) {
           auto load = dyn_cast<LoadOp>(user);
           auto store = dyn_cast<StoreOp>(user);
           return (load && !load.getLinear()) || (store && !store.getLinear());
         });
}

/// Pads one axis after another, the fastest first, by `spareBytes` at most.
void pad(VariableOp variable, ArrayRef<Sample> samples, int64_t spareBytes) {
  Layout layout = variable.getLayout();
  SmallVector<unsigned> order = layout.getAxisOrder();
  int64_t elementBytes = dtypeSize(variable.getDtype());
  int64_t maxSize = (localBytes(variable) + spareBytes) / elementBytes;
  Subscripts pads(order.size(), 0), strides(order.size());
  auto price = [&] {
    int64_t size = 1;
    for (unsigned axis : order) {
      strides[axis] = size;
      size = size * cast<AffineConstantExpr>(layout.extents[axis]).getValue() +
             pads[axis];
    }
    double cost = size > maxSize ? HUGE_VAL : 0;
    for (const Sample &sample : samples)
      cost += costOf(sample, strides, elementBytes);
    return cost;
  };
  double best = price();
  for (unsigned axis : llvm::drop_end(order)) {
    int64_t chosen = 0;
    for (pads[axis] = 1; pads[axis] * elementBytes < banks * bankBytes;
         pads[axis] *= 2)
      if (double cost = price(); cost < 0.98 * best)
        std::tie(best, chosen) = std::pair(cost, pads[axis]);
    pads[axis] = chosen;
  }
  if (!*llvm::max_element(pads))
    return;
  price();
  layout.strides = getAffineConstantExprs(strides, variable.getContext());
  variable.setLayout(layout);
}

} // namespace

void padAgainstBankConflicts(KernelSets &sets, int64_t maxBytes) {
  // Each launch has local memory for the arrays that it uses.
  DenseMap<Value, llvm::SmallSetVector<Operation *, 2>> launches;
  DenseMap<Operation *, int64_t> taken;
  auto candidates = llvm::filter_to_vector(
      sets.getKernel().getOps<VariableOp>(), isFreeToPad);
  if (candidates.empty())
    return;
  sets.getKernel().getSchedule().walk([&](RunOp run) {
    Operation *launch = run->getParentOfType<LaunchOp>();
    InstructionOp instruction = run.getInstructionOp();
    for (const SetVector<Value> &used :
         {readVariables(instruction), writtenVariables(instruction)})
      for (Value variable : used)
        if (launches[variable].insert(launch))
          taken[launch] += int64_t(
              llvm::alignTo(localBytes(asVariable(variable)), widestAccess));
  });
  Sampler sampler(sets);
  for (VariableOp variable : candidates) {
    int64_t room = maxBytes;
    for (Operation *launch : launches[variable])
      room = std::min(room, maxBytes - taken[launch]);
    if (room <= 0)
      continue;
    SmallVector<Sample, 0> samples;
    for (Operation *user : variable->getUsers())
      if (samples.size() < maxSamples)
        samples.push_back(sampler.take(
            user, user->getOperands().take_back(variable.getRank())));
    int64_t before = localBytes(variable);
    pad(variable, samples, room);
    for (Operation *launch : launches[variable])
      taken[launch] +=
          int64_t(llvm::alignTo(localBytes(variable) - before, widestAccess));
  }
}

} // namespace mlir::loopy
