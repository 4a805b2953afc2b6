"""A signal ends the compilers that a command has started, and removes its temporary files."""

# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %python %s %source/examples/matmul/matmul.knl

import os
import signal
import subprocess
import sys
from pathlib import Path

scratch, compiler = Path("scratch").absolute(), Path("slow-cc").absolute()
scratch.mkdir()
os.mkfifo("started")
compiler.write_text('#!/bin/sh\ntouch "$TMPDIR/own.s"\nsleep 600 &\necho $$ $! > started\nwait\n')
compiler.chmod(0o755)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

for command, number in [("loopy-compile", signal.SIGINT), ("loopy-compile", signal.SIGTERM),
                        ("loopy-run", signal.SIGTERM), ("loopy-run", signal.SIGHUP)]:
    process = subprocess.Popen([command, sys.argv[1]], env=os.environ | {"TMPDIR": scratch, "LOOPY_CC": compiler})
    compilers = Path("started").read_text().split()
    process.send_signal(number)
    assert process.wait() == -number, (command, process.returncode)
    assert not [pid for pid in compilers if Path("/proc", pid).exists()], command
    assert not os.listdir(scratch) and sorted(os.listdir()) == ["scratch", "slow-cc", "started"], command
