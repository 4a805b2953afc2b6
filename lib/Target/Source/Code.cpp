// Lines of C, which are indented and wrapped only when they are printed.

#include "Code.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::loopy::source {

constexpr size_t columnLimit = 100;
constexpr size_t minimumWidth = 40;

static bool opensBlock(StringRef line) { return line.ends_with("{"); }
static bool closesBlock(StringRef line) { return line.starts_with("}"); }

/// Returns how much a break at the space at `position` would disturb reading,
/// or nothing if no line should end there.
static std::optional<int> getBreakCost(StringRef line, size_t position) {
  if (line.starts_with("#") || line[position - 1] == ';')
    return 0;
  if (line[position - 1] == ',')
    return 1;
  StringRef next = line.drop_front(position + 1).split(' ').first;
  int cost = 2;
  for (StringRef op : {":", "?", "||", "&&", "|", "+", "-", "*", "/"}) {
    if (next == op)
      return cost;
    cost += op != "+" && op != "*";
  }
  return std::nullopt;
}

/// Returns the best space to break `line` at so that it fits `width`: among the
/// fewest brackets, at the loosest operator, and then the last one.
static size_t findBreak(StringRef line, size_t width) {
  size_t best = StringRef::npos;
  std::pair<int, int> bestCost;
  int depth = 0;
  for (size_t i = 1; i < line.size(); ++i) {
    if (i > width && best != StringRef::npos)
      break;
    char c = line[i];
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    if (c != ' ' || i < width / 3)
      continue;
    std::optional<int> cost = getBreakCost(line, i);
    if (cost &&
        (best == StringRef::npos || std::pair(depth, *cost) <= bestCost)) {
      best = i;
      bestCost = {depth, *cost};
    }
  }
  return best;
}

static void printWrapped(raw_ostream &os, StringRef line, size_t indent) {
  StringRef ending = line.starts_with("#") ? " \\\n" : "\n";
  size_t column = indent;
  while (true) {
    size_t width = std::max(columnLimit, column + minimumWidth) - column;
    size_t end = line.size() > width ? findBreak(line, width - ending.size())
                                     : StringRef::npos;
    os.indent(column) << line.take_front(end);
    if (end == StringRef::npos)
      break;
    os << ending;
    line = line.drop_front(end + 1);
    column = indent + 4;
  }
  os << '\n';
}

void Code::addLines(StringRef text) {
  for (StringRef line : llvm::split(text.trim(), '\n'))
    add(line.trim());
}

void Code::closeElse(size_t start) {
  ArrayRef<std::string> body = ArrayRef(lines).drop_front(start + 1);
  bool isOneIf = !body.empty() && StringRef(body.front()).starts_with("if (");
  int depth = 0;
  for (size_t i = 0; isOneIf && i + 1 < body.size(); ++i) {
    depth += opensBlock(body[i]) - closesBlock(body[i]);
    isOneIf = depth > 0;
  }
  if (!isOneIf)
    return add("}");
  lines[start + 1].insert(0, "} else ");
  lines.erase(lines.begin() + static_cast<ptrdiff_t>(start));
}

void Code::print(raw_ostream &os) const {
  size_t depth = 0;
  for (StringRef line : lines) {
    depth -= closesBlock(line);
    printWrapped(os, line, line.empty() ? 0 : 2 * depth);
    depth += opensBlock(line);
  }
}

} // namespace mlir::loopy::source
