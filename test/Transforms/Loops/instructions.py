# RUN: env PYTHONPATH=%S/Inputs %python %s
"""The passes on instructions and on parameters."""

from schedules import MATMUL, SCALE, THROUGH, WEIGHTS, finish, keeps, kernel, refuses

TWO = kernel("domain {[i]: 0 <= i < n}; arg x: int32", "a[i] = x[i]  {id=first}; b[i] = x[i]  {id=second}")

refuses(TWO, "--tag-instructions", says="'new-tag' must be a name")
refuses(TWO, "--set-instruction-priority=priority=1", says="'insn-match' names no instruction")
refuses(TWO, "--remove-instructions", says="'insn-ids' names no instruction")
refuses(TWO, "--remove-instructions=insn-ids=frist", says="did you mean 'first'?")
refuses(THROUGH, "--add-dependency=insn-match=id:set depends-on=use", says="that would be a cycle")
refuses(TWO, "--add-dependency=insn-match=id:* depends-on=id:*", says="that would be a cycle")
refuses(TWO, "--add-dependency=insn-match=first depends-on=first", says="'first' cannot wait for itself")

NOSYNC = "--add-nosync=scope=local source=first sink=second"
keeps(TWO, f"{NOSYNC} force bidirectional", has=["nosync_local(%first)", "nosync_local(%second)"], lacks=["_global"])
keeps(TWO, f"{NOSYNC} empty-ok", lacks=["nosync"])
refuses(TWO, NOSYNC, says="no instruction of 'second' depends on one of 'first'")
refuses(TWO, "--add-nosync=source=first sink=second", says="'scope' must be local, global or any")

BARRIER = "--add-barrier=insn-before=first insn-after=second"
keeps(TWO, f"{BARRIER} synchronization-kind=local mem-kind=global within-inames=i tags=sync",
      has=["%l_barrier = loopy.instruction within(%i) after(%first)", "barrier local mem_kind global", '"sync"'])
refuses(TWO, f"{BARRIER} synchronization-kind=far", says="'synchronization-kind' must be global or local")
refuses(TWO, "--add-barrier", says="a barrier needs 'insn-before' or 'insn-after'")
refuses(TWO, "--add-barrier=insn-before=first insn-after=id:*", says="cannot be both before and after")

ADD, REMOVE = "--add-inames-to-insn=inames=j", "--remove-inames-from-insn=inames=j"
keeps(WEIGHTS, f"{ADD} insn-match=weigh", f"{REMOVE} insn-match=weigh", has=["%weigh = loopy.instruction within(%i) "])
COUNT = kernel("domain {[i, j]: 0 <= i < n and 0 <= j < 3}; arg y: int32",
               "y[i] = y[i] + 1  {id=count}; b[i, j] = j  {id=fill}")
refuses(COUNT, f"{ADD} insn-match=count", says="what 'count' leaves in 'y' depends on how often it runs")
refuses(COUNT, f"{REMOVE} insn-match=fill", says="'fill' uses it")
refuses(COUNT.replace("id=count", "id=count, inames=i:j"), f"{REMOVE} insn-match=count", says="would change the result")
refuses(MATMUL, "--add-inames-to-insn=inames=k insn-match=dot", says="'dot' reduces over or sweeps 'k'")
refuses(kernel("domain {[i]: 0 <= i < n}; domain [i] -> {[j]: 0 <= j < i}", "y[i] = i  {id=set}; b[i, j] = j"),
        f"{ADD} insn-match=set", says="'set' would no longer run at i = 0")

AXES = "--add-inames-for-unused-hw-axes"
keeps(WEIGHTS, "--tag-inames=tags=i:g.0,j:l.0", AXES, has=["%weigh = loopy.instruction within(%i, %j)"], n=3)
keeps(COUNT.replace("y[i] + 1", "i"), "--tag-inames=tags=i:g.0,j:l.0", AXES, has=["partial"], n=3)
keeps(COUNT, "--tag-inames=tags=i:g.0,j:l.0", AXES, has=["partial"], n=3)

MIXED = kernel("domain {[i]: 0 <= i < n}; assume n mod 2 = 0; arg x: float32[n - 1 + 1]; arg w: float32[n - 4]; "
               "arg s: float32; arg z: complex64; arg u: uint8", "a[i] = s * x[i]  {id=real}; b[i] = z * s * u")
keeps(MIXED, "--fix-parameters=values=n:6,s:-2.5e-1,z:1-2j,u:200",
      has=["f32[6]", "-2.500000e-01 : f32", "[1.000000e+00 : f32, -2.000000e+00 : f32]"], lacks=["scalar", "assume"])
keeps(MIXED, "--fix-parameters=values=s:2 within=id:real", has=["%s = loopy.variable scalar", "2.000000e+00"])
keeps(SCALE + SCALE.replace("kernel k", "kernel other").replace("< n", "< m").replace("[n]", "[m]"),
      "--fix-parameters=values=n:4,m:5", has=["i32[4]", "i32[5]"])
refuses(MIXED, "--fix-parameters=values=n:7", says="n = 7 contradicts the assumptions")
refuses(MIXED, "--fix-parameters=values=n:2", says="n = 2 gives 'w' the negative extent -2")
refuses(MIXED, "--fix-parameters=values=n:2.5", says="'2.5' is no int32 value for 'n'")
refuses(MIXED, "--fix-parameters=values=u:256", says="'256' is no uint8 value for 'u'")
refuses(MIXED, "--fix-parameters=values=x:1", says="'x' is no scalar argument")
refuses(MIXED, "--fix-parameters=values=n", says="expected NAME:NUMBER")
refuses(MIXED, "--fix-parameters", says="'values' names no argument")

keeps(MATMUL, "--assume=assumptions='n, m >= 1 and exists e: l = 4e'", has=["loopy.assume"], n=1, m=2, l=4)
keeps(SCALE, "--assume=assumptions='[n] -> {: n > 3}'", has=["n >= 4"])
refuses(MIXED, "--assume=assumptions='n mod 4 = 1'", says="contradicts the assumptions")
refuses(MIXED, "--assume=assumptions='n * n > 1'", says="is no affine constraint")
refuses(MIXED, "--assume=assumptions='i > 1'", says="'i' is no integer scalar argument")
refuses(MIXED, "--assume", says="'assumptions' states nothing")
finish()
