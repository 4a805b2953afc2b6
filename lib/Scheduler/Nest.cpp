// Measures the loops and the accesses of a nest.

#include "Nest.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/Validator.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::loopy {

/// A loop this short, such as one over three coordinates, is no direction.
static constexpr double tinyLoop = 4;
/// The largest stride at which neighbours still share their cache lines.
static constexpr double nearStride = 8;

int64_t countOperations(Operation *root) {
  int64_t count = 0;
  root->walk([&](Operation *op) {
    if (isa<arith::DivFOp, math::SqrtOp, math::RsqrtOp>(op))
      count += 8;
    else if (isa_and_present<math::MathDialect>(op->getDialect()) &&
             !isa<math::AbsFOp, math::FmaOp>(op))
      count += 16;
    else if (op->getNumResults() == 1 &&
             !op->getResult(0).getType().isIndex() && op != root &&
             !op->hasTrait<OpTrait::ConstantLike>())
      count += !isa<LoadOp>(op) || op->getNumOperands() > 1;
  });
  return count;
}

double Traffic::countElements() const {
  double count = 1;
  for (const Loop *loop : loops)
    count *= loop->length;
  return count;
}

/// Where the hints hold.
static isl::Set hintedSizes(Script &script, KernelSets &sets) {
  isl::Set sizes = sets.assumptions();
  for (VariableOp variable : sets.getKernel().getOps<VariableOp>())
    if (auto hint = script.how.sizes.find(variable.getName());
        hint != script.how.sizes.end() && !variable.getRank() &&
        variable.getDtype().isInteger())
      sizes = sizes & isl::eq(sets.of(variable), sets.constant(hint->second));
  return sizes;
}

/// `around` are the loops outside `iname`, and `hosts` those that are not on
/// the device.
static void measure(Script &script, KernelSets &sets, Loop &loop, Value iname,
                    ValueRange around, ValueRange hosts) {
  SmallVector<Value> all = around;
  all.push_back(iname);
  loop.isRagged = !sets.dataParameters(iname).empty();
  isl::Set points = sets.instances(all) & sets.assumptions();
  // A tag needs a bound that holds whatever the other loops of the launch are
  // at.
  auto others = llvm::filter_to_vector(
      around, [&](Value v) { return !llvm::is_contained(hosts, v); });
  loop.bound =
      constantSpan(sets, isl::projectOut(points, sets.ids(others)), iname);
  std::optional<int64_t> length =
      script.how.sizes.empty() && loop.bound
          ? loop.bound
          : constantSpan(sets, points & hintedSizes(script, sets), iname);
  if (!length || *length < 1)
    length = loop.bound;
  loop.first = isl::toInteger(leastValue(sets, points, iname)).value_or(0);
  loop.isKnown = length.has_value();
  loop.length = length          ? double(std::max<int64_t>(*length, 1))
                : loop.isRagged ? raggedLoop
                                : longLoop;
}

static bool hasScan(Value iname) {
  return llvm::any_of(iname.getUses(), [](OpOperand &use) {
    return isa<ScanOp>(use.getOwner()) && !isValueUse(use);
  });
}

void Nest::addLoops(Script &script, ArrayRef<InstructionOp> instructions) {
  LoopSurvey &survey = script.getSurvey();
  KernelSets &sets = survey.flow.getSets();
  SmallVector<Value> hosts = survey.findInames(hostLoops), inames;
  SmallVector<SmallVector<Value>> outside;
  auto add = [&](Value iname, ArrayRef<Value> around, size_t position) {
    if (llvm::is_contained(hosts, iname))
      return;
    size_t at = llvm::find(inames, iname) - inames.begin();
    if (at == inames.size()) {
      inames.push_back(iname);
      outside.emplace_back(around);
      loops.push_back({nameOf(iname).str()});
      loops.back().users.resize(instructions.size());
    }
    loops[at].users.set(position);
  };
  for (auto [position, op] : llvm::enumerate(instructions)) {
    SmallVector<Value> nest =
        survey.flow.getNesting().sort(InstructionOp(op).getWithin());
    for (auto [depth, iname] : llvm::enumerate(nest))
      add(iname, ArrayRef(nest).take_front(depth), position);
  }
  for (auto [position, op] : llvm::enumerate(instructions))
    op->walk<WalkOrder::PreOrder>([&, position = position](ReduceOp reduce) {
      SmallVector<Value> around = enclosingInames(reduce);
      for (Value iname : reduce.getInames()) {
        add(iname, around, position);
        around.push_back(iname);
      }
    });

  SmallVector<Value> common = hosts;
  for (auto [loop, iname, around] : llvm::zip(loops, inames, outside)) {
    measure(script, sets, loop, iname, around, hosts);
    loop.isReduced = llvm::any_of(iname.getUsers(), llvm::IsaPred<ReduceOp>);
    loop.isCommon =
        llvm::all_of(instructions, [&, iname = iname](InstructionOp op) {
          return op.isWithin(iname);
        });
    if (asIname(iname).getTagAttr() || holdsGlobalBarrier ||
        (loop.isCommon && loop.isRagged))
      continue;
    std::optional<Dependence> carried =
        survey.findCarried(iname, loop.isCommon ? hosts : around);
    loop.isScanned = !carried && loop.isCommon && hasScan(iname);
    loop.isParallel = !carried && !hasScan(iname);
    if (carried)
      loop.obstacle = survey.describeCarried(*carried);
  }
}

/// The loop of the nest that `index` is, give or take a constant.
static const Loop *findWholeLoop(KernelSets &sets, const Nest &nest,
                                 Value index) {
  isl::PwAff value = sets.affine(index);
  SmallVector<isl::Id> used = isl::usedParameters(value);
  Value iname = used.size() == 1 ? KernelSets::valueOf(used[0]) : Value();
  return iname && asIname(iname) && isl::toInteger(value - sets.of(iname))
             ? nest.find(nameOf(iname))
             : nullptr;
}

static SmallVector<const Loop *, 2> findTerms(KernelSets &sets,
                                              const Nest &nest, Value index) {
  isl::PwAff rest = sets.affine(index);
  SmallVector<const Loop *, 2> terms;
  for (const isl::Id &id : isl::usedParameters(rest))
    if (Value iname = KernelSets::valueOf(id); asIname(iname)) {
      terms.push_back(nest.find(nameOf(iname)));
      rest = rest - sets.of(iname);
    }
  if (!isl::toInteger(rest))
    terms.clear();
  return terms;
}

void Nest::addTraffic(KernelSets &sets, InstructionOp instruction) {
  SmallVector<Access> firsts;
  size_t start = traffic.size();
  for (Access access : collectAccesses(instruction, sets)) {
    if (access.indices.empty())
      continue;
    Traffic entry = {access.variable.getName().str(),
                     instruction.getName().str(),
                     int64_t(dtypeSize(access.variable.getDtype())),
                     access.isWrite,
                     access.isAtomic,
                     access.variable.isTemporary()};
    entry.isIndirect = !llvm::all_of(
        access.indices, [&](Value index) { return bool(sets.affine(index)); });
    double least = nearStride + 1;
    for (Value iname : access.getInames()) {
      const Loop *loop = find(nameOf(iname));
      double stride = loop ? approximateStride(sets, access, iname) : 0;
      if (loop && (stride > 0 || isSubscriptedBy(access, iname)))
        entry.loops.push_back(loop);
      if (stride > 0 && stride < least && loop->length > tinyLoop)
        std::tie(least, entry.contiguous) = std::pair(stride, loop);
    }
    auto *known = std::find_if(
        traffic.begin() + start, traffic.end(), [&](const Traffic &other) {
          return std::tie(other.array, other.isWrite, other.loops,
                          other.contiguous) ==
                 std::tie(entry.array, entry.isWrite, entry.loops,
                          entry.contiguous);
        });
    if (known == traffic.end()) {
      for (Value index : access.indices) {
        entry.terms.push_back(findTerms(sets, *this, index));
        entry.axes.push_back(findWholeLoop(sets, *this, index));
      }
      traffic.push_back(entry);
      firsts.push_back(access);
      known = &traffic.back();
    }
    // Subscripts overlap if they differ from access to access, or add two
    // loops.
    const Access &first = firsts[known - traffic.begin() - start];
    for (auto [index, other, terms] :
         llvm::zip(access.indices, first.indices, known->terms)) {
      SmallVector<const Loop *> used;
      for (const isl::Id &id : isl::usedParameters(sets.affine(index)))
        if (const Loop *loop = find(nameOf(KernelSets::valueOf(id))))
          used.push_back(loop);
      bool isShifted =
          isl::toInteger(sets.affine(index) - sets.affine(other)).value_or(0) !=
          0;
      if (isl::toInteger(sets.affine(index) - sets.affine(other)) != 0)
        terms.clear();
      for (const Loop *loop : used)
        if ((isShifted ||
             (used.size() > 1 && llvm::any_of(used,
                                              [](const Loop *l) {
                                                return l->isReduced &&
                                                       l->isAtMost(16);
                                              }))) &&
            !llvm::is_contained(known->overlaps, loop))
          known->overlaps.push_back(loop);
    }
  }
}

Nest::Nest(Script &script, const Portion &portion)
    : Portion(portion), isForGpu(script.machine.isGpu) {
  LoopSurvey &survey = script.getSurvey();
  auto instructions = llvm::map_to_vector(
      ids, [&](StringRef id) { return survey.names.findInstruction(id); });
  holdsGlobalBarrier = llvm::any_of(instructions, [](InstructionOp op) {
    return op.getBarrier() && op.getBarrier().isGlobal();
  });
  addLoops(script, instructions);
  SetVector<Value> written;
  for (auto [position, instruction] : llvm::enumerate(instructions)) {
    int64_t own = countOperations(instruction);
    double instances = 1;
    for (const Loop &loop : loops)
      instances *= loop.users[position] ? loop.length : 1;
    operations += own;
    work += instances * double(own + 1);
    for (Loop &loop : loops)
      loop.work += loop.users[position] ? instances * double(own + 1) : 0;
    written.insert_range(writtenVariables(instruction));
    if (!loops.empty())
      addTraffic(survey.flow.getSets(), instruction);
  }

  SmallVector<const Loop *> grid = getGridLoops();
  for (Value value : written)
    if (VariableOp variable = asVariable(value);
        variable.isTemporary() && variable.getRank() &&
        llvm::any_of(grid, [&](const Loop *loop) {
          return survey.canHaveCopies(variable,
                                      survey.names.findIname(loop->name));
        }))
      scratch.push_back(variable.getName().str());
  for (Traffic &entry : traffic) {
    entry.isChanged = written.contains(survey.names.findVariable(entry.array));
    if (entry.contiguous)
      loops[entry.contiguous - loops.begin()].weight +=
          entry.countElements() * double(entry.bytes) *
          (entry.isWrite ? 1.01 : 1);
  }
}

const Loop *Nest::find(StringRef name) const {
  const auto *found =
      llvm::find_if(loops, [&](const Loop &loop) { return loop.name == name; });
  return found == loops.end() ? nullptr : found;
}

SmallVector<const Loop *> Nest::getGridLoops() const {
  SmallVector<const Loop *> grid;
  for (const Loop &loop : llvm::reverse(loops))
    if (loop.isOnGrid() && !loop.isAtMost(1))
      grid.push_back(&loop);
  // The others follow the axes of the largest array, fastest first.
  const Traffic *largest = nullptr;
  for (const Traffic &entry : traffic)
    if (!largest || entry.countElements() > largest->countElements())
      largest = &entry;
  auto rank = [&](const Loop *loop) {
    return std::tuple(loop->weight, loop->length > tinyLoop,
                      largest ? llvm::find(llvm::reverse(largest->axes), loop) -
                                    largest->axes.rend()
                              : 0);
  };
  llvm::stable_sort(grid, [&](const Loop *a, const Loop *b) {
    auto [x, isLongX, p] = rank(a);
    auto [y, isLongY, q] = rank(b);
    return std::tuple(x, isLongX, q) > std::tuple(y, isLongY, p);
  });
  return grid;
}

double Nest::getWidth() const {
  double width = 1;
  for (const Loop *loop : getGridLoops())
    width *= loop->length;
  return width;
}

SmallVector<const Loop *> Nest::getInnerLanes(double leastLength) const {
  SmallVector<const Loop *> candidates, lanes;
  for (const Loop &loop : loops)
    if (loop.isParallel && !loop.isCommon && loop.length >= leastLength)
      candidates.push_back(&loop);
  llvm::stable_sort(candidates, [](const Loop *a, const Loop *b) {
    return std::pair(a->weight, a->length) > std::pair(b->weight, b->length);
  });
  llvm::SmallBitVector covered(ids.size());
  double shared = 0;
  for (const Loop *loop : candidates)
    if (!covered.anyCommon(loop->users)) {
      covered |= loop->users;
      lanes.push_back(loop);
      shared += loop->work;
    }
  // Each lane repeats what is outside the lanes.
  if (shared < work / 2)
    lanes.clear();
  return lanes;
}

bool Nest::runsAlongRows() const {
  SmallVector<const Loop *> grid = getGridLoops();
  double inner = 0, outer = 0;
  for (const Traffic &entry : traffic) {
    const Loop *loop = entry.contiguous;
    if (!loop || !loop->isParallel || llvm::is_contained(scratch, entry.array))
      continue;
    double bytes = entry.countElements() * double(entry.bytes);
    if (loop->isCommon)
      outer += bytes;
    else if (loop->isRagged)
      inner += bytes * getWidth();
    else if (loop->length > nearStride &&
             llvm::all_of(grid, [&](const Loop *axis) {
               return entry.uses(axis) || axis->length <= nearStride;
             }))
      inner += bytes;
  }
  return inner > outer;
}

bool Nest::isAllPairs(const Loop *terms) const {
  const Loop *targets = getGridLoops()[0];
  return llvm::none_of(traffic, [&](const Traffic &entry) {
    return entry.uses(terms) && entry.uses(targets);
  });
}

int64_t Nest::getElementBytes() const {
  double most = 0;
  int64_t bytes = 4;
  for (const Traffic &entry : traffic)
    if (std::pair(entry.countElements(), entry.bytes) > std::pair(most, bytes))
      std::tie(most, bytes) = std::pair(entry.countElements(), entry.bytes);
  return bytes;
}

std::string describeShort(Script &script, StringRef name, int64_t length) {
  LoopSurvey &survey = script.getSurvey();
  KernelSets &sets = survey.flow.getSets();
  Value iname = survey.names.findIname(name);
  isl::Set points = sets.instances(iname);
  isl::Set far =
      points & sets.rename(points, iname, 1) &
      isl::le(sets.of(iname) + sets.constant(length), sets.of(iname, 1));
  far = isl::gist(isl::projectOut(far, {sets.id(iname), sets.id(iname, 1)}),
                  isl::projectOut(points, sets.id(iname)));
  isl::Set near = isl::own(isl_set_drop_unused_params(
      isl::coalesce(sets.universe() - far).release()));
  if (isl_set_n_basic_set(near.get()) != 1 || isl::isUniverse(near) ||
      isl_set_involves_locals(near.get()) != isl_bool_false)
    return "";
  for (auto [position, id] : llvm::enumerate(isl::usedParameters(near))) {
    VariableOp size = asVariable(KernelSets::valueOf(id));
    if (!size || !size.isScalarArgument())
      return "";
    near = isl::own(isl_set_set_dim_name(
        near.release(), isl_dim_param, position, size.getName().str().c_str()));
  }
  return StringRef(isl::toString(near))
      .split(':')
      .second.rsplit('}')
      .first.trim()
      .str();
}

} // namespace mlir::loopy
