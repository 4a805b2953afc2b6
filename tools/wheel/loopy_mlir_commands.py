"""Starts a command of the wheel. It is no part of `loopy_mlir`, whose import takes longer than most commands."""

import os
import signal
import sys


def main() -> None:
    command = os.path.join(os.path.dirname(__file__), "loopy_mlir", "bin", os.path.basename(sys.argv[0]))
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [command, *sys.argv[1:]])
