#!/usr/bin/env python3
"""Measure a merge of many traces: its first byte, its rate, and the server's peak memory.

The given files are uploaded in turn until there are enough. A newly started server merges them,
before and after compaction.
"""
import itertools
import tempfile
import time
from pathlib import Path

from harness import Store, drain, options_parser, request


def merge(url):
    started = time.monotonic()
    with request(f"{url}/v1/merge?align=start") as body:
        size = len(body.read(1))
        print(f"first byte after {time.monotonic() - started:.3f} s")
        return size + drain(body)


def main():
    parser = options_parser(__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--traces", type=int, default=1000)
    options = parser.parse_args()

    def upload(url):
        bodies = itertools.cycle([file.read_bytes() for file in options.files])
        size = 0
        for index, body in zip(range(options.traces), bodies):
            request(f"{url}/v1/traces?source=device{index}", body).close()
            size += len(body)
        return size

    with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as data:
        store = Store(options.build, Path(data))
        print("upload   ", store.measure(upload), flush=True)
        print("merge    ", store.measure(merge), flush=True)
        store.compact()
        print("compacted", store.measure(merge))


if __name__ == "__main__":
    main()
