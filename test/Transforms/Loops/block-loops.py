# RUN: env PYTHONPATH=%S/Inputs %python %s
"""--block-loops, with constant sizes and with arguments."""

from schedules import JACOBI, MATMUL, PREFIX, SCALE, SLANT, TABLE, WEIGHTS, finish, keeps, kernel, refuses

keeps(MATMUL, "--block-loops=sizes=8:3,5", n=19, m=11, l=3,
      has=["%i_block = loopy.iname g.1", "%j_block = loopy.iname g.0", "%i_block2 = loopy.iname slabs [0, 1]",
           "priority (%i_block, %j_block, %i_block2, %i_inner, %j_inner)"])
keeps(TABLE, "--block-loops", has=["%i_block"], lacks=["%j_block"])
keeps(TABLE, "--prioritize-loops=loop-priority=j,i", "--block-loops=innermost parallel=false sizes=2", n=5,
      has=["priority (%j_block, %i_block, %j_inner, %i_inner)"], lacks=["g.0"])
keeps(JACOBI, "--block-loops=sizes=3 innermost", has=["%j_block", "%q_block", "barrier global"], lacks=["t_block"],
      steps=3, n=10)
SWEEP = kernel("domain {[i, j]: 1 <= i, j < n}; arg a: int32[n, n]",
               "for i, j; a[i, j] = (a[i, j] + a[i - 1, j] + 2 * a[i, j - 1]) % 101; end")
keeps(SWEEP, "--block-loops=inames=j,i sizes=4,3", has=["%i_block"], lacks=["g.0"], n=11)

keeps(MATMUL, "--block-loops=sizes=?", has=["%i_block_size = loopy.variable scalar", "%j_worker = loopy.iname g.0"],
      n=150, m=11, l=3, i_block_size=2, j_block_size=4)
keeps(SWEEP, "--block-loops=innermost sizes=?:2", n=14, i_block_size=5, j_block_size=20)
keeps(JACOBI, "--block-loops=sizes=?", steps=2, n=9, i_block_size=3, p_block_size=1)
SOLVE = kernel("domain {[s, i, j]: 0 <= s < n and s < j <= i < n}; arg a: int32[n, n]",
               "for s, i, j; a[i, j] = (a[i, j] - a[i, s] * a[j, s]) % 101; end")
keeps(SOLVE, "--block-loops=inames=i,j sizes=?", n=9, i_block_size=3, j_block_size=2)

keeps(SLANT, "--block-loops=innermost", has=["%j_block"], lacks=["%i_block"], n=7)
refuses(SLANT, "--block-loops=inames=i,j", says="blocking 'i' and 'j' would change the result")
refuses(PREFIX, "--block-loops", says="kernel 'k' has no nest to block")
refuses(WEIGHTS, "--block-loops=inames=i,j", says="'weigh' is within only some of them")
refuses(MATMUL, "--block-loops=inames=k", says="cannot block 'k', which is no loop around instructions")
refuses(SCALE, "--tag-inames=tags=i:g.0", "--block-loops=inames=i", says="cannot block 'i', which is tagged g.0")
refuses(MATMUL, "--block-loops=sizes=1,2,3", says="'sizes' has 3 entries")
refuses(MATMUL, "--block-loops=sizes=big", says="a block size is a number or '?'")
refuses(MATMUL, "--block-loops=sizes=0", says="'sizes' must be between 1 and")
refuses(MATMUL.replace("kernel", "function") + SCALE.replace("kernel k", "kernel main"),
        "--block-loops=sizes=? kernel=k", says="its callers rely on its signature")
refuses(kernel("domain {[i]: 0 <= i < n}; domain [i] -> {[j]: 0 <= j <= i}", "a[i] = i; b[j] = j  {inames=j}"),
        "--block-loops=inames=i sizes=?", says="which is outside the nest")
keeps(kernel("domain {[i, p]: 0 <= i, p < 9}; temp t: int32[9] {space=private}", "t[i] = i; y[p] = t[8 - p]"),
      "--block-loops=inames=i", says="warning: the blocks of 'i' run in sequence")
finish()
