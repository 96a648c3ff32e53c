#!/usr/bin/env python3
"""Run the commands of the two jobs in docs/find.md as they are written, and check what they find.

The straggler is planted among generated ranks. The frames are those of --android, a recording of
the app Now in Android, and are counted by Perfetto too; without it that job is left out. Exit 77:
skipped, for want of trace_processor_shell.
"""
import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from in_perfetto import SKIPPED, serve, sql

ROOT = Path(__file__).resolve().parents[2]
RANKS = 256
STRAGGLER = 137
STEPS = 6
KERNELS = 10
HOUR_NS = 3600 * 10**9


def commands_under(heading):
    section = (ROOT / "docs/find.md").read_text().split(f"\n## {heading}")[1].split("\n## ")[0]
    return re.findall(r"^    (tracewell .*)", section, re.MULTILINE)


def shell(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def rows_of(command):
    return [re.split(r"\s{2,}", line) for line in shell(command).splitlines()[1:]]


def expect(what, actual, expected):
    print(f"{what}: {actual}")
    if actual != expected:
        sys.exit(f"but it should be {expected}")


def write_profiles(folder):
    """In each step every rank computes, and then waits in a collective for the slowest."""
    noise = random.Random(1)
    events = [[] for _ in range(RANKS)]

    def add(rank, name, start_us, end_us):
        events[rank].append({"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7,
                             "ts": start_us, "dur": end_us - start_us})
        return end_us

    step_start_us = 1_700_000_000_000_000
    for _ in range(STEPS):
        ready_us = [step_start_us] * RANKS
        for rank in range(RANKS):
            for kernel in range(KERNELS):
                length_us = noise.randint(900, 1100) * (115 if rank == STRAGGLER else 100) // 100
                ready_us[rank] = add(rank, f"gemm_{kernel}", ready_us[rank],
                                     ready_us[rank] + length_us)
        step_start_us = max(ready_us) + 500
        for rank in range(RANKS):
            add(rank, "ncclDevKernel_AllReduce_Sum_f32", ready_us[rank], step_start_us)
    folder.mkdir()
    for rank in range(RANKS):
        profile = {"distributedInfo": {"rank": rank}, "traceEvents": events[rank]}
        (folder / f"host{noise.getrandbits(32):x}.json").write_text(json.dumps(profile))


def find_straggler():
    push, computing, waiting, get = commands_under("Which rank")
    write_profiles(Path("profiles"))
    shell(push)
    expect("computes longest", rows_of(computing)[0][0], str(STRAGGLER))
    expect("waits least", rows_of(waiting)[0][0], str(STRAGGLER))
    shell(get)
    machines = sql("step.pftrace", """
        SELECT DISTINCT machine.name FROM slice JOIN track ON track.id = track_id
        JOIN machine ON machine.id = track.machine_id WHERE slice.name GLOB 'nccl*' ORDER BY 1""")
    expect("the ranks in the window", machines, [["0"], [str(STRAGGLER)]])


def count_janks(recording):
    by_source, by_cause, worst, by_build = commands_under("Which devices")
    trace = json.loads(shell(f"tracewell push --json --source pixel-7 - < '{recording}'"))
    last_night = time.time_ns() - 6 * HOUR_NS - int(trace["start_ns"])
    shell(f"tracewell edit {trace['id']} --wall-offset {last_night}")
    janks = "FROM actual_frame_timeline_slice WHERE jank_type != 'None' AND dur >= 0"
    [[count, longest]] = sql(recording, f"SELECT count(*), max(dur) {janks}")
    expect("janky frames", rows_of(by_source)[0][:2], ["pixel-7", count])
    groups = json.loads(shell(f"{by_cause} --json"))["groups"]
    causes = sorted([*(value or "[NULL]" for value in group["key"].values()), str(group["count"])]
                    for group in groups)
    expect("by cause", causes,
           sorted(sql(recording, f"SELECT jank_type, layer_name, count(*) {janks} GROUP BY 1, 2")))
    expect("the worst in its window", sql(rows_of(worst)[0][-1], f"SELECT max(dur) {janks}"),
           [[longest]])
    expect("frames of the app", rows_of(by_build)[0][2], sql(recording, """
        SELECT count(*) FROM actual_frame_timeline_slice
        WHERE layer_name GLOB '*nowinandroid*' AND dur >= 0""")[0][0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--android", type=lambda text: Path(text).resolve(), metavar="FILE")
    options = parser.parse_args()
    if not shutil.which("trace_processor_shell"):
        return SKIPPED
    programs = options.programs.resolve()
    with tempfile.TemporaryDirectory(prefix="tracewell-guide-") as folder, \
            serve(programs, Path(folder, "data")) as url:
        os.chdir(folder)
        os.environ.update(PATH=f"{programs}:{os.environ['PATH']}", TRACEWELL_SERVER=url,
                          HOME=folder, XDG_STATE_HOME=folder)
        find_straggler()
        if options.android:
            count_janks(options.android)
    return 0


if __name__ == "__main__":
    sys.exit(main())
