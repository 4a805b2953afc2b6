// Starts the loopy-opt beside this file as the command LOOPY_COMMAND. A link
// would do, but a wheel cannot hold one.

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  static const char program[] = "loopy-opt";
  char path[PATH_MAX + sizeof program] = "/proc/self/exe";
  if (realpath("/proc/self/exe", path)) {
    memcpy(strrchr(path, '/') + 1, program, sizeof program);
    argv[0] = LOOPY_COMMAND;
    execv(path, argv);
  }
  fputs("error: cannot start ", stderr);
  perror(path);
  return 1;
}
