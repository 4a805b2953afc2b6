"""Arrays of other libraries are passed where they lie. The mock driver's device memory is host memory."""

# REQUIRES: gcc
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: gcc -shared -fPIC %S/../Runtime/Inputs/mock-driver.c -o libcuda.so.1
# RUN: loopy-compile %S/../Conversion/Inputs/device.mlir --target=cuda -o k.so
# RUN: export LD_LIBRARY_PATH=%t
# RUN: %{python} %s | FileCheck %s --implicit-check-not=upload --implicit-check-not=download

import ctypes
import os
import sys
from types import SimpleNamespace

import loopy_mlir as lm
import numpy as np
from checks import raises, same


def say(text):
    """In order with the driver's output."""
    ctypes.CDLL(None).puts(text.encode())


class Interfaced:
    def __init__(self, array, **more):
        self.array = array
        self.__cuda_array_interface__ = array.__array_interface__ | more


class Packed:
    def __init__(self, array, device=(1, 0)):
        self.array, self.device = array, device

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None):
        if self.device[0] != 1:
            say(f"ordered before stream {stream}")
        return self.array.__dlpack__()


# On the host, DLPack gives the memory itself.
double = lm.compile("kernel k\n domain {[i, j]: 0 <= i < n and 0 <= j < m}\nbegin\n a[i, j] = 2 * a[i, j]\nend")
whole = np.ones((2, 4), np.float32)
double(a=Packed(whole))
double(a=Packed(whole[:, 1::2]))
same(whole, [[2, 4, 2, 4]] * 2, np.float32)
# The older form of DLPack has no flag for this.
frozen = Packed(whole)
frozen.__array_interface__ = np.broadcast_to(whole, whole.shape).__array_interface__
for immutable in frozen, type("ArrayImpl", (Packed,), {"__module__": "jaxlib._jax"})(whole):
    with raises(lm.ArgumentError, "the kernel writes 'a', which is read-only"):
        double(a=immutable)
with raises(lm.ArgumentError, "'a' is in cuda memory", "target 'cpu'"):
    double(a=Interfaced(whole))
with raises(lm.ArgumentError, "cannot use the memory of 'a'", "type 8"):
    double(a=Packed(whole, (8, 0)))

mix = lm.load("k.so", "mix")
x, y, scalars = np.array([3.0]), np.array([4.0]), {"arg1": -7, "arg3": 0.5, "arg4": 1}

say("interface")
mix(arg0=Interfaced(x, stream=5), arg2=Interfaced(y), **scalars)
# CHECK-LABEL: interface
# CHECK: wait for stream 1
# CHECK: launch mix_launch0 {{.*}} on stream 0
# CHECK-NEXT: x[0] = 3, flag = -7, y[0] = 4, scale = 0.5
# CHECK-NEXT: wait for stream 0

say("dlpack")
mix.with_options(stream=64, wait=False)(arg0=Packed(x, (2, 1)), arg2=Packed(y, (2, 1)), **scalars)
say("refusals")
# CHECK-LABEL: dlpack
# CHECK-COUNT-2: ordered before stream 64
# CHECK: on device 1
# CHECK: launch mix_launch0 {{.*}} on stream 1
# CHECK-NEXT: x[0] = 3, flag = -7, y[0] = 4
# CHECK-NEXT: refusals


class Tensor(Packed):
    """What the package asks of a PyTorch tensor."""

    is_cuda, is_nested, requires_grad, layout, dtype, shape = True, False, False, "strided", "float64", (1,)
    is_conj = is_neg = staticmethod(bool)

    def get_device(self):
        return 1

    def data_ptr(self):
        return self.array.ctypes.data

    def stride(self):
        return self.array.strides


current = SimpleNamespace(cuda_stream=0)
sys.modules["torch"] = SimpleNamespace(Tensor=Tensor, strided="strided",
                                       cuda=SimpleNamespace(current_stream=lambda _: current))
other = np.array([5.0])
for array, scale, current.cuda_stream in (x, 0.0, 0), (x, 0.0, 0), (x, -0.0, 0), (other, 0.0, 0), (x, 0.0, 64):
    say("tensors")
    mix(arg0=Tensor(array, (2, 1)), arg2=Tensor(y, (2, 1)), **scalars | {"arg3": scale})
del sys.modules["torch"]
# Only the second call is a repeat, which does not ask for the tensors again.
# CHECK: tensors
# CHECK-NEXT: ordered before
# CHECK: tensors
# CHECK-NEXT: launch mix_launch0
# CHECK-NEXT: x[0] = 3, flag = -7, y[0] = 4, scale = 0,
# CHECK: x[0] = 3, flag = -7, y[0] = 4, scale = -0,
# CHECK: x[0] = 5
# CHECK: tensors
# CHECK-NEXT: ordered before

for first, second, words in [
        (Interfaced(x), y, ["'arg0' is on the device, but 'arg2' is on the host"]),
        (Packed(x, (2, 0)), Packed(y, (2, 1)), ["'arg2' is on device 1, but the call is on device 0"]),
        (Packed(x, (10, 0)), Packed(y, (10, 0)), ["in hip memory", "target 'cuda'"]),
        (Interfaced(x), Interfaced(x), ["overlap"]),
        (Interfaced(x, shape=(3,), strides=(0,)), Interfaced(y), ["'arg0', whose strides make its elements overlap"]),
        (Interfaced(x, mask=y), Interfaced(y), ["'arg0'", "mask"]),
        (Interfaced(np.zeros(4)[::2]), Interfaced(y), ["strides (2,)", "device arrays are not copied"])]:
    with raises(lm.ArgumentError, *words):
        mix(arg0=first, arg2=second, **scalars)

copy = lm.compile("kernel k\n domain {[i]: 0 <= i < n}\n tag i: g.0\nbegin\n y[i] = x[i]\nend", target="cuda")
with raises(lm.ArgumentError, "pass the output 'y'"):
    copy(x=Interfaced(x))
gather = lm.compile("kernel k\n domain {[i]: 0 <= i < n}\n arg x: auto[n]\nbegin\n y[i] = x[p[i]]\nend", target="cuda")
arguments = {"x": Interfaced(x), "p": Interfaced(np.int32([1])), "y": Interfaced(y)}
os.environ["MOCK_FAIL"] = "bounds"
with raises(lm.BoundsError, "'x' is out of bounds"):
    gather(**arguments)
queued = gather.with_options(stream=64, wait=False)
queued(**arguments)
with raises(lm.BoundsError, "queued", "'x' is out of bounds"):
    queued.synchronize()
queued.synchronize()

os.environ["MOCK_FAIL"] = "launch"
try:
    copy(x=Interfaced(x), y=Interfaced(y))
except lm.DeviceError as error:
    say(f"{error.status}: {error}")
# CHECK: LOOPY_DRIVER_ERROR: {{.*}}mock failure
