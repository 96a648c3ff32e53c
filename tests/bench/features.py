#!/usr/bin/env python3
"""Time each way in, each format and each kind of read, on any trace files.

Each step gets a newly started server, whose CPU time and peak memory are given beside the rate.
Reads are of the trace as it was uploaded. The JSON and text that are uploaded are the trace's own
downloads. The files go in a temporary folder ($TMPDIR), which needs room for those.
"""
import shutil
import socket
import tempfile
import urllib.request
from pathlib import Path

from harness import Store, connect, download, options_parser, push, request, run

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


def show(name, cost):
    print(f"  {name:18}{cost}", flush=True)


def time_reads(store):
    trace, = store.traces()
    start, end = int(trace["start_ns"] or 0), int(trace["end_ns"] or 0)
    middle = (start + end) // 2
    queries = {name: f"format={name}" for name in FORMATS}
    queries["window of 1%"] = f"from={middle}&to={middle + (end - start) // 100 + 1}"
    queries["filter"] = "name=*1*"
    for name, query in queries.items():
        path = f"/v1/traces/{trace['id']}/download?{query}"
        show(name, store.measure(lambda url, path=path: download(url + path)))
    show("listing", store.measure(lambda url: download(f"{url}/v1/traces")))


def time_inputs(build, store, trace, folder):
    path, files = store.read_path(), {"gzip": folder / "trace.gz"}
    shutil.copyfile(trace, folder / "trace")
    run("gzip", "-1", folder / "trace")
    for name in "json", "systrace":
        files[name] = folder / name
        with store.serve() as (url, _), files[name].open("wb") as file:
            shutil.copyfileobj(request(f"{url}{path}?format={name}"), file)
    for name, file in files.items():
        other = Store(build, folder / f"{name}-data")
        show(f"push of {name}", other.measure(lambda url, file=file: push(build, url, file)))


def time_all(options, trace, folder):
    build, store = options.build, Store(options.build, folder / "data")
    if options.copies > 1:
        show(f"push of {options.copies}",
             store.measure(lambda url: push(build, url, trace, options.copies)))
        return
    show("push", store.measure(lambda url: push(build, url, trace)))
    time_reads(store)
    if not options.no_inputs:
        time_inputs(build, store, trace, folder)
    show("HTTP POST", store.measure(lambda url: post(url, trace)))
    show("merge of two", store.measure(lambda url: download(f"{url}/v1/merge")))
    show("bare TCP", store.measure(lambda url: send_bare(url, trace)))


def main():
    parser = options_parser(__doc__)
    parser.add_argument("--copies", type=int, default=1,
                        help="only push so many copies side by side")
    parser.add_argument("--no-inputs", action="store_true", help="skip gzip, JSON and text uploads")
    parser.add_argument("traces", type=Path, nargs="+")
    options = parser.parse_args()
    for trace in options.traces:
        print(trace.name)
        with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as folder:
            time_all(options, trace, Path(folder))


if __name__ == "__main__":
    main()
