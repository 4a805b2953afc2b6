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
finish()
