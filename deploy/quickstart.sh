#!/bin/bash
# Installs what is missing, builds, starts a server in the background and traces an example to it.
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
id=$(TRACEWELL_SERVER=$url TRACEWELL_SOURCE=quickstart build/examples/workers)

cat <<TEXT

Tracewell is running at $url and holds a trace of client/examples/workers.c.
Look at it at $url/#/trace?id=$id or download it:

    build/bin/tracewell get --server $url $id -o sample.pftrace

Then open sample.pftrace at https://ui.perfetto.dev ("Open trace file").

Send your own:    build/bin/tracewell push --server $url FILE
Stop the server:  kill $server
Its data is in $PWD/tracewell-data, and its log is $log.
TEXT
