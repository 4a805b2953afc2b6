// Finding a kernel's parts by name, and choosing names for new ones.

#ifndef LOOPYDIALECT_DIALECT_NAMES_H
#define LOOPYDIALECT_DIALECT_NAMES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::loopy {

/// Adds a note to `diagnostic` that suggests the candidate nearest to `name`,
/// if any is near.
void suggestNearest(InFlightDiagnostic &diagnostic, StringRef name,
                    ArrayRef<StringRef> candidates);

/// The names in a kernel at the time of construction, and those handed out
/// since. Variables, inames and rules share one name space; instruction ids
/// have their own.
class KernelNames {
public:
  explicit KernelNames(KernelOp kernel);

  /// Each is null, or empty, if the kernel has nothing of that name.
  InameOp findIname(StringRef name) const { return inames.lookup(name); }
  VariableOp findVariable(StringRef name) const {
    return variables.lookup(name);
  }
  InstructionOp findInstruction(StringRef id) const {
    return instructions.lookup(id);
  }
  SmallVector<RuleOp> findRules(StringRef name) const {
    return rules.lookup(name);
  }

  /// The same, but a miss is an error at the kernel with a suggestion.
  InameOp requireIname(StringRef name) const;
  VariableOp requireVariable(StringRef name) const;
  InstructionOp requireInstruction(StringRef id) const;
  SmallVector<RuleOp> requireRules(StringRef name) const;

  bool isTaken(StringRef name) const { return names.contains(name); }
  /// Reserves and returns `base`, or if that is taken `base_0`, `base_1`, ...
  std::string freshName(const Twine &base);
  std::string freshId(const Twine &base);
  /// Reserves a name that the user chose. It is an error if it is taken or is
  /// no identifier.
  LogicalResult claimName(StringRef name);

private:
  template <typename OpTy>
  void reportMissing(StringRef kind, StringRef name) const;

  KernelOp kernel;
  llvm::StringMap<InameOp> inames;
  llvm::StringMap<VariableOp> variables;
  llvm::StringMap<InstructionOp> instructions;
  llvm::StringMap<SmallVector<RuleOp>> rules;
  /// Each taken name, with the next suffix to try on it.
  llvm::StringMap<unsigned> names, ids;
};

/// Lists the names of inames, variables or instructions: `'i', 'j' and 'k'`.
std::string quotedNames(ValueRange values);

} // namespace mlir::loopy

#endif
