# RUN: env PYTHONPATH=%S/../../Transforms/Loops/Inputs %python %s
"""What `--use-matrix-units` refuses, and that the sums of what it accepts keep their values."""

from schedules import finish, keeps, kernel, refuses

USE = "--use-matrix-units=rows=i columns=j"
BOX = "domain {[i, j, k]: 0 <= i, j, k < n}"
DOUBLE = f"{BOX}; arg a, b: float64[n, n]"
PRODUCT = "c[i, j] = sum(k, a[i, k] * b[k, j])"
PLAIN = kernel(DOUBLE, PRODUCT)

keeps(kernel("domain {[e, f, i, j, k]: 0 <= e, f < 2 and 0 <= i, j, k < n}; arg a, b: int8[2, n, n]",
             "c[e, f, i, j] = sum(k, int32(a[e, i, k]) * int32(b[f, k, j]))"),
      USE, has=["loopy.reduce sum", "%f = loopy.iname g.2"], n=19)

refuses(PLAIN, USE + " stages=1", says="'stages' must be between 2 and 8, but is 1")
refuses(PLAIN, USE + " tile=64,60,16", says="'tile' must be three multiples of 8")
refuses(PLAIN, "--use-matrix-units=rows=i columns=i", says="'i' is both the rows and the columns")
for head, body, message in [
    (f"{BOX}; arg a, b: float32[n, n]", PRODUCT, "the operands do not all fit in bfloat16, or all in float16"),
    (f"{BOX}; arg a, b: int32[n, n]", PRODUCT, "an operand does not fit in int8"),
    (f"{BOX}; arg a, b: int64[n, n]", PRODUCT, "they have no sums of int64"),
    (DOUBLE, PRODUCT + " + sum(k, float32(a[i, k]) * float32(b[k, j]))",
     "one launch has sums of float64 and of float32"),
    (DOUBLE, "c[i, j] = a[i, j]", "the launch has 0 sums, not 1 to 4"),
    (DOUBLE, "c[i, j] = max(k, a[i, k] * b[k, j])", "the loop 'k' is no sequential sum of real numbers"),
    (DOUBLE, "c[i, j] = sum(k, sin(a[i, k] + b[k, j]))", "a factor varies along both the rows and the columns"),
    (DOUBLE, "c[i, j] = sum(k, a[i, k])", "a term is no product of a factor for the rows and one for the columns"),
    (DOUBLE, "<> s = a[i, j]; c[i, j] = sum(k, s * a[i, k] * b[k, j])", "a sum reads 's', which the launch writes"),
    (DOUBLE, "d[i] = a[i, i]; " + PRODUCT, "not all instructions of the launch are within its rows and columns"),
    (DOUBLE + "; temp t: float64[2]", "t[0] = a[i, j]; c[i, j] = t[0] + sum(k, a[i, k] * b[k, j])",
     "the temporary 't' is neither global nor a private scalar"),
    (DOUBLE, "for i, j; " + PRODUCT + " {id=first}; ... lbarrier {dep=first}; end", "the launch has a barrier"),
    (DOUBLE, PRODUCT + " {id=first}; ... gbarrier {id=wait, dep=first}; d[i, j] = c[j, i] {dep=wait}",
     "the columns are loops of 2 launches, not of one"),
    ("domain {[i, j, k]: 0 <= i, j < n and 0 <= k <= i}; arg a, b: float64[n, n]", PRODUCT,
     "the terms of a sum have gaps, or are not the same for all rows and columns"),
    ("domain {[i, j, k]: 0 <= i, j, k < n and i mod 2 = 0}; arg a, b: float64[n, n]", PRODUCT,
     "the rows or the columns have gaps"),
    ("domain {[i, j]: 0 <= i, j < n}; domain {[k]: 0 <= k < count}; arg a, b: float64[n, n]; arg p: int32[n]",
     "for i, j; <> count = p[i]; " + PRODUCT + "; end", "data bounds a loop of instruction"),
    ("domain {[e, f, i, j, k]: 0 <= e < 2 and 0 <= f, i, j, k < n}; arg a, b: float64[n, n]; arg c: float64[n, n, n]",
     "c[f, i, j] = c[f, i, j] * e + sum(k, a[i, k] * b[k, j])", "the batch 'e' carries a dependence"),
    ("domain {[e, i, j, k]: 0 <= e < 2 and 0 <= i, j, k < n}; arg a, b: float64[n, n]; tag e: l.2",
     "c[e, i, j] = sum(k, a[i, k] * b[k, j])", "the batch 'e' is tagged l.2"),
]:
    refuses(kernel(head, body), USE, says=f"cannot use the matrix units: {message}")

KEYS = "domain {[i, j, k, d]: 0 <= i, k < n and 0 <= j, d < 8}; arg q, r, v: float16[n, 8]"
SCORE = "sum(d, float32(q[i, d]) * r[k, d])"
WEIGHT = f"exp({SCORE} - top)"
SOFTMAX = (f"for i, j; <> top = max(k, {SCORE}); <> total = sum(k, {WEIGHT}); "
           f"c[i, j] = sum(k, float32(float16({WEIGHT})) * v[k, j]) / total; end")
keeps(kernel(KEYS, SOFTMAX), USE, has=["loopy.reduce max"], n=19)
for head, body, message in [
    (KEYS, SOFTMAX.replace(f"max(k, {SCORE})", "max(k, float32(r[k, 0]))"), "each loop of a softmax must hold one"),
    (KEYS, SOFTMAX.replace(f"sum(k, {WEIGHT})", "2"), "a softmax has one maximum and two sums"),
    (KEYS, SOFTMAX.replace("max(k, ", "max(k, 2 * "), "of the sums of a softmax, one must add exp(score - maximum)"),
    (KEYS, SOFTMAX.replace("v[k, j]", "v[i, j]"), "a score must be a product of a row and a key"),
    (KEYS.replace("8", "200"), SOFTMAX, "a softmax needs the same keys in all batches, and at most 128 columns"),
]:
    refuses(kernel(head, body), USE, says=f"cannot use the matrix units: {message}")

finish()
