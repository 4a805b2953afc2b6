"""Runs kernels in the order of a PyOpenCL queue: on mapped buffers for a CPU device, and else in the queue itself."""

from __future__ import annotations

import ctypes
import threading
import time
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyopencl as cl

from ..errors import DeviceError
from ..library import ASYNC, ON_DEVICE, Library, Options, pack_options
from .places import DeclinedError, HostSession, Memory, Place, Session

_PROFILING = cl.command_queue_properties.PROFILING_ENABLE
_OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
_COMPLETE = cl.command_execution_status.COMPLETE
_READ_WRITE = cl.map_flags.READ | cl.map_flags.WRITE
#: Mapping takes longer than a kernel on so few bytes, so the addresses of some such buffers are kept.
_SMALL_BYTES, _MOST_KEPT = 1 << 17, 32


class _TimedEvent(cl.UserEvent):
    """Stands for finished work that was no single command, and has its times."""

    def __init__(self, context: Any, start: int, end: int) -> None:
        super().__init__(context)
        self.set_status(_COMPLETE)
        self.times = SimpleNamespace(queued=start, submit=start, start=start, end=end, complete=end)

    @property
    def profile(self) -> Any:
        return self.times

    def get_profiling_info(self, what: int) -> int:
        return int(getattr(self.times, cl.profiling_info.to_string(what).lower()))


def _buffer_of(array: Any) -> Any:
    try:
        return array.base_data
    except AttributeError:
        raise DeclinedError(f"an argument is a {type(array).__name__}, not a PyOpenCL array") from None


def _check_events(events: Sequence[Any]) -> None:
    """For a call that waits."""
    for event in events:
        if isinstance(event, cl.UserEvent) and event.command_execution_status > _COMPLETE:
            raise DeclinedError("the call waits for a user event that is not complete")


class _MappingSession(HostSession):
    def __init__(self, place: CpuDevice, queue: Any) -> None:
        self.place, self.queue = place, queue
        self.kept = []
        self.maps: list[Any] = []

    def locate(self, arrays: Sequence[Any]) -> list[Memory]:
        found: dict[int, Memory] = {}
        memories = []
        for array in arrays:
            data = _buffer_of(array)
            if data is None:
                memories.append((0, 0))
            elif isinstance(data, cl.SVMPointer):
                memories.append((data.svm_ptr, data.size))
            elif known := self.place.known.get(handle := data.int_ptr):
                memories.append(known[0])
            else:
                memories.append(found.get(handle) or found.setdefault(handle, self._map(data)))
        if self.maps:
            self.queue.finish()
        return memories

    def _map(self, data: Any) -> Memory:
        size = data.get_info(cl.mem_info.SIZE)
        view, _ = cl.enqueue_map_buffer(self.queue, data, _READ_WRITE, 0, (size,), np.uint8, is_blocking=False)
        self.maps.append(view.base)
        self.place.keep(data, (view.ctypes.data, size))
        return view.ctypes.data, size


class CpuDevice:
    """The kernel is compiled for the `cpu` target, and has run when the call returns."""

    target = "cpu"

    def __init__(self, context: Any) -> None:
        self.context = context
        #: PoCL's CPU device works on the very memory that it maps.
        self.has_fixed_addresses = (len(context.devices) == 1
                                    and context.devices[0].platform.name == "Portable Computing Language")
        #: By handle: the memory of a small buffer, and a reference that keeps the handle from being used again.
        self.known: dict[int, tuple[Memory, Any]] = {}
        self.lock = threading.Lock()
        #: The event of every call. A marker would wait for one of the driver's threads.
        self.done = cl.UserEvent(context)
        self.done.set_status(_COMPLETE)

    def keep(self, data: Any, memory: Memory) -> None:
        is_own_memory = not data.flags & cl.mem_flags.USE_HOST_PTR and data.associated_memobject is None
        if self.has_fixed_addresses and memory[1] <= _SMALL_BYTES and is_own_memory:
            with self.lock:
                if len(self.known) >= _MOST_KEPT:
                    del self.known[next(iter(self.known))]
                self.known[data.int_ptr] = memory, cl.Buffer.from_int_ptr(data.int_ptr)

    def allocator(self, size: int) -> Any:
        """A known buffer serves again once neither the client nor a command refers to it."""
        if size <= 0:
            return None
        if size <= _SMALL_BYTES:
            with self.lock:
                for handle, (memory, buffer) in self.known.items():
                    if memory[1] == size and buffer.reference_count == 1 and buffer.flags == cl.mem_flags.READ_WRITE:
                        return cl.Buffer.from_int_ptr(handle)
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)

    def run(self, library: Library, queue: Any, wait_for: Sequence[Any], work: Callable[[Session], None]) -> Any:
        if wait_for and (pending := [event for event in wait_for if event is not self.done]):
            _check_events(pending)
            cl.wait_for_events(pending)
        clock = cl.enqueue_marker(queue) if queue.properties & _PROFILING else None
        queue.finish()
        session, start = _MappingSession(self, queue), time.perf_counter_ns()
        try:
            work(session)
        finally:
            elapsed = time.perf_counter_ns() - start
            if session.maps:
                cl.wait_for_events([mapped.release(queue) for mapped in session.maps])
        if clock is not None:
            return _TimedEvent(self.context, clock.profile.end, clock.profile.end + elapsed)
        return self.done


class _QueueSession:
    def __init__(self, queue: Any, options: object) -> None:
        self.queue, self.options = queue, options
        self.buffers: dict[int, Any] = {}

    def _hold(self, buffer: Any) -> Memory:
        self.buffers[buffer.int_ptr] = buffer
        return buffer.int_ptr, buffer.get_info(cl.mem_info.SIZE)

    def locate(self, arrays: Sequence[Any]) -> list[Memory]:
        found: dict[int, Memory] = {id(None): (0, 0)}
        for data in map(_buffer_of, arrays):
            if id(data) not in found:
                is_shared = isinstance(data, cl.SVMPointer)
                found[id(data)] = self._hold(data.as_buffer(self.queue.context) if is_shared else data)
        return [found[id(array.base_data)] for array in arrays]

    def allocate(self, size: int) -> Memory:
        return self._hold(cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)) if size else (0, 0)

    def copy(self, target: Memory, target_start: int, source: Memory, source_start: int, size: int) -> None:
        cl.enqueue_copy(self.queue, self.buffers[target[0]], self.buffers[source[0]], byte_count=size,
                        src_offset=source_start, dst_offset=target_start)


class Accelerator:
    """The kernel is compiled for the `opencl` target, and runs in the client's context."""

    target = "opencl"

    def __init__(self, context: Any) -> None:
        # Our libraries then find the loader that PyOpenCL uses, which may be the only one.
        ctypes.CDLL(cl._cl.__file__, ctypes.RTLD_GLOBAL)
        self.context = context
        #: For each device, a queue for the clients whose own is out of order.
        self.ordered: dict[Any, Any] = {}

    def allocator(self, size: int) -> Any:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size) if size > 0 else None

    def run(self, library: Library, queue: Any, wait_for: Sequence[Any], work: Callable[[Session], None]) -> Any:
        """A kernel that checks its accesses is waited for, so that the call can raise its failure."""
        properties, own = queue.properties, queue
        if library.has_checks or properties & _PROFILING:
            _check_events(wait_for)
        if properties & _OUT_OF_ORDER:
            own = self.ordered.get(queue.device) or self.ordered.setdefault(
                queue.device, cl.CommandQueue(self.context, queue.device, properties & ~_OUT_OF_ORDER))
            wait_for = [*wait_for, cl.enqueue_marker(queue)]
            queue.flush()
        try:
            device = library.adopt_device(own.int_ptr)
        except DeviceError as error:
            raise DeclinedError(str(error)) from None
        if wait_for:
            cl.enqueue_barrier(own, wait_for=wait_for)
        first = cl.enqueue_marker(own) if properties & _PROFILING else None
        flags = ON_DEVICE if library.has_checks else ON_DEVICE | ASYNC
        work(_QueueSession(own, pack_options(Options(device, stream=own.int_ptr), flags)))
        last = cl.enqueue_marker(own)
        if first is not None:
            last.wait()
            return _TimedEvent(self.context, first.profile.end, last.profile.end)
        if own is queue:
            return last
        own.flush()
        return cl.enqueue_marker(queue, wait_for=[last])


def choose_place(context: Any) -> Place:
    is_cpu = all(device.type & cl.device_type.CPU for device in context.devices)
    return CpuDevice(context) if is_cpu else Accelerator(context)
