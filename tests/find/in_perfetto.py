#!/usr/bin/env python3
"""Check hits and groups against SQL on Perfetto's `slice` table, for each trace under the paths.

The name patterns come from each trace's own names. Every one is asked of a server with the usual
blocks and of one with tiny blocks, where most packets are late; and groups both by digest and by
scan. An imported file is judged by what Perfetto shows of its download, which keeps events that
Perfetto's own importer drops. Exit 0: all agree. 1: some do not, or there was no slice. 77:
skipped, for want of trace_processor_shell.
"""
import argparse
import csv
import fnmatch
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

SKIPPED = 77
HITS = 25
IMPORTED_SUFFIXES = {".json", ".txt", ".html", ".systrace", ".ctrace"}
OBJECTS_AND_SAMPLES = {"N", "O", "D", "P"}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def serve(programs, data, *flags):
    command = [programs / "tracewelld", "--data", data, "--listen", "127.0.0.1:0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def sql(trace, query):
    done = subprocess.run(["trace_processor_shell", "-Q", query, trace], capture_output=True,
                          text=True, check=True)
    return [row for row in csv.reader(done.stdout.splitlines()) if row][1:]


def find(url, **parameters):
    with DIRECT.open(f"{url}/v1/find?{urllib.parse.urlencode(parameters)}") as reply:
        return json.load(reply)


def slices_by_name(trace):
    slices = defaultdict(list)
    for name, time, duration in sql(
            trace, "SELECT hex(name), ts, dur FROM slice WHERE dur >= 0 AND name NOT NULL"):
        slices[bytes.fromhex(name).decode(errors="replace")].append((int(duration), int(time)))
    return slices


def choose_patterns(slices, count):
    """Everything, and whole names, beginnings and middles of the commonest names and of others."""
    names = sorted(slices, key=lambda name: (-len(slices[name]), name))
    rest = names[count // 2:]
    chosen = names[:count // 2] + random.Random(1).sample(rest, min(count // 2, len(rest)))
    patterns = {"*"}
    for index, name in enumerate(chosen):
        plain = re.sub(r"[^ -~]|[\[\]\\*!]", "?", name) or "*"
        patterns.add([plain, f"{plain[:5]}*", f"*{plain[2:7]}*"][index % 3])
    return sorted(patterns)


def faults_of(url, trace_id, pattern, expected):
    """`expected` has the duration and time of each matching slice, longest and then earliest."""
    hits = find(url, id=trace_id, name=pattern, limit=HITS)["hits"]
    if [(int(hit["dur"]), int(hit["ts"])) for hit in hits] != expected[:HITS]:
        yield "the hits differ"
    durations = [duration for duration, _ in reversed(expected)]
    for way, group_by in ("digest", "trace"), ("scan", "arg:no such argument"):
        groups = find(url, id=trace_id, name=pattern, group_by=group_by)["groups"]
        sums = [(group["count"], int(group["total"])) for group in groups]
        if sums != [(len(durations), sum(durations))] * bool(durations):
            yield f"by {way}, {sums} is not {len(durations), sum(durations)}"
        elif groups:
            for member, percent in ("median", 50), ("p90", 90), ("p99", 99), ("max", 100):
                exact = durations[-(-len(durations) * percent // 100) - 1]
                if abs(int(groups[0][member]) - exact) > exact / 100:
                    yield f"by {way}, the {member} is {groups[0][member]} and not {exact}"


def check(trace, servers, options, folder):
    """Returns how many patterns were asked, and how many faults there were."""
    ids = {}
    for url in servers.values():
        with DIRECT.open(f"{url}/v1/traces", trace.read_bytes()) as reply:
            ids[url] = json.load(reply)["id"]
    reference, unsought = trace, set()
    if IMPORTED_SUFFIXES.intersection(trace.suffixes):
        reference = folder / "download.pftrace"
        with DIRECT.open(f"{url}/v1/traces/{ids[url]}/download") as body:
            reference.write_bytes(body.read())
        with DIRECT.open(f"{url}/v1/traces/{ids[url]}/download?format=ndjson") as body:
            unsought = {event.get("name") for event in map(json.loads, body)
                        if event.get("phase") in OBJECTS_AND_SAMPLES}
    slices = {name: each for name, each in slices_by_name(reference).items()
              if name not in unsought}
    patterns = choose_patterns(slices, options.patterns) if slices else []
    faults = 0
    for pattern in patterns:
        names = fnmatch.filter(slices, pattern)
        expected = sorted((each for name in names for each in slices[name]),
                          key=lambda each: (-each[0], each[1]))
        for blocks, url in servers.items():
            for fault in faults_of(url, ids[url], pattern, expected):
                print(f"  {pattern!r} with {blocks} blocks: {fault}")
                faults += 1
    print(f"{trace.name}: {sum(map(len, slices.values()))} slices, {len(patterns)} patterns,"
          f" {faults} faults", flush=True)
    return len(patterns), faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    parser.add_argument("--programs", type=Path,
                        default=Path(__file__).resolve().parents[2] / "build/bin")
    parser.add_argument("--patterns", type=int, default=30, help="at most, for each trace")
    parser.add_argument("--tiny-blocks", default="4000", metavar="BYTES")
    options = parser.parse_args()
    if not shutil.which("trace_processor_shell"):
        return SKIPPED
    traces = [file for path in options.paths
              for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file()]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tracewell-find-")))
        servers = {blocks: stack.enter_context(serve(options.programs, folder / blocks, *flags))
                   for blocks, flags in [("usual", []),
                                         ("tiny", ["--block-bytes", options.tiny_blocks])]}
        results = [check(trace, servers, options, folder) for trace in traces]
    return int(not any(asked for asked, _ in results) or any(faults for _, faults in results))


if __name__ == "__main__":
    sys.exit(main())
