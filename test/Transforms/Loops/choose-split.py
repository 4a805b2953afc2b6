# RUN: env PYTHONPATH=%S/Inputs %python %s
"""--split-iname without an iname."""

from schedules import JACOBI, MATMUL, PREFIX, SCALE, THROUGH, finish, keeps, kernel, refuses


def chooses(source, iname, **more):
    keeps(source, "--split-iname", says=f"remark: split the parallel iname '{iname}'", **more)


chooses(THROUGH, "i", n=200)
chooses(MATMUL, "j", n=3, m=130, l=2)
chooses(MATMUL.replace("a, b: int32", "a, b, c: int32 {order=F}"), "i")
chooses(kernel("domain {[i, j]: 0 <= i < n and 1 <= j < m}; arg a: int32", "a[i, j] = a[i, j] + a[i, j - 1]"),
        "i", n=5, m=4)
chooses(JACOBI, "j", has=["barrier global", "%q_outer"], steps=3, n=7)
# A cheap scalar is computed by every work-item, and a long sum once.
chooses(kernel("domain {[i]: 0 <= i < n}; assume n >= 1; arg x: int32", "<> t = x[0] + 1; y[i] = t * x[i]"),
        "i", has=["partial"], lacks=["barrier"], n=5)
chooses(kernel("domain {[i, k, p]: 0 <= i, k, p < n}; arg x: int32",
               "<> total = sum(k, x[k]); y[i] = total - x[i]; top = max(p, y[p])"),
        "i", has=["%g_barrier_0", "%total = loopy.variable temp global"], n=140)

keeps(PREFIX, "--split-iname", says="warning: kernel 'k' has no iname that is provably parallel", lacks=["g.0"])
keeps(kernel("domain {[i]: 0 <= i < n}; arg at: int32; arg y: int32[m]", "y[at[i]] = i"), "--split-iname",
      says="has no iname that is provably parallel")
keeps(SCALE, "--tag-inames=tags=i:g.0", "--split-iname", lacks=["i_outer"])
keeps(SCALE, "--split-iname=inner-length=32", says="by 32 over g.0 and l.0")
refuses(SCALE, "--split-iname=outer-tag=g.1", says="without 'iname', --split-iname takes only 'inner-length'")
finish()
