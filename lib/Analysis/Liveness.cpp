// Liveness on the graph of a schedule's launches.

#include "LoopyDialect/Analysis/Liveness.h"
#include "LaunchCells.h"

namespace mlir::loopy {
namespace {

/// The launches and the heads of the loops around them, with an edge wherever
/// one can follow another.
class LaunchGraph {
public:
  explicit LaunchGraph(ScheduleOp schedule) {
    add(schedule.getBody(), nullptr);
  }

  ArrayRef<LaunchOp> getLaunches() const { return launches; }
  /// The nodes that follow `start` on a path that goes through none of `stops`.
  DenseSet<Operation *> after(Operation *start,
                              const DenseSet<Operation *> &stops) const;

private:
  /// Adds the nodes of `block` after `last`, and returns the new last one.
  Operation *add(Block *block, Operation *last);

  SmallVector<LaunchOp> launches;
  DenseMap<Operation *, SmallVector<Operation *, 2>> successors;
};

/// One launch's part in the analysis of a storage.
struct Step {
  LaunchUse use;
  SmallVector<const Access *> accesses;
  std::unique_ptr<LaunchCells> cells;
  SmallVector<LaunchCells::ExposedRead, 0> exposed;
  bool isDefinedBefore = false;
};

class LivenessAnalysis {
public:
  explicit LivenessAnalysis(KernelSets &sets)
      : sets(sets), graph(sets.getKernel().getSchedule()), nesting(sets),
        accesses(sets) {}

  SmallVector<LiveStorage, 0> run();

private:
  void findExposedReads(MutableArrayRef<Step> steps);
  /// The launches that overwrite all that any launch wants from another.
  DenseSet<Operation *> findKills(MutableArrayRef<Step> steps);
  void findStrayRead(MutableArrayRef<Step> steps, Step &reader,
                     LiveStorage &live);
  std::optional<LiveStorage> analyze(MutableArrayRef<Step> steps);

  KernelSets &sets;
  LaunchGraph graph;
  LoopNesting nesting;
  KernelAccesses accesses;
  DenseMap<Operation *, std::unique_ptr<Grid>> grids;
};

} // namespace

Operation *LaunchGraph::add(Block *block, Operation *last) {
  for (Operation &op : *block) {
    if (!isa<LaunchOp, LoopOp>(op))
      continue;
    successors[last].push_back(&op);
    last = &op;
    if (auto launch = dyn_cast<LaunchOp>(op)) {
      launches.push_back(launch);
    } else {
      Operation *end = add(cast<LoopOp>(op).getBody(), &op);
      successors[end].push_back(&op);
    }
  }
  return last;
}

DenseSet<Operation *>
LaunchGraph::after(Operation *start, const DenseSet<Operation *> &stops) const {
  DenseSet<Operation *> reached;
  for (SmallVector<Operation *> pending = {start}; !pending.empty();)
    for (Operation *next : successors.lookup(pending.pop_back_val()))
      if (reached.insert(next).second && !stops.contains(next))
        pending.push_back(next);
  return reached;
}

void LivenessAnalysis::findExposedReads(MutableArrayRef<Step> steps) {
  bool inBytes = false;
  for (Step &step : steps)
    for (const Access *access : step.accesses)
      inBytes |= !haveSameAxes(*access, *steps.front().accesses.front());
  for (Step &step : steps) {
    std::unique_ptr<Grid> &grid = grids[step.use.launch];
    if (!grid)
      grid = std::make_unique<Grid>(sets, step.use.launch);
    step.cells = std::make_unique<LaunchCells>(sets, nesting, *grid,
                                               step.accesses, inBytes);
    step.exposed = step.cells->findExposedReads();
  }
}

DenseSet<Operation *> LivenessAnalysis::findKills(MutableArrayRef<Step> steps) {
  std::optional<isl::Set> wanted;
  for (Step &step : steps)
    for (LaunchCells::ExposedRead &read : step.exposed)
      wanted = wanted ? isl::coalesce(*wanted | read.cells) : read.cells;
  DenseSet<Operation *> kills;
  for (Step &step : steps)
    if (wanted && !step.use.writers.empty() && step.cells->overwrites(*wanted))
      kills.insert(step.use.launch);
  return kills;
}

/// Records in `live` the reads of `reader` that may get values from `writer`.
static bool addFlow(Step &writer, Step &reader, LiveStorage &live) {
  // A launch that only writes does so for the sake of another.
  bool isForOthers = llvm::all_of(
      writer.accesses, [](const Access *access) { return access->isWrite; });
  bool flows = false;
  for (LaunchCells::ExposedRead &read : reader.exposed) {
    if (!writer.cells->mayWrite(read.cells))
      continue;
    flows = true;
    if (!live.isCertain) {
      live.isCertain =
          isForOthers ||
          (read.certainCells && writer.cells->mayWrite(read.certainCells));
      if (live.isCertain || live.variables.empty())
        live.read = *read.access;
    }
    live.variables.insert(read.access->variable);
  }
  return flows;
}

/// Records in `live` a read that only the other copies could serve.
void LivenessAnalysis::findStrayRead(MutableArrayRef<Step> steps, Step &reader,
                                     LiveStorage &live) {
  auto writers =
      llvm::filter_to_vector(llvm::make_pointer_range(steps), [&](Step *step) {
        return graph.after(step->use.launch, {}).contains(reader.use.launch);
      });
  auto isStray = [&](const LaunchCells::ExposedRead &read, isl::Set cells) {
    sets.getContext().renewBudget();
    for (Step *writer : writers)
      cells = writer->cells->withoutWritten(cells);
    return isl::isEmpty(cells) == isl::Answer::No &&
           llvm::any_of(writers, [&](Step *writer) {
             return writer->cells->mayWriteElsewhere(cells, read);
           });
  };
  for (LaunchCells::ExposedRead &read : reader.exposed)
    if (!live.strayRead.op && read.isExact && isStray(read, read.certainCells))
      live.strayRead = *read.access;
}

std::optional<LiveStorage>
LivenessAnalysis::analyze(MutableArrayRef<Step> steps) {
  findExposedReads(steps);
  DenseSet<Operation *> kills = findKills(steps);
  LiveStorage live;
  for (Step &writer : steps) {
    if (writer.use.writers.empty())
      continue;
    DenseSet<Operation *> reached = graph.after(writer.use.launch, kills);
    for (Step &reader : steps)
      if (reached.contains(reader.use.launch) && addFlow(writer, reader, live))
        writer.use.leavesValues = reader.use.needsEarlierValues = true;
    for (Step &later : steps)
      later.isDefinedBefore |=
          writer.use.leavesValues && reached.contains(later.use.launch);
  }
  for (Step &reader : steps)
    if (!reader.exposed.empty())
      findStrayRead(steps, reader, live);
  if (live.variables.empty() && !live.strayRead.op)
    return std::nullopt;
  for (Step &step : steps) {
    step.use.needsEarlierValues |= step.use.leavesValues &&
                                   step.isDefinedBefore &&
                                   !kills.contains(step.use.launch);
    live.uses.push_back(step.use);
  }
  return live;
}

SmallVector<LiveStorage, 0> LivenessAnalysis::run() {
  llvm::MapVector<StringAttr, SmallVector<Step, 0>> storages;
  for (LaunchOp launch : graph.getLaunches())
    for (InstructionOp instruction : instructionsUnder(launch))
      for (const Access &access : accesses.of(instruction)) {
        VariableOp variable = access.variable;
        if (variable.getEffectiveSpace() == AddressSpace::Global)
          continue;
        auto &steps = storages[variable.getStorageName()];
        if (steps.empty() || steps.back().use.launch != launch)
          steps.emplace_back().use.launch = launch;
        steps.back().accesses.push_back(&access);
        steps.back().use.users.insert(instruction);
        if (access.isWrite)
          steps.back().use.writers.insert(instruction);
      }

  SmallVector<LiveStorage, 0> live;
  for (auto &[name, steps] : storages)
    if (steps.size() > 1 ||
        isa<LoopOp>(steps.front().use.launch->getParentOp()))
      if (std::optional<LiveStorage> storage = analyze(steps))
        live.push_back(std::move(*storage));
  return live;
}

static bool hasSeveralLaunches(KernelOp kernel) {
  Block *body = kernel.getSchedule().getBody();
  return !body->empty() &&
         !(llvm::hasSingleElement(*body) && isa<LaunchOp>(body->front()));
}

SmallVector<LiveStorage, 0> findLiveAcrossLaunches(KernelSets &sets) {
  if (!hasSeveralLaunches(sets.getKernel()))
    return {};
  return LivenessAnalysis(sets).run();
}

LogicalResult checkOwnCopy(const LiveStorage &live) {
  Access read = live.strayRead;
  if (!read.op || read.instruction.getParentOp().skipsCheck("races"))
    return success();
  bool isPrivate = read.variable.getEffectiveSpace() == AddressSpace::Private;
  InFlightDiagnostic error = emitError(read.op->getLoc());
  error << "each work" << (isPrivate ? "-item" : " group") << " has its own '"
        << read.variable.getName() << "', but '" << read.instruction.getName()
        << "' reads what another wrote before a global barrier";
  error.attachNote() << "make it global with --set-temporary-address-space";
  return error;
}

/// A read of `live` that the flow cannot keep within its own launch, or null.
static const Access *findCrossingRead(Execution &execution,
                                      const LiveStorage &live) {
  KernelSets &sets = execution.getSets();
  for (const LaunchUse &use : live.uses)
    for (const Access *read : execution.accessesTo(live.variables.front())) {
      if (read->isWrite || !use.users.contains(read->instruction))
        continue;
      isl::Set same =
          sameIteration(sets, loopsAround(use.launch), 0, Flow::reader);
      for (const auto &[write, pairs] : execution.flowInto(*read).sources)
        if (!use.writers.contains(write->instruction) ||
            isl::isSubset(pairs, pairs & same) != isl::Answer::Yes)
          return read;
    }
  return nullptr;
}

LogicalResult checkLiveAcrossLaunches(Execution &execution) {
  for (LiveStorage &live : findLiveAcrossLaunches(execution.getSets())) {
    if (failed(checkOwnCopy(live)))
      return failure();
    if (live.variables.empty())
      continue;
    const Access *crossing =
        live.isCertain ? &live.read : findCrossingRead(execution, live);
    if (!crossing)
      continue;
    Access read = *crossing;
    InFlightDiagnostic error = emitError(read.op->getLoc());
    error << "instruction '" << read.instruction.getName()
          << (live.isCertain ? "' reads" : "' may read") << " from the "
          << stringifyAddressSpace(read.variable.getEffectiveSpace())
          << " temporary '" << read.variable.getName()
          << "' what was written before a global barrier, where such "
             "temporaries lose their values";
    error.attachNote()
        << "apply --save-and-reload-temporaries, or make it global";
    return error;
  }
  return success();
}

} // namespace mlir::loopy
