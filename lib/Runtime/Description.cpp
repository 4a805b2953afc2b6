// Converts the description of a compiled library to and from JSON.

#include "LoopyDialect/Runtime/Description.h"

#include "Json.h"

#include <algorithm>

namespace mlir::loopy::runtime {
namespace {

using Names = std::vector<std::string>;

template <typename Items, typename Convert>
Json toArray(const Items &items, Convert convert) {
  Json array;
  array.kind = Json::Kind::Array;
  for (const auto &item : items)
    array.append(convert(item));
  return array;
}

/// A number, the name of an argument, or `[operation, operands...]`.
Json toJson(const Expr &expr, const Names &names) {
  if (expr.kind == Expr::Kind::Constant)
    return Json::integer(expr.value);
  if (expr.kind == Expr::Kind::Argument)
    return Json::string(names[static_cast<size_t>(expr.value)]);
  Json json;
  json.append(Json::string(getSpelling(expr.kind)));
  for (const Expr &operand : expr.operands)
    json.append(toJson(operand, names));
  return json;
}

Json toJson(const std::optional<Expr> &expr, const Names &names) {
  return expr ? toJson(*expr, names) : Json();
}

Json toJson(const Argument &argument, const Names &names) {
  auto convert = [&](const auto &expr) { return toJson(expr, names); };
  Json json;
  json.set("name", Json::string(argument.name))
      .set("dtype", Json::string(argument.type->name))
      .set("input", Json::boolean(argument.isInput))
      .set("output", Json::boolean(argument.isOutput));
  if (argument.isArray)
    json.set("shape", toArray(argument.shape, convert))
        .set("strides", toArray(argument.strides, convert))
        .set("offset", convert(argument.offset))
        .set("overwritten", Json::boolean(argument.isOverwritten));
  if (argument.subscriptLimits)
    json.set("subscript_limits", toArray(*argument.subscriptLimits, convert));
  return json;
}

Json signatureToJson(const Signature &signature) {
  Names names = signature.getNames();
  auto convert = [&](const auto &item) { return toJson(item, names); };
  Json json;
  json.set("name", Json::string(signature.name))
      .set("arguments", toArray(signature.arguments, convert))
      .set("assumptions", toArray(signature.assumptions, convert))
      .set("flops", convert(signature.flops))
      .set("bytes", convert(signature.bytes))
      .set("flops_are_bound", Json::boolean(signature.flopsAreBound))
      .set("bytes_are_bound", Json::boolean(signature.bytesAreBound));
  if (!signature.note.empty())
    json.set("note", Json::string(signature.note))
        .set("stage", Json::string(signature.stage));
  if (!signature.parts.empty())
    json.set("parts", toArray(signature.parts, Json::string));
  return json;
}

Json tensorMapToJson(const TensorMap &map) {
  Json json;
  json.set("parameters", toArray(map.parameters, Json::integer))
      .set("element_bytes", Json::integer(map.elementBytes))
      .set("lines", Json::integer(map.lines));
  return json;
}

Json functionToJson(const Function &function) {
  Json json;
  json.set("name", Json::string(function.name))
      .set("parameter_bytes", toArray(function.parameterBytes, Json::integer))
      .set("local_bytes", Json::integer(function.localBytes))
      .set("dynamic_local_bytes", Json::integer(function.dynamicLocalBytes));
  if (function.isForHopper)
    json.set("for_hopper", Json::boolean(true))
        .set("tensor_maps", toArray(function.tensorMaps, tensorMapToJson));
  return json;
}

Json imageToJson(const Description::Image &image) {
  Json json;
  json.set("name", Json::string(image.name))
      .set("bytes", Json::integer(static_cast<int64_t>(image.bytes)));
  return json;
}

/// Reads one signature, and remembers whether anything in it was malformed.
class SignatureReader {
public:
  bool read(const Json &json, Signature &signature) {
    for (const Json &argument : json["arguments"].items)
      names.push_back(argument["name"].text);
    signature.name = json["name"].text;
    for (const Json &argument : json["arguments"].items)
      signature.arguments.push_back(readArgument(argument));
    for (const Json &assumption : json["assumptions"].items)
      signature.assumptions.push_back(readExpr(assumption));
    signature.flops = readOptional(json["flops"]);
    signature.bytes = readOptional(json["bytes"]);
    signature.flopsAreBound = json["flops_are_bound"].number != 0;
    signature.bytesAreBound = json["bytes_are_bound"].number != 0;
    signature.note = json["note"].text;
    signature.stage = json["stage"].text;
    for (const Json &part : json["parts"].items)
      signature.parts.push_back(part.text);
    return valid;
  }

private:
  Expr readExpr(const Json &json) {
    if (json.kind == Json::Kind::Number)
      return Expr::constant(json.number);
    auto name = std::find(names.begin(), names.end(), json.text);
    if (json.kind == Json::Kind::String && name != names.end())
      return Expr::argument(static_cast<size_t>(name - names.begin()));
    std::optional<Expr::Kind> kind;
    if (!json.items.empty())
      kind = findOperation(json.items.front().text, json.items.size() - 1);
    if (!kind) {
      valid = false;
      return {};
    }
    Expr expr = Expr::apply(*kind, {});
    for (size_t i = 1; i < json.items.size(); ++i)
      expr.operands.push_back(readExpr(json.items[i]));
    return expr;
  }

  std::optional<Expr> readOptional(const Json &json) {
    if (json.kind == Json::Kind::Null)
      return std::nullopt;
    return readExpr(json);
  }

  Argument readArgument(const Json &json) {
    Argument argument;
    argument.name = json["name"].text;
    argument.type = DType::find(json["dtype"].text);
    argument.isArray = json["shape"].kind == Json::Kind::Array;
    argument.isInput = json["input"].number != 0;
    argument.isOutput = json["output"].number != 0;
    argument.isOverwritten = json["overwritten"].number != 0;
    for (const Json &extent : json["shape"].items)
      argument.shape.push_back(readOptional(extent));
    for (const Json &stride : json["strides"].items)
      argument.strides.push_back(readExpr(stride));
    if (argument.isArray)
      argument.offset = readExpr(json["offset"]);
    if (const Json &limits = json["subscript_limits"];
        limits.kind == Json::Kind::Array) {
      std::vector<Expr> &extents = argument.subscriptLimits.emplace();
      for (const Json &limit : limits.items)
        extents.push_back(readExpr(limit));
    }
    if (!argument.type || argument.shape.size() != argument.strides.size())
      valid = false;
    return argument;
  }

  Names names;
  bool valid = true;
};

Function readFunction(const Json &json) {
  Function function;
  function.name = json["name"].text;
  for (const Json &bytes : json["parameter_bytes"].items)
    function.parameterBytes.push_back(static_cast<unsigned>(bytes.number));
  function.localBytes = json["local_bytes"].number;
  function.dynamicLocalBytes = json["dynamic_local_bytes"].number;
  function.isForHopper = json["for_hopper"].number != 0;
  for (const Json &each : json["tensor_maps"].items) {
    TensorMap &map = function.tensorMaps.emplace_back();
    for (const Json &position : each["parameters"].items)
      map.parameters.push_back(static_cast<unsigned>(position.number));
    map.elementBytes = static_cast<unsigned>(each["element_bytes"].number);
    map.lines = static_cast<unsigned>(each["lines"].number);
  }
  return function;
}

} // namespace

std::string printDescription(const Description &description) {
  std::string text;
  Json()
      .set("version", Json::integer(LOOPY_FORMAT_VERSION))
      .set("target", Json::string(description.target))
      .set("runs_on_host", Json::boolean(description.runsOnHost))
      .set("flush_denormals", Json::boolean(description.flushDenormals))
      .set("kernels", toArray(description.kernels, signatureToJson))
      .set("functions", toArray(description.functions, functionToJson))
      .set("images", toArray(description.images, imageToJson))
      .set("faults", toArray(description.faults, Json::string))
      .print(text);
  return text;
}

Status parseDescription(std::string_view json, Description &description) {
  auto malformed = [] {
    return fail(LOOPY_WRONG_VERSION, "the library's description is malformed");
  };
  std::optional<Json> parsed = Json::parse(json);
  if (!parsed || (*parsed)["version"].number != LOOPY_FORMAT_VERSION)
    return malformed();
  const Json &root = *parsed;
  description.target = root["target"].text;
  description.runsOnHost = root["runs_on_host"].number != 0;
  description.flushDenormals = root["flush_denormals"].number != 0;
  for (const Json &kernel : root["kernels"].items)
    if (!SignatureReader().read(kernel, description.kernels.emplace_back()))
      return malformed();
  for (const Json &function : root["functions"].items)
    description.functions.push_back(readFunction(function));
  for (const Json &fault : root["faults"].items)
    description.faults.push_back(fault.text);
  for (const Json &image : root["images"].items)
    description.images.push_back(
        {image["name"].text, static_cast<size_t>(image["bytes"].number)});
  return {};
}

} // namespace mlir::loopy::runtime
