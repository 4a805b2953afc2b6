// Makes handles from names and match expressions.

#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Dialect/Names.h"
#include "Ops.h"

#define GET_OP_CLASSES
#include "LoopyDialect/Transforms/TransformOps.cpp.inc"

namespace mlir::loopy {

LogicalResult MatchOp::verify() {
  if (getPatterns().size() != getNumResults())
    return emitError() << "there are " << getPatterns().size()
                       << " patterns, but " << getNumResults() << " results";
  return verifyResultKinds(*this);
}

void MatchOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  transform::onlyReadsHandle(getTargetMutable(), effects);
  transform::producesHandle(getOperation()->getOpResults(), effects);
  transform::onlyReadsPayload(effects);
}

static SmallVector<Operation *> listParts(ArrayRef<Operation *> targets,
                                          StringRef kind) {
  SetVector<Operation *, SmallVector<Operation *>> parts;
  for (Operation *target : targets)
    for (KernelOp kernel : kernelsOf(target)) {
      if (kind == "kernel")
        parts.insert(kernel);
      for (Operation &op : kernel.getOps())
        if (op.getName().stripDialect() == kind)
          parts.insert(&op);
    }
  return parts.takeVector();
}

static FailureOr<SmallVector<Operation *>>
findMatches(ArrayRef<Operation *> targets, StringRef kind, StringRef pattern,
            Location loc) {
  std::optional<Match> query;
  if (kind == "instruction" && pattern.contains(':') &&
      !(query = Match::parse(pattern, loc)))
    return failure();
  SmallVector<Operation *> parts = listParts(targets, kind);
  SmallVector<Operation *> found =
      llvm::filter_to_vector(parts, [&](Operation *op) {
        return query ? query->matches(cast<InstructionOp>(op))
                     : matchesGlob(pattern, nameOfPart(op));
      });
  if (!found.empty())
    return found;
  InFlightDiagnostic error = emitError(loc);
  error << "no " << kind << " matches '" << pattern << "'";
  if (!query)
    suggestNearest(error, pattern,
                   llvm::map_to_vector(parts, [](Operation *op) {
                     return nameOfPart(op).getValue();
                   }));
  return failure();
}

DiagnosedSilenceableFailure MatchOp::apply(transform::TransformRewriter &,
                                           transform::TransformResults &results,
                                           transform::TransformState &state) {
  auto targets = llvm::to_vector(state.getPayloadOps(getTarget()));
  return runSilenceably(getLoc(), [&]() -> LogicalResult {
    if (failed(checkTargets(targets, getLoc())))
      return failure();
    for (auto [pattern, result] :
         llvm::zip(getPatterns().getAsValueRange<StringAttr>(), getMatches())) {
      auto found = findMatches(targets, kindOfHandle(result.getType()), pattern,
                               getLoc());
      if (failed(found))
        return failure();
      results.set(cast<OpResult>(result), *found);
    }
    return success();
  });
}

} // namespace mlir::loopy
