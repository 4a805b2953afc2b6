// Adapts PTX to NVIDIA's assembler. It works on the text, because LLVM's code
// generator makes negations and merges blocks of its own accord.

#include "Ptx.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/VersionTuple.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::loopy {

using llvm::ArrayRef;
using llvm::StringRef;

/// A block of 33,000 lines takes `ptxas` three times as long as its pieces, and
/// spills three times as much.
static constexpr size_t maxBlock = 8000, pieceLength = 2000;

static bool endsBlock(StringRef line) {
  return line.ends_with(":") || line.starts_with("}") || line.contains("bra");
}

/// `ptxas` 13.0 joins two signed minima or maxima into one instruction, and
/// loses the negation of its second operand. It does not see through a
/// permutation that leaves all bytes in place.
static void hideNegation(llvm::raw_ostream &os, StringRef line) {
  line = line.ltrim();
  if (!line.consume_front("neg.s32"))
    return;
  StringRef result = line.ltrim().split(',').first;
  os << "\tprmt.b32 \t" << result << ", " << result << ", 0, 0x3210;\n";
}

/// A loop that runs once, which no assembler can know.
static void startPiece(llvm::raw_ostream &os, unsigned number) {
  os << "\t{ .reg .pred again; .reg .u64 now; $piece" << number
     << ": mov.u64 now, %clock64; setp.eq.u64 again, now, 0; @again bra $piece"
     << number << "; }\n";
}

std::string adaptToAssembler(StringRef ptx) {
  bool hasExtrema = ptx.contains("min.s32") || ptx.contains("max.s32");
  llvm::SmallVector<StringRef> lines;
  ptx.rtrim('\n').split(lines, '\n');
  std::string text;
  llvm::raw_string_ostream os(text);
  unsigned pieces = 0;
  for (ArrayRef<StringRef> rest = lines; !rest.empty();) {
    ArrayRef<StringRef> block =
        rest.take_front(rest.take_until(endsBlock).size() + 1);
    rest = rest.drop_front(block.size());
    size_t length = 0;
    for (StringRef line : block) {
      os << line << '\n';
      if (hasExtrema)
        hideNegation(os, line);
      // A line that writes a register lies outside any call's brackets.
      if (++length >= pieceLength && block.size() > maxBlock &&
          (line.starts_with("\tfma.") || line.starts_with("\tadd."))) {
        startPiece(os, pieces++);
        length = 0;
      }
    }
  }
  return text;
}

void requireVersion(std::string &ptx, unsigned major, unsigned minor) {
  StringRef text = StringRef(ptx).split("\n.version ").second.split('\n').first;
  llvm::VersionTuple asked, needed(major, minor);
  if (!asked.tryParse(text) && asked < needed)
    ptx.replace(text.data() - ptx.data(), text.size(), needed.getAsString());
}

} // namespace mlir::loopy
