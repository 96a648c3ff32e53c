#!/bin/bash
# Installs what is missing, builds, starts a server in the background and uploads a sample trace.
# usage: deploy/quickstart.sh [TRACEWELLD OPTION]...
set -euo pipefail
cd "$(dirname "$0")/.."
. deploy/packages.sh

install_packages "${build_packages[@]}"
build build

log=build/tracewelld.log
read -r server ready < <(
    echo -n "$BASHPID "
    exec nohup build/bin/tracewelld --data tracewell-data "$@" </dev/null 2>"$log"
) || {
    cat "$log" >&2
    echo "The server did not start. For another port: $0 --listen 127.0.0.1:7741" >&2
    exit 1
}
url=${ready#listening on }
id=$(build/deploy/sample-trace | build/bin/tracewell push --server "$url" --source quickstart -)

cat <<TEXT

Tracewell is running at $url and holds a sample trace. Download it:

    build/bin/tracewell get --server $url $id -o sample.pftrace

Then open sample.pftrace at https://ui.perfetto.dev ("Open trace file").

Send your own:    build/bin/tracewell push --server $url FILE
Stop the server:  kill $server
Its data is in $PWD/tracewell-data, and its log is $log.
TEXT
