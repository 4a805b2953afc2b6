// --remove-inames-from-insn: hoists instructions out of loops.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Instructions.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

/// Whether `instruction` computes with or scans along `iname`, or has a loop
/// that it bounds.
static bool dependsOnIname(KernelSets &sets, InstructionOp instruction,
                           Value iname) {
  bool isUsed = false;
  walkThroughRules(instruction, [&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      isUsed |= use.get() == iname && (isValueUse(use) || isa<ScanOp>(op));
  });
  SetVector<Value> loops = loopsOf(instruction);
  SmallVector<Value> outer = instruction.getWithin();
  if (isUsed || loops.size() == outer.size())
    return isUsed;
  // A reduction's range must be the same in each iteration.
  isl::Set all = sets.instances(loops.getArrayRef());
  return isl::isSubset(isl::projectOut(all, sets.id(iname)) &
                           sets.instances(outer),
                       all) != isl::Answer::Yes;
}

LogicalResult removeInamesFromInsn(Transaction &edit, ValueRange inames,
                                   Instructions instructions) {
  std::string action =
      (inames.size() == 1 ? "removing the iname " : "removing the inames ") +
      quotedNames(inames);
  return edit.apply("remove-inames-from-insn", action,
                    [&](Changes &) -> LogicalResult {
                      KernelSets sets(edit.getKernel());
                      DenseSet<Operation *> isHoisted(instructions.begin(),
                                                      instructions.end());
                      for (Value iname : inames) {
                        for (InstructionOp instruction : instructions)
                          if (instruction.isWithin(iname) &&
                              dependsOnIname(sets, instruction, iname))
                            return emitError(instruction.getLoc())
                                   << "removing the iname '" << nameOf(iname)
                                   << "' is not possible: '"
                                   << instruction.getName() << "' uses it";
                        replaceLoopUses(iname, {}, [&](Operation *op) {
                          return isHoisted.contains(op);
                        });
                      }
                      return success();
                    });
}

const Transformation RemoveInamesFromInsnTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames = arguments.inames("inames");
      auto instructions = arguments.instructions("insn-match");
      return arguments ? LogicalResult(
                             removeInamesFromInsn(edit, inames, instructions))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasInames("inames") && arguments.hasMatch("insn-match");
    }};

} // namespace mlir::loopy
