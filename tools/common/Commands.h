// The commands that use MLIR are one program, so that it is linked and shipped
// once. These are their entry points.

#ifndef LOOPY_TOOLS_COMMON_COMMANDS_H
#define LOOPY_TOOLS_COMMON_COMMANDS_H

int compileMain(int argc, char **argv);
int lspServerMain(int argc, char **argv);
int optMain(int argc, char **argv);
int translateMain(int argc, char **argv);

#endif
