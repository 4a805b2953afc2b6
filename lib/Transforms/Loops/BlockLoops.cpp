// --block-loops: finds the nests that may be tiled, and tiles them.

#include "Blocks.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "Parallelism.h"
#include "Within.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_BLOCKLOOPS
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

static constexpr int64_t defaultSize = 32;
static constexpr unsigned maxAxes = 3;

namespace {

class NestFinder {
public:
  NestFinder(LoopSurvey &survey, const BlockLoopsOptions &options)
      : survey(survey), options(options),
        isParallel(options.parallel && !hasHardwareAxes(survey.getKernel())) {}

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

  LoopSurvey &survey;
  const BlockLoopsOptions &options;
  bool isParallel;
  SmallVector<BlockedNest> nests;
  /// The latest dependence that prevented blocking, and of which loops.
  std::optional<Conflict> obstacle;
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
    if (std::optional<Conflict> conflict = survey.findBackward(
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
  bool keepsInnermost = !holdsLoops && !options.innermost;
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
    bool isUseful = blocked.size() > 1 ||
                    ((holdsLoops || keepsInnermost || candidates.size() == 1) &&
                     !survey.findCarried(
                         blocked[0], ArrayRef(loops.begin(),
                                              llvm::find(loops, blocked[0]))));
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
  auto named = requireInames(kernel, options.inames, "inames");
  if (failed(named))
    return failure();
  SetVector<InstructionOp> members;
  for (Value iname : *named) {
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
    if (isGlobalBarrier(instruction) || !llvm::all_of(*named, [&](Value iname) {
          return instruction.isWithin(iname);
        }))
      return emitError(instruction.getLoc())
             << "cannot block " << quotedNames(*named) << ": '"
             << instruction.getName()
             << (isGlobalBarrier(instruction)
                     ? "' is a global barrier"
                     : "' is within only some of them");
  SmallVector<Value> loops = commonLoops(members.getArrayRef());
  auto blocked = llvm::filter_to_vector(
      loops, [&](Value iname) { return llvm::is_contained(*named, iname); });
  if (!mayBlock(loops, blocked))
    return reportObstacle();
  accept(loops, blocked);
  return success();
}

LogicalResult NestFinder::reportObstacle() {
  if (obstacle)
    return survey.flow.refuseReversal("blocking " + obstructed, obstacle->first,
                                      obstacle->second, obstacle->pairs);
  KernelOp kernel = survey.getKernel();
  InFlightDiagnostic error = emitError(kernel.getLoc());
  error << "kernel '" << kernel.getSymName() << "' has no nest to block";
  error.attachNote() << "name the loops with 'inames', or include the "
                        "innermost ones with 'innermost'";
  return error;
}

FailureOr<SmallVector<BlockedNest>> NestFinder::find() {
  if (options.inames.empty())
    findIn(survey.getKernel().list<InstructionOp>(), 0);
  else if (failed(findNamed()))
    return failure();
  if (nests.empty())
    return reportObstacle();
  return nests;
}

static LogicalResult readSizes(KernelOp kernel,
                               const BlockLoopsOptions &options,
                               BlockedNest &nest) {
  ArrayRef<std::string> sizes = options.sizes;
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
        options.inames.empty()
            ? position
            : llvm::find(options.inames, loop.name) - options.inames.begin();
    for (StringRef text :
         llvm::split(sizes[sizes.size() > 1 ? entry : 0], ':')) {
      int64_t size = 0;
      if (text != "?" && !llvm::to_integer(text, size, 10))
        return emitError(kernel.getLoc())
               << "a block size is a number or '?', not '" << text << "'";
      if (text != "?" && failed(checkSize(kernel, "sizes", size)))
        return failure();
      loop.sizes.push_back(text == "?" ? std::nullopt : std::optional(size));
    }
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

static LogicalResult blockByConstants(KernelOp kernel,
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
    for (auto [level, size] : llvm::enumerate(loop.sizes)) {
      auto halves = splitLoop(sets, point, *size,
                              names.freshName(loop.blockName(level)), inner);
      if (failed(halves))
        return failure();
      point = halves->inner;
      levels[level].push_back(halves->outer);
      replaceLoopUses(halves->outer, {}, llvm::IsaPred<PriorityOp>);
      if (level == 0 && loop.axis)
        halves->outer.setTagAttr(
            TagAttr::get(kernel.getContext(), TagKind::Group, *loop.axis));
      // All but the last of the smallest blocks are full.
      if (level + 1 == loop.sizes.size() && hasRemainder)
        halves->outer.setSlabs(ArrayRef<int64_t>{0, 1});
    }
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

static LogicalResult blockNest(KernelOp kernel, BlockedNest nest) {
  auto block = [&] {
    bool isConstant = llvm::none_of(nest.loops, [](const BlockedLoop &loop) {
      return llvm::is_contained(loop.sizes, std::nullopt);
    });
    return (isConstant ? blockByConstants : blockAtRunTime)(kernel, nest);
  };
  SmallVector<std::string> parallel;
  for (const BlockedLoop &loop : nest.loops)
    if (loop.axis)
      parallel.push_back(loop.name);
  if (parallel.empty())
    return block();
  if (succeeded(tryInParallel(kernel, parallel, nest.enclosing, block)))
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

LogicalResult blockLoops(KernelOp kernel, const BlockLoopsOptions &options) {
  FailureOr<SmallVector<BlockedNest>> nests;
  if (std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel))
    nests = NestFinder(*survey, options).find();
  if (failed(nests))
    return failure();
  return editOrRestore(kernel, [&] {
    return success(llvm::all_of(*nests, [&](BlockedNest &nest) {
      return succeeded(readSizes(kernel, options, nest)) &&
             succeeded(blockNest(kernel, nest));
    }));
  });
}

namespace {

struct BlockLoopsPass : KernelPass<impl::BlockLoopsBase<BlockLoopsPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return inames.empty() ? !op.getFunction() : hasInames(op, *inames);
  }

  LogicalResult transform(KernelOp op) override {
    return blockLoops(op, {llvm::to_vector(inames), llvm::to_vector(sizes),
                           innermost, parallel});
  }
};

} // namespace
} // namespace mlir::loopy
