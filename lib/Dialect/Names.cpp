// Finding a kernel's parts by name, and choosing names for new ones.

#include "LoopyDialect/Dialect/Names.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

void suggestNearest(InFlightDiagnostic &diagnostic, StringRef name,
                    ArrayRef<StringRef> candidates) {
  auto distanceTo = [&](StringRef other) {
    return name.edit_distance_insensitive(other);
  };
  // A slip of the keys changes few letters, and a pass adds a suffix.
  auto isNear = [&](StringRef other) {
    auto [shorter, longer] = std::minmax(
        name, other, [](auto a, auto b) { return a.size() < b.size(); });
    return distanceTo(other) <= std::max<size_t>(longer.size() / 3, 1) ||
           (longer.starts_with(shorter) &&
            (shorter.size() > 2 || longer[shorter.size()] == '_')) ||
           (distanceTo(other) == 2 &&
            std::is_permutation(name.begin(), name.end(), other.begin(),
                                other.end()));
  };
  auto near = llvm::filter_to_vector(candidates, isNear);
  if (near.empty())
    return;
  StringRef nearest = *llvm::min_element(
      near, [&](auto a, auto b) { return distanceTo(a) < distanceTo(b); });
  diagnostic.attachNote() << "did you mean '" << nearest.str() << "'?";
}

KernelNames::KernelNames(KernelOp kernel) : kernel(kernel) {
  for (Operation &op : *kernel.getBody()) {
    if (auto instruction = dyn_cast<InstructionOp>(op)) {
      instructions[instruction.getName()] = instruction;
      ids[instruction.getName()] = 0;
    } else if (auto variable = dyn_cast<VariableOp>(op)) {
      variables[variable.getName()] = variable;
      names[variable.getName()] = 0;
      names[variable.getStorageName()] = 0;
    } else if (auto iname = dyn_cast<InameOp>(op)) {
      inames[iname.getName()] = iname;
      names[iname.getName()] = 0;
    } else if (auto rule = dyn_cast<RuleOp>(op)) {
      rules[rule.getName()].push_back(rule);
      names[rule.getName()] = 0;
    }
  }
}

template <typename OpTy>
void KernelNames::reportMissing(StringRef kind, StringRef name) const {
  KernelOp owner = kernel;
  InFlightDiagnostic error = emitError(owner.getLoc());
  error << "kernel '" << owner.getSymName() << "' has no " << kind << " '"
        << name.str() << "'";
  suggestNearest(error, name,
                 llvm::map_to_vector(owner.getOps<OpTy>(),
                                     [](OpTy op) { return op.getName(); }));
}

InameOp KernelNames::requireIname(StringRef name) const {
  if (!findIname(name))
    reportMissing<InameOp>("iname", name);
  return findIname(name);
}

VariableOp KernelNames::requireVariable(StringRef name) const {
  if (!findVariable(name))
    reportMissing<VariableOp>("variable", name);
  return findVariable(name);
}

InstructionOp KernelNames::requireInstruction(StringRef id) const {
  if (!findInstruction(id))
    reportMissing<InstructionOp>("instruction", id);
  return findInstruction(id);
}

SmallVector<RuleOp> KernelNames::requireRules(StringRef name) const {
  if (!rules.contains(name))
    reportMissing<RuleOp>("substitution rule", name);
  return findRules(name);
}

static std::string reserve(llvm::StringMap<unsigned> &taken,
                           const Twine &base) {
  std::string stem = base.str(), name = stem;
  while (!taken.try_emplace(name, 0).second)
    name = stem + "_" + std::to_string(taken[stem]++);
  return name;
}

std::string KernelNames::freshName(const Twine &base) {
  return reserve(names, base);
}

std::string KernelNames::freshId(const Twine &base) {
  return reserve(ids, base);
}

LogicalResult KernelNames::claimName(StringRef name) {
  if (name.empty() || llvm::isDigit(name[0]) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    return emitError(kernel.getLoc())
           << "'" << name.str() << "' is no valid name";
  if (!names.try_emplace(name, 0).second)
    return emitError(kernel.getLoc())
           << "kernel '" << kernel.getSymName() << "' already uses the name '"
           << name.str() << "'";
  return success();
}

std::string quotedNames(ValueRange values) {
  constexpr size_t mostShown = 8;
  std::string text;
  for (auto [position, value] : llvm::enumerate(values.take_front(mostShown))) {
    if (position)
      text += position + 1 == values.size() ? " and " : ", ";
    text += "'" + nameOf(value).str() + "'";
  }
  if (values.size() > mostShown)
    text += " and " + std::to_string(values.size() - mostShown) + " more";
  return text;
}

} // namespace mlir::loopy
