// What loopy-run asks of the operating system: files, a child and signals.

#include "Process.h"

#include "Npy.h"

#include <cerrno>
#include <cstring>
#include <elf.h>
#include <filesystem>
#include <fstream>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace mlir::loopy::runtime {

Status isLibrary(const std::string &path, bool &result) {
  // Reading from a pipe would take the text away from the compiler.
  std::error_code error;
  result = false;
  if (path == "-" || fs::is_fifo(path, error))
    return {};
  std::ifstream file(path, std::ios::binary);
  Elf64_Ehdr header = {};
  file.read(reinterpret_cast<char *>(&header), sizeof(header));
  if (!file.is_open() || file.bad())
    return invalid("cannot read '", path, "': ", std::strerror(errno));
  result = std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  // The section headers come last. The loader faults on what is missing.
  uintmax_t end = header.e_shoff + (header.e_shnum * sizeof(Elf64_Shdr));
  if (result && (!file || fs::file_size(path, error) < end))
    return invalid("'", path, "' is truncated");
  return {};
}

TemporaryLibrary::~TemporaryLibrary() {
  std::error_code ignored;
  if (!directory.empty())
    fs::remove_all(directory, ignored);
}

/// `arguments` starts with the program.
static Status runCompiler(std::vector<std::string> &arguments) {
  std::vector<char *> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string &argument : arguments)
    argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  if (int error =
          posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ))
    return invalid("cannot run '", arguments[0], "': ", std::strerror(error),
                   "\nnote: without it, loopy-run takes only compiled "
                   "libraries");
  int status = 0;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR)
      return invalid("cannot wait for loopy-compile: ", std::strerror(errno));
  if (WIFSIGNALED(status))
    return invalid("loopy-compile was ended by signal ", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? Status() : invalid("");
}

Status TemporaryLibrary::compile(std::vector<std::string> arguments) {
  std::error_code error;
  std::string pattern = fs::temp_directory_path(error) / "loopy-run-XXXXXX";
  if (error || !mkdtemp(pattern.data()))
    return invalid("cannot create a temporary folder: ",
                   error ? error.message() : std::strerror(errno));
  directory = pattern;
  fs::path self = fs::read_symlink("/proc/self/exe", error);
  arguments.insert(arguments.begin(), self.parent_path() / "loopy-compile");
  arguments.insert(arguments.end(), {"-o", getPath()});
  return runCompiler(arguments);
}

Status writeOutputs(const std::string &directory, const NamedArrays &outputs) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (error)
    return invalid("cannot create '", directory, "': ", error.message());
  auto getPath = [&](const std::string &name) {
    return concat(directory, "/", name, ".npy");
  };
  auto getDraft = [&](const std::string &name) {
    return concat(getPath(name), ".", getpid());
  };
  auto write = [&](const std::string &name, const Array &array) {
    std::ofstream file(getDraft(name), std::ios::binary);
    LOOPY_TRY(writeNpy(file, array));
    file.close();
    return file ? Status()
                : invalid("cannot write '", getPath(name),
                          "': ", std::strerror(errno));
  };

  for (const auto &[name, array] : outputs)
    if (name.find('/') != std::string::npos)
      return invalid("the name '", name, "' cannot be a file's");
  Status status;
  for (const auto &[name, array] : outputs)
    if (!status.failed())
      status = write(name, array);
  for (const auto &[name, array] : outputs) {
    if (!status.failed())
      fs::rename(getDraft(name), getPath(name), error);
    if (!status.failed() && error)
      status = invalid("cannot write '", getPath(name), "': ", error.message());
    fs::remove(getDraft(name), error);
  }
  return status;
}

static void reportFault(int signal) {
  std::string_view message =
      "loopy-run: error: the kernel accessed memory outside its arrays\n"
      "note: subscripts and loop bounds that come from data are not checked\n";
  if (signal == SIGFPE)
    message = "loopy-run: error: an integer division in the kernel has a zero "
              "divisor or overflows\n";
  else if (signal == SIGILL)
    message = "loopy-run: error: this processor lacks an instruction that the "
              "kernel uses\nnote: name the processor with --chip\n";
  [[maybe_unused]] ssize_t written =
      write(STDERR_FILENO, message.data(), message.size());
  _exit(1);
}

FaultGuard::FaultGuard() {
  struct sigaction action = {};
  action.sa_handler = reportFault;
  for (size_t i = 0; i < signals.size(); ++i)
    sigaction(signals[i], &action, &previous[i]);
}

FaultGuard::~FaultGuard() {
  for (size_t i = 0; i < signals.size(); ++i)
    sigaction(signals[i], &previous[i], nullptr);
}

} // namespace mlir::loopy::runtime
