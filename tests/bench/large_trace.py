#!/usr/bin/env python3
"""Measure one large trace: its upload, its download, and a window of 1% from its middle.

Each step gets a newly started server, whose CPU time and peak memory are given beside the rate.
The files go in a temporary folder ($TMPDIR), which needs room for about twice the trace.
"""
import argparse
import json
import os
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

MB = 10**6


def request(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)


def download(url):
    room = bytearray(MB)
    with request(url) as body:
        return sum(iter(lambda: body.readinto(room), 0))


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(name, build, data, step):
    """`step` takes the server's URL and returns the bytes that it moved."""
    command = [build / "bin/tracewelld", "--data", data, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            started = time.monotonic()
            size = step(url)
            seconds = time.monotonic() - started
            ticks = Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]
            cpu_seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            print(f"{name:8} {size / MB:9.1f} MB {seconds:7.2f} s {size / MB / seconds:7.1f} MB/s"
                  f" {cpu_seconds:7.2f} s of CPU {peak_mib(server.pid):6.0f} MiB", flush=True)
            return json.load(request(f"{url}/v1/traces"))["traces"][0]
        finally:
            server.terminate()


def run(build, trace, data):
    def push(url):
        subprocess.run([build / "bin/tracewell", "push", "--server", url, trace], check=True,
                       stdout=subprocess.DEVNULL)
        return trace.stat().st_size

    stored = measure("upload", build, data, push)
    path = f"/v1/traces/{stored['id']}/download"
    measure("download", build, data, lambda url: download(url + path))
    start, end = int(stored["start_ns"]), int(stored["end_ns"])
    middle = (start + end) // 2
    window = f"?from={middle}&to={middle + (end - start) // 100}"
    stored = measure("window", build, data, lambda url: download(url + path + window))
    print(f"stored   {stored['bytes_stored'] / MB:9.1f} MB for {stored['packets']} packets")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build",
                        help="a build with tests (default: build)")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--bytes", type=int, default=2000 * MB, help="of the generated trace")
    source.add_argument("--trace", type=Path, help="a file to use instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as folder:
        trace = options.trace or Path(folder, "generated.pftrace")
        if not options.trace:
            with trace.open("wb") as file:
                subprocess.run([options.build / "tests/generate-trace", str(options.bytes)],
                               stdout=file, check=True)
        run(options.build, trace, Path(folder, "data"))


if __name__ == "__main__":
    main()
