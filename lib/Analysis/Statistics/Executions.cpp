// How often each instruction runs, by work-items and by sub-groups.

#include "Executions.h"
#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Polyhedral/Extrema.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy {

std::string getGranularityName(Granularity granularity) {
  return granularity == Granularity::WorkItem ? "workitem" : "subgroup";
}

SmallVector<InstructionOp>
getCountedInstructions(KernelOp kernel, const StatisticsOptions &options) {
  return llvm::filter_to_vector(
      kernel.getOps<InstructionOp>(),
      [&](InstructionOp op) { return !options.within || options.within(op); });
}

/// Where `0 <= index < extent` on one axis of `layout`, in so far as the extent
/// is known and affine.
static isl::Set withinExtent(KernelSets &sets, const isl::PwAff &index,
                             const Layout &layout, unsigned axis) {
  isl::Set inside = isl::le(sets.constant(0), index);
  if (layout.unsized && axis == 0)
    return inside;
  isl::PwAff extent = sets.affine(layout.extents[axis], layout.parameters);
  return extent ? inside & isl::lt(index, extent) : inside;
}

isl::Set withinShape(KernelSets &sets, isl::Set elements, VariableOp variable) {
  Layout layout = variable.getLayout();
  SmallVector<isl::Id> axes;
  isl::Set shape = sets.universe();
  for (unsigned axis = 0; axis < variable.getRank(); ++axis) {
    axes.push_back(sets.id(variable, axis + 1));
    shape =
        shape & withinExtent(sets, sets.of(variable, axis + 1), layout, axis);
  }
  return elements & isl::toDimensions(shape, axes);
}

/// Narrows `instances` by the affine subscripts that each of them evaluates.
static void assumeInBounds(KernelSets &sets, InstructionOp instruction,
                           isl::Set &instances) {
  auto narrow = [&](auto access) {
    if (access.getLinear())
      return;
    for (auto [axis, index] : llvm::enumerate(access.getIndices()))
      if (!matchPattern(index, m_Constant()))
        if (isl::PwAff function = sets.affine(index))
          instances = instances &
                      withinExtent(sets, function,
                                   access.getVariableOp().getLayout(), axis);
  };
  for (Operation &op : *instruction.getBody())
    TypeSwitch<Operation *>(&op).Case<LoadOp, StoreOp>(narrow);
}

Estimate getExecutedInstances(KernelSets &sets, InstructionOp instruction) {
  Estimate instances = {sets.instances(instruction.getWithin())};
  if (!sets.dataParameters(instruction.getWithin()).empty() &&
      sets.withoutData(instances.set).get() != instances.set.get())
    assumeInBounds(sets, instruction, instances.set);
  if (Value predicate = instruction.getCondition()) {
    Condition condition = sets.condition(predicate);
    instances = {instances.set & condition.whenTrue, condition.isExact};
  }
  return instances;
}

Executions::Executions(PointCounter &points, const Bindings &typical)
    : points(points), typical(typical) {
  KernelOp kernel = points.getSets().getKernel();
  if (ScheduleOp schedule = kernel.getSchedule())
    schedule.walk([&](RunOp run) {
      launches[run.getInstructionOp()] = run->getParentOfType<LaunchOp>();
    });
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    hasPartial |= instruction.getPartial();
    for (Value iname : instruction.getWithin())
      if (asIname(iname).isHardware())
        hardwareInames[launches.lookup(instruction)].insert(iname);
  }
}

/// An iname is the position along its axis plus its least value, so the axis
/// reaches as far as two values of one iname are apart in any one launch. A
/// work group has the same size for all arguments where a constant one will do.
Count Executions::getAxisExtent(ArrayRef<Value> inames,
                                ArrayRef<Value> hostLoops) {
  KernelSets &sets = points.getSets();
  isl::Set positions = isl::toDimensions(sets.nothing(), sets.id(inames[0], 2));
  for (Value iname : inames) {
    SmallVector<Value> loops(hostLoops);
    loops.push_back(iname);
    isl::Set values = sets.withoutData(sets.instances(loops));
    isl::PwAff position = sets.of(iname, 2);
    isl::Set reached = values & sets.rename(values, iname, 1) &
                       isl::le(sets.constant(0), position) &
                       isl::le(position, sets.of(iname) - sets.of(iname, 1));
    positions = positions | PointCounter::withoutInames(
                                isl::toDimensions(reached, sets.id(iname, 2)));
  }
  if (asIname(inames[0]).isLocal() && hasPartial)
    positions = positions | isl::toDimensions(isl::eq(sets.of(inames[0], 2),
                                                      sets.constant(0)),
                                              sets.id(inames[0], 2));
  if (asIname(inames[0]).isLocal())
    if (std::optional<int64_t> last =
            isl::toInteger(isl::greatest(positions & sets.assumptions())))
      return {Formula(*last) + 1};
  return points.count({positions});
}

const Executions::Grid &Executions::getGrid(InstructionOp instruction) {
  Operation *launch = launches.lookup(instruction);
  auto [entry, isNew] = grids.try_emplace(launch);
  Grid &grid = entry->second;
  if (!isNew)
    return grid;
  std::map<std::pair<bool, unsigned>, SmallVector<Value>> axes;
  for (Value iname : hardwareInames[launch])
    axes[{asIname(iname).isLocal(), asIname(iname).getTagAttr().getNumber()}]
        .push_back(iname);
  for (const auto &[axis, inames] : axes)
    (axis.first ? grid.local : grid.group)[axis.second] = getAxisExtent(
        inames, launch ? loopsAround(launch) : SmallVector<Value>());
  return grid;
}

/// By sub-groups, this counts the work groups in which any work-item runs.
Count Executions::countInstances(InstructionOp instruction,
                                 Granularity granularity) {
  KernelSets &sets = points.getSets();
  ValueRange within = instruction.getWithin();
  auto [executed, isFirst] = instances.try_emplace(instruction);
  if (isFirst)
    executed->second = getExecutedInstances(sets, instruction);
  auto counted = llvm::filter_to_vector(within, [&](Value iname) {
    return granularity == Granularity::WorkItem || !asIname(iname).isLocal();
  });
  bool isTypical = llvm::all_of(sets.dataParameters(within), [&](Value bound) {
    return typical.contains(nameOf(bound));
  });
  std::vector<const void *> question = {executed->second.set.get()};
  for (Value iname : counted)
    question.push_back(iname.getAsOpaquePointer());
  auto [entry, isNew] =
      counts.try_emplace({question, executed->second.isExact, isTypical});
  if (isNew)
    entry->second = points.count(executed->second, counted, isTypical);
  return entry->second;
}

/// The product of the extents that `instruction` has no iname of `kind` for.
static Count countUnused(const Executions::Extents &extents, TagKind kind,
                         InstructionOp instruction) {
  Count product = {1};
  for (const auto &entry : extents) {
    auto tag = TagAttr::get(instruction.getContext(), kind, entry.first);
    if (llvm::none_of(instruction.getWithin(), [&](Value iname) {
          return asIname(iname).getTagAttr() == tag;
        }))
      product = product * entry.second;
  }
  return product;
}

/// A partial instruction runs once for each copy of what it writes. Returns who
/// shares one run along the axes that `instruction` does not use.
static AddressSpace getSharing(InstructionOp instruction) {
  AddressSpace sharing = AddressSpace::Private;
  if (instruction.getPartial())
    for (Value written : writtenVariables(instruction))
      sharing = std::max(sharing, asVariable(written).getEffectiveSpace());
  return sharing;
}

Count Executions::count(InstructionOp instruction, Granularity granularity,
                        const StatisticsOptions &options) {
  Count runs = countInstances(instruction, granularity);
  if (granularity == Granularity::Subgroup) {
    Count size = {1};
    for (const auto &entry : getGrid(instruction).local)
      size = size * entry.second;
    size.value = Formula::ceil(size.value / int64_t(options.subgroupSize));
    runs = runs * size;
  }
  if (!options.countRedundantWork)
    return runs;
  const Grid &grid = getGrid(instruction);
  AddressSpace sharing = getSharing(instruction);
  if (sharing != AddressSpace::Global)
    runs = runs * countUnused(grid.group, TagKind::Group, instruction);
  if (sharing == AddressSpace::Private && granularity == Granularity::WorkItem)
    runs = runs * countUnused(grid.local, TagKind::Local, instruction);
  return runs;
}

} // namespace mlir::loopy
