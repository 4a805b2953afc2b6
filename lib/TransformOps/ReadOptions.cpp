// Turns the attributes and handles of a transform op into arguments.

#include "Ops.h"
#include "mlir/Dialect/Transform/IR/TransformAttrs.h"

namespace mlir::loopy {
namespace {

using Item = Arguments::Item;
using Items = SmallVector<Item>;

/// Reads the value of one option.
struct Reader {
  FailureOr<Items> read(Attribute value);

  FailureOr<Items> readItem(Attribute value);
  FailureOr<Items> readLiteral(Attribute value);
  FailureOr<Items> readHandle(Value handle);
  FailureOr<Items> readTuple(ArrayAttr tuple);
  InFlightDiagnostic refuse() {
    return emitError(op->getLoc()) << "the option '" << key << "' ";
  }

  PassOp op;
  KernelOp kernel;
  const transform::TransformState &state;
  StringRef key;
  bool isList;
};

} // namespace

/// Splits `text` at the commas outside brackets.
static Items splitList(StringRef text) {
  Items items(1);
  int depth = 0;
  for (char c : text) {
    depth += StringRef("([{").contains(c) - StringRef(")]}").contains(c);
    if (c == ',' && depth == 0)
      items.emplace_back();
    else if (c != ' ' || !items.back().text.empty())
      items.back().text += c;
  }
  return text.empty() ? Items() : items;
}

FailureOr<Items> Reader::readLiteral(Attribute value) {
  if (auto text = dyn_cast<StringAttr>(value))
    return isList ? splitList(text) : Items{{text.str()}};
  if (auto truth = dyn_cast<BoolAttr>(value))
    return Items{{truth.getValue() ? "true" : "false"}};
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return Items{{llvm::toString(integer.getValue(), 10,
                                 !integer.getType().isUnsignedInteger())}};
  if (auto real = dyn_cast<FloatAttr>(value))
    return Items{{llvm::formatv("{0:e17}", real.getValueAsDouble())}};
  return refuse() << "cannot take " << value;
}

FailureOr<Items> Reader::readHandle(Value handle) {
  Items items;
  DenseSet<StringAttr> seen;
  for (Operation *part : state.getPayloadOps(handle)) {
    StringAttr name = nameOfPart(part);
    if (!name)
      return refuse() << "cannot take a handle to '" << part->getName() << "'";
    if ((kernel && !isa<KernelOp>(part) && part->getParentOp() != kernel) ||
        !seen.insert(name).second)
      continue;
    items.push_back(
        {name.str(), kernel || isa<KernelOp>(part) ? part : nullptr});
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
FailureOr<Items> Reader::readTuple(ArrayAttr tuple) {
  Items prefixes(1);
  for (auto [position, field] : llvm::enumerate(tuple)) {
    FailureOr<Items> choices = readItem(field);
    if (failed(choices))
      return failure();
    for (const Item &prefix : std::exchange(prefixes, {}))
      for (const Item &choice : *choices)
        prefixes.push_back(
            position ? Item{prefix.text + ":" + choice.text, prefix.part}
                     : choice);
  }
  return prefixes;
}

FailureOr<Items> Reader::readItem(Attribute value) {
  if (auto tuple = dyn_cast<ArrayAttr>(value))
    return readTuple(tuple);
  auto reference = dyn_cast<transform::ParamOperandAttr>(value);
  if (!reference)
    return readLiteral(value);
  Value operand = op.getOperand(reference.getIndex().getInt());
  if (isa<transform::TransformHandleTypeInterface>(operand.getType()))
    return readHandle(operand);
  Items items;
  for (Attribute parameter : state.getParams(operand)) {
    FailureOr<Items> item = readLiteral(parameter);
    if (failed(item))
      return failure();
    llvm::append_range(items, *item);
  }
  return items;
}

FailureOr<Items> Reader::read(Attribute value) {
  auto list = dyn_cast<ArrayAttr>(value);
  Items all;
  for (Attribute entry : list ? list.getValue() : ArrayRef(value)) {
    FailureOr<Items> items = readItem(entry);
    if (failed(items))
      return failure();
    llvm::append_range(all, *items);
  }
  return all;
}

LogicalResult readOptions(PassOp op, KernelOp kernel,
                          const transform::TransformState &state,
                          Arguments &arguments) {
  for (NamedAttribute entry : op.getOptions()) {
    const PassOption *option = op.findOption(entry.getName());
    FailureOr<Items> items =
        Reader{op, kernel, state, entry.getName(), option->isList}.read(
            entry.getValue());
    if (failed(items))
      return failure();
    arguments.set(option->flag, ArrayRef(*items));
  }
  return success();
}

} // namespace mlir::loopy
