// Counts sets for the tests. Each line of the input is `SET ; CONTEXT ; n=1 m=2
// ; ...`, and gives a line with the formula and its value at each point.

#include "LoopyDialect/Polyhedral/Counter.h"
#include "llvm/ADT/StringExtras.h"

#include <iostream>

using namespace mlir;
using namespace mlir::loopy;

static Bindings parsePoint(StringRef text) {
  Bindings point;
  for (StringRef binding : llvm::split(text.trim(), ' ')) {
    auto [name, value] = binding.split('=');
    point[name] = BigInt(std::stoll(value.str()));
  }
  return point;
}

static std::string count(StringRef line) {
  SmallVector<StringRef> fields;
  line.split(fields, ';');
  isl::Context context;
  auto parse = [&](StringRef text) {
    return isl::own(isl_set_read_from_str(context.get(), text.str().c_str()));
  };
  Counter counter(parse(fields.size() > 1 ? fields[1] : "{ : }"));
  Cardinality result = counter.count(parse(fields[0]));
  if (result.status != Cardinality::Status::Finite)
    return result.status == Cardinality::Status::Infinite ? "infinite"
                                                          : "gave up";
  std::string text = result.value.str();
  for (size_t i = 2; i < fields.size(); ++i)
    text += " ; " + result.value.evaluate(parsePoint(fields[i])).str();
  return text;
}

int main() {
  for (std::string line; std::getline(std::cin, line);)
    if (!line.empty() && line[0] != '#')
      std::cout << count(line) << std::endl;
}
