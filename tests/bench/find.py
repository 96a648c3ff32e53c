#!/usr/bin/env python3
"""Measure searches over many stored traces, against a shell loop of trace_processor_shell.

The given files are uploaded in turn until there are enough. Each search is timed as soon as the
uploads are over, and the first again as soon as the server has been restarted. The loop groups
each file's slices by name, one process on each core; with --sample it does only so many files, and
its time is scaled up.
"""
import itertools
import json
import os
import subprocess
import tempfile
import time
import urllib.parse
from pathlib import Path

from harness import MB, Store, options_parser, peak_mib, request

GROUPING = "SELECT name, count(*), sum(dur), max(dur) FROM slice WHERE dur >= 0 GROUP BY name"
MODELS = 8


def loop_seconds(files, sample):
    paths = "\0".join(map(str, files[:sample]))
    cores = len(os.sched_getaffinity(0))
    started = time.monotonic()
    subprocess.run(["xargs", "-0", "-n1", f"-P{cores}", "trace_processor_shell", "-Q", GROUPING],
                   input=paths.encode(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                   check=True)
    return (time.monotonic() - started) * len(files) / len(files[:sample])


def search(url, title, loop, **parameters):
    started = time.monotonic()
    with request(f"{url}/v1/find?{urllib.parse.urlencode(parameters)}") as body:
        reply = json.load(body)
    seconds = time.monotonic() - started
    print(f"{title:48}{seconds:8.3f} s{loop / seconds:8.0f} times as fast", flush=True)
    return reply


def main():
    parser = options_parser(__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--name", required=True, help="of the slices to find")
    parser.add_argument("--traces", type=int, default=1000)
    parser.add_argument("--sample", type=int)
    options = parser.parse_args()
    files = list(itertools.islice(itertools.cycle(options.files), options.traces))
    bodies = {file: file.read_bytes() for file in options.files}
    loop = loop_seconds(files, options.sample)
    print(f"{len(files)} traces, {sum(len(bodies[file]) for file in files) / MB:.0f} MB")
    print(f"{'the loop':48}{loop:8.1f} s")

    with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as folder:
        store = Store(options.build, Path(folder))
        with store.serve() as (url, pid):
            for index, file in enumerate(files):
                query = f"source=device{index}&label=model={index % MODELS}"
                request(f"{url}/v1/traces?{query}", bodies[file]).close()
            hits = search(url, "the ten longest", loop, name=options.name, limit=10)["hits"]
            if len(hits) < 10:
                parser.error("fewer than ten slices have that name")
            search(url, "every slice, by name", loop, group_by="name")
            search(url, "the name by a label, with over=16ms", loop, name=options.name,
                   group_by="label:model", over="16ms")
            search(url, "the name by an argument, which scans", loop, name=options.name,
                   group_by="arg:id")
            print(f"the server's peak memory: {peak_mib(pid):.0f} MiB")
        with store.serve() as (url, _):
            search(url, "the ten longest, straight after a restart", loop, name=options.name,
                   limit=10)
            search(url, "and again", loop, name=options.name, limit=10)


if __name__ == "__main__":
    main()
