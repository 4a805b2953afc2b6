// Fills the tables of a kernel's statistics.

#include "LoopyDialect/Analysis/Statistics/KernelStatistics.h"
#include "AccessStrides.h"
#include "Footprints.h"
#include "LoopyDialect/Analysis/FrozenSets.h"
#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "Operations.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy {

struct StatisticsAnalysis::State {
  State(KernelOp kernel, const Bindings &typical)
      : kernel(kernel), sets(kernel), executions(points, typical) {}

  const OperationTally &getTally(InstructionOp op, bool countWithinSubscripts);
  ArrayRef<Access> getAccesses(InstructionOp op);
  CountRow describeAccess(const Access &access,
                          const StatisticsOptions &options);
  CountTable countFootprints(const StatisticsOptions &options,
                             function_ref<bool(VariableOp)> isWanted,
                             ValueRange apart = {});
  Count countVisits(Operation *node, InstructionOp instruction);
  LaunchStatistics describeLaunch(LaunchOp launch);
  /// Drops the rows that count nothing, and shortens the formulas of the
  /// others.
  CountTable finish(const CountTable &table);

  KernelOp kernel;
  KernelSets sets;
  FrozenSets frozen{sets};
  PointCounter points{sets};
  Executions executions;
  AccessStrides strides{points};
  /// A launch often has all the accesses to a variable that its kernel has.
  std::map<std::vector<const void *>, Count> knownElements;
  std::map<std::pair<Operation *, bool>, OperationTally> tallies;
  std::map<Operation *, SmallVector<Access, 0>> knownAccesses;
};

const OperationTally &
StatisticsAnalysis::State::getTally(InstructionOp op,
                                    bool countWithinSubscripts) {
  auto [entry, isNew] = tallies.try_emplace({op, countWithinSubscripts});
  if (isNew)
    entry->second = tallyOperations(op, countWithinSubscripts);
  return entry->second;
}

ArrayRef<Access> StatisticsAnalysis::State::getAccesses(InstructionOp op) {
  auto [entry, isNew] = knownAccesses.try_emplace(op);
  if (isNew)
    entry->second = collectAccesses(op, sets);
  return entry->second;
}

StatisticsAnalysis::StatisticsAnalysis(KernelOp kernel, const Bindings &typical)
    : state(std::make_unique<State>(kernel, typical)) {}

StatisticsAnalysis::~StatisticsAnalysis() = default;

bool StatisticsAnalysis::admits(const Bindings &parameters) {
  return state->points.admits(parameters);
}

CountTable StatisticsAnalysis::State::finish(const CountTable &table) {
  return table
      .transform([&](CountRow &row) {
        for (Count *count : {&row.count, &row.bytes, &row.executions})
          *count = points.simplify(*count);
      })
      .filter([](const CountRow &row) {
        return !row.count.value.isZero() ||
               row.count.precision == Precision::Unknown;
      });
}

CountTable
StatisticsAnalysis::countOperations(const StatisticsOptions &options) {
  CountTable table;
  for (InstructionOp op : getCountedInstructions(state->kernel, options)) {
    const OperationTally &tally =
        state->getTally(op, options.countWithinSubscripts);
    if (tally.empty())
      continue;
    Count subgroups =
        state->executions.count(op, Granularity::Subgroup, options);
    Count workItems =
        state->executions.count(op, Granularity::WorkItem, options);
    for (const auto &[operation, number] : tally) {
      CountRow row;
      row.fields = {
          {Field::Name, operation.first},
          {Field::Dtype, operation.second.str()},
          {Field::Granularity, getGranularityName(Granularity::Subgroup)}};
      row.count = subgroups * Count{number};
      row.executions = workItems * Count{number};
      table.add(row);
    }
  }
  return state->finish(table);
}

Count getFlops(const CountTable &operations) {
  Count flops;
  for (const CountRow &row : operations.getRows())
    if (int64_t each = getFlopsPerOperation(row.getWord(Field::Name),
                                            row.getWord(Field::Dtype)))
      flops += row.executions * Count{each};
  return flops;
}

Count StatisticsAnalysis::countFlops() {
  Count flops;
  for (InstructionOp op : state->kernel.getOps<InstructionOp>()) {
    int64_t each = 0;
    for (const auto &[operation, number] : state->getTally(op, true))
      each += number * getFlopsPerOperation(operation.first, operation.second);
    if (each)
      flops +=
          state->executions.count(op, Granularity::WorkItem, {}) * Count{each};
  }
  return flops;
}

/// A row for `elements` elements of `variable`.
static CountRow describeElements(VariableOp variable, StringRef direction,
                                 const Count &elements) {
  CountRow row;
  row.fields = {
      {Field::Variable, variable.getName().str()},
      {Field::Space, stringifyAddressSpace(variable.getEffectiveSpace()).str()},
      {Field::Direction, direction.str()},
      {Field::Dtype, dtypeName(variable.getDtype()).str()}};
  row.count = elements;
  row.bytes = elements * Count{int64_t(dtypeSize(variable.getDtype()))};
  return row;
}

static std::vector<std::string> getSortedTags(Operation *access) {
  auto load = dyn_cast<LoadOp>(access);
  ArrayAttr tags =
      load ? load.getTagsAttr() : cast<StoreOp>(access).getTagsAttr();
  std::vector<std::string> names;
  if (tags)
    for (StringRef tag : tags.getAsValueRange<StringAttr>())
      names.push_back(tag.str());
  llvm::sort(names);
  return names;
}

CountRow
StatisticsAnalysis::State::describeAccess(const Access &access,
                                          const StatisticsOptions &options) {
  VariableOp variable = access.variable;
  bool isGlobal = variable.getEffectiveSpace() == AddressSpace::Global;
  Strides local = strides.get(access, TagKind::Local);
  Granularity granularity = isGlobal && local.count(0) ? Granularity::WorkItem
                                                       : Granularity::Subgroup;
  CountRow row = describeElements(
      variable, access.isWrite ? "store" : "load",
      executions.count(access.instruction, granularity, options));
  row.fields[Field::Tags] = getSortedTags(access.op);
  row.fields[Field::Granularity] = getGranularityName(granularity);
  row.fields[Field::LocalStrides] = local;
  row.fields[Field::GroupStrides] = strides.get(access, TagKind::Group);
  row.sources = {access.op->getLoc()};
  if (!isGlobal)
    row.bankConflictWays = countBankConflictWays(
        local, executions.getGroupShape(access.instruction),
        dtypeSize(variable.getDtype()), options.subgroupSize);
  return row;
}

CountTable StatisticsAnalysis::countAccesses(const StatisticsOptions &options) {
  CountTable table;
  for (InstructionOp op : getCountedInstructions(state->kernel, options))
    for (const Access &access : state->getAccesses(op))
      if (VariableOp(access.variable).getEffectiveSpace() !=
              AddressSpace::Private &&
          isa<LoadOp, StoreOp>(access.op) &&
          op.getRegion().isAncestor(access.op->getParentRegion()))
        table.add(state->describeAccess(access, options));
  return state->finish(table);
}

/// How often the loops of the schedule reach `node`, which may run
/// `instruction`.
Count StatisticsAnalysis::State::countVisits(Operation *node,
                                             InstructionOp instruction) {
  SmallVector<Value> loops = loopsAround(node);
  return points.count(instruction ? getExecutedInstances(sets, instruction)
                                  : Estimate{sets.instances(loops)},
                      loops);
}

CountTable StatisticsAnalysis::countSynchronization() {
  CountTable table;
  ScheduleOp schedule = state->kernel.getSchedule();
  if (!schedule)
    return table;
  schedule.walk([&](Operation *node) {
    auto run = dyn_cast<RunOp>(node);
    InstructionOp instruction = run ? run.getInstructionOp() : nullptr;
    BarrierOp barrier =
        run ? instruction.getBarrier() : dyn_cast<BarrierOp>(node);
    if (!barrier && !isa<LaunchOp>(node))
      return;
    CountRow row;
    row.fields[Field::Kind] =
        barrier ? "barrier_" + stringifyScope(barrier.getScope()).str()
                : "kernel_launch";
    row.count = state->countVisits(node, instruction);
    table.add(row);
  });
  return state->finish(table);
}

CountTable StatisticsAnalysis::State::countFootprints(
    const StatisticsOptions &options, function_ref<bool(VariableOp)> isWanted,
    ValueRange apart) {
  llvm::MapVector<std::pair<VariableOp, unsigned>, SmallVector<Access>> groups;
  for (InstructionOp op : getCountedInstructions(kernel, options))
    for (const Access &access : getAccesses(op))
      if (isWanted(access.variable))
        groups[{access.variable, access.isWrite}].push_back(access);
  CountTable table;
  for (const auto &[key, accesses] : groups) {
    std::vector<const void *> question = {key.first.getAsOpaquePointer(),
                                          key.second ? this : nullptr};
    for (const Access &access : accesses)
      question.push_back(access.op);
    for (Value iname : apart)
      question.push_back(iname.getAsOpaquePointer());
    auto [entry, isNew] = knownElements.try_emplace(std::move(question));
    if (isNew)
      entry->second =
          countDistinctElements(accesses, points, executions, apart);
    table.add(describeElements(key.first, key.second ? "write" : "read",
                               entry->second));
  }
  return table;
}

CountTable
StatisticsAnalysis::countFootprints(const StatisticsOptions &options) {
  return state->finish(state->countFootprints(options, [](VariableOp variable) {
    return variable.getRank() > 0 ||
           variable.getEffectiveSpace() != AddressSpace::Private;
  }));
}

static bool isInGlobalMemory(VariableOp variable) {
  return variable.getEffectiveSpace() == AddressSpace::Global &&
         variable.getRole() != Role::Table;
}

Count StatisticsAnalysis::countFootprintBytes() {
  return state->countFootprints({}, isInGlobalMemory).getTotal().bytes;
}

LaunchStatistics StatisticsAnalysis::State::describeLaunch(LaunchOp launch) {
  LaunchStatistics row;
  row.runs = points.simplify(countVisits(launch, nullptr));
  SetVector<InstructionOp> members(llvm::from_range, instructionsUnder(launch));
  if (members.empty())
    return row;
  llvm::append_range(row.groups,
                     llvm::make_second_range(executions.getGroups(members[0])));
  llvm::append_range(row.groupShape, llvm::make_second_range(
                                         executions.getGroupShape(members[0])));
  SetVector<VariableOp> tiles;
  for (InstructionOp op : members) {
    Count instances = executions.count(op, Granularity::WorkItem, {});
    for (const auto &[operation, number] : getTally(op, true)) {
      Count flops =
          instances * Count{number * getFlopsPerOperation(operation.first,
                                                          operation.second)};
      if (flops.value.isZero())
        continue;
      row.flops += flops;
      if (operation.second == "float64" || operation.second == "complex128")
        row.doubleFlops += flops;
    }
    for (Access access : getAccesses(op)) {
      if (access.isAtomic && access.isWrite)
        row.atomics += instances;
      if (access.variable.getEffectiveSpace() == AddressSpace::Local)
        tiles.insert(access.variable);
    }
  }
  for (VariableOp tile : tiles) {
    Layout layout = tile.getLayout();
    std::optional<Formula> size =
        points.toFormula(layout.getSize(kernel.getContext()), layout);
    row.localBytes +=
        size ? Count{*size * Formula(int64_t(dtypeSize(tile.getDtype())))}
             : Count{0, Precision::Unknown};
  }
  StatisticsOptions own;
  own.within = [&](InstructionOp op) { return members.contains(op); };
  row.bytes = countFootprints(own, isInGlobalMemory, loopsAround(launch))
                  .getTotal()
                  .bytes;
  for (Count *count : {&row.atomics, &row.flops, &row.doubleFlops, &row.bytes})
    *count = points.simplify(*count);
  return row;
}

SmallVector<LaunchStatistics, 0> StatisticsAnalysis::countLaunches() {
  SmallVector<LaunchStatistics, 0> rows;
  if (ScheduleOp schedule = state->kernel.getSchedule())
    schedule.walk([&](LaunchOp launch) {
      rows.push_back(state->describeLaunch(launch));
    });
  return rows;
}

} // namespace mlir::loopy
