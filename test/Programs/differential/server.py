"""Talks to chain-server."""

import json
import select
import subprocess
import tempfile


class Fault(Exception):
    """Something the product got wrong. Shrinking keeps the `kind`."""

    def __init__(self, kind, detail=""):
        super().__init__(f"{kind}: {detail}" if detail else kind)
        self.kind = kind
        self.target = self.run = None  # where wrong values showed


class Server:
    def __init__(self, program, patience):
        self.program, self.patience = program, patience
        self.process = None
        self.loaded = set()  # the chains that the running process holds

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.log.close()
        self.process, self.loaded = None, set()

    def ask(self, action, **request):
        if not self.process:
            self.log = tempfile.TemporaryFile("w+", errors="replace")
            self.process = subprocess.Popen(
                [self.program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log, text=True)
        print(json.dumps({"do": action, **request}), file=self.process.stdin, flush=True)
        seconds = self.patience * len(request.get("chains", "1"))
        if not select.select([self.process.stdout], [], [], seconds)[0]:
            self.stop()
            raise Fault(f"hang in {action}")
        if line := self.process.stdout.readline():
            return json.loads(line)
        self.log.seek(0)
        trace = self.log.read()[:3000]
        self.stop()
        raise Fault(f"crash in {action}", trace)
