// --convert-to-scan: turns running totals and triangular reductions into scans.

#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Collectives.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "ScanForms.h"

namespace mlir::loopy {

const Access &ScanAttempt::accessOf(Execution &execution, Operation *op) {
  auto instruction = op->getParentOfType<InstructionOp>();
  ArrayRef<Access> accesses = execution.getAccesses().of(instruction);
  const Access *found =
      llvm::find_if(accesses, [&](const Access &a) { return a.op == op; });
  // Repeated reads of a scalar are listed once.
  return found != accesses.end()
             ? *found
             : *llvm::find_if(accesses, [&](const Access &a) {
                 return !a.isWrite &&
                        a.variable == cast<LoadOp>(op).getVariableOp();
               });
}

SmallVector<Value> ScanAttempt::findOuterLoops(Execution &execution) const {
  Event event(instruction, InstructionOp(instruction).getWithin(), 0);
  SmallVector<Value> loops = execution.orderingLoops(event, event);
  loops.erase(llvm::find(loops, iname), loops.end());
  llvm::erase_if(loops, [](Value v) { return !asIname(v).isSequential(); });
  return loops;
}

static bool readsOwnTarget(InstructionOp instruction) {
  SetVector<Value> written = writtenVariables(instruction);
  return written.size() == 1 && readVariables(instruction).contains(written[0]);
}

FailureOr<SmallVector<InstructionOp>>
convertToScan(Transaction &edit, Value iname, ArrayRef<InstructionOp> within) {
  KernelOp kernel = edit.getKernel();
  std::optional<std::pair<Location, std::string>> reason;
  auto tryForm = [&](InstructionOp instruction, Value loop,
                     LogicalResult (*convert)(ScanAttempt &)) {
    ThreadDiagnosticHandler quiet(edit.getContext(), [&](Diagnostic &refusal) {
      std::string text = refusal.str();
      StringRef why = text;
      why.consume_front("--convert-to-scan: ");
      reason.emplace(refusal.getLocation(), why.str());
    });
    return succeeded(
        edit.apply("convert-to-scan", "making it one", [&](Changes &changes) {
          ScanAttempt attempt = {instruction, loop, changes, reason};
          return success(succeeded(expandRuleUses(instruction)) &&
                         succeeded(convert(attempt)));
        }));
  };

  SetVector<InstructionOp> converted;
  SmallVector<InstructionOp> all = kernel.list<InstructionOp>();
  auto candidates = llvm::filter_to_vector(
      within.empty() ? all : within, [](InstructionOp op) {
        return readsOwnTarget(op) || loopsOf(op).size() > op.getWithin().size();
      });
  for (InstructionOp instruction : candidates)
    for (Value loop : llvm::to_vector(llvm::reverse(instruction.getWithin()))) {
      // What only started a running total is gone with it.
      if (instruction->getParentOp() != kernel)
        break;
      if (iname && loop != iname)
        continue;
      while (loopsOf(instruction).size() > instruction.getWithin().size() &&
             tryForm(instruction, loop, convertTriangle))
        converted.insert(instruction);
      if (readsOwnTarget(instruction) &&
          (tryForm(instruction, loop, convertRunningTotal) ||
           tryForm(instruction, loop, convertRecurrence)))
        converted.insert(instruction);
    }
  if (!converted.empty())
    return llvm::to_vector(converted);
  InFlightDiagnostic error = edit.emitError();
  error << "found no running total and no triangular reduction";
  if (iname)
    error << " along '" << nameOf(iname) << "'";
  if (reason)
    error.attachNote(reason->first) << "this is no scan: " << reason->second;
  return error;
}

const Transformation ConvertToScanTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      Value iname;
      if (!arguments.text("iname").empty())
        if (InameOp named = arguments.iname("iname"))
          iname = named;
      auto within = arguments.instructions("within", Arguments::Optional);
      return arguments ? LogicalResult(convertToScan(edit, iname, within))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.text("iname").empty()
                 ? !arguments.getKernel().getFunction() &&
                       arguments.hasMatch("within")
                 : arguments.hasInames("iname") && arguments.hasMatch("within");
    }};

} // namespace mlir::loopy
