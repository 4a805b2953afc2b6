// --block-loops: finds the nests that may be tiled, and tiles them.

#include "Blocks.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Scheduler/Parallelism.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

static constexpr int64_t defaultSize = 32;
static constexpr unsigned maxAxes = 3;

namespace {

class NestFinder {
public:
  NestFinder(Transaction &edit, LoopSurvey &survey, const Blocking &how)
      : edit(edit), survey(survey), how(how),
        isParallel(how.isParallel && !hasHardwareAxes(survey.getKernel())) {}

  FailureOr<SmallVector<BlockedNest>> find();

private:
  LogicalResult findNamed();
  void findIn(ArrayRef<InstructionOp> instructions, size_t depth);
  bool tryBand(ArrayRef<InstructionOp> members, ArrayRef<Value> loops,
               size_t depth);
  SmallVector<Value> commonLoops(ArrayRef<InstructionOp> members);
  bool mayBlock(ArrayRef<Value> loops, ArrayRef<Value> blocked);
  void accept(ArrayRef<Value> loops, ArrayRef<Value> blocked);
  LogicalResult reportObstacle();

  Transaction &edit;
  LoopSurvey &survey;
  const Blocking &how;
  bool isParallel;
  SmallVector<BlockedNest> nests;
  /// The latest dependence that prevented blocking, and of which loops.
  std::optional<Dependence> obstacle;
  std::string obstructed;
};

} // namespace

/// The loops around all of `members`, outermost first.
SmallVector<Value> NestFinder::commonLoops(ArrayRef<InstructionOp> members) {
  return llvm::filter_to_vector(survey.nestOf(members.front()), [&](Value v) {
    return llvm::all_of(members,
                        [&](InstructionOp op) { return op.isWithin(v); });
  });
}

/// `blocked` are some of the nested `loops`, in their order.
bool NestFinder::mayBlock(ArrayRef<Value> loops, ArrayRef<Value> blocked) {
  const Value *first = llvm::find(loops, blocked.front());
  const Value *last = llvm::find(loops, blocked.back());
  for (Value iname : blocked)
    if (std::optional<Dependence> conflict = survey.findBackward(
            iname, ArrayRef(first, last + 1), ArrayRef(loops.begin(), first))) {
      obstacle = conflict;
      obstructed = quotedNames(blocked);
      return false;
    }
  return true;
}

void NestFinder::accept(ArrayRef<Value> loops, ArrayRef<Value> blocked) {
  const Value *first = llvm::find(loops, blocked.front());
  ArrayRef<Value> enclosing(loops.begin(), first);
  BlockedNest &nest = nests.emplace_back();
  nest.enclosing = namesOf(enclosing);
  nest.band = namesOf(ArrayRef(first, loops.end()));
  SmallVector<size_t> parallel;
  for (Value iname : blocked) {
    if (isParallel && parallel.size() < maxAxes &&
        !survey.findCarried(iname, enclosing))
      parallel.push_back(nest.loops.size());
    nest.loops.push_back({nameOf(iname).str()});
  }
  for (auto [axis, position] : llvm::enumerate(llvm::reverse(parallel)))
    nest.loops[position].axis = axis;
}

static bool isGlobalBarrier(InstructionOp instruction) {
  return instruction.getBarrier() && instruction.getBarrier().isGlobal();
}

/// Blocks as many as possible of the `loops` from `depth` on.
bool NestFinder::tryBand(ArrayRef<InstructionOp> members, ArrayRef<Value> loops,
                         size_t depth) {
  bool holdsLoops = llvm::any_of(members, [&](InstructionOp op) {
    return llvm::any_of(loopsOf(op), [&](Value iname) {
      return asIname(iname).isSequential() && !llvm::is_contained(loops, iname);
    });
  });
  bool keepsInnermost = !holdsLoops && !how.includesInnermost;
  auto candidates = llvm::filter_to_vector(
      loops.drop_front(depth).drop_back(keepsInnermost), [](Value iname) {
        return !asIname(iname).getTagAttr() &&
               llvm::none_of(iname.getUsers(), llvm::IsaPred<ReduceOp>);
      });
  if (llvm::any_of(members, isGlobalBarrier))
    return false;
  for (ArrayRef<Value> blocked = candidates; !blocked.empty();
       blocked = blocked.drop_front()) {
    // Blocks of one loop run in its old order, and only serve to be parallel.
    bool isUseful =
        blocked.size() > 1 ||
        !survey.findCarried(
            blocked[0], ArrayRef(loops.begin(), llvm::find(loops, blocked[0])));
    if (isUseful && mayBlock(loops, blocked)) {
      accept(loops, blocked);
      return true;
    }
  }
  return false;
}

/// Searches the loops at `depth` around `instructions`.
void NestFinder::findIn(ArrayRef<InstructionOp> instructions, size_t depth) {
  llvm::MapVector<Value, SmallVector<InstructionOp>> groups;
  for (InstructionOp instruction : instructions)
    if (SmallVector<Value> loops = survey.nestOf(instruction);
        loops.size() > depth)
      groups[loops[depth]].push_back(instruction);
  for (auto &[loop, members] : groups) {
    SmallVector<Value> loops = commonLoops(members);
    // Loops that cannot be nested are reported when the kernel is lowered.
    if (loops.size() > depth &&
        survey.instructionsIn(loop).size() == members.size() &&
        !tryBand(members, loops, depth))
      findIn(members, loops.size());
  }
}

LogicalResult NestFinder::findNamed() {
  KernelOp kernel = survey.getKernel();
  SmallVector<Value> named = survey.findInames(namesOf(how.inames));
  SetVector<InstructionOp> members;
  for (Value iname : named) {
    SmallVector<InstructionOp> inside = survey.instructionsIn(iname);
    members.insert_range(inside);
    if (TagAttr tag = asIname(iname).getTagAttr())
      return emitError(kernel.getLoc()) << "cannot block '" << nameOf(iname)
                                        << "', which is tagged " << tag.str();
    if (inside.empty() ||
        llvm::any_of(iname.getUsers(), llvm::IsaPred<ReduceOp>)) {
      InFlightDiagnostic error = emitError(kernel.getLoc());
      error << "cannot block '" << nameOf(iname)
            << "', which is no loop around instructions";
      error.attachNote() << "--split-iname also splits a reduction's iname";
      return error;
    }
  }
  for (InstructionOp instruction : members)
    if (isGlobalBarrier(instruction) || !llvm::all_of(named, [&](Value iname) {
          return instruction.isWithin(iname);
        }))
      return emitError(instruction.getLoc())
             << "cannot block " << quotedNames(named) << ": '"
             << instruction.getName()
             << (isGlobalBarrier(instruction)
                     ? "' is a global barrier"
                     : "' is within only some of them");
  SmallVector<Value> loops = commonLoops(members.getArrayRef());
  auto blocked = llvm::filter_to_vector(
      loops, [&](Value iname) { return llvm::is_contained(named, iname); });
  if (!mayBlock(loops, blocked))
    return reportObstacle();
  accept(loops, blocked);
  return success();
}

LogicalResult NestFinder::reportObstacle() {
  if (obstacle)
    return edit.refuse("blocking " + obstructed, survey.describe(*obstacle));
  KernelOp kernel = survey.getKernel();
  InFlightDiagnostic error = emitError(kernel.getLoc());
  error << "kernel '" << kernel.getSymName() << "' has no nest to block";
  error.attachNote() << "name the loops with 'inames', or include the "
                        "innermost ones with 'innermost'";
  return error;
}

FailureOr<SmallVector<BlockedNest>> NestFinder::find() {
  if (how.inames.empty())
    findIn(survey.getKernel().list<InstructionOp>(), 0);
  else if (failed(findNamed()))
    return failure();
  if (nests.empty())
    return reportObstacle();
  return nests;
}

static LogicalResult chooseSizes(KernelOp kernel, const Blocking &how,
                                 ArrayRef<std::string> named,
                                 BlockedNest &nest) {
  ArrayRef sizes = how.sizes;
  if (sizes.size() > 1 && sizes.size() != nest.loops.size())
    return emitError(kernel.getLoc())
           << "'sizes' has " << sizes.size() << " entries, but the nest of '"
           << nest.loops.front().name << "' has " << nest.loops.size()
           << " loops to block";
  for (auto [position, loop] : llvm::enumerate(nest.loops)) {
    if (sizes.empty()) {
      loop.sizes = {defaultSize};
      continue;
    }
    size_t entry =
        named.empty() ? position : llvm::find(named, loop.name) - named.begin();
    loop.sizes = sizes[sizes.size() > 1 ? entry : 0];
    for (std::optional<int64_t> size : loop.sizes)
      if (size && failed(checkSize(kernel, "sizes", *size)))
        return failure();
  }
  return success();
}

/// Whether every block of the innermost level is full.
static bool dividesEvenly(KernelSets &sets, Value iname,
                          const BlockedLoop &loop) {
  auto [least, greatest] = sets.constantBounds(iname);
  int64_t size = *loop.sizes.back();
  return least && greatest && *least % size == 0 &&
         (*greatest + 1) % size == 0 &&
         llvm::all_of(loop.sizes,
                      [&](auto outer) { return *outer % size == 0; });
}

static LogicalResult blockByConstants(KernelOp kernel, Changes &changes,
                                      const BlockedNest &nest) {
  KernelSets sets(kernel);
  KernelNames names(kernel);
  SmallVector<SmallVector<Value>> levels(nest.countLevels());
  llvm::StringMap<Value> points;
  for (StringRef name :
       llvm::concat<const std::string>(nest.enclosing, nest.band))
    points[name] = names.findIname(name);
  for (const BlockedLoop &loop : nest.loops) {
    Value &point = points[loop.name];
    bool hasRemainder = !dividesEvenly(sets, point, loop);
    std::string inner = names.freshName(loop.name + "_inner");
    Value whole = point;
    SmallVector<Value> parts;
    isl::PwAff start = sets.constant(0);
    for (auto [level, size] : llvm::enumerate(loop.sizes)) {
      Changes ofOneLevel;
      auto halves = splitLoop(sets, ofOneLevel, point, *size,
                              names.freshName(loop.blockName(level)), inner);
      if (failed(halves))
        return failure();
      point = halves->inner;
      parts.push_back(halves->outer);
      start = start + sets.of(halves->outer) * *size;
      levels[level].push_back(halves->outer);
      replaceLoopUses(halves->outer, {}, llvm::IsaPred<PriorityOp>);
      if (level == 0 && loop.axis)
        halves->outer.setTagAttr(
            TagAttr::get(kernel.getContext(), TagKind::Group, *loop.axis));
      // All but the last of the smallest blocks are full.
      if (level + 1 == loop.sizes.size() && hasRemainder)
        halves->outer.setSlabs(ArrayRef<int64_t>{0, 1});
    }
    parts.push_back(point);
    changes.split(whole, parts, start + sets.of(point));
  }

  SmallVector<Value> order;
  for (StringRef name : nest.enclosing)
    order.push_back(points[name]);
  for (ArrayRef<Value> level : levels)
    llvm::append_range(order, level);
  for (StringRef name : nest.band)
    order.push_back(points[name]);
  OpBuilder builder(kernel.getContext());
  builder.setInsertionPointAfter(kernel.list<DomainOp>().back());
  PriorityOp::create(builder, kernel.getLoc(), order);
  return success();
}

static bool hasConstantSizes(const BlockedNest &nest) {
  return llvm::none_of(nest.loops, [](const BlockedLoop &loop) {
    return llvm::is_contained(loop.sizes, std::nullopt);
  });
}

static SmallVector<std::string> getParallelLoops(const BlockedNest &nest) {
  SmallVector<std::string> parallel;
  for (const BlockedLoop &loop : nest.loops)
    if (loop.axis)
      parallel.push_back(loop.name);
  return parallel;
}

/// Each proof takes in the whole kernel, so many nests first try to share one.
static LogicalResult blockTogether(Transaction &edit,
                                   ArrayRef<BlockedNest> nests) {
  constexpr size_t fewNests = 4;
  if (nests.size() <= fewNests || !llvm::all_of(nests, hasConstantSizes))
    return failure();
  KernelOp kernel = edit.getKernel();
  ThreadDiagnosticHandler quiet(kernel.getContext(), [](Diagnostic &) {});
  bool hasLaunches = false;
  auto blockAll = [&](Changes &changes) {
    return success(llvm::all_of(nests, [&](const BlockedNest &nest) {
      SmallVector<std::string> parallel = getParallelLoops(nest);
      hasLaunches |= !parallel.empty();
      return (parallel.empty() ||
              succeeded(separateLaunch(kernel, parallel, nest.enclosing))) &&
             succeeded(blockByConstants(kernel, changes, nest));
    }));
  };
  return edit.group("", [&] {
    return success(succeeded(edit.apply("", "blocking the loops", blockAll)) &&
                   (!hasLaunches || passesChecks(kernel)));
  });
}

static LogicalResult blockNest(Transaction &edit, LoopSurvey &survey,
                               BlockedNest nest) {
  KernelOp kernel = edit.getKernel();
  auto block = [&] {
    if (hasConstantSizes(nest))
      return edit.apply("block-loops", "blocking the loops",
                        [&](Changes &changes) {
                          return blockByConstants(kernel, changes, nest);
                        });
    // Bounds that data sets hide the order from the validator, and the range of
    // each subscript from the check of bounds. The survey has seen both.
    return success(succeeded(survey.checkBounds()) &&
                   succeeded(edit.rewrite("block-loops", [&] {
                     return blockAtRunTime(kernel, nest);
                   })));
  };
  SmallVector<std::string> parallel = getParallelLoops(nest);
  if (parallel.empty())
    return block();
  if (succeeded(tryInParallel(edit, parallel, nest.enclosing, block)))
    return success();
  for (BlockedLoop &loop : nest.loops)
    loop.axis.reset();
  if (failed(block()))
    return failure();
  emitWarning(kernel.getLoc())
      << "the blocks of '" << parallel.front()
      << "' run in sequence, since they cannot have a launch of their own";
  return success();
}

FailureOr<SmallVector<Value>> blockLoops(Transaction &edit,
                                         const Blocking &how) {
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(edit.getKernel());
  SmallVector<std::string> named = namesOf(how.inames);
  auto steps = [&] {
    auto nests = NestFinder(edit, *survey, how).find();
    if (failed(nests) || !llvm::all_of(*nests, [&](BlockedNest &nest) {
          return succeeded(chooseSizes(edit.getKernel(), how, named, nest));
        }))
      return failure();
    return success(succeeded(blockTogether(edit, *nests)) ||
                   llvm::all_of(*nests, [&](const BlockedNest &nest) {
                     return succeeded(blockNest(edit, *survey, nest));
                   }));
  };
  auto added = edit.collect<InameOp>(
      [&] { return survey ? edit.group("block-loops", steps) : failure(); });
  if (failed(added))
    return failure();
  return llvm::to_vector_of<Value>(*added);
}

const Transformation BlockLoopsTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      Blocking how = {arguments.inames("inames", Arguments::Optional),
                      {},
                      arguments.truth("innermost"),
                      arguments.truth("parallel")};
      for (const std::string &entry : arguments.texts("sizes")) {
        auto &sizes = how.sizes.emplace_back();
        for (StringRef text : llvm::split(entry, ':')) {
          int64_t size = 0;
          if (text != "?" && !llvm::to_integer(text, size, 10))
            arguments.reject() << "a block size is a number or '?', not '"
                               << text.str() << "'";
          sizes.push_back(text == "?" ? std::nullopt : std::optional(size));
        }
      }
      return arguments ? LogicalResult(blockLoops(edit, how)) : failure();
    },
    [](Arguments &arguments) {
      return arguments.items("inames").empty()
                 ? !arguments.getKernel().getFunction()
                 : arguments.hasInames("inames");
    }};

} // namespace mlir::loopy
