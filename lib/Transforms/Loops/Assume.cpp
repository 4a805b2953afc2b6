// --assume: states a fact about scalar arguments.

#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

/// The names in constraints that are neither isl's words nor quantified.
static SmallVector<StringRef> freeNames(StringRef text) {
  static constexpr StringLiteral words[] = {
      "and", "ceil", "ceild", "false", "floor", "floord", "implies",
      "max", "min",  "mod",   "not",   "or",    "true"};
  auto isLetter = [](char c) { return llvm::isAlpha(c) || c == '_'; };
  SetVector<StringRef> names, quantified;
  bool isBinding = false;
  while (!text.empty()) {
    StringRef name = text.take_while(
        [&](char c) { return isLetter(c) || llvm::isDigit(c); });
    if (!isLetter(text[0])) {
      isBinding &= text[0] != ':' && text[0] != '=';
      name = text.take_front();
    } else if (name == "exists") {
      isBinding = true;
    } else if (isBinding) {
      quantified.insert(name);
    } else if (!llvm::is_contained(words, name) && !quantified.contains(name)) {
      names.insert(name);
    }
    text = text.drop_front(name.size());
  }
  return llvm::to_vector(names);
}

FailureOr<isl::Set> parseFact(KernelSets &sets, StringRef constraints) {
  KernelOp kernel = sets.getKernel();
  StringRef text = constraints.trim();
  if (text.contains('{'))
    text = text.split('{').second.rsplit('}').first.trim().ltrim(':');
  SmallVector<StringRef> names = freeNames(text);
  std::string whole =
      "[" + llvm::join(names, ", ") + "] -> { : " + text.str() + " }";
  isl::Set fact =
      isl::own(isl_set_read_from_str(sets.getContext().get(), whole.c_str()));
  if (!fact)
    return emitError(kernel.getLoc())
           << "'" << text << "' is no affine constraint in isl syntax";
  KernelNames known(kernel);
  for (auto [position, name] : llvm::enumerate(names)) {
    VariableOp parameter = requireParameter(kernel, known, name);
    if (!parameter)
      return failure();
    fact = isl::own(isl_set_set_dim_id(fact.release(), isl_dim_param, position,
                                       sets.id(parameter).release()));
  }
  return fact;
}

LogicalResult assume(Transaction &edit, StringRef constraints) {
  KernelOp kernel = edit.getKernel();
  StringRef text = constraints.trim();
  if (text.empty())
    return edit.emitError() << "'assumptions' states nothing";
  KernelSets sets(kernel);
  FailureOr<isl::Set> fact = parseFact(sets, text);
  if (failed(fact))
    return failure();
  if (isl::isEmpty(*fact & sets.assumptions()) != isl::Answer::No)
    return emitError(kernel.getLoc())
           << "'" << text << "' contradicts the assumptions of kernel '"
           << kernel.getSymName() << "'";
  return edit.rewrite("assume", [&] {
    addAssumption(sets, *fact);
    return success();
  });
}

const Transformation AssumeTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      return assume(edit, arguments.text("assumptions"));
    },
    [](Arguments &arguments) {
      return llvm::all_of(
          freeNames(arguments.text("assumptions")), [&](StringRef name) {
            return hasScalarArgument(arguments.getKernel(), name);
          });
    }};

} // namespace mlir::loopy
