// --add-nosync: declares that pairs of instructions need no barrier.

#include "LoopyDialect/Analysis/InstructionOrder.h"
#include "Ordering.h"

namespace mlir::loopy {

static bool excludesGroupOf(InstructionOp a, InstructionOp b) {
  return a.getConflicts() && b.getGroups() &&
         llvm::any_of(*a.getConflicts(), [&](Attribute group) {
           return llvm::is_contained(*b.getGroups(), group);
         });
}

FailureOr<size_t> addNosync(Transaction &edit, Instructions sources,
                            Instructions sinks, const Nosync &how) {
  InstructionOrder order(edit.getKernel());
  llvm::MapVector<InstructionOp, SmallVector<Value>> partners;
  for (InstructionOp sink : sinks)
    for (InstructionOp source : sources) {
      if (!how.force && !order.precedes(source, sink) &&
          !excludesGroupOf(source, sink) && !excludesGroupOf(sink, source))
        continue;
      partners[sink].push_back(source);
      if (how.isBidirectional)
        partners[source].push_back(sink);
    }

  auto declare = [&] {
    for (auto &[instruction, handles] : partners) {
      if (how.scope != Scope::Global)
        appendNew(instruction.getNosyncLocalMutable(), handles);
      if (how.scope != Scope::Local)
        appendNew(instruction.getNosyncGlobalMutable(), handles);
    }
    return success();
  };
  if (failed(edit.rewrite("add-nosync", declare)))
    return failure();
  return partners.size();
}

static bool hasBothSides(Arguments &arguments) {
  return arguments.hasMatch("source") && arguments.hasMatch("sink");
}

static LogicalResult readAndAdd(Transaction &edit, Arguments &arguments) {
  std::string scope = arguments.text("scope");
  Nosync how = {symbolizeScope(scope), arguments.truth("bidirectional"),
                arguments.truth("force")};
  if (!how.scope && scope != "any")
    return arguments.reject()
           << "'scope' must be local, global or any, but is '" << scope << "'";
  bool mayBeEmpty = arguments.truth("empty-ok");
  if (mayBeEmpty && !hasBothSides(arguments))
    return success();
  auto sources = arguments.instructions("source");
  auto sinks = arguments.instructions("sink");
  if (!arguments)
    return failure();
  FailureOr<size_t> count = addNosync(edit, sources, sinks, how);
  if (failed(count) || *count || mayBeEmpty)
    return count;
  InFlightDiagnostic error = edit.emitError();
  error << "no instruction of '" << arguments.text("sink")
        << "' depends on one of '" << arguments.text("source") << "'";
  error.attachNote() << "the option 'force' marks them all the same";
  return error;
}

const Transformation AddNosyncTransformation = {readAndAdd, hasBothSides};

} // namespace mlir::loopy
