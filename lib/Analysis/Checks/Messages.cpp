// The wording that the checks share.

#include "LoopyDialect/Analysis/Checks.h"

namespace mlir::loopy {

void KernelChecker::warnUndecided(const Access &access, const Twine &what,
                                  const Twine &remedy) {
  VariableOp variable = access.variable;
  if (!warned.insert(variable).second)
    return;
  InFlightDiagnostic warning = emitWarning(access.op->getLoc());
  warning << "cannot decide for '" << variable.getName() << "' whether "
          << what.str();
  warning.attachNote() << remedy.str();
}

SmallVector<Value> differingInames(const Witness &witness, ValueRange parallel,
                                   unsigned a, unsigned b) {
  SetVector<Value, SmallVector<Value>> differing;
  for (Value iname : parallel)
    if (witness.iteration(iname, a) != witness.iteration(iname, b))
      differing.insert(iname);
  if (differing.empty())
    differing.insert_range(parallel);
  return differing.takeVector();
}

std::string describeAccess(const Witness &witness, const Access &access,
                           unsigned copy, bool withId) {
  std::string who = witness.iteration(access.getInames(), copy);
  if (withId || who.empty())
    who = "'" + InstructionOp(access.instruction).getName().str() + "'" +
          (who.empty() ? "" : " at " + who);
  return who + (access.isWrite ? " writes" : " reads");
}

} // namespace mlir::loopy
