// Prints the help from the descriptions that options and passes have.

#include "Help.h"

#include "LoopyDialect/Target/Library/Targets.h"
#include "LoopyDialect/Tools/Registration.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::loopy {

static void printRow(const Twine &left, const Twine &right, unsigned width) {
  llvm::outs() << "  " << llvm::left_justify(left.str(), width) << ' ' << right
               << '\n';
}

template <typename Row>
static std::string listNames(ArrayRef<Row> rows) {
  return llvm::join(llvm::map_range(rows, [](auto &row) { return row.name; }),
                    ", ");
}

void printHelp(ArrayRef<char *> words) {
  bool namesPass = false;
  for (StringRef word : words.drop_front())
    if (const PassInfo *pass =
            PassInfo::lookup(word.ltrim('-').split('=').first)) {
      pass->printHelpStr(0, pass->getOptionWidth());
      namesPass = true;
    }
  if (namesPass)
    return;

  constexpr unsigned width = 26;
  llvm::outs() << "Compiles loop kernels to a shared library and its C header."
                  "\n\nUSAGE: loopy-compile FILE [options] [passes]\n\n"
                  "FILE is a .knl or .mlir file. Passes run in the order "
                  "given.\n\nOPTIONS:\n";
  for (StringRef name : {"target", "chip", "o", "emit", "arg-types", "link",
                         "fast-math", "no-fma", "flush-denormals",
                         "with-reference", "list-inputs", "isl-seconds"}) {
    const llvm::cl::Option &option = *llvm::cl::getRegisteredOptions()[name];
    bool isLetter = name.size() == 1;
    std::string spelling = ((isLetter ? "-" : "--") + name).str();
    if (!option.ValueStr.empty())
      spelling += ((isLetter ? " " : "=") + option.ValueStr).str();
    printRow(spelling, option.HelpStr, width);
    if (name == "target")
      printRow("", listNames(getTargets()), width);
    if (name == "emit")
      printRow("", listNames(getOutputFormats()), width);
  }
  printRow("@FILE", "Read more options and passes from FILE", width);
  llvm::outs() << "\nMORE HELP:\n";
  printRow("--list-passes", "List the passes for kernels", width);
  printRow("--help --PASS", "Describe the options of a pass", width);
  printRow("--help-hidden", "List everything, with MLIR's own passes", width);
}

void printPassList() {
  registerLoopyPasses();
  PassPipelineCLParser passes("", "");
  SmallVector<const PassInfo *> known;
  for (const auto &option : llvm::cl::getRegisteredOptions())
    if (const PassInfo *pass = PassInfo::lookup(option.first))
      known.push_back(pass);
  llvm::sort(known, [](const PassInfo *a, const PassInfo *b) {
    return a->getPassArgument() < b->getPassArgument();
  });
  for (const PassInfo *pass : known)
    printRow("--" + pass->getPassArgument(), pass->getPassDescription(), 36);
}

} // namespace mlir::loopy
