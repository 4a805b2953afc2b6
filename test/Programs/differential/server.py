"""Talks to chain-server."""

import json
import os
import select
import subprocess
import tempfile
import time
from pathlib import Path

IDLE_FACTOR = 30  # a server that waits without working is given this many times as long


class Fault(Exception):
    """Something the product got wrong. Shrinking keeps the `kind`."""

    def __init__(self, kind, detail=""):
        super().__init__(f"{kind}: {detail}" if detail else kind)
        self.kind = kind
        self.target = self.run = None  # where wrong values showed


class Server:
    def __init__(self, program, patience, isl_steps):
        self.program, self.patience, self.isl_steps = program, patience, isl_steps
        self.process = None
        self.loaded = set()  # the chains that the running process holds

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.log.close()
        self.process, self.loaded = None, set()

    def processor_seconds(self):
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def answers_within(self, seconds):
        """Counts processor time, so that a loaded machine shows no false hangs."""
        worked, started = self.processor_seconds(), time.monotonic()
        while not select.select([self.process.stdout], [], [], 0.5)[0]:
            if self.processor_seconds() - worked > seconds or time.monotonic() - started > IDLE_FACTOR * seconds:
                return False
        return True

    def ask(self, action, **request):
        if not self.process:
            self.log = tempfile.TemporaryFile("w+", errors="replace")
            self.process = subprocess.Popen([self.program, str(self.isl_steps)], stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE, stderr=self.log, text=True)
        print(json.dumps({"do": action, **request}), file=self.process.stdin, flush=True)
        if not self.answers_within(self.patience + len(request.get("chains", ""))):
            self.stop()
            raise Fault(f"hang in {action}")
        if line := self.process.stdout.readline():
            return json.loads(line)
        self.log.seek(0)
        trace = self.log.read()[:3000]
        self.stop()
        if "error: isl has worked for more than" in trace:
            raise Fault("over the limit on isl's time")
        raise Fault(f"crash in {action}", trace)
