#!/bin/bash
# Measures what a node with an empty disk fetches for a window of 1% from the middle of a trace: as
# it was uploaded, and once it is compacted. Fails above 3% of the stored bytes.
#
# usage: build/tests/with-bucket tests/cluster/window.sh TRACE
set -euo pipefail
trace=$1
programs=$(dirname "$0")/../../build/bin
folder=$(mktemp -d)
pid=
status=0
trap '[[ -z $pid ]] || stop; rm -rf "$folder"' EXIT

# usage: start DATA [FLAG]...
start() {
    mkfifo "$folder/ready"
    "$programs/tracewelld" --listen 127.0.0.1:0 --log-level warning --compact-interval 1d \
        --data "$folder/$1" "${@:2}" >"$folder/ready" &
    pid=$!
    read -r _ _ url <"$folder/ready"
    rm "$folder/ready"
}

stop() {
    kill "$pid"
    wait "$pid"
    pid=
}

member() {
    curl -sf "$url/v1/traces/$id" | grep -Eo "\"$1\": ?\"?[0-9]+" | grep -Eo '[0-9]+$'
}

gets() {
    curl -sf "$url/metrics" | grep -F "tracewell_bucket_$1_total{verb=\"get\"}" | cut -d' ' -f2
}

# Moves a lone server's data into the bucket, and reads it from a new node.
measure() {
    local stored first last from bytes requests seconds
    start "$1" --store "s3://traces/$1"
    stop
    start "$1-reader" --store "s3://traces/$1"
    stored=$(member bytes_stored) first=$(member start_ns) last=$(member end_ns)
    from=$(((first + last) / 2)) bytes=$(gets bytes) requests=$(gets requests)
    seconds=$(curl -sf -o /dev/null -w '%{time_total}' \
        "$url/v1/traces/$id/download?from=$from&to=$((from + (last - first) / 100))")
    bytes=$(($(gets bytes) - bytes)) requests=$(($(gets requests) - requests))
    stop
    echo "$1: $bytes of $stored stored bytes, in $requests requests and $seconds s"
    ((bytes * 100 <= stored * 3)) || status=1
}

start uploaded
id=$("$programs/tracewell" push --server "$url" "$trace")
stop
cp -r "$folder/uploaded" "$folder/compacted"
"$programs/tracewelld" compact --data "$folder/compacted"
measure uploaded
measure compacted
exit $status
