// The runtime's archive and C header, as data for the compiler.

// Defines `name` and `nameEnd` around the bytes of a file.
#define EMBED(name, path)                                                      \
  __asm__(".pushsection .rodata\n"                                             \
          ".global " #name ", " #name "End\n" #name ":\n"                      \
          ".incbin \"" path "\"\n" #name "End:\n"                              \
          ".popsection\n")

EMBED(loopyRuntimeArchive, ARCHIVE_PATH);
EMBED(loopyRuntimeHeader, HEADER_PATH);
