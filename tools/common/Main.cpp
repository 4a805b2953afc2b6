// Chooses a command by the name that the program was started under.

#include "Commands.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Path.h"

#ifdef LOOPY_WHEEL
#include "../wheel/Linker.h"
#endif

int main(int argc, char **argv) {
  llvm::StringRef name = llvm::sys::path::filename(argv[0]);
#ifdef LOOPY_WHEEL
  if (name == "ld.lld" || name == "loopy-link")
    return (name == "ld.lld" ? lldMain : linkMain)(argc, argv);
  offerOwnLinker();
#endif
  return llvm::StringSwitch<int (*)(int, char **)>(name)
      .Case("loopy-compile", compileMain)
      .Case("loopy-lsp-server", lspServerMain)
      .Case("loopy-translate", translateMain)
      .Default(optMain)(argc, argv);
}
