#!/usr/bin/env python3
"""Time each way in, each format and each kind of read, on any trace files.

Each step gets a newly started server, whose CPU time and peak memory are given beside the rate.
Reads are of the trace as it was uploaded. The JSON and text that are uploaded are the trace's own
downloads. The files go in a temporary folder ($TMPDIR), which needs room for those.
"""
import re
import shutil
import socket
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from harness import Store, connect, download, options_parser, push, request

FORMATS = ("pftrace", "json", "ndjson", "csv", "systrace")


def post(url, trace):
    with trace.open("rb") as file:
        size = trace.stat().st_size
        request(urllib.request.Request(f"{url}/v1/traces", file, {"Content-Length": size})).close()
    return size


def send_bare(url, trace):
    with connect(url) as link, trace.open("rb") as file:
        size = link.sendfile(file)
        link.shutdown(socket.SHUT_WR)
        link.makefile().readline()
    return size


def reads(store):
    """The path of each kind of read."""
    trace, = store.traces()
    start, end = int(trace["start_ns"] or 0), int(trace["end_ns"] or 0)
    middle = (start + end) // 2
    queries = {name: f"format={name}" for name in FORMATS}
    queries["window of 1%"] = f"from={middle}&to={middle + (end - start) // 100 + 1}"
    queries["filter"] = "name=*1*"
    paths = {name: f"/v1/traces/{trace['id']}/download?{query}" for name, query in queries.items()}
    return paths | {"listing": "/v1/traces"}


def convert(store, trace, name, file):
    if name == "gzip":
        with file.open("wb") as out:
            subprocess.run(["gzip", "-1", "-c", trace], stdout=out, check=True)
        return
    path = f"{store.read_path()}?format={name}"
    with store.serve() as (url, _), file.open("wb") as out:
        shutil.copyfileobj(request(url + path), out)


def time_all(options, trace, folder):
    def is_wanted(name):
        return name == "push" or re.search(options.steps, name)

    def time_step(name, store, step):
        if is_wanted(name):
            print(f"  {name:18}{store.measure(step)}", flush=True)

    build, store = options.build, Store(options.build, folder / "data")
    time_step("push", store, lambda url: push(build, url, trace, options.copies))
    if options.copies > 1:
        return
    for name, path in reads(store).items():
        time_step(name, store, lambda url, path=path: download(url + path))
    for name in "gzip", "json", "systrace":
        if is_wanted(f"push of {name}"):
            convert(store, trace, name, folder / "input")
            time_step(f"push of {name}", Store(build, folder / name),
                      lambda url: push(build, url, folder / "input"))
    time_step("HTTP POST", store, lambda url: post(url, trace))
    time_step("merge of two", store, lambda url: download(f"{url}/v1/merge"))
    time_step("bare TCP", store, lambda url: send_bare(url, trace))


def main():
    parser = options_parser(__doc__)
    parser.add_argument("--copies", type=int, default=1,
                        help="only push so many copies side by side")
    parser.add_argument("--steps", default="", metavar="REGEX",
                        help="take only these; the merge needs the POST")
    parser.add_argument("traces", type=Path, nargs="+")
    options = parser.parse_args()
    for trace in options.traces:
        print(trace.name)
        with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as folder:
            time_all(options, trace, Path(folder))


if __name__ == "__main__":
    main()
