// --add-barrier: puts a barrier between instructions.

#include "Ordering.h"

namespace mlir::loopy {

static InstructionOp createBarrier(KernelOp kernel, Instructions before,
                                   Instructions after, const Barrier &how) {
  OpBuilder builder(before.empty() ? after.front() : before.back());
  if (!before.empty())
    builder.setInsertionPointAfter(before.back());
  Location loc = (after.empty() ? before.back() : after.front())->getLoc();
  StringRef usual = how.scope == Scope::Global ? "g_barrier" : "l_barrier";
  std::string id = KernelNames(kernel).freshId(how.id.empty() ? usual : how.id);
  auto instruction = InstructionOp::create(
      builder, loc, id, how.within,
      llvm::map_to_vector(before,
                          [](InstructionOp op) -> Value { return op; }));
  if (!how.tags.empty())
    instruction.setTagsAttr(
        builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(how.tags)));
  builder.setInsertionPointToEnd(instruction.getBody());
  auto barrier = BarrierOp::create(builder, loc, how.scope);
  if (how.scope == Scope::Local && how.memory == Scope::Global)
    barrier.setMemKind(*how.memory);
  for (InstructionOp waiting : after)
    waiting.addDependency(instruction);
  return instruction;
}

FailureOr<InstructionOp> addBarrier(Transaction &edit, Instructions before,
                                    Instructions after, const Barrier &how) {
  if (before.empty() && after.empty())
    return edit.emitError() << "a barrier needs 'insn-before' or 'insn-after'";
  DenseSet<InstructionOp> isBefore(before.begin(), before.end());
  for (InstructionOp instruction : after)
    if (isBefore.contains(instruction))
      return emitError(instruction.getLoc())
             << "'" << instruction.getName()
             << "' cannot be both before and after the barrier";
  InstructionOp barrier;
  auto add = [&](Changes &) {
    barrier = createBarrier(edit.getKernel(), before, after, how);
    return success();
  };
  if (failed(refuseCycle(edit.getKernel(), before, after)) ||
      failed(edit.apply("add-barrier", "this barrier", add)))
    return failure();
  return barrier;
}

static Scope readScope(Arguments &arguments, StringRef flag) {
  std::optional<Scope> scope = symbolizeScope(arguments.text(flag));
  if (!scope)
    arguments.reject() << "'" << flag << "' must be global or local, but is '"
                       << arguments.text(flag) << "'";
  return scope.value_or(Scope::Global);
}

const Transformation AddBarrierTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      Barrier how = {readScope(arguments, "synchronization-kind"),
                     {},
                     arguments.inames("within-inames", Arguments::Optional),
                     arguments.text("id-based-on"),
                     arguments.texts("tags")};
      if (!arguments.text("mem-kind").empty())
        how.memory = readScope(arguments, "mem-kind");
      auto before = arguments.instructions("insn-before", Arguments::Optional);
      auto after = arguments.instructions("insn-after", Arguments::Optional);
      return arguments ? LogicalResult(addBarrier(edit, before, after, how))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasMatch("insn-before") &&
             arguments.hasMatch("insn-after");
    }};

} // namespace mlir::loopy
