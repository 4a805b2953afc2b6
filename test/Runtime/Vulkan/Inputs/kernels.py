"""Kernels at the edges of what SPIR-V and its drivers offer, compared with NumPy."""

import numpy as np
from harness import ON_GRID, run
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(0)
np.seterr(all="ignore")


def check_large_grids():
    source = """kernel count
      domain {[i, j]: 0 <= i < n and 0 <= j < 2}
      arg out: int32[n, 2]
    begin
      out[i, j] = 2 * i + j
    end"""
    for tags in ("i:g.0,j:l.0", "i:g.1,j:g.0"):
        assert_array_equal(run(source, f"--tag-inames=tags={tags}", n=140000)["out"].ravel(), np.arange(280000))


def check_arrays_larger_than_the_staging_buffer():
    x = rng.integers(0, 99, 5_000_001, np.int32)
    out = run("""kernel bump
      domain {[i]: 0 <= i < n}
      arg x: int32[n]
    begin
      y[i] = x[i] + 1
    end""", ON_GRID, x=x)
    assert_array_equal(out["y"], x + 1)


def check_more_arguments_than_push_constants():
    arrays = {f"a{k}": rng.integers(0, 99, 40, np.int16) for k in range(40)}
    out = run(f"""kernel many
      domain {{[i, t]: 0 <= i < 40 and 0 <= t < 3}}
      arg {", ".join(arrays)}: int16[40]
      arg small: int8
      arg scale, total: float64
      option seq_dependencies
    begin
      for t
        total[i] = total[i] + scale * t * ({" + ".join(f"{name}[i]" for name in arrays)} + small)
        ... gbarrier
      end
    end""", ON_GRID, **arrays, small=-7, scale=0.25, total=np.zeros(40))
    assert_array_equal(out["total"], 0.75 * (sum(arrays.values()) - 7))


def check_tables():
    long, wide = rng.integers(-99, 99, 70001), rng.random(21)
    where = np.int32([0, 70000, 32768, 32767, 65536, 5])
    out = run(f"""kernel look_up
      domain {{[i]: 0 <= i < n}}
      arg where: int32[n]
      const long: int8[70001] = {long.tolist()}
      const wide: float64[21] = {wide.tolist()}
      const same: float32[30] = {[1.5] * 30}
      const short: float16[3] = [0.25, 2, -8]
    begin
      out[i] = long[where[i]] + wide[where[i] % 21] + same[where[i] % 30] + short[i % 3]
    end""", ON_GRID, where=where)
    assert_allclose(out["out"], long[where] + wide[where % 21] + 1.5 + [0.25, 2, -8] * 2, rtol=1e-14)


def check_narrow_floats():
    half = np.arange(65536, dtype=np.uint16).view(np.float16)
    ties = (np.float32(half) + np.float32(np.roll(half, 1))) / 2
    single = np.where(np.arange(65536) % 3, ties, ties * np.float32(1.2345))
    out = run("""kernel narrow
      domain {[i]: 0 <= i < n}
      arg half: float16[n]
      arg single: float32[n]
      arg factor: float16
    begin
      extended[i] = float32(half[i])
      rounded[i] = float16(single[i])
      scaled[i] = half[i] * factor
      brain[i] = float32(bfloat16(single[i]) * 2)
    end""", ON_GRID, half=half, single=single, factor=1.7)
    assert_array_equal(out["extended"], np.float32(half))
    assert_array_equal(out["rounded"], np.float16(single))
    assert_array_equal(out["scaled"], half * np.float16(1.7))
    bits = single.view(np.uint32)
    brain = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)
    assert_array_equal(out["brain"], np.where(np.isnan(single), np.nan, 2 * brain))


def check_atomics():
    where = rng.integers(0, 5, 200, np.int32)
    for dtype in ("int8", "uint16", "int32", "int64", "float16", "float32", "float64"):
        amount = rng.integers(0, 9, 200).astype(dtype)
        out = run(f"""kernel scatter
          domain {{[g, i, b, c]: 0 <= g < 4 and 0 <= i < 50 and 0 <= b, c < 5}}
          arg where: int32[4, 50]
          arg amount: {dtype}[4, 50]
          arg sums, tops: {dtype}[5] {{atomic}}
          temp partial: {dtype}[5] {{space=local, atomic}}
        begin
          for g
            partial[b] = 0  {{id=clear, atomic=init}}
            partial[where[g, i]] = partial[where[g, i]] + amount[g, i]  {{id=add, dep=clear, atomic}}
            sums[c] = sums[c] + partial[c]  {{dep=add, atomic}}
            tops[where[g, i]] = maximum(tops[where[g, i]], amount[g, i])  {{atomic}}
          end
        end""", "--tag-inames=tags=g:g.0,i:l.0,b:l.0,c:l.0", where=where.reshape(4, 50), amount=amount.reshape(4, 50),
                  sums=np.zeros(5, dtype), tops=np.zeros(5, dtype))
        assert_array_equal(out["sums"], [amount[where == k].sum(dtype=dtype) for k in range(5)])
        assert_array_equal(out["tops"], [amount[where == k].max() for k in range(5)])


def check_floats_are_not_rearranged():
    x = np.float32([1e8, np.inf, np.nan, 1])
    out = run("""kernel literal
      domain {[i]: 0 <= i < n}
      arg x, y: float32[n]
    begin
      absorbed[i] = x[i] + y[i] - x[i]
      zeroed[i] = 0 * x[i]
      unordered[i] = x[i] != x[i]
    end""", ON_GRID, x=x, y=np.ones(4, np.float32))
    assert_array_equal(out["absorbed"], x + 1 - x)
    assert_array_equal(out["zeroed"], 0 * x)
    assert_array_equal(out["unordered"], np.isnan(x))


def check_integer_edges():
    top, bottom = np.int32([-2**31, -2**31, -7, 7, 2**31 - 1]), np.int32([3, -7, 2, -2, -2**31])
    out = run("""kernel divide
      domain {[i]: 0 <= i < n}
      arg top, bottom: int32[n]
    begin
      quotient[i] = top[i] // bottom[i]
      rest[i] = top[i] % bottom[i]
      power[i] = (i - 3)**(top[i] & 15)
    end""", ON_GRID, top=top, bottom=bottom)
    assert_array_equal(out["quotient"], top // bottom)
    assert_array_equal(out["rest"], top % bottom)
    assert_array_equal(out["power"], (np.arange(5) - 3) ** (top & 15))


def check_vectors():
    x = rng.random((9, 8), np.float32)
    out = run("""kernel lanes
      domain {[i, v, k]: 0 <= i < n and 0 <= v < 8 and 0 <= k < 3}
      arg x: float32[n, 8]
    begin
      y[i, v] = sum(k, exp(x[i, v]) * k) + (v if x[i, v] > 0.5 else i)
    end""", ON_GRID, "--tag-inames=tags=v:vec", x=x)
    assert_allclose(out["y"], 3 * np.exp(x) + np.where(x > 0.5, np.arange(8), np.arange(9)[:, None]), rtol=1e-6)


for name, check in list(globals().items()):
    if name.startswith("check_"):
        print(name, flush=True)
        check()
