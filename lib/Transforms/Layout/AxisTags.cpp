// The tags of `--tag-array-axes`, and the layout that they give.

#include "AxisTags.h"
#include "ArrayEdits.h"
#include "LoopyDialect/Language/Syntax.h"

namespace mlir::loopy {
namespace {

struct AxisTag {
  enum Kind { C, Fortran, Level, Stride, Vector, Separate } kind = C;
  int64_t level = 0;
  /// Null if it follows from the faster axes.
  AffineExpr stride;
  /// What the next stride is a multiple of.
  int64_t pad = 1;
};

class TagParser {
public:
  TagParser(VariableOp array, const KernelNames &names)
      : array(array), names(names), layout(array.getLayout()) {}

  FailureOr<Layout> run(ArrayRef<std::string> texts);

private:
  FailureOr<SmallVector<StringRef>> assignToAxes(ArrayRef<std::string> texts);
  FailureOr<AxisTag> parse(StringRef text);
  AffineExpr parseStride(const knl::Expr &expr);
  LogicalResult setLevels(ArrayRef<AxisTag> tags);
  void setStrides(ArrayRef<AxisTag> tags);

  VariableOp array;
  const KernelNames &names;
  Layout layout;
};

} // namespace

double typicalValue(AffineExpr size) {
  if (auto constant = dyn_cast<AffineConstantExpr>(size))
    return double(constant.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(size))
    return 0x1p20 + symbol.getPosition();
  auto binary = cast<AffineBinaryOpExpr>(size);
  double a = typicalValue(binary.getLHS()), b = typicalValue(binary.getRHS());
  switch (size.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return a * b;
  case AffineExprKind::Mod:
    return a - std::floor(a / b) * b;
  case AffineExprKind::FloorDiv:
    return std::floor(a / b);
  default:
    return std::ceil(a / b);
  }
}

/// One text for each axis: optional ones are dropped, and named ones sorted.
FailureOr<SmallVector<StringRef>>
TagParser::assignToAxes(ArrayRef<std::string> texts) {
  SmallVector<StringRef> tags;
  for (auto [position, text] : llvm::enumerate(texts)) {
    StringRef tag = StringRef(text).trim();
    if (!tag.consume_back("?") ||
        tags.size() + texts.size() - position <= array.getRank())
      tags.push_back(tag);
  }
  if (tags.size() != array.getRank() || tags.empty())
    return optionError(array)
           << "'" << array.getName() << "' has " << array.getRank()
           << " axes, but 'dim-tags' has " << tags.size() << " tags";
  if (!array.getAxisNames())
    return tags;
  SmallVector<StringRef> named;
  for (StringRef name : array.getAxisNames()->getAsValueRange<StringAttr>())
    for (StringRef tag : tags)
      if (tag.consume_front(name) && tag.consume_front(":")) {
        named.push_back(tag);
        break;
      }
  return named.size() == tags.size() ? named : tags;
}

AffineExpr TagParser::parseStride(const knl::Expr &expr) {
  using knl::Operator;
  using Kind = knl::Expr::Kind;
  if (int32_t literal = 0;
      expr.is(Kind::Number) && !expr.text.getAsInteger(10, literal))
    return getAffineConstantExpr(literal, array.getContext());
  if (VariableOp name = names.findVariable(expr.text);
      expr.is(Kind::Name) && name && name.isScalarArgument() &&
      name.getDtype().isInteger() && !name.getDtype().isInteger(1))
    return layout.symbolFor(name);
  if (!expr.is(Kind::Chain) || expr.operands.size() > knl::maxNesting)
    return {};
  AffineExpr result = parseStride(expr.operands[0]);
  for (const knl::Expr &operand : expr.operands.drop_front()) {
    AffineExpr next = result ? parseStride(operand) : AffineExpr();
    if (!next)
      return {};
    bool isDivisor = isa<AffineConstantExpr>(next) && typicalValue(next) > 0;
    result = operand.infix == Operator::Add        ? result + next
             : operand.infix == Operator::Subtract ? result - next
             : operand.infix == Operator::Multiply ? result * next
             : operand.infix == Operator::FloorDivide && isDivisor
                 ? result.floorDiv(next)
                 : AffineExpr();
  }
  return result;
}

FailureOr<AxisTag> TagParser::parse(StringRef text) {
  if (text == "vec" || text == "sep")
    return AxisTag{text == "vec" ? AxisTag::Vector : AxisTag::Separate};
  auto invalid = [&]() -> LogicalResult {
    InFlightDiagnostic error = optionError(array);
    error << "'" << text << "' is no tag for an axis";
    error.attachNote() << "use 'c', 'f', 'N0', 'stride:EXPR', 'vec' or 'sep'";
    return error;
  };
  AxisTag tag;
  StringRef rest = text;
  rest.consume_back("->0");
  if (rest.consume_front("N")) {
    int32_t level = 0;
    if (rest.consumeInteger(10, level) ||
        !(rest.empty() || rest.consume_front(":")))
      return invalid();
    tag = {AxisTag::Level, level};
  }
  // The caller's array is converted to our layout, so any stride is as good.
  if (rest == "stride:auto")
    return tag;
  if (rest.consume_front("stride:")) {
    knl::Source source(rest, array->getParentOp()->getLoc());
    const knl::Expr *expr = source.parseExpression();
    if (!expr)
      return failure();
    tag.stride = parseStride(*expr);
    if (!tag.stride)
      return optionError(array)
             << "the stride '" << rest
             << "' is no sum or product of integers and integer arguments";
    if (tag.kind != AxisTag::Level)
      tag.kind = AxisTag::Stride;
    return tag;
  }
  if (tag.kind != AxisTag::Level) {
    if (rest.consume_front_insensitive("f"))
      tag.kind = AxisTag::Fortran;
    else if (!rest.consume_front_insensitive("c"))
      return invalid();
  }
  if (!rest.empty() &&
      (!rest.consume_front("(pad=") || !rest.consume_back(")") ||
       rest.getAsInteger(10, tag.pad) || tag.pad < 1 || tag.pad > INT32_MAX))
    return invalid();
  return tag;
}

LogicalResult TagParser::setLevels(ArrayRef<AxisTag> tags) {
  auto count = [&](AxisTag::Kind kind) {
    return llvm::count_if(tags, [&](auto &tag) { return tag.kind == kind; });
  };
  if (count(AxisTag::Level) && count(AxisTag::C) + count(AxisTag::Fortran))
    return optionError(array) << "cannot mix 'c' or 'f' with nesting levels";
  if (count(AxisTag::Vector) > 1)
    return optionError(array) << "only one axis can be 'vec'";

  layout.axes.assign(tags.size(), 0);
  std::map<int64_t, unsigned> nesting;
  for (auto [axis, tag] : llvm::enumerate(tags)) {
    if (tag.kind == AxisTag::Vector || tag.kind == AxisTag::Separate) {
      if (!isa<AffineConstantExpr>(layout.extents[axis]) ||
          (axis == 0 && layout.unsized))
        return optionError(array)
               << "axis " << axis << " of '" << array.getName()
               << "' needs a constant length to be 'vec' or 'sep'";
      layout.axes[axis] = tag.kind == AxisTag::Vector ? Layout::vectorAxis
                                                      : Layout::separateAxis;
      continue;
    }
    int64_t level = tag.kind == AxisTag::Level     ? tag.level
                    : tag.kind == AxisTag::Fortran ? int64_t(axis)
                    : tag.kind == AxisTag::C       ? -int64_t(axis)
                                                   : INT64_MAX - int64_t(axis);
    if (!nesting.emplace(level, axis).second)
      return optionError(array) << "two axes have the level N" << level;
  }
  for (auto [level, entry] : llvm::enumerate(nesting))
    layout.axes[entry.second] = int64_t(level);
  return success();
}

void TagParser::setStrides(ArrayRef<AxisTag> tags) {
  layout.strides.clear();
  if (llvm::all_of(tags, [](auto &tag) { return !tag.stride && tag.pad == 1; }))
    return;
  layout.strides.resize(tags.size());
  AffineExpr next = getAffineConstantExpr(1, array.getContext());
  SmallVector<unsigned> order = layout.getAxisOrder();
  for (unsigned axis : order) {
    const AxisTag &tag = tags[axis];
    layout.strides[axis] = tag.stride ? tag.stride : next;
    AffineExpr span = layout.strides[axis] * layout.extents[axis];
    span = (span + (tag.pad - 1)).floorDiv(tag.pad) * tag.pad;
    if (!tag.stride || typicalValue(span) > typicalValue(next))
      next = span;
  }
  llvm::erase_if(order, [&](unsigned axis) { return layout.axes[axis] < 0; });
  llvm::stable_sort(order, [&](unsigned a, unsigned b) {
    return typicalValue(layout.strides[a]) < typicalValue(layout.strides[b]);
  });
  for (auto [level, axis] : llvm::enumerate(order))
    layout.axes[axis] = int64_t(level);
}

FailureOr<Layout> TagParser::run(ArrayRef<std::string> texts) {
  auto assigned = assignToAxes(texts);
  if (failed(assigned))
    return failure();
  SmallVector<AxisTag> tags;
  for (StringRef text : *assigned) {
    FailureOr<AxisTag> tag = parse(text);
    if (failed(tag))
      return failure();
    tags.push_back(*tag);
  }
  if (failed(setLevels(tags)))
    return failure();
  setStrides(tags);
  if (layout.unsized && layout.getAxisOrder().back() != 0)
    return optionError(array)
           << "axis 0 of '" << array.getName()
           << "' must stay the slowest, since its length is not known";
  if (llvm::equal(llvm::reverse(layout.axes), llvm::seq<int64_t>(tags.size())))
    layout.axes.clear();
  return layout;
}

FailureOr<Layout> layoutFromTags(VariableOp array, const KernelNames &names,
                                 ArrayRef<std::string> tags) {
  return TagParser(array, names).run(tags);
}

} // namespace mlir::loopy
