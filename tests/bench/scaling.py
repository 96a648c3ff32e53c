#!/usr/bin/env python3
"""Show how time and memory grow with ten times the data, sequences, tracks or merged traces.

The traces are generated. One with ten times the sequences or tracks has ten times the data too.
Downloads are timed after compaction, and each step gets a newly started server.
"""
import tempfile
from pathlib import Path

from harness import MB, Store, download, generate, options_parser, push

BYTES = 10 * MB
MERGED_TRACES = 10
MERGED_BYTES = 200_000


def shapes(scale):
    """The arguments of generate-trace, and how many copies are uploaded and merged."""
    return {"data": ((scale * BYTES,), 1),
            "sequences": ((scale * BYTES, scale * 1000), 1),
            "tracks": ((scale * BYTES, 16, scale * 20_000), 1),
            "merged traces": ((MERGED_BYTES,), scale * MERGED_TRACES)}


def run(build, arguments, copies):
    with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as folder:
        trace = generate(build, Path(folder, "trace"), *arguments)
        store = Store(build, Path(folder, "data"))
        costs = {"upload": store.measure(lambda url: push(build, url, trace, copies))}
        store.compact()
        for name in "pftrace", "json":
            path = f"{store.read_path()}?format={name}"
            costs[name] = store.measure(lambda url, path=path: download(url + path))
        return costs


def main():
    parser = options_parser(__doc__)
    parser.add_argument("--only", choices=shapes(1))
    options = parser.parse_args()
    for name in [options.only] if options.only else shapes(1):
        before, after = (run(options.build, *shapes(scale)[name]) for scale in (1, 10))
        for step, old in before.items():
            new = after[step]
            print(f"{name:14}{step:8}{old.seconds:7.2f} s to {new.seconds:6.2f} s:"
                  f"{new.seconds / old.seconds:5.1f} times,"
                  f"{new.cpu_seconds / old.cpu_seconds:5.1f} times the CPU,"
                  f"{old.peak_mib:5.0f} to {new.peak_mib:4.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
