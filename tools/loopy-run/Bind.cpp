// Finds parameters from the shapes of arrays, and makes missing arguments.

#include "Bind.h"

#include "ParseValue.h"

#include <algorithm>

namespace mlir::loopy::runtime {
namespace {

/// The only value of the argument at `unknown` that makes `expr` equal `goal`.
/// `expr` is taken to be linear in it, or else to grow with it from zero on.
std::optional<Integer> solve(const Expr &expr, Values values, size_t unknown,
                             Integer goal) {
  auto at = [&](Integer value) {
    values[unknown] = value;
    return expr.evaluate(values);
  };
  auto isOnlySolution = [&](Integer value) {
    return at(value) == goal && at(value + 1) != goal &&
           (value == 0 || at(value - 1) != goal);
  };
  std::optional<Integer> start = at(0);
  std::optional<Integer> next = at(1);
  if (start && next && start != next)
    if (Integer guess = (goal - *start) / (*next - *start);
        isOnlySolution(guess))
      return guess;
  Integer low = 0;
  for (Integer high = INT64_MAX; low < high;) {
    Integer middle = (low + high) / 2;
    if (at(middle).value_or(goal) < goal)
      low = middle + 1;
    else
      high = middle;
  }
  return isOnlySolution(low) ? std::optional(low) : std::nullopt;
}

/// Fills `array` with values that depend only on its name. Floats lie in
/// [0.5, 1.5), where sums and quotients are well conditioned, and integers in
/// [0, `integerLimit`).
void fillRandomly(const std::string &name, const Array &array,
                  uint64_t integerLimit) {
  // SplitMix64, which gives the same values with every standard library.
  uint64_t state = 0;
  auto next = [&] {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  };
  for (char c : name)
    state = next() + static_cast<unsigned char>(c);
  auto nextReal = [&] {
    return 0.5 + (static_cast<double>(next() >> 11) * 0x1p-53);
  };
  const DType &type = *array.type;
  for (size_t i = 0, size = array.size(); i < size; ++i) {
    if (type.kind == DType::Kind::Bool)
      array.setInteger(i, next() % 2);
    else if (type.isInteger())
      array.setInteger(i, next() % integerLimit);
    else if (type.kind == DType::Kind::Complex)
      array.setNumber(i, {nextReal(), nextReal()});
    else
      array.setNumber(i, nextReal());
  }
}

class Binder {
public:
  Binder(const Signature &signature, const NamedArrays &given, bool random,
         Binding &binding)
      : signature(signature), arguments(signature.arguments), random(random),
        arrays(binding.arrays), layouts(binding.layouts),
        integers(binding.integers), origins(arguments.size()) {
    arrays.resize(arguments.size());
    layouts.resize(arguments.size());
    integers.resize(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i)
      if (auto found = given.find(arguments[i].name); found != given.end())
        arrays[i] = found->second;
  }

  Status bind() {
    LOOPY_TRY(forEachArgument(&Binder::takeGiven));
    do {
      progress = false;
      LOOPY_TRY(forEachArgument(&Binder::solveExtents));
    } while (progress);
    LOOPY_TRY(forEachArgument(&Binder::requireInput));
    LOOPY_TRY(forEachArgument(&Binder::requireParameter));
    LOOPY_TRY(signature.checkAssumptions(integers));
    LOOPY_TRY(forEachArgument(&Binder::layOut));
    return forEachArgument(&Binder::makeMissing);
  }

private:
  Status forEachArgument(Status (Binder::*step)(size_t)) {
    for (size_t i = 0; i < arguments.size(); ++i)
      LOOPY_TRY((this->*step)(i));
    return {};
  }

  bool isBound(size_t i) const { return arrays[i].type != nullptr; }
  bool isParameter(size_t i) const {
    return !arguments[i].isArray && arguments[i].type->isInteger();
  }

  Status takeGiven(size_t i) {
    if (!isBound(i))
      return {};
    const Argument &argument = arguments[i];
    if (arrays[i].shape.size() != argument.shape.size())
      return invalid("'", argument.name, "' has shape ",
                     printShape(arrays[i].shape), ", but the kernel needs ",
                     argument.isArray ? printDeclaredShape(argument)
                                      : "a scalar");
    if (isParameter(i))
      integers[i] = readInteger(*argument.type, arrays[i].at(0));
    return {};
  }

  Status solveExtents(size_t i) {
    for (size_t axis = 0; axis < arrays[i].shape.size(); ++axis)
      if (const std::optional<Expr> &extent = arguments[i].shape[axis])
        LOOPY_TRY(solveExtent(*extent, arrays[i].shape[axis], arguments[i]));
    return {};
  }

  Status solveExtent(const Expr &extent, int64_t goal, const Argument &array) {
    std::vector<size_t> unknowns;
    for (size_t position : extent.getArguments())
      if (!integers[position])
        unknowns.push_back(position);
    if (unknowns.size() != 1)
      return {};
    size_t unknown = unknowns.front();
    integers[unknown] = solve(extent, integers, unknown, goal);
    if (const std::optional<Integer> &solution = integers[unknown]) {
      origins[unknown] =
          concat("'", arguments[unknown].name, "' follows from the shape of '",
                 array.name, "'");
      progress = true;
      return makeInteger(arguments[unknown], *solution, arrays[unknown]);
    }
    origins[unknown] = concat("no single value makes the extent ",
                              extent.print(signature.getNames()), " of '",
                              array.name, "' equal ", goal);
    return {};
  }

  Status missing(size_t i, std::string_view value,
                 std::string_view more = "") const {
    const std::string &name = arguments[i].name;
    return invalid("argument '", name, "' is missing",
                   origins[i].empty() ? "" : ": ", origins[i],
                   "\nnote: pass --arg ", name, "=", value, more);
  }

  Status requireInput(size_t i) {
    const Argument &argument = arguments[i];
    if (isBound(i) || isParameter(i))
      return {};
    if (argument.hasUnknownExtent())
      return missing(i, "FILE.npy", "; its first extent is not known");
    if (argument.isInput && !random)
      return missing(i, argument.isArray ? "FILE.npy" : "NUMBER",
                     " or --random");
    return {};
  }

  /// An integer may decide how long the kernel runs, so none is made up.
  Status requireParameter(size_t i) {
    return isParameter(i) && !isBound(i) ? missing(i, "NUMBER") : Status();
  }

  std::string printDeclaredShape(const Argument &array) const {
    std::string text;
    for (const std::optional<Expr> &extent : array.shape)
      text += concat(text.empty() ? "" : ", ",
                     extent ? extent->print(signature.getNames()) : "?");
    return "[" + text + "]";
  }

  Status layOut(size_t i) {
    const Argument &array = arguments[i];
    if (!array.isArray)
      return {};
    const Shape &shape = arrays[i].shape;
    LOOPY_TRY(signature.getLayout(array, integers, shape.empty() ? 0 : shape[0],
                                  layouts[i]));
    if (!isBound(i) || shape == layouts[i].shape)
      return {};
    std::string needed = printDeclaredShape(array);
    if (needed != printShape(layouts[i].shape))
      needed += " = " + printShape(layouts[i].shape);
    Expr extents = Expr::apply(Expr::Kind::Mul, {});
    for (const std::optional<Expr> &extent : array.shape)
      extents.operands.push_back(extent.value_or(Expr()));
    for (size_t position : extents.getArguments())
      if (!origins[position].empty())
        needed += "\nnote: " + origins[position];
    return invalid("'", array.name, "' has shape ", printShape(shape),
                   ", but the kernel needs ", needed);
  }

  /// Random integers stay below the extents that they are subscripts for.
  uint64_t getIntegerLimit(const Argument &input) const {
    Integer limit = 100;
    if (input.subscriptLimits) {
      for (const Expr &extent : *input.subscriptLimits)
        limit = std::clamp<Integer>(extent.evaluate(integers).value_or(limit),
                                    1, limit);
      return static_cast<uint64_t>(limit);
    }
    // Any axis may be meant, but one of length 1 would leave only zeros.
    for (const Layout &layout : layouts)
      for (int64_t extent : layout.shape)
        if (extent > 1)
          limit = std::min<Integer>(limit, extent);
    return static_cast<uint64_t>(limit);
  }

  Status makeMissing(size_t i) {
    if (isBound(i))
      return {};
    const Argument &argument = arguments[i];
    if (Status status =
            Array::create(*argument.type, layouts[i].shape, arrays[i]);
        status.failed())
      return fail(status.code, "cannot make '", argument.name,
                  "': ", status.message);
    if (argument.isInput)
      fillRandomly(argument.name, arrays[i], getIntegerLimit(argument));
    return {};
  }

  const Signature &signature;
  const std::vector<Argument> &arguments;
  bool random;
  std::vector<Array> &arrays;
  std::vector<Layout> &layouts;
  Values &integers;
  /// For messages: how each parameter was found, or why it was not.
  std::vector<std::string> origins;
  bool progress = false;
};

} // namespace

Status bindArguments(const Signature &signature, const NamedArrays &given,
                     bool random, Binding &binding) {
  return Binder(signature, given, random, binding).bind();
}

} // namespace mlir::loopy::runtime
