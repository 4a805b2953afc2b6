// Element types, and the checks of scalar arguments against a signature.

#include "LoopyDialect/Runtime/Signature.h"

#include <cstring>

namespace mlir::loopy::runtime {
namespace {

using Kind = DType::Kind;

constexpr DType types[] = {
    {"bool", Kind::Bool, 1},          {"int8", Kind::Signed, 1},
    {"int16", Kind::Signed, 2},       {"int32", Kind::Signed, 4},
    {"int64", Kind::Signed, 8},       {"uint8", Kind::Unsigned, 1},
    {"uint16", Kind::Unsigned, 2},    {"uint32", Kind::Unsigned, 4},
    {"uint64", Kind::Unsigned, 8},    {"float16", Kind::Float, 2},
    {"bfloat16", Kind::BFloat, 2},    {"float32", Kind::Float, 4},
    {"float64", Kind::Float, 8},      {"complex64", Kind::Complex, 8},
    {"complex128", Kind::Complex, 16}};

template <typename Signed>
Integer readAs(bool isSigned, const void *element) {
  Signed value;
  std::memcpy(&value, element, sizeof(value));
  if (isSigned)
    return value;
  return static_cast<std::make_unsigned_t<Signed>>(value);
}

/// Fills in `layout.bytes`. Returns false if an element lies before the start
/// of the memory or beyond what an address can reach.
bool measure(Layout &layout, unsigned elementBytes) {
  layout.bytes = layout.firstByte = 0;
  for (int64_t extent : layout.shape)
    if (extent == 0)
      return true;
  Integer first = layout.offset;
  Integer last = layout.offset;
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    Integer span = Integer(layout.shape[axis] - 1) * layout.strides[axis];
    (span < 0 ? first : last) += span;
    if (first < 0 || last > INT64_MAX)
      return false;
  }
  Integer bytes = (last + 1) * elementBytes;
  layout.bytes = static_cast<size_t>(bytes);
  layout.firstByte = static_cast<size_t>(first * elementBytes);
  return first >= 0 && bytes <= INT64_MAX;
}

} // namespace

const DType *DType::find(std::string_view name) {
  for (const DType &type : types)
    if (type.name == name)
      return &type;
  return nullptr;
}

const DType *DType::find(Kind kind, unsigned bytes) {
  for (const DType &type : types)
    if (type.kind == kind && type.bytes == bytes)
      return &type;
  return nullptr;
}

Integer readInteger(const DType &type, const void *element) {
  bool isSigned = type.kind == Kind::Signed;
  switch (type.bytes) {
  case 1:
    return readAs<int8_t>(isSigned, element);
  case 2:
    return readAs<int16_t>(isSigned, element);
  case 4:
    return readAs<int32_t>(isSigned, element);
  default:
    return readAs<int64_t>(isSigned, element);
  }
}

std::vector<std::string> Signature::getNames() const {
  std::vector<std::string> names;
  names.reserve(arguments.size());
  for (const Argument &argument : arguments)
    names.push_back(argument.name);
  return names;
}

std::string Signature::printValues(const Expr &expr,
                                   const Values &values) const {
  std::string text;
  for (size_t position : expr.getArguments())
    if (const std::optional<Integer> &value = values[position])
      text += concat(text.empty() ? "" : ", ", arguments[position].name, " = ",
                     toString(*value));
  return text;
}

Status Signature::checkAssumptions(const Values &values) const {
  for (const Expr &assumption : assumptions) {
    if (assumption.evaluate(values).value_or(0) != 0)
      continue;
    std::string given = printValues(assumption, values);
    if (given.empty())
      return invalid("the assumptions of kernel '", name, "' never hold");
    return invalid("kernel '", name, "' assumes ", assumption.print(getNames()),
                   ", but ", given);
  }
  return {};
}

Status Signature::getLayout(const Argument &array, const Values &values,
                            int64_t unknownExtent, Layout &layout) const {
  bool fits = true;
  auto evaluate = [&](const Expr &expr) {
    std::optional<Integer> value = expr.evaluate(values);
    fits = fits && value && *value >= -INT64_MAX && *value <= INT64_MAX;
    return fits ? static_cast<int64_t>(value.value_or(0)) : 0;
  };
  layout.shape.clear();
  for (const std::optional<Expr> &extent : array.shape) {
    layout.shape.push_back(extent ? evaluate(*extent) : unknownExtent);
    if (extent && layout.shape.back() < 0)
      return invalid("the extent ", extent->print(getNames()), " of '",
                     array.name, "' is negative for ",
                     printValues(*extent, values));
  }
  layout.strides.clear();
  for (const Expr &stride : array.strides)
    layout.strides.push_back(evaluate(stride));
  layout.offset = evaluate(array.offset);
  if (!fits || !measure(layout, array.type->bytes))
    return invalid("the elements of '", array.name,
                   "' lie outside the range of an address");
  return {};
}

} // namespace mlir::loopy::runtime
