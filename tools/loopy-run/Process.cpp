// What loopy-run asks of the operating system: files, a child and signals.

#include "Process.h"

#include "Npy.h"
#include "Temporaries.h"

#include <cerrno>
#include <cstring>
#include <elf.h>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <spawn.h>
#include <sys/stat.h>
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

Status runCompiler(std::vector<std::string> arguments,
                   const std::string &folder, Messages messages) {
  std::error_code ignored;
  fs::path self = fs::read_symlink("/proc/self/exe", ignored);
  arguments.insert(arguments.begin(), self.parent_path() / "loopy-compile");
  std::string setting = "TMPDIR=" + folder;
  std::vector<char *> environment;
  for (char **variable = environ; *variable; ++variable)
    if (folder.empty() || std::string_view(*variable).rfind("TMPDIR=", 0) != 0)
      environment.push_back(*variable);
  if (!folder.empty())
    environment.push_back(setting.data());
  environment.push_back(nullptr);
  std::vector<char *> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string &argument : arguments)
    argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (messages == Messages::Hidden)
    for (int stream : {STDOUT_FILENO, STDERR_FILENO})
      posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_WRONLY,
                                       0);
  int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(),
                          environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error)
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

static std::string getOutputPath(const std::string &directory,
                                 const std::string &name) {
  return concat(directory, "/", name, ".npy");
}

Status checkOutputFiles(const std::string &directory,
                        const Signature &signature,
                        const std::vector<std::string> &inputs) {
  std::error_code missing;
  for (const Argument &argument : signature.arguments) {
    if (!argument.isOutput)
      continue;
    if (argument.name.find('/') != std::string::npos)
      return invalid("the name '", argument.name, "' cannot be a file's");
    std::string path = getOutputPath(directory, argument.name);
    for (const std::string &input : inputs)
      if (fs::equivalent(path, input, missing))
        return invalid("the output '", path, "' would replace the input '",
                       input, "'\nnote: name another folder with --output-dir");
  }
  return {};
}

/// Writes `draft`, which is going to replace `path`.
static Status writeDraft(const std::string &draft, const std::string &path,
                         const Array &array) {
  std::ofstream file(draft, std::ios::binary);
  if (struct stat old = {}; file && stat(path.c_str(), &old) == 0) {
    // Only root may give a file away, but its owner may choose the group.
    for (uid_t user : {static_cast<uid_t>(-1), old.st_uid})
      std::ignore = chown(draft.c_str(), user, old.st_gid);
    chmod(draft.c_str(), old.st_mode & ALLPERMS);
  }
  if (file)
    LOOPY_TRY(writeNpy(file, array));
  if (file)
    file.close();
  return file ? Status()
              : invalid("cannot write '", path, "': ", std::strerror(errno));
}

Status writeOutputs(const std::string &directory, const NamedArrays &outputs) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (error)
    return invalid("cannot create '", directory, "': ", error.message());
  std::map<std::string, TemporaryPath> drafts;
  for (const auto &[name, array] : outputs) {
    std::string path = getOutputPath(directory, name);
    if (fs::is_symlink(path, error))
      if (fs::path target = fs::canonical(path, error); !error)
        path = target;
    auto draft = drafts.try_emplace(path, concat(path, ".", getpid())).first;
    LOOPY_TRY(writeDraft(draft->second.get(), path, array));
  }
  for (const auto &[path, draft] : drafts)
    if (fs::rename(draft.get(), path, error); error)
      return invalid("cannot write '", path, "': ", error.message());
  return {};
}

Status writeText(const std::string &path, const std::string &text,
                 const std::vector<std::string> &inputs) {
  std::error_code missing;
  for (const std::string &input : inputs)
    if (fs::equivalent(path, input, missing))
      return invalid("the output '", path, "' would replace the input '", input,
                     "'");
  std::ofstream file(path);
  if (!(file << text).flush())
    return invalid("cannot write '", path, "': ", std::strerror(errno));
  return {};
}

static void reportFault(int signal) {
  std::string_view message =
      "loopy-run: error: the kernel accessed memory outside its arrays\n"
      "note: 'option unchecked=bounds' and external functions can do that\n";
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
