"""What the benchmarks share: a server on a new data directory, its clients, and their costs."""
import argparse
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

MB = 10**6
IDLE_SECONDS = 0.1


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    size: int = 0  # the bytes that were moved

    def __str__(self):
        return (f"{self.size / MB:9.2f} MB {self.seconds:8.3f} s"
                f" {self.size / MB / self.seconds:7.1f} MB/s"
                f" {self.cpu_seconds:7.2f} s of CPU {self.peak_mib:5.0f} MiB")


def options_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build",
                        help="a build with tests (default: build)")
    return parser


def run(*command):
    started = time.monotonic()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            raise RuntimeError(f"{command[0]} failed: {log.read().decode(errors='replace')}")
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def generate(build, path, *arguments):
    with path.open("wb") as file:
        subprocess.run([build / "tests/generate-trace", *map(str, arguments)], stdout=file,
                       check=True)
    return path


def request(url, body=None):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body)


def connect(url):
    return socket.create_connection(("127.0.0.1", int(url.rsplit(":", 1)[1])))


def drain(body):
    room = bytearray(MB)
    return sum(iter(lambda: body.readinto(room), 0))


def download(url):
    with request(url) as body:
        return drain(body)


def push(build, url, trace, copies=1):
    """One command sends all copies, side by side, each as a source of its own."""
    with tempfile.TemporaryDirectory() as folder:
        links = [Path(folder, f"copy{index}") for index in range(copies)]
        for link in links:
            link.symlink_to(trace.resolve())
        run(build / "bin/tracewell", "push", "--server", url, "--source", "{stem}", *links)
    return copies * trace.stat().st_size


def cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid() names it on Linux


def await_idle(pid):
    """A new server first digests its traces for search."""
    before = -1
    while (now := cpu_seconds(pid)) - before > IDLE_SECONDS / 50:
        before = now
        time.sleep(IDLE_SECONDS)


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


class Store:
    """A data directory. Its servers do not compact by themselves."""

    def __init__(self, build, data):
        self.program, self.data = build / "bin/tracewelld", data

    @contextmanager
    def serve(self, *options):
        """Gives the server's URL and its process id."""
        command = [self.program, "--data", self.data, "--listen", "127.0.0.1:0",
                   "--compact-interval", "24h", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                              text=True) as server:
            try:
                yield server.stdout.readline().split()[-1], server.pid
            finally:
                server.terminate()

    def measure(self, step):
        """`step` takes a new server's URL and returns the bytes that it moved. The CPU time and
        the memory are the server's."""
        with self.serve() as (url, pid):
            await_idle(pid)
            started, cpu_before = time.monotonic(), cpu_seconds(pid)
            size = step(url)
            return Cost(time.monotonic() - started, cpu_seconds(pid) - cpu_before, peak_mib(pid),
                        size)

    def traces(self):
        with self.serve() as (url, _):
            return json.load(request(f"{url}/v1/traces"))["traces"]

    def read_path(self):
        """Of its one trace, or of the merge of all."""
        first, *others = self.traces()
        return "/v1/merge" if others else f"/v1/traces/{first['id']}/download"

    def compact(self):
        return run(self.program, "compact", "--data", self.data)

    def size(self):
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file())
