// Chooses a command by the name that the program was started under.

#include "Commands.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Path.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef LOOPY_WHEEL
#include "../wheel/Linker.h"
#endif

/// Starts the heap in huge pages, which take memory only once they are touched.
/// A large kernel otherwise spends a sixth of its time on faults and page
/// walks.
static void useHugePages() {
  constexpr int megabyte = 1 << 20, reserve = 256 * megabyte;
  mallopt(M_MMAP_THRESHOLD, 32 * megabyte);
  mallopt(M_TRIM_THRESHOLD, 2 * reserve);
  char *begin = static_cast<char *>(sbrk(0));
  mallopt(M_TOP_PAD, reserve);
  void *volatile growth = malloc(megabyte);
  free(growth);
  mallopt(M_TOP_PAD, megabyte);
  madvise(begin, static_cast<char *>(sbrk(0)) - begin, MADV_HUGEPAGE);
}

int main(int argc, char **argv) {
  useHugePages();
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
