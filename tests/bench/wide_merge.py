#!/usr/bin/env python3
"""Measure a merge of many traces: its first byte, its rate, and the server's peak memory.

The given files are uploaded in turn until there are enough, and a newly started server merges them.
"""
import argparse
import itertools
import tempfile
import time
import urllib.request
from pathlib import Path

from large_trace import MB, measure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--traces", type=int, default=1000)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    options = parser.parse_args()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def upload(url):
        bodies = itertools.cycle([file.read_bytes() for file in options.files])
        size = 0
        for index, body in zip(range(options.traces), bodies):
            direct.open(f"{url}/v1/traces?source=device{index}", body).close()
            size += len(body)
        return size

    def merge(url):
        started, room = time.monotonic(), bytearray(MB)
        with direct.open(f"{url}/v1/merge?align=start") as body:
            size = len(body.read(1))
            print(f"first byte after {time.monotonic() - started:.3f} s")
            return size + sum(iter(lambda: body.readinto(room), 0))

    with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as data:
        measure("upload", options.build, data, upload)
        measure("merge", options.build, data, merge)


if __name__ == "__main__":
    main()
