"""Arrays of PyTorch and JAX on the host, and those and CuPy's on a GPU if there is one.

Set LOOPY_TORCH_PYTHON to a Python that has PyTorch. To run this on a machine without the commands, write the
libraries with `frameworks.py compile DIR`, and there run `frameworks.py run DIR`.
"""

# REQUIRES: torch
# RUN: rm -rf %t && mkdir %t
# RUN: %{python} %s compile %t
# RUN: %{arrays} %s run %t

import importlib.util
import shutil
import sys

import loopy_mlir as lm
from checks import raises

SOURCE = """
kernel scale
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  arg a: auto[n, m] {strides=row:column, offset=start}
  arg b: auto[n, m + 1] {order=F}
  tag i: g.0
begin
  b[i, j] = 2 * a[i, j]
end
"""
job, folder = sys.argv[1:]


def check(kernel, a, zeros):
    for view in (a, a.T, a[1:, ::2]):
        b = kernel(a=view)["b"]
        assert type(b) is type(a) and b.device == a.device and b.dtype == a.dtype
        assert (b[:, :-1] == 2 * view).all() and (b[:, -1] == 0).all()
    b = zeros((a.shape[1] + 1, a.shape[0])).T
    assert kernel(a=a, b=b)["b"] is b and (b[:, :-1] == 2 * a).all()


if job == "compile":
    for target, chip in ("cpu", "generic"), ("cuda", None):
        for dtype in "float32", "bfloat16":
            kernel = lm.compile(SOURCE, target=target, chip=chip, dtypes={"a": dtype})
            shutil.copy(kernel.path, f"{folder}/{target}-{dtype}.so")
    sys.exit()

if importlib.util.find_spec("torch"):
    import torch
    for target in ["cpu", "cuda"][:1 + torch.cuda.is_available()]:
        for dtype in "float32", "bfloat16":
            a = torch.arange(12, device=target).reshape(3, 4).to(getattr(torch, dtype))
            check(lm.load(f"{folder}/{target}-{dtype}.so"), a, a.new_zeros)
        kernel, a = lm.load(f"{folder}/{target}-float32.so"), torch.ones(3, 4, device=target)
        weight, b = torch.ones(3, 5, device=target, requires_grad=True), torch.zeros(5, 3, device=target).T
        loss = (weight * b).sum()
        kernel(a=a, b=b)
        with raises(RuntimeError, "modified by an inplace operation"):
            loss.backward()
        with torch.inference_mode():
            check(kernel, a.clone(), a.new_zeros)
        with raises(lm.ArgumentError, "elements overlap"):
            kernel(a=a, b=torch.zeros(5, device=target).expand(3, 5))
        print(f"PyTorch {torch.__version__} on {target}: passed")
if importlib.util.find_spec("jax"):
    import jax
    target = "cpu" if jax.default_backend() == "cpu" else "cuda"
    for dtype in "float32", "bfloat16":
        kernel, a = lm.load(f"{folder}/{target}-{dtype}.so"), jax.numpy.ones((1, 4), dtype)
        with raises(lm.ArgumentError, "the kernel writes 'b', which is read-only"):
            kernel(a=a, b=jax.numpy.zeros((1, 5), dtype))
        assert target == "cuda" or kernel(a=a)["b"].tolist() == [[2, 2, 2, 2, 0]]
    print(f"JAX {jax.__version__} on {target}: passed")
if importlib.util.find_spec("cupy"):
    import cupy
    kernel, a = lm.load(f"{folder}/cuda-float32.so"), cupy.arange(12, dtype="float32").reshape(3, 4)
    check(kernel, a, lambda shape: cupy.zeros(shape, "float32"))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        check(kernel.with_options(stream=stream.ptr, wait=False), a[::-1], lambda shape: cupy.zeros(shape, "float32"))
    print(f"CuPy {cupy.__version__}: passed")
