// Cleans up in a signal handler, and so without allocating.

#include "Temporaries.h"

#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <dirent.h>
#include <fcntl.h>
#include <string_view>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace mlir::loopy {

static std::atomic<TemporaryPath *> newest;

/// Calls `visit(folder, name)` for each entry of the folder `path`.
template <typename Visit>
static void forEachEntry(int parent, const char *path, Visit visit) {
  int folder = openat(parent, path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0)
    return;
  alignas(dirent64) std::array<char, 1024> entries;
  for (ssize_t size = 0;
       (size = getdents64(folder, entries.data(), entries.size())) > 0;)
    for (ssize_t at = 0; at < size;) {
      const auto *entry = reinterpret_cast<dirent64 *>(&entries[at]);
      if (std::string_view name = entry->d_name; name != "." && name != "..")
        visit(folder, entry->d_name);
      at += entry->d_reclen;
    }
  close(folder);
}

static void removeTree(int parent, const char *path) {
  if (unlinkat(parent, path, 0) == 0)
    return;
  forEachEntry(parent, path, removeTree);
  unlinkat(parent, path, AT_REMOVEDIR);
}

void removeTemporaryPaths() {
  for (TemporaryPath *each = newest; each; each = each->next)
    removeTree(AT_FDCWD, each->path.c_str());
}

/// The children of a child that has ended become this process's own.
static void endDescendants() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (bool foundAny = true; foundAny;) {
    foundAny = false;
    forEachEntry(AT_FDCWD, "/proc", [&](int, std::string_view name) {
      pid_t process = 0;
      std::from_chars(name.begin(), name.end(), process);
      if (process <= 0 || waitpid(process, nullptr, WNOHANG) != 0)
        return;
      kill(process, SIGKILL);
      waitpid(process, nullptr, 0);
      foundAny = true;
    });
  }
}

static void cleanUpNow() {
  endDescendants();
  removeTemporaryPaths();
}

static void endProcess(int signal) {
  cleanUpNow();
  std::signal(signal, SIG_DFL);
  raise(signal);
}

void cleanUpOnSignals() {
  struct sigaction action = {}, previous = {};
  action.sa_handler = endProcess;
  sigfillset(&action.sa_mask);
  for (int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGALRM,
                     SIGUSR2, SIGXCPU, SIGABRT})
    if (sigaction(signal, nullptr, &previous) == 0 &&
        previous.sa_handler == SIG_DFL)
      sigaction(signal, &action, nullptr);
  std::atexit(removeTemporaryPaths);
}

TemporaryPath::TemporaryPath(std::string path)
    : path(std::move(path)), next(newest) {
  newest = this;
}

TemporaryPath::~TemporaryPath() {
  removeTree(AT_FDCWD, path.c_str());
  if (newest == this)
    newest = next;
  for (TemporaryPath *each = newest; each; each = each->next)
    if (each->next == this)
      each->next = next;
}

TemporaryPath TemporaryPath::makeFolder() {
  const char *parent = std::getenv("TMPDIR");
  std::string path = parent && *parent ? parent : "/tmp";
  path += "/loopy-XXXXXX";
  return TemporaryPath(mkdtemp(path.data()) ? path : "");
}

CommandFolder::CommandFolder() : folder(TemporaryPath::makeFolder()) {
  cleanUpOnSignals();
  // Without one, the step that needs a temporary file reports the cause.
  if (!folder.get().empty())
    setenv("TMPDIR", folder.get().c_str(), /*replace=*/1);
}

} // namespace mlir::loopy
