"""Kernel files and flag files give the same result however they were saved, and pasted characters are named."""

# RUN: rm -rf %t && mkdir -p "%t/é and space" && cd "%t/é and space"
# RUN: %python %s

import os
import subprocess
from pathlib import Path

KERNEL = """\
# Größe × 2 “quoted”
kernel scale  # naïve
  domain {[i]: 0 <= i < n and  # µ
          i < 100}
  arg a: float32[n]
begin
  b[i] = 2.5 * a[i] \\
    - 1 {id=first, tags=x:y}  # it's
end
"""
FLAGS = """\
# Größe: it's “tiled”
--split-iname="iname=i inner-length=4
  within='id:first and tag:x'" \\
  --tag-inames=tags=i_inner:unr  # naïve
"""
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "trailing": lambda text: text.replace("\n", " \t\n").encode(),
    "unended": lambda text: text.rstrip().encode(),
    "latin-1": lambda text: text.encode("cp1252"),
    "all": lambda text: text.replace(" ", "\t").replace("\n", " \r\n").rstrip().encode("utf-8-sig"),
}
OPT = ["loopy-opt"]
COMPILE = ["loopy-compile", "--emit=c"]
RUN = ["loopy-run", "--random", "--arg", "n=5"]


def run(command, kernel, flags, locale="C", status=0):
    Path("my kernel.knl").write_bytes(kernel)
    Path("my “own”.flags").write_bytes(flags)
    done = subprocess.run([*command, Path("my kernel.knl").absolute(), "@my “own”.flags"], capture_output=True,
                          env=os.environ | {"LC_ALL": locale}, encoding="utf-8", errors="replace")
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


for command, forms in (OPT, FORMS), (COMPILE, ["all"]), (RUN, ["all"]):
    clean = run(command, KERNEL.encode(), FLAGS.encode())
    assert command == RUN or "i_outer" in clean
    for form, locale in zip(forms, ["de_DE.UTF-8", "C.UTF-8", "POSIX"] * 3, strict=False):
        assert run(command, FORMS[form](KERNEL), FORMS[form](FLAGS), locale) == clean, (command, form)

for command, old, new, message in [
        (OPT, "- 1", "− 1", "kernel.knl:8:5: error: unexpected typographic minus sign '−' (U+2212)"),
        (OPT, "0 <= i", "0 ≤ i", "kernel.knl:3:18: error: unexpected less-or-equal sign '≤'"),
        (OPT, "id=first", "id=‘first’", "error: unexpected typographic quote '‘'"),
        (OPT, '"', "”", ".flags:2:15: error: unexpected typographic quote '”' (U+201D) in the option"),
        (OPT, "--tag", "–tag", ".flags:4:3: error: unexpected typographic dash '–' (U+2013) in the option"),
        (COMPILE, "inner-length", "inner‐length", "error: unexpected typographic dash '‐' (U+2010)"),
        (COMPILE, "=i inner", "=i\N{NO-BREAK SPACE}inner", "error: unexpected no-break space"),
        (RUN, '"', "“", "error: unexpected typographic quote '“'"),
        (RUN, "--tag", "—tag", "error: unexpected typographic dash '—'")]:
    said = run(command, KERNEL.replace(old, new).encode(), FLAGS.replace(old, new).encode(), status=1)
    assert message in said, said
assert "error: the file is in UTF-16" in run(OPT, KERNEL.encode("utf-16"), b"", status=1)
