// Chooses a command by the name that the program was started under.

#include "Commands.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Path.h"

int main(int argc, char **argv) {
  return llvm::StringSwitch<int (*)(int, char **)>(
             llvm::sys::path::filename(argv[0]))
      .Case("loopy-compile", compileMain)
      .Case("loopy-lsp-server", lspServerMain)
      .Case("loopy-translate", translateMain)
      .Default(optMain)(argc, argv);
}
