// Calls a kernel many times, for those too short to time one call from Python.

#include <stddef.h>

typedef int (*LoopyCall)(void *, int, const void *, size_t, const void *);
// The calling convention lets a function take fewer pointers than these.
typedef void (*PlainCall)(void *, void *, void *, void *, void *, void *);

void repeatLoopy(int times, LoopyCall call, void *library,
                 const void *arguments, size_t count) {
  while (times--)
    call(library, 0, arguments, count, NULL);
}

void repeatUnchecked(int times, void (*call)(void **), void **p) {
  void *addresses[] = {&p[0], &p[1], &p[2], &p[3], &p[4], &p[5]};
  while (times--)
    call(addresses);
}

void repeatPlain(int times, PlainCall call, void **p) {
  while (times--)
    call(p[0], p[1], p[2], p[3], p[4], p[5]);
}
