#!/bin/bash
# Installs the library, and builds the examples against it from outside the checkout.
# usage: installed.sh BUILD_FOLDER
set -euo pipefail
examples=$(realpath "$(dirname "$0")/../../client/examples")
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

for component in library development; do
    cmake --install "$build" --prefix "$work/prefix" --component $component >/dev/null
done
lib=$(dirname "$(find "$work/prefix" -name libtracewell.a)")
export PKG_CONFIG_PATH=$lib/pkgconfig LD_LIBRARY_PATH=$lib
cp "$examples"/{frames.c,workers.c,cache.cpp} .

names=$(nm -gj --defined-only "$lib/libtracewell.a" && nm -Dj --defined-only "$lib/libtracewell.so")
if grep -v '^tracewell_' <<<"$names"; then
    echo "The library exports the names above." >&2
    exit 1
fi

traces() {
    rm -f trace.pftrace
    TRACEWELL_FILE=trace.pftrace "$1"
    grep -q 'GPU queue' trace.pftrace
}

cat >CMakeLists.txt <<'TEXT'
cmake_minimum_required(VERSION 3.18)
project(outside C)
find_package(Tracewell 0.1 REQUIRED)
add_executable(shared frames.c)
target_link_libraries(shared Tracewell::tracewell)
add_executable(static frames.c)
target_link_libraries(static Tracewell::static)
TEXT
cmake -S . -B build -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build build >/dev/null
traces build/shared
traces build/static

strict=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
read -ra flags < <(pkg-config --cflags --libs tracewell)
cc -std=c11 -D_POSIX_C_SOURCE=200809L "${strict[@]}" frames.c "${flags[@]}" -o frames
traces ./frames
c++ -std=c++11 "${strict[@]}" cache.cpp "${flags[@]}" -o cache

rm "$lib"/libtracewell.so*
read -ra flags < <(pkg-config --static --cflags --libs tracewell)
cc frames.c "${flags[@]}" -o frames
traces ./frames

# Compiled out, a program needs no library and holds nothing of its events.
disabled=(-DTRACEWELL_DISABLE -I prefix/include "${strict[@]}")
cc "${disabled[@]}" workers.c -pthread -o workers
c++ "${disabled[@]}" -fsyntax-only cache.cpp
./workers
if grep -q 'primes found' workers; then
    echo "TRACEWELL_DISABLE left an event in the program." >&2
    exit 1
fi
