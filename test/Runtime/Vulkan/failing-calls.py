# Each call of the driver fails in turn, leaving garbage in what it was to make. A wrapper of the loader arranges that.
# REQUIRES: gcc
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: loopy-compile %S/../Inputs/step.knl --target=vulkan -o step.so
# RUN: %python %s %source/lib/Runtime/Vulkan/Api.h

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

FALLIBLE = re.compile(r"vk(Allocate|Begin|Bind|Create|End|Map|Queue)")
RESULT_AT = {"vkCreateInstance": 2, "vkAllocateCommandBuffers": None, "vkCreateComputePipelines": None}
PRELUDE = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
static void *find(const char *name) { return dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), name); }
static int fails(const char *name) {
  static int calls;
  if (++calls != atoi(getenv("FAILING_CALL")))
    return 0;
  fprintf(stderr, "failing %s\\n", name);
  return 1;
}
"""


def wrapper(name):
    values = [f"a{at}" for at in range(10)]
    parameters = ", ".join(f"long {value}" for value in values)
    at = RESULT_AT.get(name, 3 if re.match("vk(Allocate|Create)", name) else None)
    spoil = "" if at is None else f"*(long *)a{at} = 0xbad;"
    failure = f'if (fails("{name}")) {{ {spoil} return -2; }}' if FALLIBLE.match(name) else ""
    return f'long {name}({parameters}) {{ {failure} return ((long (*)())find("{name}"))({", ".join(values)}); }}\n'


names = re.findall(r"X\((vk\w+)\)", Path(sys.argv[1]).read_text())
Path("loader.c").write_text(PRELUDE + "".join(map(wrapper, names)))
subprocess.run(["gcc", "-std=gnu11", "-shared", "-fPIC", "loader.c", "-o", "libvulkan.so.1"], check=True)
real = subprocess.check_output(["gcc", "-print-file-name=libvulkan.so.1"], text=True).strip()


def run(failing_call):
    environment = {"LD_LIBRARY_PATH": os.getcwd(), "REAL_LOADER": real, "FAILING_CALL": str(failing_call)}
    return subprocess.run(["loopy-run", "step.so", "--random", "--arg", "n=5", "--arg", "scale=2"],
                          env=os.environ | environment, capture_output=True, text=True, check=False)


good, reported = run(0), set()
assert good.returncode == 0 and "whole" in good.stdout, good
for result in map(run, itertools.count(1)):
    if not (found := re.match(r"failing (\w+)", result.stderr)):
        break
    # The runtime tries an allocation again, after it has freed what it had kept.
    if (result.returncode, result.stdout) != (0, good.stdout):
        assert result.returncode == 1 and f"{found[1]} ran out of memory" in result.stderr, result
        reported.add(found[1])
assert reported == set(filter(FALLIBLE.match, names)), reported
