// Turns the attributes and handles of a transform op into a pass's options.

#include "Ops.h"
#include "mlir/Dialect/Transform/IR/TransformAttrs.h"

namespace mlir::loopy {
namespace {

using Items = SmallVector<std::string>;

/// Spells the value of one option.
struct Speller {
  FailureOr<std::string> spell(Attribute value);

  FailureOr<Items> spellItem(Attribute value);
  FailureOr<Items> spellLiteral(Attribute value);
  FailureOr<Items> spellHandle(Value handle);
  FailureOr<Items> spellTuple(ArrayAttr tuple);
  InFlightDiagnostic refuse() {
    return emitError(op->getLoc()) << "the option '" << key << "' ";
  }

  PassOp op;
  KernelOp kernel;
  const transform::TransformState &state;
  StringRef key;
  bool isList;
  /// Whether the items are the atoms of a match expression.
  bool isQuery = false;
};

} // namespace

FailureOr<Items> Speller::spellLiteral(Attribute value) {
  if (auto text = dyn_cast<StringAttr>(value))
    return Items{text.str()};
  if (auto truth = dyn_cast<BoolAttr>(value))
    return Items{truth.getValue() ? "true" : "false"};
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return Items{llvm::toString(integer.getValue(), 10,
                                !integer.getType().isUnsignedInteger())};
  if (auto real = dyn_cast<FloatAttr>(value))
    return Items{llvm::formatv("{0:e17}", real.getValueAsDouble())};
  return refuse() << "cannot take " << value;
}

FailureOr<Items> Speller::spellHandle(Value handle) {
  Items items;
  DenseSet<StringAttr> seen;
  for (Operation *part : state.getPayloadOps(handle)) {
    StringAttr name = nameOfPart(part);
    if (!name)
      return refuse() << "cannot take a handle to '" << part->getName() << "'";
    if ((kernel && !isa<KernelOp>(part) && part->getParentOp() != kernel) ||
        !seen.insert(name).second)
      continue;
    // Python loopy's functions take instructions as a match expression.
    bool isAtom = !isList && isa<InstructionOp>(part);
    isQuery |= isAtom;
    items.push_back((isAtom ? "id:" : "") + name.str());
  }
  if (!items.empty())
    return items;
  InFlightDiagnostic error = refuse();
  error << "has an empty handle";
  if (kernel)
    error << " for the kernel '" << kernel.getSymName() << "'";
  error.attachNote(handle.getLoc())
      << "a handle loses what a transformation replaces or renames";
  return error;
}

/// `[%inames, "unr"]` is `i:unr` and `j:unr`.
FailureOr<Items> Speller::spellTuple(ArrayAttr tuple) {
  Items prefixes = {""};
  for (auto [position, field] : llvm::enumerate(tuple)) {
    FailureOr<Items> choices = spellItem(field);
    if (failed(choices))
      return failure();
    for (const std::string &prefix : std::exchange(prefixes, {}))
      for (const std::string &choice : *choices)
        prefixes.push_back(prefix + (position ? ":" : "") + choice);
  }
  return prefixes;
}

FailureOr<Items> Speller::spellItem(Attribute value) {
  if (auto tuple = dyn_cast<ArrayAttr>(value))
    return spellTuple(tuple);
  auto reference = dyn_cast<transform::ParamOperandAttr>(value);
  if (!reference)
    return spellLiteral(value);
  Value operand = op.getOperand(reference.getIndex().getInt());
  if (isa<transform::TransformHandleTypeInterface>(operand.getType()))
    return spellHandle(operand);
  Items items;
  for (Attribute parameter : state.getParams(operand)) {
    FailureOr<Items> item = spellLiteral(parameter);
    if (failed(item))
      return failure();
    llvm::append_range(items, *item);
  }
  return items;
}

FailureOr<std::string> Speller::spell(Attribute value) {
  auto list = dyn_cast<ArrayAttr>(value);
  Items all;
  for (Attribute entry : list ? list.getValue() : ArrayRef(value)) {
    FailureOr<Items> items = spellItem(entry);
    if (failed(items))
      return failure();
    llvm::append_range(all, *items);
  }
  std::string text = llvm::join(all, isQuery ? " or " : ",");
  for (char quote : {'\'', '"'})
    if (!StringRef(text).contains(quote))
      return quote + text + quote;
  return refuse() << "cannot hold both kinds of quotation marks";
}

FailureOr<std::string> spellOptions(PassOp op, KernelOp kernel,
                                    const transform::TransformState &state) {
  std::string text;
  for (NamedAttribute entry : op.getOptions()) {
    const PassOption *option = op.findOption(entry.getName());
    FailureOr<std::string> value =
        Speller{op, kernel, state, entry.getName(), option->isList}.spell(
            entry.getValue());
    if (failed(value))
      return failure();
    text += (option->flag + "=" + *value + " ").str();
  }
  return text;
}

} // namespace mlir::loopy
