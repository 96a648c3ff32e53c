#!/usr/bin/env python3
"""Ask Perfetto's trace processor whether SERVED shows what ORIGINAL shows.

Both files are loaded by trace_processor_shell (v58 or later, on PATH) and
their tables are compared without row ids. Exit 0: same. 1: different, with
examples. 2: ORIGINAL does not load, or there is no trace_processor_shell.
"""
import argparse
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict

SEP = "\x1f"
FOREVER = 1 << 63

# Perfetto numbers the CPUs of each further machine from a multiple of 4096.
TABLES = {
    "machine": "id, name FROM machine",
    "format": "trace_type FROM __intrinsic_trace_file",
    "process": "upid, machine_id, pid, name FROM process",
    "thread": "utid, machine_id, tid, name, upid FROM thread",
    "track": "id, machine_id, name, parent_id, type, extract_arg(dimension_arg_set_id, 'utid'),"
             " extract_arg(dimension_arg_set_id, 'upid'),"
             " extract_arg(dimension_arg_set_id, 'cpu') FROM track",
    "metadata": "name FROM metadata WHERE name NOT IN"
                " ('trace_size_bytes', 'trace_type', 'trace_time_clock_id', 'trace_uuid')",
    "args": "arg_set_id, key, coalesce(string_value, int_value, real_value) FROM args",
    "callsite": "c.id, c.parent_id, f.name, f.rel_pc, m.name FROM stack_profile_callsite c"
                " JOIN stack_profile_frame f ON f.id = c.frame_id"
                " LEFT JOIN stack_profile_mapping m ON m.id = f.mapping ORDER BY c.depth",
    "slice": "id, ts, dur, track_id, name, category, depth, arg_set_id, thread_ts, thread_dur"
             " FROM slice",
    "counter": "ts, track_id, value FROM counter ORDER BY ts, id",
    "state": "ts, dur, track_id, value FROM state",
    "flow": "slice_out, slice_in FROM flow",
    "sched": "ts, dur, utid, cpu % 4096, end_state, priority FROM sched",
    "ftrace": "ts, utid, cpu % 4096, name, arg_set_id FROM ftrace_event",
    "log": "ts, utid, prio, tag, msg FROM android_logs",
    "sample": "s.ts, t.utid, s.callsite_id FROM stack_sample s"
              " LEFT JOIN stack_sample_task_context t ON t.id = s.task_context_id",
    "allocation": "ts, upid, callsite_id, count, size FROM heap_profile_allocation",
    "loss": "name, sum(value) FROM stats WHERE value > 0 AND (severity IN ('error', 'data_loss')"
            " OR name IN ('interned_data_tokenizer_errors', 'track_event_parser_errors',"
            " 'track_hierarchy_missing_uuid') OR name GLOB '*_skipped_*_invalid') GROUP BY name",
}
# Row counts of every other table stand in for payloads this tool does not open.
UNCOUNTED = re.compile(r"_(args|clock_snapshot|machine|metadata|stats|trace_\w+|track|slice"
                       r"|profiler_\w*(session|context))$|experimental_proto")
# Tracks whose open slices and last values a window must carry in from outside.
CARRIED = re.compile(r"track_event|legacy_async|atrace|thread_execution|cpu_frequency|cpu_idle")
# Between formats times may differ this much: Perfetto reads JSON times as doubles.
SLACK_NS = 600
# Args that hold a row id or an absolute time, or say how the data was encoded, not what it means.
ENCODING_ARG = re.compile(r"(last_begin_ts|utid|upid|ucpu|_iid|callsite_id|track_id|sequence_id)$")


class LoadError(Exception):
    pass


def query(path, statements):
    """Rows of each statement, as lists of strings; NULL is the empty string."""
    sql = []
    for index, statement in enumerate(statements):
        names = [f"c{n}" for n in range(column_count(statement))]
        row = " || char(31) || ".join(f"replace(ifnull({c}, ''), char(31), ' ')" for c in names)
        sql.append(f"WITH r({', '.join(names)}) AS (SELECT {statement})"
                   f" SELECT '{index}:' || hex({row}) AS r FROM r;")
    done = subprocess.run(["trace_processor_shell", "query", "--full-sort", "-f", "-", path],
                          input="\n".join(sql), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise LoadError(done.stderr.strip().splitlines()[-1][:200] if done.stderr else "crashed")
    results = [[] for _ in statements]
    for index, text in re.findall(r'^"(\d+):([0-9A-F]*)"$', done.stdout, re.M):
        results[int(index)].append(bytes.fromhex(text).decode(errors="replace").split(SEP))
    return results


def column_count(statement):
    return re.sub(r"\([^()]*\)", "", statement.split(" FROM ")[0]).count(",") + 1


def plain_value(text):
    """One spelling for 1, 1.0 and 0x1."""
    try:
        return f"{float(int(text, 16) % (1 << 64) if text.startswith('0x') else text):.12g}"
    except ValueError:
        return text


def load(path, options, is_original):
    """Returns ({kind: [(machine, ts, dur, details)]}, losses, row counts, machine names)."""
    loose = options.covers is not None
    *results, names = query(path, [*TABLES.values(), "name FROM perfetto_tables"])
    raw = dict(zip(TABLES, results))
    machine = defaultdict(str, raw["machine"])
    if loose and is_original and ["json"] in raw["format"]:
        raw["flow"] = []  # Perfetto binds JSON flows wrongly
    thread_names = {} if raw["sched"] else {u: name for u, _, _, name, _ in raw["thread"]}
    process = {u: (machine[m], f"{pid}:{name}") for u, m, pid, name in raw["process"]}
    thread = {u: (machine[m], f"{process.get(p, ('', ''))[1]}/{tid}:{name}")
              for u, m, tid, name, p in raw["thread"]}
    if options.window:  # a thread may be renamed after the window ends
        process = {u: (machine[m], pid) for u, m, pid, _ in raw["process"]}
        thread = {u: (machine[m], tid) for u, m, tid, _, _ in raw["thread"]}
    nobody = (None, "")  # a row of no thread belongs to no machine that we can name
    tracks = {row[0]: row[1:] for row in raw["track"]}

    def track(track_id):
        m, name, parent, kind, utid, upid, cpu = tracks[track_id]
        owner = thread.get(utid) or process.get(upid) or nobody
        above = track(parent)[1] if parent else ""
        label = f"{owner[1]}|{above}|{name}|{cpu}|{kind if options.window else ''}"
        return machine[m], "" if loose else label

    where = {track_id: track(track_id) for track_id in tracks}
    arg_lists = defaultdict(list)
    for set_id, key, value in raw["args"]:
        if not ENCODING_ARG.search(key):
            arg_lists[set_id].append((key, value))
    args = defaultdict(tuple, {k: tuple(sorted(v)) for k, v in arg_lists.items()})
    stack = {"": ()}
    for callsite, parent, *frame in raw["callsite"]:
        stack[callsite] = stack[parent] + (tuple(frame),)

    rows = defaultdict(list)

    def add(kind, owner, ts, dur, *details):
        rows[kind].append((owner[0], int(ts), int(dur), (owner[1], *details)))

    slices = {}
    for slice_id, ts, dur, track_id, name, category, depth, set_id, *cpu_time in raw["slice"]:
        slices[slice_id] = (where[track_id], int(ts), name)
        if loose:
            add("slice", where[track_id], ts, dur, name.replace("[No name]", ""))
            _, _, _, kind, utid, _, _ = tracks[track_id]
            on_thread = kind in ("thread_execution", "thread_track_event") or not is_original
            if on_thread and thread_names.get(utid):
                add("thread of a slice", where[track_id], ts, 0, thread_names[utid])
            for key, value in args[set_id]:
                prefix, _, rest = key.partition(".")
                if prefix in ("args", "debug"):
                    key = re.sub(r"[\W_]", "", rest)
                    add("arg", where[track_id], ts, 0, key, plain_value(value))
        else:
            add("slice", where[track_id], ts, dur, name, category, depth, args[set_id], *cpu_time)
    for source, target in raw["flow"]:
        (owner, ts, name), (_, end, other) = slices[source], slices[target]
        add("flow", owner, min(ts, end), abs(end - ts), *sorted([name, other]))
    for ts, track_id, value in raw["counter"]:
        add("counter", where[track_id], ts, 0, plain_value(value) if loose else value)
    for ts, dur, track_id, value in raw["state"]:
        add("state", where[track_id], ts, dur, value)
    for ts, dur, utid, *details in raw["sched"]:
        add("sched", (thread[utid][0], "") if loose else thread[utid], ts, dur, *details)
    if not loose:
        for ts, utid, cpu, name, set_id in raw["ftrace"]:
            add("ftrace", thread[utid], ts, 0, cpu, name, args[set_id])
        for ts, utid, *details in raw["log"]:
            add("log", thread.get(utid, nobody), ts, 0, *details)
        for ts, utid, callsite in raw["sample"]:
            add("sample", thread.get(utid, nobody), ts, 0, stack.get(callsite))
        for ts, upid, callsite, *details in raw["allocation"]:
            add("allocation", process[upid], ts, 0, stack.get(callsite), *details)

    counts = {}
    if is_whole(options):
        others = [name for name, in names if not UNCOUNTED.search(name)]
        totals = query(path, [f"count(*) FROM {name}" for name in others])
        counts = {name: int(total[0][0]) for name, total in zip(others, totals)}
        counts.update(Counter(f"metadata {name}" for name, in raw["metadata"]))
    return rows, {name: int(value) for name, value in raw["loss"]}, counts, {*machine.values()}


def is_whole(options):
    return options.covers is None and not options.window and not options.machine


def first_time(rows):
    return min((ts for kind in rows.values() for _, ts, _, _ in kind), default=0)


def bag(rows, shift=0):
    return Counter((ts - shift, dur, details) for _, ts, dur, details in rows)


def describe(kind, label, rows, total):
    first = min(rows, key=lambda row: row[0])
    return f"{kind}: {rows.total()} {label} (of {total}), such as {str(first)[:400]}"


def differences(kind, expected, found):
    sides = (("missing", expected - found), ("not in the original", found - expected))
    return [describe(kind, label, rows, expected.total()) for label, rows in sides if rows]


def in_window(kind, rows, start, end):
    """The rows that a download of [start, end) must show."""
    inside, crossing, latest = [], [], {}
    for machine, ts, dur, details in rows:
        stop = FOREVER if dur < 0 else ts + dur
        carried = kind == "sched" or CARRIED.search(details[0]) and "binder" not in details
        if start <= ts and stop < end:
            inside.append((machine, ts, dur, details))
        elif kind == "counter" and ts < start and carried:
            latest[details[0]] = (machine, ts, dur, details)
        elif kind != "flow" and ts < end and stop > start and carried:
            # The task running when the window closes need not show its end.
            cut = kind == "sched" and stop >= end
            crossing.append((machine, ts, -1, details[:2]) if cut else (machine, ts, dur, details))
    return inside + crossing + list(latest.values())


def uncovered(original, served, allowed_percent):
    """Matches rows by content and nearby time, after one constant shift."""
    def earliest(rows):
        return {details: ts for _, ts, _, details in sorted(rows, key=lambda row: -row[1])}

    old, new = (earliest(rows.get("slice") or rows.get("sched", [])) for rows in (original, served))
    gaps = sorted(new[key] - old[key] for key in old if key in new)
    shift = gaps[len(gaps) // 2] if gaps else 0
    faults = []
    for kind, rows in original.items():
        spare = defaultdict(list)
        for _, ts, dur, details in served.get(kind, []):
            spare[(ts - shift) // SLACK_NS, details].append(dur)
        missing = Counter()
        for _, ts, dur, details in sorted(rows, key=lambda row: row[1]):
            nearby = (spare[ts // SLACK_NS + step, details] for step in (-1, 0, 1))
            match = next(((durs, other) for durs in nearby for other in durs
                          if abs(other - dur) <= SLACK_NS and (other < 0) == (dur < 0)), None)
            if match:
                match[0].remove(match[1])
            else:
                missing[ts, dur, details] += 1
        if missing.total() * 100 > allowed_percent * len(rows):
            faults.append(describe(kind, "missing", missing, len(rows)))
    return faults


def compare(old, new, options):
    """The differences between two results of load(), as sentences."""
    (original, old_losses, old_counts, _), (served, new_losses, new_counts, machines) = old, new
    if options.machine and options.machine not in machines:
        return [f"the served trace has no machine named {options.machine}"]
    if options.covers is not None:
        return uncovered(original, served, options.covers)

    shift = 0
    if options.machine:
        served = {kind: [row for row in rows if row[0] == options.machine]
                  for kind, rows in served.items()}
        original = {kind: [row for row in rows if row[0] is not None]
                    for kind, rows in original.items()}
        shift = first_time(served) - first_time(original)

    faults = []
    for kind in sorted({*original, *served}):
        expected, found = original.get(kind, []), served.get(kind, [])
        if options.window:
            start, end = options.window
            outside = sum(ts >= end or 0 <= dur < start - ts for _, ts, dur, _ in found)
            if kind == "slice" and outside > 20 + len(found) // 50:
                faults.append(f"slice: {outside} lie wholly outside the window")
            expected, found = (in_window(kind, rows, *options.window) for rows in (expected, found))
        faults += differences(kind, bag(expected), bag(found, shift))
    faults += [f"{name}: {count} rows became {new_counts.get(name, 0)}"
               for name, count in old_counts.items() if new_counts.get(name) != count]
    if is_whole(options):
        faults += [f"stat {name}: {old_losses.get(name, 0)} became {value}"
                   for name, value in new_losses.items() if value > old_losses.get(name, 0)]
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("original")
    parser.add_argument("served")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--window", nargs=2, type=int, metavar=("FROM_NS", "TO_NS"),
                      help="SERVED is a cut: within it, both must show the same")
    mode.add_argument("--machine", metavar="NAME",
                      help="SERVED is a merge: compare this machine, up to one constant shift")
    mode.add_argument("--covers", type=float, metavar="PERCENT",
                      help="the formats differ: SERVED may hold more, and may lack at most PERCENT"
                           " of the slices, their threads and arguments, flows, counter values"
                           " and sched rows; it must keep times to within 600 ns")
    options = parser.parse_args()
    if not shutil.which("trace_processor_shell"):
        print("no trace_processor_shell on PATH")
        sys.exit(2)
    try:
        original = load(options.original, options, True)
    except LoadError as error:
        print(f"the original does not load: {error}")
        sys.exit(2)
    try:
        faults = compare(original, load(options.served, options, False), options)
    except LoadError as error:
        faults = [f"the served trace does not load: {error}"]
    print("\n".join(faults) or "same")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
