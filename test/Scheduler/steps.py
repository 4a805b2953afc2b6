# RUN: env PYTHONPATH=%S/../Transforms/Loops/Inputs %python %s
"""The limits of the passes that the templates are made of."""

from schedules import MATMUL, PREFIX, SCALE, finish, keeps, kernel, refuses

ROWS = "domain {[i, j]: 0 <= i < n and 0 <= j < m}; arg a: int32[n, m]; arg y: int32[n]"

for n in (2, 3, 9):
    keeps(SCALE, "--add-versions=conditions=n<=2,n<=8", has=["%add_v2"], n=n)
refuses(SCALE, "--add-versions", says="versions need a condition and an instruction")

STAGE = "--stage-reduction=iname=k"
keeps(MATMUL, STAGE + " storage-axes=k,i,j", n=2, m=3, l=0)
refuses(SCALE, "--stage-reduction=iname=i", says="has no reduction over 'i'")
refuses(MATMUL, STAGE + " storage-axes=i,j", says="'k' must be a storage axis")
refuses(MATMUL, "--assume=assumptions=l<=4", "--tag-inames=tags=k:l.0", STAGE, says="tag the iname afterwards")
refuses(kernel(ROWS, "s = sum([i, j], a[i, j])"), "--stage-reduction=iname=j", says="it has other inames")
refuses(kernel(ROWS + "; domain {[p]: 0 <= p < 2}", "y[i] = sum(j, a[i, j]); z[p] = 0"),
        "--stage-reduction=iname=j storage-axes=i,j,p", says="it is not within 'p'")
refuses(kernel(ROWS, "y[i] = sum(j, a[i, j] * y[i])"), "--tag-inames=tags=i:g.0", "--stage-reduction=iname=j",
        says="it may read what its instruction writes in a parallel loop")
refuses(kernel("domain {[k]: 0 <= k < last}; arg a: int32[n]", "<> last = a[0]; s = sum(k, k)"), STAGE,
        says="'k' has no bounds in the scalar arguments")

# An empty sum is 0 even if its factor is infinite.
refuses(kernel(ROWS + "; arg w: float32", "z[i] = sum(j, w[i] * a[i, j])"), "--factor-reductions",
        says="no sum that always has a term has a factor")

REDUCE = "--update-to-reduction=insn-match=add inames=j"
for update in ("y[i] - a[i, j] + 1", "max(y[i], a[i, j])", "y[i] * a[i, j]"):
    keeps(kernel(ROWS, f"y[i] = {update} {{id=add, if=a[i, j] > 1}}"), REDUCE, has=["loopy.reduce"], n=3, m=4)
refuses(kernel(ROWS, "y[i] = 2 * y[i] + a[i, j] {id=add}"), REDUCE, says="it is no sum, product, minimum or maximum")
refuses(kernel(ROWS, "y[i] = y[i] + a[i, j] * y[0] {id=add}"), REDUCE, says="its terms read its target")
refuses(kernel(ROWS, "y[i] = y[i] + 1 {id=add}"), REDUCE, says="it must be within those loops")
refuses(kernel(ROWS, "y[i] = y[i] + a[i, j] {id=add}; b[i, j] = y[i] {id=look, dep=add}"), REDUCE,
        says="'look' is in the way")
refuses(kernel(ROWS, "y[i + 1] = y[i + 1] + a[i, j] {id=add, if=a[i, j] > i}"), REDUCE,
        says="a condition may guard the subscripts")
refuses(PREFIX.replace("y[i - 1]", "1"), "--update-to-reduction=insn-match=add inames=i",
        says="its target varies in those loops")

# Of stores that meet, the last wins, also in parallel.
SCATTER = "domain {[i, j]: 0 <= i < n and 0 <= j < 4}; arg p, x: int32[n]; arg y: int32[m, 4]"
CLAIM = "--claim-stores=var-name=y iname=i"
for body in ("y[p[i], j] = x[i] + j {if=x[i] > 1}", "for i; <> row = p[i] % m; y[row, 1] = sum(j, x[i] * j); end"):
    keeps(kernel(SCATTER, body), "--auto-schedule=target=vulkan", has=["%y_claims", "%i_lane"], n=300, m=7)
keeps(kernel("domain {[i]: 0 <= i < n}; domain {[k]: first <= k < first + 3}; arg p: int32[n]; arg y: int32[m + 3]",
             "for i; <> first = p[i] % m; y[k] = i; end"),
      "--auto-schedule=target=vulkan", has=["%y_claims"], n=90, m=9)
refuses(kernel(SCATTER, "y[p[i], j] = y[0, 0]"), CLAIM, says="reads the array")
refuses(kernel(SCATTER, "y[p[i], j // 2] = j"), CLAIM, says="one iteration may store to an element twice")
refuses(kernel(SCATTER, "z[i] = 1"), CLAIM, says="there are none")
refuses(kernel(SCATTER.replace("[m, 4]", "[?]"), "y[p[i]] = 1"), CLAIM, says="a global array of a known shape")
refuses(kernel(SCATTER, "for j; for i; y[p[i], j] = 1; end; end"), "--tag-inames=tags=j:l.0", CLAIM,
        says="the loop must be outermost, and hold no barrier and no parallel loop")
refuses(kernel(SCATTER, "y[p[i], 0], y[p[i], 1] = argmax(j, x[i] * j, j)"), CLAIM, says="no plain store of one element")
refuses(kernel(SCATTER, "for i; p[i] = 0 {id=set}; y[p[i], 0] = 1 {dep=set}; end"), CLAIM,
        says="'p' decides where they go, and is no temporary of the loop alone")
finish()
