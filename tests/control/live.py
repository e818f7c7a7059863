"""A real detector on a pipe, fed point by point."""

import json
import random

from tests.conftest import records, run_streamer, wait_until

START = 1_767_225_600


class Live:
    def __init__(self, start_streamer, folder, *options, hosts=("web-1", "web-2", "db-1")):
        self.state, self.output, self.errors = folder / "state", folder / "scores.jsonl", folder / "log"
        self.hosts, self.step, self.written = hosts, 0, 0
        self._noise = random.Random(0)
        self._command = ("run", "--key", "host", "--state", self.state, "--to", self.output, *options)
        self._start_streamer = start_streamer
        self.start()

    def start(self):
        with self.errors.open("w") as stderr:  # Every point is recent enough to page.
            self.process = self._start_streamer(
                *self._command, stderr=stderr, env={"STREAMER_NOTIFY_MAX_AGE_SECONDS": "1e10"}
            )

    def feed(self, steps, dropped=(), **levels):
        """A point a minute from each host, near 50 unless a level is given. Returns the records by host."""
        for _ in range(steps):
            self.step += 1
            for host in self.hosts:
                cpu = self._noise.gauss(levels.get(host.replace("-", ""), 50), 1)
                point = {"time": START + 60 * self.step, "host": host, "cpu": cpu}
                self.process.stdin.write(json.dumps(point).encode() + b"\n")
        self.process.stdin.flush()
        before, self.written = self.written, self.written + steps * (len(self.hosts) - len(dropped))
        wait_until(
            lambda: (
                self.process.poll() is not None
                or (self.output.exists() and self.output.read_text().count("\n") >= self.written)
            )
        )
        assert self.process.poll() is None, self.errors.read_text()
        fresh = records(self.output.read_text())[before:]
        return {host: [record for record in fresh if record["key"] == host] for host in self.hosts}

    def says(self, text, times=1):
        wait_until(lambda: self.errors.read_text().count(text) >= times)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def models(self, *arguments, **options):
        return run_streamer("models", *arguments, "--state", self.state, **options)


def news(records):
    return [record.get("cause", record["alert"]) for record in records if "alert" in record]
