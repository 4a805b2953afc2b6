// Separates a parallel nest from the rest of its kernel.

#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Scheduler/Parallelism.h"
#include "LoopyDialect/Transforms/Prepare.h"

namespace mlir::loopy {

/// The most iterations, or elements, that every work-item may repeat.
static constexpr int64_t maxRepeatedWork = 256;

namespace {

/// Where an instruction runs, relative to the nest's launch.
enum class Side : uint8_t { Elsewhere, Before, Inside, Repeated, After };

/// Plans on a survey's copy, and then edits the kernel itself.
class Separation {
public:
  Separation(LoopSurvey &survey, ValueRange inames, ValueRange enclosing)
      : survey(survey), sets(survey.flow.getSets()), inames(inames),
        nest(survey.instructionsIn(inames.front())),
        hostLoops(enclosing.begin(), enclosing.end()) {}

  LogicalResult plan(bool mayRepeat);
  void apply(KernelOp kernel);

private:
  bool isCheap(InstructionOp instruction);
  void findRepeated();
  LogicalResult findHostLoops();
  LogicalResult findSides();
  std::optional<AddressSpace> spaceFor(VariableOp variable);
  void addBarriers(KernelNames &names);

  LoopSurvey &survey;
  KernelSets &sets;
  SmallVector<Value> inames;
  SmallVector<InstructionOp> nest, others;
  SetVector<Value> nestLoops, hostLoops;
  DenseMap<Operation *, Side> sides;
};

} // namespace

bool Separation::isCheap(InstructionOp instruction) {
  int64_t work = 1;
  for (Value iname : loopsOf(instruction)) {
    if (nestLoops.contains(iname))
      continue;
    std::optional<int64_t> length = constantLength(sets, iname);
    if (asIname(iname).isHardware() || !length || *length > maxRepeatedWork ||
        (work *= *length) > maxRepeatedWork)
      return false;
  }
  return !instruction.getBarrier() &&
         llvm::all_of(writtenVariables(instruction), [](Value written) {
           VariableOp variable = asVariable(written);
           return variable.getEffectiveSpace() == AddressSpace::Private &&
                  variable.getLayout()
                          .getConstantSize(written.getContext())
                          .value_or(INT64_MAX) <= maxRepeatedWork;
         });
}

/// Marks the cheap instructions that see nothing which the others write.
void Separation::findRepeated() {
  for (InstructionOp instruction : others)
    if (isCheap(instruction))
      sides[instruction] = Side::Repeated;
  SmallVector<InstructionOp> pending = llvm::filter_to_vector(
      survey.getKernel().getOps<InstructionOp>(),
      [&](InstructionOp op) { return sides[op] != Side::Repeated; });
  DenseSet<Value> seen;
  while (!pending.empty())
    for (Value variable : writtenVariables(pending.pop_back_val()))
      if (seen.insert(variable).second)
        for (const Access *access :
             survey.flow.accessesTo(asVariable(variable)))
          if (Side &side = sides[access->instruction]; side == Side::Repeated) {
            side = Side::Elsewhere;
            pending.push_back(access->instruction);
          }
}

/// A loop that the nest shares with what runs once must hold the barriers.
LogicalResult Separation::findHostLoops() {
  for (InstructionOp instruction : others)
    if (sides[instruction] != Side::Repeated)
      for (Value loop : survey.nestOf(instruction))
        if (nestLoops.contains(loop))
          hostLoops.insert(loop);
  return success(sets.dataParameters(hostLoops.getArrayRef()).empty() &&
                 llvm::all_of(hostLoops, [&](Value loop) {
                   return llvm::all_of(nest, [&](InstructionOp instruction) {
                     return instruction.isWithin(loop);
                   });
                 }));
}

/// What follows the nest, or shares a loop with such a thing, goes after it.
LogicalResult Separation::findSides() {
  for (InstructionOp instruction : others)
    if (sides[instruction] != Side::Repeated &&
        survey.launches[instruction] == survey.launches[nest.front()] &&
        !(instruction.getBarrier() && instruction.getBarrier().isGlobal()) &&
        llvm::all_of(hostLoops,
                     [&](Value loop) { return instruction.isWithin(loop); }))
      sides[instruction] = Side::Before;

  SetVector<Value> later(nest.begin(), nest.end());
  for (size_t i = 0; i < later.size(); ++i) {
    InstructionOp instruction = asInstruction(later[i]);
    if (!instruction) {
      later.insert_range(survey.instructionsIn(later[i]));
      continue;
    }
    for (InstructionOp dependent : dependentsOf(instruction)) {
      if (sides[instruction] != Side::Inside &&
          sides[dependent] == Side::Inside)
        return failure();
      later.insert(dependent);
    }
    if (sides[instruction] != Side::Before)
      continue;
    sides[instruction] = Side::After;
    for (Value loop : survey.nestOf(instruction))
      if (!hostLoops.contains(loop))
        later.insert(loop);
  }
  return success();
}

LogicalResult Separation::plan(bool mayRepeat) {
  for (InstructionOp instruction : nest) {
    sides[instruction] = Side::Inside;
    nestLoops.insert_range(instruction.getWithin());
  }
  others = llvm::filter_to_vector(
      survey.getKernel().getOps<InstructionOp>(),
      [&](InstructionOp op) { return sides[op] != Side::Inside; });
  if (mayRepeat)
    findRepeated();
  // The author has placed the barriers of a nest that spans launches.
  if (llvm::any_of(nest, [&](InstructionOp instruction) {
        return survey.launches[instruction] != survey.launches[nest.front()];
      }))
    return success(hostLoops.empty());
  return success(succeeded(findHostLoops()) && succeeded(findSides()));
}

/// The space that the launches demand of a temporary, if any.
std::optional<AddressSpace> Separation::spaceFor(VariableOp variable) {
  ArrayRef<const Access *> accesses = survey.flow.accessesTo(variable);
  auto isWrittenOn = [&](Side side) {
    return llvm::any_of(accesses, [&](const Access *access) {
      return access->isWrite && sides[access->instruction] == side;
    });
  };
  if (accesses.empty() || isWrittenOn(Side::Repeated))
    return std::nullopt;
  if (isWrittenOn(Side::Inside))
    return llvm::any_of(
               inames,
               [&](Value v) { return survey.canHaveCopies(variable, v); })
               ? AddressSpace::Private
               : AddressSpace::Global;
  bool staysInLaunch =
      llvm::all_of(accesses,
                   [&](const Access *access) {
                     return sides[access->instruction] ==
                            sides[accesses.front()->instruction];
                   }) &&
      (hostLoops.empty() ||
       llvm::any_of(survey.flow.privateLoops(variable),
                    [&](Value loop) { return !hostLoops.contains(loop); }));
  return staysInLaunch ? std::nullopt : std::optional(AddressSpace::Global);
}

void Separation::addBarriers(KernelNames &names) {
  auto findAll = [&](Side side) {
    SmallVector<InstructionOp> found;
    for (InstructionOp op : survey.getKernel().getOps<InstructionOp>())
      if (sides[op] == side)
        found.push_back(names.findInstruction(op.getName()));
    return found;
  };
  auto loops = llvm::map_to_vector(hostLoops, [&](Value loop) -> Value {
    return names.findIname(nameOf(loop));
  });
  auto separate = [&](MutableArrayRef<InstructionOp> first,
                      ArrayRef<InstructionOp> second) {
    OpBuilder builder(first.back());
    builder.setInsertionPointAfter(first.back());
    Location loc = first.back()->getLoc();
    auto barrier =
        InstructionOp::create(builder, loc, names.freshId("g_barrier"), loops,
                              llvm::to_vector_of<Value>(first));
    builder.setInsertionPointToEnd(barrier.getBody());
    BarrierOp::create(builder, loc, Scope::Global);
    for (InstructionOp instruction : second)
      instruction.addDependency(barrier);
  };
  SmallVector<InstructionOp> before = findAll(Side::Before),
                             inside = findAll(Side::Inside),
                             after = findAll(Side::After);
  bool hasBarrier = llvm::any_of(others, [&](InstructionOp op) {
    return op.getBarrier() && op.getBarrier().isGlobal() &&
           llvm::all_of(hostLoops, [&](Value v) { return op.isWithin(v); });
  });
  if (!before.empty())
    separate(before, inside);
  if (!after.empty() || (before.empty() && !loops.empty() && !hasBarrier))
    separate(inside, after);
}

void Separation::apply(KernelOp kernel) {
  KernelNames names(kernel);
  for (VariableOp variable : survey.getKernel().getOps<VariableOp>())
    if (variable.isTemporary() && !variable.getSpace())
      if (std::optional<AddressSpace> space = spaceFor(variable))
        names.findVariable(variable.getName()).setSpace(*space);
  DenseSet<unsigned> nestLaunches;
  for (InstructionOp instruction : nest)
    nestLaunches.insert(survey.launches[instruction]);
  for (InstructionOp op : others)
    if (sides[op] == Side::Repeated ||
        (nestLaunches.size() > 1 && !op.getBarrier()))
      names.findInstruction(op.getName()).setPartial(true);
  addBarriers(names);
}

LogicalResult separateLaunch(KernelOp kernel, ArrayRef<std::string> inames,
                             ArrayRef<std::string> enclosing) {
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel);
  if (!survey)
    return failure();
  Separation separation(*survey, survey->findInames(inames),
                        survey->findInames(enclosing));
  if (failed(separation.plan(/*mayRepeat=*/true)))
    return failure();
  separation.apply(kernel);
  return success();
}

bool passesChecks(KernelOp kernel) {
  OwningOpRef<KernelOp> trial = expandedCopy(kernel);
  return trial && succeeded(finalizeKernel(*trial));
}

LogicalResult tryInParallel(Transaction &edit, ArrayRef<std::string> inames,
                            ArrayRef<std::string> enclosing,
                            function_ref<LogicalResult()> steps) {
  KernelOp kernel = edit.getKernel();
  ThreadDiagnosticHandler quiet(kernel.getContext(), [](Diagnostic &) {});
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel);
  auto attempt = [&](bool mayRepeat, bool isChecked) {
    Separation separation(*survey, survey->findInames(inames),
                          survey->findInames(enclosing));
    auto separate = [&](Changes &) {
      separation.apply(kernel);
      return success();
    };
    return succeeded(separation.plan(mayRepeat)) &&
           succeeded(edit.group("", [&] {
             return success(
                 succeeded(edit.apply("", "adding a launch", separate)) &&
                 succeeded(steps()) && (!isChecked || passesChecks(kernel)));
           }));
  };
  // A kernel that was wrong before gets its own error when it is lowered.
  return success(survey && (attempt(true, true) || attempt(false, true) ||
                            (!passesChecks(kernel) && attempt(true, false))));
}

} // namespace mlir::loopy
