// Turns the C compiler's options for a link into those of lld.

#include "Linker.h"
#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/WithColor.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

/// Debian's link-time optimizer asks for Polly, which would bring another isl.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}

using llvm::StringRef;
using Words = std::vector<std::string>;

static std::string getOwnFolder() {
  return llvm::sys::path::parent_path(
             llvm::sys::fs::getMainExecutable("", nullptr))
      .str();
}

void offerOwnLinker() {
  std::string folder = getOwnFolder();
  auto get = [](StringRef name) {
    return llvm::sys::Process::GetEnv(name).value_or("");
  };
  if (get("LOOPY_CC").empty())
    setenv("LOOPY_CC", (folder + "/loopy-link").c_str(), /*replace=*/1);
  std::string path = get("PATH");
  setenv("PATH", (path.empty() ? folder : path + ":" + folder).c_str(),
         /*replace=*/1);
}

static int runLld(llvm::ArrayRef<const char *> words) {
  return lld::lldMain(words, llvm::outs(), llvm::errs(),
                      {{lld::Gnu, &lld::elf::link}})
      .retCode;
}

int lldMain(int argc, char **argv) { return runLld({argv, size_t(argc)}); }

static bool isBinary(StringRef path) {
  llvm::file_magic magic;
  return !llvm::identify_magic(path, magic) &&
         magic != llvm::file_magic::unknown;
}

/// Nothing if there is more to do than to link a shared library. The libraries
/// are named as a system without development files has them.
static std::optional<Words> translate(llvm::ArrayRef<char *> given) {
  Words words;
  for (size_t at = 0; at < given.size(); ++at) {
    StringRef word = given[at];
    bool hasNext = at + 1 < given.size();
    if (word == "-o" && hasNext)
      llvm::append_values(words, "-o", given[++at]);
    else if (word == "-Xlinker" && hasNext)
      words.emplace_back(given[++at]);
    else if (word.consume_front("-Wl,"))
      for (StringRef part : llvm::split(word, ','))
        words.emplace_back(part);
    else if (word == "-lm")
      llvm::append_values(words, "-l:" LIBM_SO, "-l:" LIBMVEC_SO);
    else if (word == "-shared" || word == "-s" || word.starts_with("-l:") ||
             (!word.starts_with("-") && isBinary(word)))
      words.emplace_back(word);
    else if (!word.starts_with("-B") &&
             !llvm::is_contained(
                 {"-O2", "-fPIC", "-fuse-ld=lld", "-ldl", "-pthread"}, word))
      return std::nullopt;
  }
  return llvm::is_contained(words, "-shared") ? std::optional(words)
                                              : std::nullopt;
}

int linkMain(int argc, char **argv) {
  std::optional<Words> given = translate({argv + 1, argv + argc});
  if (!given) {
    std::string compiler = "cc";
    argv[0] = compiler.data();
    execvp(argv[0], argv);
    llvm::WithColor::error() << "C source needs a C compiler, and none was "
                                "found: install gcc, or name one in LOOPY_CC\n";
    return 1;
  }
  Dl_info libc = {};
  dladdr(gnu_get_libc_version(), &libc);
  std::string own = llvm::sys::path::parent_path(getOwnFolder()).str() + "/lib";
  // The search path is for the OpenMP runtime, which is opened when needed.
  Words words = {"ld.lld", "--eh-frame-hdr",
                 "-L" + llvm::sys::path::parent_path(libc.dli_fname).str(),
                 "-rpath=" + own, own + "/crtbeginS.o"};
  llvm::append_range(words, *given);
  llvm::append_values(words, own + "/libgcc.a", "-l:" LIBGCC_S_SO,
                      "-l:" LIBC_SO, own + "/libc_nonshared.a", "-l:" LD_SO,
                      own + "/crtendS.o");
  return runLld(llvm::map_to_vector(words, std::mem_fn(&std::string::c_str)));
}
