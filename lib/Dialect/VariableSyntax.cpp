// The text of `loopy.variable`, whose extents are expressions over SSA names.

#include "Syntax.h"

namespace mlir::loopy {
namespace {

/// Reads sums of products of integers and `%names`, and numbers the names.
class ExtentParser {
public:
  explicit ExtentParser(OpAsmParser &parser) : parser(parser) {}

  /// `[e, e, ...]`. If `unsized` is given, the first may be `?`.
  ParseResult parseList(SmallVectorImpl<AffineExpr> &list,
                        bool *unsized = nullptr) {
    return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
      if (unsized && list.empty() &&
          succeeded(parser.parseOptionalQuestion())) {
        *unsized = true;
        list.push_back(getAffineConstantExpr(0, parser.getContext()));
        return ParseResult(success());
      }
      list.push_back(parseSum());
      return ParseResult(success(bool(list.back())));
    });
  }

  SmallVector<OpAsmParser::UnresolvedOperand> operands;

private:
  AffineExpr parseSum() {
    AffineExpr sum = parseProduct();
    while (sum) {
      bool minus = succeeded(parser.parseOptionalMinus());
      if (!minus && failed(parser.parseOptionalPlus()))
        break;
      AffineExpr term = parseProduct();
      sum = !term ? term : minus ? sum - term : sum + term;
    }
    return sum;
  }

  AffineExpr parseProduct() {
    AffineExpr product = parseFactor();
    while (product) {
      StringRef word = "*";
      if (failed(parser.parseOptionalStar()) &&
          failed(parser.parseOptionalKeyword(&word,
                                             {"floordiv", "ceildiv", "mod"})))
        break;
      AffineExpr factor = parseFactor();
      if (!factor)
        return {};
      product = word == "*"          ? product * factor
                : word == "floordiv" ? product.floorDiv(factor)
                : word == "ceildiv"  ? product.ceilDiv(factor)
                                     : product % factor;
    }
    return product;
  }

  AffineExpr parseFactor() {
    if (succeeded(parser.parseOptionalLParen())) {
      if (++depth > 200) {
        parser.emitError(parser.getCurrentLocation(), "nested too deeply");
        return {};
      }
      AffineExpr inner = parseSum();
      --depth;
      return inner && succeeded(parser.parseRParen()) ? inner : AffineExpr();
    }
    OpAsmParser::UnresolvedOperand operand;
    if (OptionalParseResult found = parser.parseOptionalOperand(operand);
        found.has_value())
      return failed(*found) ? AffineExpr() : symbolFor(operand);
    int64_t value = 0;
    if (parser.parseInteger(value))
      return {};
    return getAffineConstantExpr(value, parser.getContext());
  }

  AffineExpr symbolFor(OpAsmParser::UnresolvedOperand operand) {
    unsigned position =
        llvm::find_if(operands,
                      [&](auto &known) { return known.name == operand.name; }) -
        operands.begin();
    if (position == operands.size())
      operands.push_back(operand);
    return getAffineSymbolExpr(position, parser.getContext());
  }

  OpAsmParser &parser;
  unsigned depth = 0;
};

} // namespace

static ParseResult parseAxes(OpAsmParser &parser,
                             SmallVectorImpl<int64_t> &axes) {
  return parser.parseCommaSeparatedList(
      AsmParser::Delimiter::Square, [&]() -> ParseResult {
        SMLoc where = parser.getCurrentLocation();
        StringRef word;
        unsigned level = 0;
        if (parser.parseKeyword(&word))
          return failure();
        if (word == "vec" || word == "sep")
          axes.push_back(word == "vec" ? Layout::vectorAxis
                                       : Layout::separateAxis);
        else if (word.consume_front("N") && !word.getAsInteger(10, level))
          axes.push_back(level);
        else
          return parser.emitError(where, "expected N0, N1, ..., vec or sep");
        return success();
      });
}

ParseResult VariableOp::parse(OpAsmParser &parser, OperationState &state) {
  MLIRContext *context = parser.getContext();
  Properties &properties = state.getOrAddProperties<Properties>();
  StringRef word;
  if (parseName(parser, properties.name))
    return failure();
  SMLoc where = parser.getCurrentLocation();
  if (parser.parseKeyword(&word))
    return failure();
  std::optional<Role> role = symbolizeRole(word);
  if (!role)
    return parser.emitError(where,
                            "expected scalar, in, out, inout, temp or const");
  properties.role = RoleAttr::get(context, *role);
  if (succeeded(
          parser.parseOptionalKeyword(&word, {"private", "local", "global"})))
    properties.space =
        AddressSpaceAttr::get(context, *symbolizeAddressSpace(word));

  Type dtype;
  ExtentParser extents(parser);
  SmallVector<AffineExpr> shape, strides, offset;
  SmallVector<int64_t> axes;
  bool unsized = false;
  auto has = [&](StringRef keyword) {
    return succeeded(parser.parseOptionalKeyword(keyword));
  };
  if (parser.parseColonType(dtype) ||
      (*parser.getCurrentLocation().getPointer() == '[' &&
       extents.parseList(shape, &unsized)) ||
      (has("axes") && parseAxes(parser, axes)) ||
      (has("strides") && extents.parseList(strides)) ||
      (has("offset") && extents.parseList(offset)) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      (succeeded(parser.parseOptionalEqual()) &&
       parser.parseAttribute(properties.contents)))
    return failure();

  auto toMap = [&](ArrayRef<AffineExpr> results) {
    return AffineMapAttr::get(
        AffineMap::get(0, extents.operands.size(), results, context));
  };
  properties.dtype = TypeAttr::get(dtype);
  properties.shape = toMap(shape);
  properties.unsized = unsized ? UnitAttr::get(context) : nullptr;
  properties.axes =
      axes.empty() ? nullptr : DenseI64ArrayAttr::get(context, axes);
  properties.strides = strides.empty() ? nullptr : toMap(strides);
  properties.offset = offset.empty() ? nullptr : toMap(offset);
  state.addTypes(VariableType::get(context));
  return parser.resolveOperands(extents.operands, state.types[0],
                                state.operands);
}

static void printExtent(OpAsmPrinter &printer, AffineExpr expression,
                        ValueRange operands, bool asFactor = false) {
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression)) {
    printer << operands[symbol.getPosition()];
    return;
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!binary) {
    printer << cast<AffineConstantExpr>(expression).getValue();
    return;
  }
  AffineExprKind kind = expression.getKind();
  bool isSum = kind == AffineExprKind::Add;
  auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
  printer << (asFactor ? "(" : "");
  printExtent(printer, binary.getLHS(), operands, !isSum);
  if (isSum && constant && constant.getValue() < 0) {
    printer << " - " << -uint64_t(constant.getValue());
  } else {
    printer << (isSum                              ? " + "
                : kind == AffineExprKind::Mul      ? " * "
                : kind == AffineExprKind::Mod      ? " mod "
                : kind == AffineExprKind::FloorDiv ? " floordiv "
                                                   : " ceildiv ");
    printExtent(printer, binary.getRHS(), operands, !isSum);
  }
  printer << (asFactor ? ")" : "");
}

void VariableOp::print(OpAsmPrinter &printer) {
  auto printList = [&](StringRef keyword, AffineMap map, bool unsized = false) {
    printer << keyword << '[';
    for (auto [axis, expression] : llvm::enumerate(map.getResults())) {
      printer << (axis ? ", " : "");
      if (unsized && axis == 0)
        printer << '?';
      else
        printExtent(printer, expression, getParameters());
    }
    printer << ']';
  };
  printName(printer, *this, getNameAttr());
  printer << ' ' << stringifyRole(getRole());
  if (getSpace())
    printer << ' ' << stringifyAddressSpace(*getSpace());
  printer << " : " << getDtype();
  if (getRank())
    printList("", getShape(), getUnsized());
  if (getAxes()) {
    printer << " axes [";
    llvm::interleaveComma(*getAxes(), printer, [&](int64_t level) {
      if (level < 0)
        printer << (level == Layout::vectorAxis ? "vec" : "sep");
      else
        printer << 'N' << level;
    });
    printer << ']';
  }
  if (getStrides())
    printList(" strides ", *getStrides());
  if (getOffset())
    printList(" offset ", *getOffset());
  printer.printOptionalAttrDict((*this)->getAttrs(),
                                {"name", "role", "space", "dtype", "shape",
                                 "unsized", "axes", "strides", "offset",
                                 "contents"});
  if (getContents())
    printer << " = " << *getContents();
}

} // namespace mlir::loopy
