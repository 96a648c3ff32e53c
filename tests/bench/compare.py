#!/usr/bin/env python3
"""Compare Tracewell with zstd, xz and Perfetto on any trace files, all in one run.

Each file goes to a new server. Its stored size is the growth of the whole data directory, before
and after `tracewelld compact`; zstd and xz get the inflated trace. Downloads are timed after
compaction. Perfetto's rows need trace_processor_shell on PATH.
"""
import argparse
import gzip
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
import zlib
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from large_trace import download, peak_mib

PERFETTO = shutil.which("trace_processor_shell")
TRACE_PACKET_TAG = 0x0A
DEFLATE_BUNDLE_TAG = b"\x92\x03"
TRICKLE_PIECES = 50
TRICKLE_PAUSE_MS = 60


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def run(*command):
    started = time.monotonic()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            raise RuntimeError(f"{command[0]} failed: {log.read().decode(errors='replace')}")
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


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


class Store:
    """A new data directory."""

    def __init__(self, build, data):
        self.program, self.data = build / "bin/tracewelld", data
        self.peak_mib = self.empty_bytes = 0
        with self.serve():
            pass
        self.compact()
        self.empty_bytes = self.growth()

    @contextmanager
    def serve(self, *options):
        command = [self.program, "--data", self.data, "--listen", "127.0.0.1:0", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                              text=True) as server:
            try:
                yield server.stdout.readline().split()[-1]
                self.peak_mib = max(self.peak_mib, peak_mib(server.pid))
            finally:
                server.terminate()

    def compact(self):
        return run(self.program, "compact", "--data", self.data)

    def growth(self):
        files = (path for path in self.data.rglob("*") if path.is_file())
        return sum(path.stat().st_size for path in files) - self.empty_bytes


def trickled_size(build, trace, data):
    store = Store(build, data)
    piece_bytes = trace.stat().st_size // TRICKLE_PIECES + 1
    with store.serve("--checkpoint-interval", f"{TRICKLE_PAUSE_MS // 3}ms") as url:
        address = ("127.0.0.1", int(url.rsplit(":", 1)[1]))
        with socket.create_connection(address) as link, trace.open("rb") as file:
            while piece := file.read(piece_bytes):
                link.sendall(piece)
                time.sleep(TRICKLE_PAUSE_MS / 1000)
            link.shutdown(socket.SHUT_WR)
            link.makefile().readline()
    store.compact()
    return store.growth()


def timed(function, *arguments):
    started = time.monotonic()
    result = function(*arguments)
    return result, time.monotonic() - started


def show(name, figure, unit, remark=""):
    number = f"{figure:,}" if isinstance(figure, int) else f"{figure:.2f}"
    print(f"  {name:24}{number:>14} {unit:4}{remark}".rstrip(), flush=True)


def compare_speed(store, trace, trace_id, upload_seconds):
    load = run(PERFETTO, "query", trace, "SELECT 1") if PERFETTO else None
    if load:
        show("Perfetto, load", load.seconds, "s")
    show("upload", upload_seconds, "s",
         f"{load.seconds / upload_seconds:.1f} times as fast" if load else "")
    with store.serve() as url:
        url += f"/v1/traces/{trace_id}/download"
        _, seconds = timed(download, url)
        show("download", seconds, "s",
             f"{load.seconds / seconds:.1f} times as fast" if load else "")
        _, seconds = timed(download, url + "?format=json")
    convert = run(PERFETTO, "convert", "json", trace, os.devnull) if PERFETTO else None
    if convert:
        show("Perfetto, convert json", convert.seconds, "s")
    show("JSON export", seconds, "s",
         f"{convert.seconds / seconds:.1f} times as fast" if convert else "")
    show("server's peak memory", store.peak_mib, "MiB",
         f"{store.peak_mib / load.peak_mib:.2f} of Perfetto's {load.peak_mib:.0f}" if load else "")


def compare(options, trace, folder):
    """Returns the stored size as a share of zstd's."""
    print(trace.name)
    plain = folder / "plain"
    inflate(trace, plain)
    zstd, xz = compressed_size("zstd", "-3", plain), compressed_size("xz", "-6", plain)
    show("inflated", plain.stat().st_size, "B")
    show("zstd -3", zstd, "B")
    show("xz -6", xz, "B", f"{xz / zstd:.3f} of zstd")

    store = Store(options.build, folder / "data")
    with store.serve("--compact-interval", "24h") as url:
        push = [options.build / "bin/tracewell", "push", "--server", url, trace]
        output, upload_seconds = timed(subprocess.check_output, push)
    show("stored, as uploaded", store.growth(), "B", f"{store.growth() / zstd:.3f} of zstd")
    compaction = store.compact()
    size = store.growth()
    show("stored, compacted", size, "B", f"{size / zstd:.3f} of zstd, {size / xz:.3f} of xz")
    show("compaction's CPU time", compaction.cpu_seconds, "s")
    if options.trickle:
        trickled = trickled_size(options.build, trace, folder / "trickled")
        show("trickled, compacted", trickled, "B", f"{trickled / size:.3f} of its size at once")
    if not options.sizes_only:
        compare_speed(store, trace, output.decode().strip(), upload_seconds)
    return size / zstd


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    parser.add_argument("--sizes-only", action="store_true", help="skip downloads and Perfetto")
    parser.add_argument("--trickle", action="store_true",
                        help=f"also send each file in {TRICKLE_PIECES} pieces, with checkpoints")
    parser.add_argument("traces", type=Path, nargs="+")
    options = parser.parse_args()
    shares = []
    for trace in options.traces:
        with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as folder:
            shares.append(compare(options, trace, Path(folder)))
    print(f"stored size, of zstd -3: geometric mean {statistics.geometric_mean(shares):.3f},"
          f" worst {max(shares):.3f}")


if __name__ == "__main__":
    main()
