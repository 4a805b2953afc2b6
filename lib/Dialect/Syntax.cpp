// The text of names, tags, sets and rules.

#include "Syntax.h"
#include "LoopyDialect/Polyhedral/Isl.h"
#include "LoopyDialect/Polyhedral/ThreadContext.h"
#include "mlir/IR/IntegerSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::loopy {

ParseResult parseName(OpAsmParser &parser, StringAttr &name) {
  if (succeeded(parser.parseOptionalKeyword("name")))
    return parser.parseAttribute(name, parser.getBuilder().getNoneType());
  StringRef written = parser.getResultName(0).first;
  if (written.empty() || llvm::isDigit(written.front()))
    return parser.emitError(parser.getNameLoc())
           << "needs a named result or 'name \"...\"'";
  name = parser.getBuilder().getStringAttr(written);
  return success();
}

void printName(OpAsmPrinter &printer, Operation *op, StringAttr name) {
  SmallString<32> written;
  llvm::raw_svector_ostream stream(written);
  printer.printOperand(op->getResult(0), stream);
  if (written.substr(1) != name.getValue())
    printer << " name " << name;
}

TagAttr TagAttr::fromString(MLIRContext *context, StringRef text) {
  if (text == "ilp.unr")
    text = "ilp";
  auto isAxis = [](TagKind kind) {
    return kind == TagKind::Group || kind == TagKind::Local;
  };
  if (std::optional<TagKind> kind = symbolizeTagKind(text))
    return isAxis(*kind) ? TagAttr() : get(context, *kind, 0);
  auto [head, tail] = text.split('.');
  std::optional<TagKind> kind = symbolizeTagKind(head);
  unsigned number = 0;
  if (!kind || tail.getAsInteger(10, number) ||
      !(isAxis(*kind) || kind == TagKind::UnrollHint))
    return {};
  return get(context, *kind, number);
}

std::string TagAttr::str() const {
  std::string text = stringifyTagKind(getKind()).str();
  if (getKind() == TagKind::Group || getKind() == TagKind::Local || getNumber())
    text += "." + std::to_string(getNumber());
  return text;
}

static ParseResult parseTagKeyword(AsmParser &parser, TagAttr &tag) {
  SMLoc where = parser.getCurrentLocation();
  StringRef text;
  if (parser.parseKeyword(&text))
    return failure();
  tag = TagAttr::fromString(parser.getContext(), text);
  if (!tag)
    return parser.emitError(where) << "unknown tag '" << text << "'";
  return success();
}

Attribute TagAttr::parse(AsmParser &parser, Type) {
  TagAttr tag;
  if (parser.parseLess() || parseTagKeyword(parser, tag) ||
      parser.parseGreater())
    return {};
  return tag;
}

void TagAttr::print(AsmPrinter &printer) const {
  printer << '<' << str() << '>';
}

ParseResult parseBareTag(OpAsmParser &parser, TagAttr &tag) {
  // An op name may follow an untagged iname, so only a tag's stem starts one.
  StringRef next(parser.getCurrentLocation().getPointer(), 1);
  while (llvm::isAlnum(next.back()) || next.back() == '_')
    next = StringRef(next.data(), next.size() + 1);
  if (!symbolizeTagKind(next.drop_back()))
    return success();
  return parseTagKeyword(parser, tag);
}

void printBareTag(OpAsmPrinter &printer, Operation *, TagAttr tag) {
  if (tag)
    printer << ' ' << tag.str();
}

static std::string toIslNotation(AffineExpr expression) {
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return "d" + std::to_string(dimension.getPosition());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return "s" + std::to_string(symbol.getPosition());
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return std::to_string(constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(expression);
  std::string lhs = toIslNotation(binary.getLHS());
  std::string rhs = toIslNotation(binary.getRHS());
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return "(" + lhs + " + " + rhs + ")";
  case AffineExprKind::Mul:
    return "(" + rhs + " * " + lhs + ")";
  case AffineExprKind::Mod:
    return "(" + lhs + " mod " + rhs + ")";
  case AffineExprKind::FloorDiv:
    return "floor(" + lhs + " / " + rhs + ")";
  default:
    return "ceil(" + lhs + " / " + rhs + ")";
  }
}

static std::string toIslNotation(IntegerSet set) {
  auto list = [](StringRef stem, unsigned count) {
    std::string names;
    for (unsigned i = 0; i < count; ++i)
      names += (i ? ", " : "") + stem.str() + std::to_string(i);
    return "[" + names + "]";
  };
  SmallVector<std::string> constraints;
  for (auto [expression, isEquality] :
       llvm::zip(set.getConstraints(), set.getEqFlags()))
    constraints.push_back(toIslNotation(expression) +
                          (isEquality ? " = 0" : " >= 0"));
  return list("s", set.getNumSymbols()) + " -> { " +
         list("d", set.getNumDims()) + " : " +
         llvm::join(constraints, " and ") + " }";
}

ParseResult parseBareSet(AsmParser &parser, SetAttr &set) {
  SMLoc where = parser.getCurrentLocation();
  std::string text;
  if (failed(parser.parseOptionalString(&text))) {
    Attribute attribute;
    if (parser.parseAttribute(attribute))
      return failure();
    if ((set = dyn_cast<SetAttr>(attribute)))
      return success();
    auto affine = dyn_cast<IntegerSetAttr>(attribute);
    if (!affine)
      return parser.emitError(where) << "expected an integer set";
    text = toIslNotation(affine.getValue());
  }
  set = SetAttr::fromString(parser.getContext(), text);
  if (!set)
    return parser.emitError(where) << "'" << text << "' is no isl set";
  return success();
}

/// The user's name, changed where isl would read it as something else.
static std::string islName(StringRef name, llvm::StringSet<> &taken) {
  static constexpr StringLiteral keywords[] = {
      "and",    "ceil",    "ceild",    "exists", "false", "floor",
      "floord", "implies", "infinity", "infty",  "max",   "min",
      "mod",    "nan",     "not",      "or",     "rat",   "true"};
  std::string text = llvm::isDigit(name[0]) ? "_" : "";
  for (char c : name)
    text += llvm::isAlnum(c) ? c : '_';
  bool looksExistential = name.size() > 1 && name[0] == 'e' &&
                          llvm::all_of(name.drop_front(), llvm::isDigit);
  if (looksExistential || llvm::is_contained(keywords, name.lower()))
    text += '_';
  while (!taken.insert(text).second)
    text += '_';
  return text;
}

void printBareSet(OpAsmPrinter &printer, Operation *op, SetAttr set) {
  // The operands are the dimensions, and then the parameters.
  llvm::StringSet<> taken;
  llvm::StringMap<std::string> names;
  for (auto [position, value] : llvm::enumerate(op->getOperands())) {
    size_t count = set.getNumDimensions();
    names[position < count ? "d" + llvm::utostr(position)
                           : "s" + llvm::utostr(position - count)] =
        islName(nameOf(value), taken);
  }
  std::string text;
  for (StringRef rest = set.getText(); !rest.empty();) {
    StringRef word = llvm::isAlpha(rest[0]) ? rest.take_while(llvm::isAlnum)
                                            : rest.take_front();
    rest = rest.drop_front(word.size());
    text += names.contains(word) ? names[word] : word;
  }
  printer.printString(text);
}

Attribute SetAttr::parse(AsmParser &parser, Type) {
  SetAttr set;
  if (parser.parseLess() || parseBareSet(parser, set) || parser.parseGreater())
    return {};
  return set;
}

void SetAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printString(getText());
  printer << '>';
}

ParseResult RuleOp::parse(OpAsmParser &parser, OperationState &state) {
  StringAttr name;
  SmallVector<OpAsmParser::Argument> arguments;
  if (parseName(parser, name) ||
      parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren,
                               /*allowType=*/true) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*state.addRegion(), arguments))
    return failure();
  state.attributes.set(getNameAttrName(state.name), name);
  if (!state.attributes.get(getParametersAttrName(state.name))) {
    SmallVector<StringRef> names;
    for (OpAsmParser::Argument &argument : arguments)
      names.push_back(argument.ssaName.name.drop_front());
    state.addAttribute(getParametersAttrName(state.name),
                       parser.getBuilder().getStrArrayAttr(names));
  }
  state.addTypes(RuleType::get(parser.getContext()));
  return success();
}

void RuleOp::print(OpAsmPrinter &printer) {
  printName(printer, *this, getNameAttr());
  printer << " (";
  llvm::interleaveComma(
      getBody()->getArguments(), printer,
      [&](BlockArgument argument) { printer.printRegionArgument(argument); });
  printer << ')';
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           {getNameAttrName()});
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

ParseResult parseSameTypes(OpAsmParser &parser, SmallVectorImpl<Type> &operands,
                           SmallVectorImpl<Type> &results) {
  if (parser.parseTypeList(operands))
    return failure();
  results.assign(operands);
  return success();
}

void printSameTypes(OpAsmPrinter &printer, Operation *, TypeRange operands,
                    TypeRange) {
  llvm::interleaveComma(operands, printer);
}

} // namespace mlir::loopy
