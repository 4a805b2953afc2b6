// The limits that only a command can set.

#include "Limits.h"
#include "LoopyDialect/Tools/Driver.h"
#include "Temporaries.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <atomic>
#include <csignal>
#include <link.h>
#include <sys/time.h>
#include <unistd.h>

namespace mlir::loopy {

static constexpr size_t maxBrackets = 1500;
static constexpr unsigned samplesPerSecond = 50;

static llvm::cl::opt<unsigned> islSeconds(
    "isl-seconds", llvm::cl::init(defaultIslSeconds), llvm::cl::value_desc("n"),
    llvm::cl::desc("Give up after this much time in isl; 0 for no limit"));

/// MLIR 22 crashes on `array<index: 1>`.
static bool isArrayOfIndices(StringRef before, StringRef after) {
  return before.rtrim().ends_with("array") &&
         after.ltrim().take_while(llvm::isAlnum) == "index";
}

std::optional<ParserHazard> findParserHazard(StringRef text) {
  SmallVector<char> open;
  for (const char *at = text.begin(); at < text.end(); ++at) {
    if (*at == '"') {
      while (++at < text.end() && *at != '"' && *at != '\n')
        at += *at == '\\';
    } else if (*at == '/' && at[1] == '/') {
      at = std::find(at, text.end(), '\n');
    } else if (StringRef("([{<").contains(*at) && at[1] != '=') {
      open.push_back(*at);
      size_t offset = at - text.begin();
      if (open.size() > maxBrackets)
        return ParserHazard{offset, ("brackets nest more than " +
                                     Twine(maxBrackets) + " levels deep")
                                        .str()};
      if (*at == '<' && isArrayOfIndices(text.take_front(offset),
                                         text.drop_front(offset + 1)))
        return ParserHazard{offset,
                            "a dense array cannot hold the type 'index'"};
    } else if (!open.empty() &&
               (*at == '>' ? open.back() == '<' && at[-1] != '-'
                           : StringRef(")]}").contains(*at))) {
      open.pop_back();
    }
  }
  return std::nullopt;
}

namespace {
/// What the signal handler needs.
struct IslWatch {
  /// The machine code of isl and of its integers.
  SmallVector<std::pair<uintptr_t, uintptr_t>> code;
  std::atomic<int64_t> samplesLeft = 0;
  std::string message;
};
} // namespace

static IslWatch *watch;

static uintptr_t getProgramCounter(const ucontext_t &context) {
#if defined(__x86_64__)
  return context.uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
  return context.uc_mcontext.pc;
#else
  return 0;
#endif
}

static void takeSample(int, siginfo_t *, void *context) {
  uintptr_t at = getProgramCounter(*static_cast<ucontext_t *>(context));
  auto holds = [&](auto range) {
    return range.first <= at && at < range.second;
  };
  if (llvm::none_of(watch->code, holds) || --watch->samplesLeft != 0)
    return;
  llvm::sys::RunInterruptHandlers();
  cleanUpNow();
  (void)!write(STDERR_FILENO, watch->message.data(), watch->message.size());
  _exit(1);
}

static int noteCode(dl_phdr_info *library, size_t, void *) {
  StringRef name = library->dlpi_name;
  if (name.contains("/libisl.") || name.contains("/libgmp."))
    for (const auto &part : ArrayRef(library->dlpi_phdr, library->dlpi_phnum))
      if (uintptr_t start = library->dlpi_addr + part.p_vaddr;
          part.p_flags & PF_X)
        watch->code.emplace_back(start, start + part.p_memsz);
  return 0;
}

static void startSampling() {
  watch = new IslWatch;
  dl_iterate_phdr(noteCode, nullptr);

  struct sigaction action = {};
  action.sa_sigaction = takeSample;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGVTALRM, &action, nullptr);
  timeval period = {0, 1'000'000 / samplesPerSecond};
  itimerval timer = {period, period};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

void limitIslTime(StringRef fileName, unsigned seconds) {
  if (!watch)
    startSampling();
  watch->samplesLeft = int64_t(seconds) * samplesPerSecond;
  watch->message =
      (fileName + ":1:1: error: isl has worked for more than " +
       Twine(seconds) + " s on the sets of this file\n" + fileName +
       ":1:1: note: simplify its domains, subscripts and conditions, or raise "
       "--isl-seconds\n")
          .str();
}

std::unique_ptr<llvm::MemoryBuffer> openLimitedInput(StringRef path) {
  // A limit on file sizes is then an error from `write` like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  std::string message;
  std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(path, &message);
  if (!input) {
    llvm::WithColor::error() << message << '\n';
    return nullptr;
  }
  StringRef text = input->getBuffer(), name = input->getBufferIdentifier();
  bool isText = !isKernelFile(*input) && !isBytecode(*input);
  if (auto hazard = isText ? findParserHazard(text) : std::nullopt) {
    StringRef before = text.take_front(hazard->offset);
    llvm::errs() << name << ':' << before.count('\n') + 1 << ':'
                 << before.size() - before.rfind('\n')
                 << ": error: " << hazard->message << '\n';
    return nullptr;
  }
  if (islSeconds)
    limitIslTime(name, islSeconds);
  return input;
}

} // namespace mlir::loopy
