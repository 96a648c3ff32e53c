#!/bin/bash
# The server as it is deployed: beyond loopback, behind a real nginx, and scraped. It runs in a
# network namespace of its own, which gives it a second address and the documented ports.
# usage: deployed.sh PROGRAMS EXAMPLE
set -euo pipefail
PATH=$1:$PATH:/usr/sbin
here=$(dirname "$(realpath "$0")")
if [[ ${3:-} != inside ]]; then
    if ! type nginx promtool ip >/dev/null || ! unshare --net true; then
        echo "Skipped: this needs root, nginx with its stream module, promtool and ip"
        exit 77
    fi
    exec unshare --net "$0" "$@" inside
fi

outside=192.0.2.1
ip link set lo up
ip address add $outside/32 dev lo
cd "$(mktemp -d)"
trap 'jobs -p | xargs -r kill || true; wait; rm -r "$PWD"' EXIT
trap 'echo "line $LINENO failed"; tail ./*.log' ERR
export HOME=$PWD TRACEWELLD_DATA=data TRACEWELL_CA_FILE=ca.pem no_proxy='*'

# usage: refuses TEXT COMMAND...
refuses() {
    local said
    if said=$("${@:2}" 2>&1); then
        return 1
    fi
    grep -qF "$1" <<<"$said"
}

eventually() {
    for _ in {1..1200}; do
        "$@" && return
        sleep 0.05
    done
    return 1
}

serve() {
    [[ ! -v server ]] || { kill "$server" && wait "$server"; }
    rm -f ready.log
    tracewelld "$@" >ready.log 2>server.log &
    server=$!
    eventually test -s ready.log
}

call() {
    curl -sS --fail-with-body --cacert ca.pem -H "Authorization: Bearer $TRACEWELL_TOKEN" "$@"
}

"$here/certify.sh" . server IP:$outside 1 2>openssl.log
TRACEWELL_FILE=sample.pftrace "$2"
tls=(--tls-cert server.pem --tls-key server.key)

echo "Beyond loopback it needs a token, and TLS or the operator's word"
refuses "only on loopback" tracewelld --listen 0.0.0.0:7740 "${tls[@]}"
TRACEWELL_TOKEN=$(tracewelld token create --scope admin)
export TRACEWELL_TOKEN
refuses "needs TLS" tracewelld --listen 0.0.0.0:7740
serve --listen 0.0.0.0:7740 "${tls[@]}"
[[ $(<ready.log) == "listening on https://0.0.0.0:7740" ]]
refuses "write https://" tracewell push --server $outside sample.pftrace
refuses "needs TLS" tracewell push --server http://$outside:7740 sample.pftrace
refuses "needs TLS" call http://$outside:7740/v1/traces
refuses "needs TLS" call http://$outside:7740/healthz
TRACEWELL_TOKEN=unknown refuses "needs TLS" call http://$outside:7740/v1/traces
id=$(tracewell push --server https://$outside:7740 sample.pftrace)
tracewell get "$id" -o direct.pftrace

echo "promtool accepts the metrics and the rules, whose series all exist"
call https://$outside:7740/metrics >metrics.txt
promtool check metrics <metrics.txt
promtool check rules "$here/../../deploy/alerts.yml"
grep -o 'tracewell_[a-z_]*' "$here/../../deploy/alerts.yml" | xargs -I NAME grep -q '^NAME[ {]' metrics.txt

serve --listen 0.0.0.0:7740 --allow-plaintext
[[ $(tracewell push --server http://$outside:7740 sample.pftrace) == "$id" ]]

echo "Uploads, downloads and the tail work through nginx"
serve
{
    echo "include /etc/nginx/modules-enabled/*.conf; pid $PWD/nginx.pid; daemon off; events {}"
    sed "s|/etc/tracewell/cert|$PWD/server|; s|/etc/tracewell/key.pem|$PWD/server.key|
         s|/var/log/nginx|$PWD|" "$here/../../deploy/nginx.conf"
} >nginx.conf
nginx -c "$PWD/nginx.conf" -e "$PWD/nginx.log" &
eventually call -o /dev/null https://$outside/healthz 2>curl.log
for url in https://$outside https://$outside:7443; do
    tracewell get --server "$url" "$id" -o - | cmp - direct.pftrace
    call -N -D head.txt "$url/v1/tail?source=piped" >tail.txt 2>curl.log &
    eventually grep -qs 'HTTP/1.1 200' head.txt
    # The tail must show events while the upload, larger than nginx's usual limit, is still open.
    # shellcheck disable=SC2094 # one process writes tail.txt, and this only waits for it
    {
        for _ in $(seq $((2000000 / $(stat -c %s sample.pftrace) + 1))); do cat sample.pftrace; done
        eventually grep -q '^data: .*"piped"' tail.txt
    } | call -T - -X POST "$url/v1/traces?source=piped" | grep -q '"state":"complete"'
    rm head.txt tail.txt
done
tracewell push --server https://$outside:7443 --source proxied sample.pftrace
TRACEWELL_SERVER=https://$outside:7443 TRACEWELL_SOURCE=proxied "$2"
[[ $(tracewell ls --source proxied --state complete | grep -c proxied) == 2 ]]
