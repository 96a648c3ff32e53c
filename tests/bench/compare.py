#!/usr/bin/env python3
"""Compare Tracewell with zstd, xz and Perfetto on any trace files, all in one run.

Each file goes to a new server. Its stored size is the growth of the whole data directory, before
and after `tracewelld compact`; zstd and xz get the inflated trace. Downloads are timed after
compaction. Perfetto's rows need trace_processor_shell on PATH.
"""
import gzip
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

from harness import Store, connect, download, options_parser, push, run

PERFETTO = shutil.which("trace_processor_shell")
TRACE_PACKET_TAG = 0x0A
DEFLATE_BUNDLE_TAG = b"\x92\x03"
TRICKLE_PIECES = 50
TRICKLE_PAUSE_MS = 60


def read_sized(data, at):
    """The bytes that follow a varint of their size, and where they end."""
    size = shift = 0
    while data[at] & 0x80:
        size |= (data[at] & 0x7F) << shift
        shift, at = shift + 7, at + 1
    end = at + 1 + (size | data[at] << shift)
    return data[at + 1:end], end


def inflate(trace, out):
    """Undoes gzip, and the deflated bundles of packets that some recorders write."""
    data = trace.read_bytes()
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    at = 0
    with out.open("wb") as file:
        while at + 1 < len(data) and data[at] == TRACE_PACKET_TAG:
            packet, end = read_sized(data, at + 1)
            is_bundle = packet.startswith(DEFLATE_BUNDLE_TAG)
            file.write(zlib.decompress(read_sized(packet, 2)[0]) if is_bundle else data[at:end])
            at = end
        file.write(data[at:])


def compressed_size(tool, level, path):
    return len(subprocess.run([tool, level, "-c", path], stdout=subprocess.PIPE, check=True).stdout)


def empty_store(build, data):
    """Returns a new store and its size."""
    store = Store(build, data)
    store.traces()
    store.compact()
    return store, store.size()


def trickled_size(build, trace, data):
    store, empty = empty_store(build, data)
    piece_bytes = trace.stat().st_size // TRICKLE_PIECES + 1
    with store.serve("--checkpoint-interval", f"{TRICKLE_PAUSE_MS // 3}ms") as (url, _):
        with connect(url) as link, trace.open("rb") as file:
            while piece := file.read(piece_bytes):
                link.sendall(piece)
                time.sleep(TRICKLE_PAUSE_MS / 1000)
            link.shutdown(socket.SHUT_WR)
            link.makefile().readline()
    store.compact()
    return store.size() - empty


def show(name, figure, unit, remark=""):
    number = f"{figure:,}" if isinstance(figure, int) else f"{figure:.2f}"
    print(f"  {name:24}{number:>14} {unit:4}{remark}".rstrip(), flush=True)


def perfetto(name, *arguments):
    cost = run(PERFETTO, *arguments) if PERFETTO else None
    if cost:
        show(f"Perfetto, {name}", cost.seconds, "s", f"{cost.peak_mib:.0f} MiB")
    return cost


def show_speed(name, ours, theirs):
    ratios = (f"; {theirs.seconds / ours.seconds:.1f} times as fast, in"
              f" {ours.peak_mib / theirs.peak_mib:.2f} of the memory" if theirs else "")
    show(name, ours.seconds, "s", f"{ours.peak_mib:.0f} MiB{ratios}")


def compare_downloads(store, trace, load):
    path = store.read_path()
    show_speed("download", store.measure(lambda url: download(url + path)), load)
    convert = perfetto("convert json", "convert", "json", trace, os.devnull)
    show_speed("JSON export", store.measure(lambda url: download(f"{url}{path}?format=json")),
               convert)


def compare_sizes(options, trace, store, empty, folder):
    """Returns the stored size as a share of zstd's."""
    plain = folder / "plain"
    inflate(trace, plain)
    zstd, xz = compressed_size("zstd", "-3", plain), compressed_size("xz", "-6", plain)
    show("inflated", plain.stat().st_size, "B")
    show("zstd -3", zstd, "B")
    show("xz -6", xz, "B", f"{xz / zstd:.3f} of zstd")
    size = store.size() - empty
    show("stored, as uploaded", size, "B", f"{size / zstd:.3f} of zstd")
    compaction = store.compact()
    size = store.size() - empty
    show("stored, compacted", size, "B", f"{size / zstd:.3f} of zstd, {size / xz:.3f} of xz")
    show("compaction's CPU time", compaction.cpu_seconds, "s")
    if options.trickle:
        trickled = trickled_size(options.build, trace, folder / "trickled")
        show("trickled, compacted", trickled, "B", f"{trickled / size:.3f} of its size at once")
    return size / zstd


def compare(options, trace, folder):
    print(trace.name)
    store, empty = empty_store(options.build, folder / "data")
    upload = store.measure(lambda url: push(options.build, url, trace))
    share = load = None
    if options.only in (None, "speeds", "upload"):
        load = perfetto("load", "query", trace, "SELECT 1")
        show_speed("upload", upload, load)
    if options.only in (None, "sizes"):
        share = compare_sizes(options, trace, store, empty, folder)
    if options.only in (None, "speeds"):
        store.compact()
        compare_downloads(store, trace, load)
    return share


def main():
    parser = options_parser(__doc__)
    parser.add_argument("--only", choices=("sizes", "speeds", "upload"))
    parser.add_argument("--trickle", action="store_true",
                        help=f"also send each file in {TRICKLE_PIECES} pieces, with checkpoints")
    parser.add_argument("traces", type=Path, nargs="+")
    options = parser.parse_args()
    shares = []
    for trace in options.traces:
        with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as folder:
            shares.append(compare(options, trace, Path(folder)))
    if all(shares):
        print(f"stored size, of zstd -3: geometric mean {statistics.geometric_mean(shares):.3f},"
              f" worst {max(shares):.3f}")


if __name__ == "__main__":
    main()
