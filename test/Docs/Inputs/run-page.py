"""Runs the code blocks of a page, in the current folder.

A `knl` or `flags` block is saved under the name in its first line. In a `console` block, each `$` line is run and must
print what follows it, where `...` stands for any text. It must fail if and only if that holds `error:`. The `pycon`
blocks are one doctest.
"""

import doctest
import re
import subprocess
import sys
from pathlib import Path

page = Path(sys.argv[1])
session, count = "", 0
for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text("utf-8")):
    if language in ("knl", "flags"):
        Path(block.split()[1]).write_text(block, "utf-8")
    elif language == "pycon":
        session += block + "\n"
    elif language == "console":
        for command, expected in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block):
            done = subprocess.run(["bash", "-o", "pipefail", "-c", command], stdout=subprocess.PIPE,
                                  stderr=subprocess.STDOUT, encoding="utf-8")
            pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.", expected)))
            if not re.fullmatch(pattern, done.stdout, re.DOTALL) or done.returncode != ("error:" in expected):
                sys.exit(f"$ {command}\nexited with {done.returncode} and printed\n{done.stdout}instead of\n{expected}")
            count += 1
results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(session, {}, page.name, str(page), 0))
sys.exit(results.failed > 0 or count + results.attempted == 0)
