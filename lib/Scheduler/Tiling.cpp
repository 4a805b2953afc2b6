// Cuts the loops of one launch into parts, and gives them the axes of its grid.

#include "Tiling.h"

namespace mlir::loopy {

static constexpr size_t maxAxes = 3;

Loop fixedLoop(StringRef name, int64_t length) {
  return {name.str(), double(length), length, /*isKnown=*/true};
}

int64_t powerOfTwo(double value, int64_t least, int64_t most) {
  int64_t power = least;
  while (double(power) < value && power < most)
    power *= 2;
  return std::min(power, most);
}

void Tiling::run(StringRef pass, ArrayRef<Setting> settings) {
  isValid = isValid && script.run(pass, settings, reason);
}

void Tiling::tag(StringRef iname, StringRef tag) {
  if (!iname.empty() && !tag.empty())
    tags.push_back((iname + ":" + tag).str());
}

void Tiling::prioritize(ArrayRef<std::string> inames) {
  Names present = llvm::filter_to_vector(
      inames, [](StringRef name) { return !name.empty(); });
  if (isValid && present.size() > 1)
    script.run("prioritize-loops", {{"loop-priority", present}}, reason);
}

Parts Tiling::cut(const Loop &loop, ArrayRef<Part> parts) {
  Parts result = {Names(parts.size()), loop.name};
  int64_t covered = 1;
  for (auto [part, name] : llvm::zip(parts, result.inner)) {
    bool isLocal = StringRef(part.tag).starts_with("l.");
    if (part.length <= 1 && !isLocal)
      continue;
    // A part that is left with one value still holds its axis.
    bool isLast =
        &part == parts.end() - 1 ||
        llvm::none_of(ArrayRef(&part + 1, parts.end()), [](const Part &next) {
          return StringRef(next.tag).starts_with("l.");
        });
    // Splitting starts at multiples, so it can add a value to a range that does
    // not.
    if (isLast && covered == 1 && loop.isAtMost(part.length)) {
      name = std::exchange(result.outer, "");
      tag(name, part.tag);
      break;
    }
    StringRef role = isLocal             ? "_lane"
                     : part.tag == "vec" ? "_vec"
                     : part.tag.empty()  ? "_inner"
                                         : "_copy";
    name = script.freshName(loop.name + role);
    std::string rest = script.freshName(loop.name + "_outer");
    run("split-iname", {{"iname", result.outer},
                        {"inner-length", part.length},
                        {"outer-iname", rest},
                        {"inner-iname", name}});
    tag(name, part.tag);
    result.outer = rest;
    covered *= part.length;
  }
  return result;
}

Parts Tiling::spread(const Loop &loop, ArrayRef<Part> parts) {
  Parts result = cut(loop, parts);
  double length = loop.length;
  for (const Part &part : parts)
    length /= double(part.length);
  // Nothing bounds a loop whose length is a guess.
  if (!result.outer.empty())
    groups.emplace_back(result.outer,
                        loop.isKnown ? length : std::max(length, 16.0));
  return result;
}

bool Tiling::finish() {
  while (groups.size() > maxAxes)
    groups.erase(llvm::min_element(groups, llvm::less_second()));
  for (auto [axis, group] : llvm::enumerate(groups))
    tag(group.first, "g." + std::to_string(axis));
  groups.clear();
  if (!tags.empty())
    run("tag-inames", {{"tags", std::exchange(tags, {})}});
  return isValid;
}

} // namespace mlir::loopy
