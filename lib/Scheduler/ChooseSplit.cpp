// Chooses the iname that --split-iname puts on the grid when it is given none.

#include "LoopyDialect/Scheduler/Parallelism.h"

namespace mlir::loopy {

static constexpr int64_t defaultGroupSize = 128;
/// A loop with fewer iterations is chosen only as a last resort.
static constexpr int64_t shortLength = 8;
/// Each attempt checks the whole kernel, so only the best candidates get one.
static constexpr unsigned maxAttempts = 32;

namespace {

struct Candidate {
  std::string name;
  SmallVector<std::string> enclosing;
  std::optional<int64_t> length;
  /// The least wins: is it short, minus the depth of its deepest statement,
  /// does it need a launch for each iteration of a loop, its strided less its
  /// contiguous accesses, and minus the number of its instructions.
  std::tuple<bool, int64_t, bool, int64_t, int64_t> cost;

  bool isShort() const { return std::get<0>(cost); }
};

} // namespace

static int64_t strideCost(KernelSets &sets, ArrayRef<InstructionOp> nest,
                          Value iname) {
  int64_t cost = 0;
  for (InstructionOp instruction : nest)
    for (Access access : collectAccesses(instruction, sets))
      if (double stride = approximateStride(sets, access, iname); stride > 0)
        cost += (stride > 1 ? 1 : -1) * (access.isWrite ? 2 : 1);
  return cost;
}

/// Whether something that must run once shares a loop with the nest.
static bool sharesLoop(LoopSurvey &survey, InstructionOp member, Value iname) {
  return llvm::any_of(survey.nestOf(member), [&](Value loop) {
    return llvm::any_of(survey.instructionsIn(loop), [&](InstructionOp other) {
      return !other.isWithin(iname) &&
             llvm::any_of(writtenVariables(other), [](Value variable) {
               return asVariable(variable).isArgument() ||
                      asVariable(variable).getRank();
             });
    });
  });
}

static std::optional<Candidate> judge(LoopSurvey &survey, InameOp iname) {
  SmallVector<InstructionOp> nest = survey.instructionsIn(iname);
  if (iname.getTagAttr() || nest.empty() ||
      llvm::any_of(iname->getUsers(), llvm::IsaPred<ReduceOp>))
    return std::nullopt;
  SmallVector<Value> loops = survey.nestOf(nest.front());
  size_t depth = 0;
  for (; survey.findCarried(iname, ArrayRef(loops).take_front(depth)); ++depth)
    if (loops[depth] == iname.getResult())
      return std::nullopt;

  KernelSets &sets = survey.flow.getSets();
  int64_t deepest = 0;
  for (InstructionOp instruction : nest)
    deepest = std::max<int64_t>(deepest, loopsOf(instruction).size());
  std::optional<int64_t> length = constantLength(sets, iname);
  return Candidate{iname.getName().str(),
                   namesOf(ArrayRef(loops).take_front(depth)),
                   length,
                   {length && *length < shortLength, -deepest,
                    depth > 0 || sharesLoop(survey, nest.front(), iname),
                    strideCost(sets, nest, iname), -int64_t(nest.size())}};
}

/// Whether no instruction within the iname is on the grid already.
static bool isUntouched(KernelOp kernel, StringRef name) {
  InameOp iname = KernelNames(kernel).findIname(name);
  return llvm::none_of(iname->getUsers(), [](Operation *user) {
    auto instruction = dyn_cast<InstructionOp>(user);
    return instruction && (instruction.getPartial() ||
                           llvm::any_of(instruction.getWithin(), [](Value v) {
                             return asIname(v).isHardware();
                           }));
  });
}

static LogicalResult trySplit(Transaction &edit, const Candidate &candidate,
                              int64_t length) {
  if (!length)
    length = std::clamp<int64_t>(candidate.length.value_or(defaultGroupSize), 1,
                                 defaultGroupSize);
  InameOp iname = KernelNames(edit.getKernel()).findIname(candidate.name);
  if (failed(tryInParallel(edit, candidate.name, candidate.enclosing,
                           [&]() -> LogicalResult {
                             return splitIname(edit, iname, length,
                                               {Tag::group(0), Tag::local(0)});
                           })))
    return failure();
  emitRemark(edit.getKernel().getLoc())
      << "split the parallel iname '" << candidate.name << "' by " << length
      << " over g.0 and l.0";
  return success();
}

LogicalResult splitParallelIname(Transaction &edit, int64_t innerLength) {
  KernelOp kernel = edit.getKernel();
  if (innerLength && failed(checkSize(kernel, "inner-length", innerLength)))
    return failure();
  if (hasHardwareAxes(kernel))
    return success();
  SmallVector<Candidate> candidates;
  if (std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel)) {
    for (InameOp iname : survey->getKernel().getOps<InameOp>())
      if (std::optional<Candidate> candidate = judge(*survey, iname))
        candidates.push_back(*candidate);
  } else {
    return failure();
  }
  llvm::stable_sort(candidates, [](const Candidate &a, const Candidate &b) {
    return a.cost < b.cost;
  });

  unsigned attempts = 0;
  bool isSplit = false;
  for (const Candidate &candidate : candidates) {
    if (isSplit &&
        (candidate.isShort() || !isUntouched(kernel, candidate.name)))
      continue;
    if (++attempts > maxAttempts)
      break;
    isSplit |= succeeded(trySplit(edit, candidate, innerLength));
  }
  if (isSplit)
    return success();
  InFlightDiagnostic warning = emitWarning(kernel.getLoc());
  warning << "kernel '" << kernel.getSymName()
          << "' has no iname that is provably parallel, and stays sequential";
  warning.attachNote() << "split and tag one by name to see what prevents it";
  return success();
}

} // namespace mlir::loopy
