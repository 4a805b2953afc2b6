"""What the tests of the Python package share."""

import contextlib
import sys

import numpy as np


@contextlib.contextmanager
def raises(kind, *words):
    """The block must raise `kind`, with each of `words` in the message."""
    try:
        yield
    except kind as error:
        assert all(word in str(error) for word in words), f"expected {words} in: {error}"
    else:
        raise AssertionError(f"no {kind.__name__} with {words}")


def same(have, want, dtype=None):
    want = np.asarray(want, dtype)
    assert (have.dtype, have.shape) == (want.dtype, want.shape), (have.dtype, have.shape, want.dtype, want.shape)
    if want.dtype.kind in "fc":
        np.testing.assert_allclose(have, want, rtol=100 * np.finfo(want.dtype).eps)
    else:
        np.testing.assert_array_equal(have, want)


def run_tests(names):
    """Calls each function whose name starts with `test_`, and holds the command's argument if there is one."""
    for name, test in list(names.items()):
        if name.startswith("test_") and all(word in name for word in sys.argv[1:]):
            test()
