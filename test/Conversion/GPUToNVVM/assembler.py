# RUN: %python %s
"""The forms of PTX that exist for the sake of NVIDIA's assembler."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path


def ptx_of(body, declarations, *flags):
    with tempfile.TemporaryDirectory() as scratch:
        source, ptx = Path(scratch) / "k.knl", Path(scratch) / "k.ptx"
        source.write_text(f"kernel k\n{declarations}\nbegin\n{body}\nend\n")
        subprocess.run(["loopy-compile", source, *flags, "--emit=ptx", "-o", ptx], check=True)
        if shutil.which("ptxas"):
            subprocess.run(["ptxas", "-O0", "-arch=sm_90", ptx, "-o", ptx.with_suffix(".cubin")], check=True)
        return ptx.read_text()


# ptxas 13.0 gave max(-a, b, -c) for max(-a, -b, -c). No negation may reach a maximum directly.
text = ptx_of("y[0] = max(i, -x[i])", "domain {[i]: 0 <= i < 3}\narg x: int32[3]")
hidden = re.findall(r"neg\.s32\s+(%r\d+),.*\n\s+prmt\.b32\s+\1, \1, 0, 0x3210;", text)
assert len(hidden) == text.count("neg.s32") == 3, text

# A long block is cut, and keeps all its operations.
chain = "<> t = x[0] + x[1] {id=first}\nt = t * t + 0.125 {id=step, dep=first, inames=i}\ny[0] = t {dep=step}"
for steps, cuts in [(4000, 0), (9000, 4)]:
    text = ptx_of(chain, f"domain {{[i]: 0 <= i < {steps}}}\narg x: float32[2]\ntag i: unr")
    assert (text.count("%clock64"), text.count("fma.rn.f32")) == (cuts, steps)

# Mostly arithmetic: a second version for aligned arrays would only double the time.
assert "_general" not in text
