// --add-dependency, --add-nosync and --add-barrier: state what waits for what.

#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/InstructionPasses.h"
#include "Selection.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_ADDDEPENDENCY
#define GEN_PASS_DEF_ADDNOSYNC
#define GEN_PASS_DEF_ADDBARRIER
#include "LoopyDialect/Transforms/InstructionPasses.h.inc"

/// Refuses to make `later` wait for `earlier` if that closes a cycle.
static LogicalResult refuseCycle(KernelOp kernel,
                                 ArrayRef<InstructionOp> earlier,
                                 ArrayRef<InstructionOp> later) {
  InstructionOrder order(kernel);
  DenseSet<InstructionOp> isEarlier(earlier.begin(), earlier.end());
  DenseSet<InstructionOp> isLater(later.begin(), later.end());
  for (InstructionOp second : later)
    for (InstructionOp first : earlier)
      if (first != second &&
          (order.precedes(second, first) ||
           (isEarlier.contains(second) && isLater.contains(first))))
        return emitError(second.getLoc())
               << "'" << second.getName() << "' cannot wait for '"
               << first.getName()
               << "', which depends on it: that would be a cycle";
  return success();
}

/// Appends those of `handles` that `list` lacks.
static void appendNew(MutableOperandRange list, ArrayRef<Value> handles) {
  SetVector<Value> all(llvm::from_range, list.getAsOperandRange());
  all.insert_range(handles);
  list.assign(all.getArrayRef());
}

LogicalResult addDependency(KernelOp kernel,
                            const AddDependencyOptions &options) {
  auto later = requireInstructions(kernel, options.insnMatch, "insn-match");
  if (failed(later))
    return failure();
  auto earlier = requireInstructions(kernel, options.dependsOn, "depends-on");
  if (failed(earlier) || failed(refuseCycle(kernel, *earlier, *later)))
    return failure();
  if (later->size() == 1 && *earlier == *later)
    return emitError(later->front().getLoc())
           << "'" << later->front().getName() << "' cannot wait for itself";
  for (InstructionOp instruction : *later) {
    auto handles = llvm::to_vector_of<Value>(*earlier);
    llvm::erase(handles, instruction.getResult());
    appendNew(instruction.getAfterMutable(), handles);
  }
  return success();
}

static bool excludesGroupOf(InstructionOp a, InstructionOp b) {
  return a.getConflicts() && b.getGroups() &&
         llvm::any_of(*a.getConflicts(), [&](Attribute group) {
           return llvm::is_contained(*b.getGroups(), group);
         });
}

LogicalResult addNosync(KernelOp kernel, const AddNosyncOptions &options) {
  StringRef scope = options.scope;
  if (scope != "local" && scope != "global" && scope != "any")
    return emitError(kernel.getLoc())
           << "'scope' must be local, global or any, but is '" << scope << "'";
  if (options.emptyOk && !(hasMatch(kernel, asQuery(options.source)) &&
                           hasMatch(kernel, asQuery(options.sink))))
    return success();
  auto sources = requireInstructions(kernel, options.source, "source");
  if (failed(sources))
    return failure();
  auto sinks = requireInstructions(kernel, options.sink, "sink");
  if (failed(sinks))
    return failure();

  InstructionOrder order(kernel);
  llvm::MapVector<InstructionOp, SmallVector<Value>> partners;
  for (InstructionOp sink : *sinks)
    for (InstructionOp source : *sources) {
      if (!options.force && !order.precedes(source, sink) &&
          !excludesGroupOf(source, sink) && !excludesGroupOf(sink, source))
        continue;
      partners[sink].push_back(source);
      if (options.bidirectional)
        partners[source].push_back(sink);
    }
  if (partners.empty() && !options.emptyOk) {
    InFlightDiagnostic error = emitError(kernel.getLoc());
    error << "no instruction of '" << options.sink << "' depends on one of '"
          << options.source << "'";
    error.attachNote() << "the option 'force' marks them all the same";
    return error;
  }
  for (auto &[instruction, handles] : partners) {
    if (scope != "global")
      appendNew(instruction.getNosyncLocalMutable(), handles);
    if (scope != "local")
      appendNew(instruction.getNosyncGlobalMutable(), handles);
  }
  return success();
}

static FailureOr<Scope> parseScope(KernelOp kernel, StringRef text,
                                   StringRef option) {
  if (std::optional<Scope> scope = symbolizeScope(text))
    return *scope;
  return emitError(kernel.getLoc())
         << "'" << option << "' must be global or local, but is '" << text
         << "'";
}

/// The two sides of a barrier, of which one may be empty.
static LogicalResult findSides(KernelOp kernel,
                               const AddBarrierOptions &options,
                               SmallVector<InstructionOp> &before,
                               SmallVector<InstructionOp> &after) {
  if (options.insnBefore.empty() && options.insnAfter.empty())
    return emitError(kernel.getLoc())
           << "a barrier needs 'insn-before' or 'insn-after'";
  for (auto [text, side] : {std::pair(StringRef(options.insnBefore), &before),
                            std::pair(StringRef(options.insnAfter), &after)}) {
    if (text.empty())
      continue;
    auto matched = selectInstructions(kernel, asQuery(text));
    if (failed(matched))
      return failure();
    *side = *matched;
  }
  DenseSet<InstructionOp> isBefore(before.begin(), before.end());
  for (InstructionOp instruction : after)
    if (isBefore.contains(instruction))
      return emitError(instruction.getLoc())
             << "'" << instruction.getName()
             << "' cannot be both before and after the barrier";
  return refuseCycle(kernel, before, after);
}

LogicalResult addBarrier(KernelOp kernel, const AddBarrierOptions &options) {
  auto scope =
      parseScope(kernel, options.synchronizationKind, "synchronization-kind");
  if (failed(scope))
    return failure();
  auto memory = options.memKind.empty()
                    ? scope
                    : parseScope(kernel, options.memKind, "mem-kind");
  SmallVector<InstructionOp> before, after;
  if (failed(memory) || failed(findSides(kernel, options, before, after)))
    return failure();
  FailureOr<SmallVector<Value>> inames = SmallVector<Value>();
  if (!options.withinInames.empty())
    inames = requireInames(kernel, options.withinInames, "within-inames");
  if (failed(inames))
    return failure();

  OpBuilder builder(before.empty() ? after.front() : before.back());
  if (!before.empty())
    builder.setInsertionPointAfter(before.back());
  Location loc = (after.empty() ? before.back() : after.front()).getLoc();
  std::string id = KernelNames(kernel).freshId(
      options.idBasedOn.empty()
          ? options.synchronizationKind.substr(0, 1) + "_barrier"
          : options.idBasedOn);
  auto instruction = InstructionOp::create(builder, loc, id, *inames,
                                           llvm::to_vector_of<Value>(before));
  if (!options.tags.empty())
    instruction.setTagsAttr(
        builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(options.tags)));
  builder.setInsertionPointToEnd(instruction.getBody());
  auto barrier = BarrierOp::create(builder, loc, *scope);
  if (*scope == Scope::Local && *memory != *scope)
    barrier.setMemKind(*memory);
  for (InstructionOp waiting : after)
    waiting.addDependency(instruction);
  return success();
}

namespace {

bool hasBoth(KernelOp op, StringRef first, StringRef second) {
  return hasMatch(op, asQuery(first)) && hasMatch(op, asQuery(second));
}

struct AddDependencyPass
    : KernelPass<impl::AddDependencyBase<AddDependencyPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasBoth(op, insnMatch, dependsOn);
  }

  LogicalResult transform(KernelOp op) override {
    return addDependency(op, {insnMatch, dependsOn});
  }
};

struct AddNosyncPass : KernelPass<impl::AddNosyncBase<AddNosyncPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override { return hasBoth(op, source, sink); }

  LogicalResult transform(KernelOp op) override {
    return addNosync(op, {scope, source, sink, bidirectional, force, emptyOk});
  }
};

struct AddBarrierPass : KernelPass<impl::AddBarrierBase<AddBarrierPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasBoth(op, insnBefore, insnAfter);
  }

  LogicalResult transform(KernelOp op) override {
    return addBarrier(op, {insnBefore, insnAfter, idBasedOn,
                           llvm::to_vector(tags), synchronizationKind, memKind,
                           llvm::to_vector(withinInames)});
  }
};

} // namespace
} // namespace mlir::loopy
