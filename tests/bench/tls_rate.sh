#!/bin/bash
# The best of three uploads of a file with and without TLS, by the command and by curl.
# usage: tls_rate.sh FILE [PROGRAMS]
set -euo pipefail
file=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
PATH=$(realpath "${2:-$here/../../build/bin}"):$PATH
cd "$(mktemp -d)"
"$here/../security/certify.sh" . server IP:127.0.0.1 1 2>/dev/null

exec {server}< <(exec tracewelld --listen 127.0.0.1:0 --tls-cert server.pem --tls-key server.key \
    --compact-interval 1d --log-level error)
trap 'kill $!; wait $!; rm -r "$PWD"' EXIT
read -ru "$server" _ _ url

by_push() { tracewell push --server "$1" --ca-file ca.pem --label "run=$RANDOM" "$file"; }
by_curl() { curl -sSf --noproxy '*' --cacert ca.pem -X POST -T "$file" "$1/v1/traces"; }

for way in push curl; do
    for _ in 1 2 3; do
        for scheme in http https; do
            start=$EPOCHREALTIME
            "by_$way" "${url/http/$scheme}" >/dev/null
            echo "$scheme $start $EPOCHREALTIME"
            # This waits for the trace's digest, which would otherwise slow the next upload.
            tracewell find --server "$url" --group-by source >/dev/null
        done
    done | awk -v way=$way '
        !($1 in best) || $3 - $2 < best[$1] { best[$1] = $3 - $2 }
        END { printf "%s: %.2f s plain, %.2f s with TLS: %.0f%% of the rate\n",
                     way, best["http"], best["https"], 100 * best["http"] / best["https"] }'
done
