# RUN: env PYTHONPATH=%S/Inputs %python %s
"""Splitting, chunking, joining, mapping, tagging and prioritizing."""

from schedules import MATMUL, PREFIX, SCALE, SLANT, TABLE, THROUGH, WEIGHTS, finish, keeps, kernel, refuses

SPLIT = "--split-iname=iname=i inner-length=4"
refuses(SCALE, "--split-iname=iname=i", says="'inner-length' must be between 1 and")
refuses(SCALE, f"{SPLIT} slabs=1", says="'slabs' takes two numbers")
refuses(SCALE, f"{SPLIT} inner-iname=x", says="already uses the name 'x'")
refuses(SCALE, "--tag-inames=tags=i:unr", SPLIT, says="cannot split 'i', which is tagged unr")
refuses(THROUGH, f"{SPLIT} within=id:use", says="splitting 'i' in only some instructions would change the result")
refuses(WEIGHTS, "--split-iname=iname=j inner-length=2 within=id:weigh", says="no instruction that 'within' matches")

keeps(SCALE, "--tag-inames=tags=i:g.0", "--tag-inames=tags=i:unr_hint.4 force", has=["unr_hint.4"], n=11)
keeps(TABLE, "--tag-inames=tags=i:unused.g,j:unused.g", has=["%i = loopy.iname g.0", "%j = loopy.iname g.1"])
keeps(TABLE, "--tag-inames=tags=i:ord,j:like.i,zz:unr ignore-nonexistent", has=["%j = loopy.iname ord"])
refuses(SCALE, "--tag-inames=tags=i:g.0,i:l.0", says="the iname 'i' is already tagged g.0")
refuses(SCALE, "--tag-inames=tags=i:fast", says="unknown iname tag 'fast'")
refuses(SCALE, "--tag-inames=tags=i", says="expected INAME:TAG")
refuses(SCALE, "--tag-inames", says="'tags' names no iname")
refuses(SCALE, "--untag-inames", says="'iname' names no iname")
refuses(TABLE, "--prioritize-loops=loop-priority=i,i", says="lists 'i' twice")
refuses(TABLE, "--prioritize-loops=loop-priority=i,j", "--prioritize-loops=loop-priority=j,i",
        says="earlier priorities put it inside")

keeps(SCALE, "--chunk-iname=iname=i num-chunks=5 outer-tag=g.0", n=3)
keeps(PREFIX, "--chunk-iname=iname=i num-chunks=4", n=23)
keeps(TABLE, "--chunk-iname=iname=j num-chunks=3 outer-tag=l.0 inner-tag=unr", n=4)
refuses(PREFIX, "--chunk-iname=iname=i num-chunks=4 outer-tag=g.0", says="splitting 'i' with these tags may")
refuses(PREFIX, "--chunk-iname=iname=i", says="'num-chunks' must be between 1 and")
TRIANGLE = kernel("domain {[i, j]: 0 <= j <= i < n}; arg a: int32[n, n]", "a[i, j] = a[i, j] + i - j")
refuses(TRIANGLE, "--chunk-iname=iname=j num-chunks=2", says="cannot chunk 'j'")

keeps(TABLE, "--join-inames=inames=i,j tag=g.0", has=["%i_and_j = loopy.iname g.0"], n=6)
keeps(WEIGHTS, "--join-inames=inames=i,j", has=["%weigh = loopy.instruction within(%i_and_j)"], n=3)
BAND = kernel("domain {[i, j]: 0 <= i < n and i <= j < i + 3}; arg x: int32", "y[i, j - i] = x[j] * i")
keeps(BAND, "--join-inames=inames=i,j new-iname=flat", n=6)
keeps(kernel("domain {[i, j]: 0 <= i < n and 0 <= j < 3}; arg a: int32", "s = sum((i, j), a[i, j] * j)"),
      "--join-inames=inames=i,j", n=5)
refuses(TABLE, "--join-inames=inames=j,i", says="cannot join 'i': its length has no constant bound")
refuses(SLANT, "--fix-parameters=values=n:5", "--join-inames=inames=j,i", says="joining 'j' and 'i' would change")
refuses(MATMUL, "--join-inames=inames=j,k", says="this reduction runs over only some of them")
refuses(TABLE, "--tag-inames=tags=j:unr", "--join-inames=inames=i,j", says="'j' is tagged unr")


def mapping(text):
    return f"--map-domain=transform-map='{text}'"


keeps(SCALE, mapping("[n] -> {[i] -> [back]: back = n - 1 - i}"), has=["%back"], n=9)
keeps(SCALE, mapping("{[i] -> [odd]: odd = 2i + 1}"), n=9)
keeps(TABLE, mapping("{[i, j] -> [i, d]: d = j - i}"), has=["within(%i, %d)"], n=4)
keeps(SLANT, mapping("{[i, j] -> [q, p]: p = i and q = j}"), says="the new loops nest as 'p' and 'q'", n=6)
WAVE = kernel("domain {[t, x]: 0 <= t < steps and 1 <= x < n - 1}; arg u: int32[steps + 1, n]",
              "for t, x; u[t + 1, x] = (u[t, x - 1] + 2 * u[t, x] + 3 * u[t, x + 1]) % 101; end")
keeps(WAVE, mapping("{[t, x] -> [tx, tt, parity, it, ix]: 8*(tx - tt) + ix - it = x - t and "
                    "8*(tx + tt + parity) + it + ix = x + t and 0 <= parity < 2 and 0 <= ix - it < 8 and "
                    "0 <= it + ix < 8}"),
      "--prioritize-loops=loop-priority=tt,parity,tx,it,ix", steps=13, n=21)
refuses(PREFIX, mapping("{[i] -> [back]: back = -i}"), says="mapping 'i' would change the result")
refuses(SCALE, mapping("{[i] -> [h]: 2h = i}"), says="i = 1 has no image")
refuses(SCALE, mapping("{[i] -> [h]: i <= h <= i + 1}"), says="has several images")
refuses(SCALE, mapping("{[i] -> [h]: 2h <= i <= 2h + 1}"), says="has the same image as")
refuses(SCALE, mapping("{[i] -> [i + 1]}"), says="each dimension of 'transform-map' needs a name")
refuses(SCALE, mapping("{[i] -> [h]: h = i * i}"), says="is no affine map")
refuses(SCALE, mapping("[x] -> {[i] -> [h]: h = i + x}"), says="'x' is no integer scalar argument")
finish()
