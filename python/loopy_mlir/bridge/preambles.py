"""Collects the C that a client has put in front of its kernels."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from loopy.codegen import PreambleInfo, SeenFunction
from loopy.codegen.result import process_preambles

from ..errors import UnsupportedError
from .functions import signature_of
from .names import loopy_type

_C = """\
#pragma GCC diagnostic error "-Wimplicit-function-declaration"
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
"""

#: The scalar part of OpenCL C, as far as a C compiler can read it. What else a preamble uses is an error.
_OPENCL = """\
#include <float.h>
#include <limits.h>
#include <tgmath.h>
#undef I
#undef complex
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define __constant const
#define __global
#define __local
#define __private
#define inline __inline__ __attribute__((gnu_inline))
#define nan(code) NAN
#define sign(x) ((x) > 0 ? 1.0f : (x) < 0 ? -1.0f : 0.0f)
#define rsqrt(x) (1 / sqrt(x))
#define sincos(x, cosine) (*(cosine) = cos(x), sin(x))
#define pown pow
#define mad fma
#define min(a, b) ((b) < (a) ? (b) : (a))
#define max(a, b) ((b) > (a) ? (b) : (a))
#define PYOPENCL_DEFINE_CDOUBLE
"""


def _find_headers(text: str) -> str:
    """PyOpenCL's own are copied in, each once, since they include each other from a path that it adds."""
    package = importlib.util.find_spec("pyopencl")
    folder, seen = Path(package.origin).with_name("cl") if package and package.origin else None, set()

    def expand(source: str) -> str:
        return re.sub(r'(?m)^[ \t]*#[ \t]*include[ \t]*[<"](pyopencl-[\w./-]+)[>"]', content, source)

    def content(found: re.Match[str]) -> str:
        if folder is None or not (folder / found[1]).is_file():
            return found[0]
        is_new = found[1] not in seen
        seen.add(found[1])
        return expand((folder / found[1]).read_text("utf-8").replace("#pragma once", "")) if is_new else ""

    return expand(text)


def collect(kernels: Iterable[Any], functions: Iterable[Any], target: Any) -> str:
    """The preambles of these kernels and of the external functions that they call."""
    functions = list(functions)
    seen = {SeenFunction(function.name, function.name_in_target or function.name,
                         *(tuple(map(loopy_type, dtypes)) for dtypes in signature_of(function)))
            for function in functions}
    preambles = []
    try:
        for function in functions:
            preambles += function.generate_preambles(target)
        for kernel in kernels:
            dtypes = {variable.dtype for variable in (*kernel.args, *kernel.temporary_variables.values())} - {None}
            preambles += kernel.preambles
            for generator in kernel.preamble_generators:
                preambles += generator(PreambleInfo(kernel, dtypes, seen, set(), None))
    except Exception as error:
        raise UnsupportedError(f"a preamble cannot be made without Python loopy's code generator: {error!r}") from error
    return "".join(process_preambles(preambles))


def as_c(preambles: str, code: str, is_opencl: bool) -> str:
    """Text for a C compiler, in which `code` can use what the preambles define."""
    has_complex = re.search(r"\bc(float|double)_|\b_Complex\b|pyopencl-", preambles + code)
    if not is_opencl:
        return _C + ("#include <complex.h>\n" if has_complex else "") + preambles + code
    return _C + _OPENCL + _find_headers(("#include <pyopencl-complex.h>\n" if has_complex else "") + preambles) + code
