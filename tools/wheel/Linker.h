// The linker that a wheel carries, so that it needs no C compiler.

#ifndef LOOPY_TOOLS_WHEEL_LINKER_H
#define LOOPY_TOOLS_WHEEL_LINKER_H

/// Makes the commands link with `loopy-link`, unless `LOOPY_CC` is set, and
/// lets them find `ld.lld`.
void offerOwnLinker();

/// `ld.lld`.
int lldMain(int argc, char **argv);

/// `loopy-link`: links as `cc -shared` would, and leaves all else to `cc`.
int linkMain(int argc, char **argv);

#endif
