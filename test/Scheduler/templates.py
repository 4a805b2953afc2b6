# RUN: env PYTHONPATH=%S/../Transforms/Loops/Inputs %python %s
"""Each kind of kernel gets its template, and keeps its values at sizes that the template was not made for."""

from schedules import JACOBI, MATMUL, PREFIX, SCALE, finish, keeps, kernel, refuses

GPU, CPU = "--auto-schedule=target=vulkan", "--auto-schedule=target=cpu"
ROWS = "domain {[i, j, k]: 0 <= i < n and 0 <= j, k < m}; arg a: int32[n, m]"
SQUARE = "domain {[i, j]: 0 <= i, j < n}"

# Producers are fused, and their temporaries go.
keeps(kernel("domain {[i]: 0 <= i < n}; domain {[j]: 0 <= j < n}; arg x: int32[n]",
             "<> t[i] = 2 * x[i]; y[j] = t[j] + 1"),
      GPU, has=["l.0", "g.0"], lacks=["barrier", "%t ="], n=1030)
# A full sum is shared among groups, also if it is written as an update.
for body in ("s = sum(i, x[i])", "s = 0 {id=start}; s = s + x[i] {dep=start}"):
    keeps(kernel("domain {[i]: 0 <= i < n}; arg x: int32[n]; arg s: int32[]", body), GPU,
          has=["_partial = loopy.variable temp global", "barrier global"], n=40000)
# Rows of an unknown length have a version for each range, and a hint leaves one.
NORM = kernel(ROWS, "for i; <> top = max(j, a[i, j]); b[i, k] = a[i, k] - top; end")
for length in (1, 65, 1025):
    keeps(NORM, GPU, has=["%version_v2"], n=3, m=length)
keeps(NORM, GPU + " sizes=m:4096", lacks=["version"], n=2, m=3)
keeps(NORM, CPU, has=["l.0"], n=0, m=70)
for target in (GPU, CPU):
    keeps(kernel(ROWS, "s[j] = sum(i, a[i, j])"), target, has=["_partial"], n=2100, m=5)
    keeps(MATMUL, target, has=["temp local", "ilp"], n=67, m=65, l=33)
# A convolution is a product, whose tiles are pipelined even if an earlier launch wrote them.
WINDOW = kernel("domain {[b, p, c]: 0 <= b < 40 and 0 <= p < 5 and 0 <= c < 70}; "
                "domain {[i, j, f, w, k]: 0 <= i < 40 and 0 <= j, w < 3 and 0 <= f < 24 and 0 <= k < 70}; "
                "arg x: int32[40, 5, 70]; arg m: int32[24, 3, 70]; arg t: int32[40, 5, 70] {output}",
                "t[b, p, c] = x[b, p, c] % 9; y[i, j, f] = sum([w, k], t[i, j + w, k] * (m[f, w, k] % 9))")
keeps(WINDOW, "--auto-schedule=target=cuda", has=["%k_step", "%t_tile = loopy.variable temp local : i32[2, "])
keeps(kernel(SQUARE + "; arg a: int32[n, n]", "b[i, j] = a[j, i]"), GPU, has=["temp local"], n=67)
keeps(JACOBI, GPU, has=["barrier global", "unr"], steps=3, n=37)
# The lanes follow the contiguous axis, and a carried loop stays whole.
keeps(kernel(SQUARE + "; arg a, b: int32[n, n] {order=F}", "b[i, j] = a[i, j]"), GPU, has=["%i_lane = loopy.iname l.0"])
keeps(kernel("domain {[i, j]: 0 <= i < n and 1 <= j < m}; arg a: int32", "a[i, j] = a[i, j] + 2 * a[i, j - 1]"), GPU,
      has=["%i_lane = loopy.iname l.0"], lacks=["%j_"], n=5, m=4)

# A running total is a scan, and a histogram gets copies.
TOTAL = kernel("domain {[i]: 0 <= i < n}; arg x: int64[n]",
               "<int64> t = 0 {id=a, inames=}; t += x[i] {id=b, dep=a}; y[i] = t {dep=b}")
BINS = kernel("domain {[i]: 0 <= i < n}; arg at: int32[n]; arg h: int32[9] {atomic}", "h[at[i]] += i % 3 {atomic}")
keeps(TOTAL, "--auto-schedule=target=cuda choices=scan_bytes:32", has=["loopy.scan", "single_pass", "l.1"], n=5000)
keeps(TOTAL, CPU, has=["loopy.scan", "g.0"], n=70000)
for target in (GPU, CPU):
    keeps(BINS, target, has=["%h_copy = loopy.variable temp local"], n=70000)

keeps(PREFIX.replace("+ y[i - 1]", "// (1 + y[i - 1] * y[i - 1])"), GPU, lacks=["g.0"],
      says="remark: the loop 'i' runs in sequence: ")
keeps(kernel("domain {[i]: 0 <= i < n}; arg at: int32; arg y: int32[9]", "y[at[i]] = y[0] + i"), GPU, lacks=["g.0"],
      says="the loop 'i' runs in sequence")
# Tiles that do not divide each other are hard for isl, so they get a plainer schedule.
keeps(MATMUL, *(f"--split-iname=iname={iname} inner-length={length}"
                for iname, length in (("i", 14), ("j", 10), ("k", 9), ("i_inner", 4), ("j_inner", 3))),
      GPU, n=33, m=26, l=20)
keeps(SCALE, "--tag-inames=tags=i:g.0", GPU, lacks=["i_outer"])
keeps(SCALE, "--split-iname", has=["%i_lane = loopy.iname l.0"], n=5)
refuses(kernel("domain {[i]: 0 <= i < 8}; arg x: int32[8]", "for i; <> t[i] = x[i]; y[i] = t[7 - i]; end"), GPU,
        "--lower-to-gpu", says="nothing has written the temporary 't'")
refuses(SCALE, "--split-iname=outer-tag=g.1", says="without 'iname', --split-iname takes only 'inner-length'")
refuses(SCALE, "--auto-schedule=target=tpu", says="there is no target 'tpu'")
refuses(SCALE, "--auto-schedule=sizes=n", says="the option 'sizes' takes NAME:NUMBER")
refuses(SCALE, "--auto-schedule=sizes=m:4", says="'m'")
finish()
