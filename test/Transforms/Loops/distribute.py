# RUN: env PYTHONPATH=%S/Inputs %python %s
"""Duplicating, renaming, privatizing and batching."""

from schedules import MATMUL, PREFIX, SCALE, TABLE, THROUGH, WEIGHTS, finish, keeps, kernel, refuses

DUPLICATE = "--duplicate-inames=inames=i within=id:use"
PRIVATIZE = "--privatize-temporaries-with-inames=privatizing-inames=i"
UNPRIVATIZE = "--unprivatize-temporaries-with-inames=privatizing-inames=i"

keeps(THROUGH, PRIVATIZE, DUPLICATE, has=["%t = loopy.variable temp : i32[%n]", "within(%i_0)"], n=7)
keeps(THROUGH, PRIVATIZE, f"{DUPLICATE} suffix=_b tags=i:unr_hint", has=["%i_b = loopy.iname unr_hint"])
keeps(THROUGH, PRIVATIZE, DUPLICATE, "--rename-iname=old-iname=i_0 new-iname=i existing-ok", UNPRIVATIZE,
      has=["%t = loopy.variable temp : i32\n"], lacks=["i_0"], n=7)
keeps(MATMUL, "--duplicate-inames=inames=k new-inames=r", "--remove-unused-inames", lacks=["%k "], n=2, m=3, l=4)
refuses(THROUGH, DUPLICATE, says="duplicating 'i' would change the result")
refuses(THROUGH, "--fix-parameters=values=n:4", "--tag-inames=tags=i:ilp", DUPLICATE, says="would change the result")
refuses(THROUGH, f"{DUPLICATE} new-inames=p,q", says="'new-inames' must have one name for each")
refuses(THROUGH, f"{DUPLICATE} tags=z:unr", says="expected INAME:TAG for a duplicated iname")

BRANCHES = kernel("domain {[i]: 3 <= i < n}; arg x: int32[n]; temp t: int32; option seq_dependencies",
                  "for i; if x[i] > 4; t = x[i]; else; t = 1 - x[i]; end; y[i] = t  {id=use}; end")
keeps(BRANCHES, PRIVATIZE, DUPLICATE, has=["i32[%n - 3]"], n=12)
refuses(BRANCHES.replace("else", "end\nx[i] = x[i] + 1\nif not x[i] > 4"), PRIVATIZE, says="might no longer read the t")
RUNNING = kernel("domain {[i]: 0 <= i < n}; arg x: int32; option seq_dependencies",
                 "<int32> t = 0  {id=clear}; for i; t = t + x[i]; y[i] = t; end")
refuses(RUNNING, PRIVATIZE, says="'clear' uses it outside the loop 'i'")
LAST = kernel("domain {[i]: 0 <= i < n}; arg x: int32; temp t: int32",
              "for i; t = x[i]  {if=i % 2 == 0}; y[i] = t  {id=use}; end")
refuses(LAST, PRIVATIZE, says="'use' at i = 1 would no longer read the t")
refuses(SCALE, PRIVATIZE, says="no temporary is written within 'i'")
refuses(SCALE, f"{PRIVATIZE} only-var-names=x", says="'x' is no temporary")
refuses(WEIGHTS, "--privatize-temporaries-with-inames=privatizing-inames=j only-var-names=t",
        says="'t' is not written within 'j'")
ROWS = kernel("domain {[i]: 0 <= i < n}; domain [last] -> {[j]: 0 <= j < last}; arg ends: int32[n]",
              "for i; <> last = ends[i]  {id=bound}; for j; <> t = i + j; y[i] = t; end; end")
refuses(ROWS, f"{PRIVATIZE} only-var-names=last", says="a domain, a shape or an assumption uses it")
refuses(ROWS, "--privatize-temporaries-with-inames=privatizing-inames=j", says="'j' has no bounds")
refuses(ROWS, "--add-inames-to-insn=inames=j insn-match=bound", says="writes 'last', which bounds 'j'")
refuses(THROUGH, UNPRIVATIZE, says="no temporary is subscripted in every access by 'i'")
refuses(kernel("domain {[i, s]: 0 <= i, s < 4}; arg x: int32; temp t: int32[4]; option seq_dependencies",
               "for s, i; t[i] = x[i]  {if=s == 0}; y[s, i] = t[i]; end"),
        UNPRIVATIZE, says="unprivatizing along 'i' would change the result")


def pair(first, second, read="t[j]"):
    return kernel(f"domain {{[i]: {first}}}; domain {{[j]: {second}}}; arg x, t, y: int32[n + 1]",
                  f"t[i] = 2 * x[i]  {{id=set}}; y[j] = {read}  {{id=use}}")


FUSE = "--rename-iname=old-iname=j new-iname=i existing-ok"
SAME = pair("0 <= i < n", "0 <= j < n")
keeps(SAME, "--tag-inames=tags=j:g.0", FUSE, has=["%i = loopy.iname g.0"], n=5)
keeps(SAME, "--rename-inames=old-inames=i,j new-iname=both", has=["%use = loopy.instruction within(%both)"], n=5)
keeps(SAME, "--tag-inames=tags=i:g.0", "--rename-iname=old-iname=i new-iname=p preserve-tags=false", lacks=["g.0"])
keeps(pair("0 <= i < n", "1 <= j < n"), f"{FUSE} raise-on-domain-mismatch=false", lacks=["%j"])
TRIANGLES = kernel("domain {[i, j, p, q]: 0 <= j <= i < n and 0 <= q <= p < n}; arg a, b: int32[n, n]",
                   "a[i, j] = a[i, j] + j; b[p, q] = a[p, q] * 2")
keeps(TRIANGLES, "--rename-iname=old-iname=p new-iname=i existing-ok",
      "--rename-iname=old-iname=q new-iname=j existing-ok", lacks=["%p", "%q"], n=5)
refuses(kernel("domain {[i, k]: 0 <= i < n and 0 <= k < m}; domain {[j]: 0 <= j < n}; arg x: int32",
               "a[i, k] = x[k]; b[j] = j"), FUSE, says="would no longer run at j = 0 when n = 1, m = 0")
refuses(pair("0 <= i < n", "1 <= j < n"), FUSE, says="'use' would also run at j = 0")
refuses(pair("0 <= i < n", "0 <= j < n", "t[j + 1]"), FUSE, says="renaming 'j' to 'i' would change the result")
refuses(SAME, "--rename-iname=old-iname=j new-iname=i", says="there is an iname 'i' already")
refuses(SAME, "--tag-inames=tags=i:g.0,j:l.0", FUSE, says="they are tagged l.0 and g.0")
refuses(TABLE, FUSE, says="'add' runs over both")

BATCH = "--to-batched=nbatches=count batch-varying-args=x,y"
keeps(THROUGH, BATCH, has=["%x = loopy.variable in : i32[%count, %n]", "%t = loopy.variable temp : i32\n"])
keeps(PREFIX, "--to-batched=nbatches=3 batch-varying-args=y sequential batch-iname-prefix=b",
      has=["%b = loopy.iname ord", "i32[3, %n]"])
refuses(THROUGH, "--to-batched=nbatches=3", says="'batch-varying-args' is missing")
refuses(THROUGH, "--to-batched=nbatches=-1 batch-varying-args=x", says="'nbatches' must be a name or a number")
refuses(THROUGH, "--to-batched=nbatches=3 batch-varying-args=n", says="cannot batch 'n'")
refuses(kernel("arg c: int32", "y = c"), "--to-batched=nbatches=c batch-varying-args=c", says="it counts the batches")
refuses(THROUGH.replace("kernel", "function") + SCALE.replace("kernel k", "kernel main"), f"{BATCH} kernel=k",
        says="its callers rely on its signature")
finish()
