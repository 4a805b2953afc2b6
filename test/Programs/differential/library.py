"""Calls the kernels of a compiled library through its C API, in a child process that may crash."""

import ctypes
import json
import math
import operator
import os
import pickle
import signal

import numpy as np
from server import IDLE_FACTOR

MARGIN, FILL = 256, 0x5A  # bytes around each array, which must keep this value
UNSUPPORTED = 3
FUNCTIONS = {
    "+": lambda *xs: sum(xs), "*": lambda *xs: math.prod(xs), "min": lambda *xs: min(xs), "max": lambda *xs: max(xs),
    "and": lambda *xs: all(xs), "or": lambda *xs: any(xs), "-": operator.sub, "//": operator.floordiv,
    "%": operator.mod, "=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "if": lambda test, a, b: a if test else b,
}


class Options(ctypes.Structure):
    _fields_ = [("device", ctypes.c_int32), ("threads", ctypes.c_int32), ("flags", ctypes.c_uint32),
                ("stream", ctypes.c_void_p), ("seconds", ctypes.c_void_p)]


def evaluate(expr, sizes):
    if isinstance(expr, list):
        return FUNCTIONS[expr[0]](*(evaluate(operand, sizes) for operand in expr[1:]))
    return sizes[expr] if isinstance(expr, str) else expr


def lay_out(argument, array, sizes):
    """Memory with margins, and a view in the library's layout that holds `array`."""
    shape, strides = ([evaluate(expr, sizes) for expr in argument[key]] for key in ("shape", "strides"))
    if (tuple(shape), argument["dtype"]) != (array.shape, array.dtype.name):
        raise ValueError(f"{argument['name']} is {argument['dtype']}{shape}, not {array.dtype}{list(array.shape)}")
    offset = evaluate(argument["offset"], sizes)
    length = offset + 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True)) if array.size else 0
    memory = np.full(2 * MARGIN + length * array.itemsize, FILL, np.uint8)
    view = np.ndarray(shape, array.dtype, memory, MARGIN + offset * array.itemsize,
                      [stride * array.itemsize for stride in strides])
    view[...] = array
    return memory, view


class Library:
    def __init__(self, path):
        self.so = ctypes.CDLL(path)
        self.so.loopy_open.restype = ctypes.c_void_p
        self.so.loopy_describe.restype = self.so.loopy_last_error.restype = ctypes.c_char_p
        self.handle = ctypes.c_void_p(self.so.loopy_open())
        kernels = json.loads(self.so.loopy_describe(self.handle))["kernels"]
        self.kernels = {kernel["name"]: (place, kernel["arguments"]) for place, kernel in enumerate(kernels)}

    def compare(self, kernel, run):
        """Returns nothing if the outputs are right, or else the kind of trouble and its details."""
        place, arguments = self.kernels[kernel]
        arrays, pairs, scalars = {}, [], {key: np.int32([value]) for key, value in run.sizes.items()}
        for argument in arguments:
            key = argument["name"]
            if "shape" not in argument:
                pairs.append((scalars[key].ctypes.data, 4))
                continue
            try:
                memory, _ = arrays[key] = lay_out(argument, run.inputs[key], run.sizes)
            except ValueError as error:
                return "wrong signature", str(error)
            pairs.append((memory.ctypes.data + MARGIN, memory.size - 2 * MARGIN))
        status = self.so.loopy_call(self.handle, place, np.uintp(pairs).ctypes, ctypes.c_size_t(len(pairs)),
                                    ctypes.byref(Options(device=-1, threads=2)))
        if status:
            return "unsupported" if status == UNSUPPORTED else "failed call", self.so.loopy_last_error().decode()
        for key, want in run.outputs.items():
            memory, have = arrays.get(key, (None, run.inputs[key]))
            if not np.array_equal(have, want):
                at = tuple(map(int, np.argwhere(have != want)[0]))
                return "wrong value", f"{key}{list(at)} is {have[at]}, not {want[at]}, for {run.sizes}"
            if memory is not None and ((memory[:MARGIN] != FILL).any() or (memory[-MARGIN:] != FILL).any()):
                return "wrong value", f"a store left {key}, for {run.sizes}"
        return None


def run_all(path, jobs, patience):
    """For each `(kernel, runs)`: nothing, or the first trouble as its kind, its details and the number of its run."""
    results = []
    while len(results) < len(jobs):
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            serve(path, jobs[len(results):], patience, writer)
        os.close(writer)
        with open(reader, "rb") as stream:
            while stream.peek(1):
                results.append(pickle.load(stream))
        if code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            is_hang = -code in (signal.SIGALRM, signal.SIGPROF)
            results.append(("hang at run time" if is_hang else "crash at run time", f"code {code}", 0))
    return results


def serve(path, jobs, patience, writer):
    try:
        library = Library(path)
        for kernel, runs in jobs:
            signal.setitimer(signal.ITIMER_PROF, patience)
            signal.alarm(IDLE_FACTOR * patience)
            troubles = ((*trouble, at) for at, run in enumerate(runs) if (trouble := library.compare(kernel, run)))
            os.write(writer, pickle.dumps(next(troubles, None)))
    except Exception as error:
        os.write(2, f"{error!r}\n".encode())
        os._exit(1)
    os._exit(0)
