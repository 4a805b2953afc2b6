// Parses, prints and verifies the op of a pass.

#include "LoopyDialect/Dialect/Names.h"
#include "Ops.h"
#include "mlir/Dialect/Transform/IR/TransformAttrs.h"

namespace mlir::loopy {

using transform::ParamOperandAttr;
using Operands = SmallVector<OpAsmParser::UnresolvedOperand>;

/// A list holds values and tuples, and a tuple holds values.
static constexpr unsigned deepestList = 2;

std::string toSnakeCase(StringRef flag) {
  std::string name = flag.str();
  llvm::replace(name, '-', '_');
  return name;
}

std::string PassOp::getFlag() {
  StringRef name = (*this)->getName().getStringRef();
  std::string flag = name.drop_front(getOperationName().size()).str();
  llvm::replace(flag, '_', '-');
  return flag;
}

const PassOption *PassOp::findOption(StringRef key) {
  std::string flag = getFlag();
  for (const PassOption &option : getPassOptions())
    if (option.pass == flag && toSnakeCase(option.flag) == key)
      return &option;
  return nullptr;
}

static ParseResult parseValue(OpAsmParser &parser, Operands &operands,
                              Attribute &value, unsigned depth = 0) {
  Builder &builder = parser.getBuilder();
  OpAsmParser::UnresolvedOperand operand;
  if (OptionalParseResult parsed = parser.parseOptionalOperand(operand);
      parsed.has_value()) {
    value = ParamOperandAttr::get(builder.getContext(),
                                  builder.getI64IntegerAttr(operands.size()));
    operands.push_back(operand);
    return *parsed;
  }
  if (depth == deepestList || parser.parseOptionalLSquare())
    return parser.parseAttribute(value);
  SmallVector<Attribute> items;
  auto parseItem = [&] {
    return parseValue(parser, operands, items.emplace_back(), depth + 1);
  };
  if (parser.parseOptionalRSquare() &&
      (parser.parseCommaSeparatedList(parseItem) || parser.parseRSquare()))
    return failure();
  value = builder.getArrayAttr(items);
  return success();
}

ParseResult PassOp::parse(OpAsmParser &parser, OperationState &result) {
  Operands operands(1);
  NamedAttrList options;
  auto parseOption = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef key;
    Attribute value;
    if (parser.parseKeyword(&key) || parser.parseEqual() ||
        parseValue(parser, operands, value))
      return failure();
    if (options.set(key, value))
      return parser.emitError(loc)
             << "the option '" << key << "' is given twice";
    return success();
  };
  FunctionType type;
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseOperand(operands[0]) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalParen,
                                     parseOption) ||
      parser.parseOptionalAttrDict(result.attributes) ||
      parser.parseColonType(type) ||
      parser.resolveOperands(operands, type.getInputs(), loc, result.operands))
    return failure();
  result.attributes.set(optionsName,
                        options.getDictionary(parser.getContext()));
  result.addTypes(type.getResults());
  return success();
}

/// Appends the types of the operands that it prints to `types`.
static void printValue(OpAsmPrinter &printer, Operation *op, Attribute value,
                       SmallVectorImpl<Type> &types) {
  if (auto reference = dyn_cast<ParamOperandAttr>(value)) {
    Value operand = op->getOperand(reference.getIndex().getInt());
    printer << operand;
    types.push_back(operand.getType());
  } else if (auto list = dyn_cast<ArrayAttr>(value)) {
    printer << '[';
    llvm::interleaveComma(list, printer, [&](Attribute item) {
      printValue(printer, op, item, types);
    });
    printer << ']';
  } else {
    printer.printAttributeWithoutType(value);
  }
}

void PassOp::print(OpAsmPrinter &printer) {
  SmallVector<Type> types = {getOperand(0).getType()};
  printer << ' ' << getOperand(0);
  if (!getOptions().empty()) {
    printer << " (";
    llvm::interleaveComma(getOptions(), printer, [&](NamedAttribute option) {
      printer << option.getName().getValue() << " = ";
      printValue(printer, *this, option.getValue(), types);
    });
    printer << ')';
  }
  printer.printOptionalAttrDict((*this)->getAttrs(), {optionsName});
  printer << " : ";
  printer.printFunctionalType(types, getResultTypes());
}

static bool fits(Operation *op, const PassOption &option, Attribute value,
                 unsigned depth = 0) {
  bool isText = option.type == "std::string";
  if (auto reference = dyn_cast<ParamOperandAttr>(value)) {
    IntegerAttr index = reference.getIndex();
    if (!index.getType().isSignlessInteger(64) || index.getInt() < 1 ||
        index.getInt() >= op->getNumOperands())
      return false;
    Type type = op->getOperand(index.getInt()).getType();
    return isa<transform::TransformParamTypeInterface>(type) ||
           (isText && isa<transform::TransformHandleTypeInterface>(type));
  }
  if (auto list = dyn_cast<ArrayAttr>(value))
    return depth < (isText ? deepestList : option.isList) &&
           llvm::all_of(
               list,
               [&](Attribute item) {
                 return fits(op, option, item, depth + 1);
               });
  if (isText)
    return isa<StringAttr, IntegerAttr, FloatAttr>(value);
  return isa<IntegerAttr>(value) &&
         isa<BoolAttr>(value) == (option.type == "bool");
}

static StringRef describeType(const PassOption &option) {
  if (option.type == "std::string")
    return "strings, numbers or handles";
  if (option.type == "bool")
    return "true or false";
  return option.isList ? "a list of integers" : "an integer";
}

static LogicalResult verifyOption(PassOp op, StringRef key, Attribute value) {
  if (key == "kernel" || key == "kernels")
    return op.emitError() << "the target takes the place of the option '" << key
                          << "'";
  if (const PassOption *option = op.findOption(key)) {
    if (fits(op, *option, value))
      return success();
    return op.emitError() << "the option '" << key << "' takes "
                          << describeType(*option);
  }
  InFlightDiagnostic error = op.emitError();
  error << "'" << op->getName() << "' has no option '" << key << "'";
  SmallVector<std::string> keys;
  for (const PassOption &option : getPassOptions())
    if (option.pass == op.getFlag())
      keys.push_back(toSnakeCase(option.flag));
  suggestNearest(error, key, llvm::to_vector_of<StringRef>(keys));
  return error;
}

LogicalResult PassOp::verify() {
  if (!getOptions())
    return emitError() << "the dictionary 'options' is missing";
  if (!isa<transform::TransformHandleTypeInterface>(getOperand(0).getType()))
    return emitError() << "the target must be a handle to kernels or modules";
  for (NamedAttribute option : getOptions())
    if (failed(verifyOption(*this, option.getName(), option.getValue())))
      return failure();
  return verifyResultKinds(*this);
}

} // namespace mlir::loopy
