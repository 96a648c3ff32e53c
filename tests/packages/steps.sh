#!/bin/bash
# The steps of tests/packages/run, which change the system that they run on.
set -euo pipefail
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR
set -o errtrace
test -d /checks

apt_install() {
    apt-get update -qq
    apt-get install -qq --no-install-recommends "$@" >/dev/null
}

as_nobody() {
    setpriv --reuid nobody --regid nogroup --clear-groups env HOME="$PWD" "$@"
}

check_out() {
    apt_install git
    rm -rf /checkout
    git clone --quiet file:///tracewell.git /checkout
    cd /checkout
}

# Starts a server with a token and TLS in a new folder, and sets the variables that reach it.
serve() {
    cd "$(mktemp -d)"
    chown nobody .
    as_nobody openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem \
        -addext subjectAltName=DNS:localhost -out cert.pem 2>/dev/null
    TRACEWELL_TOKEN=$(as_nobody tracewelld token create --data data --scope admin)
    read -r ready < <(as_nobody tracewelld --data data --listen 127.0.0.1:0 --log-level warning \
        --tls-cert cert.pem --tls-key key.pem)
    export TRACEWELL_TOKEN TRACEWELL_SERVER=https://localhost:${ready##*:} TRACEWELL_CA_FILE=$PWD/cert.pem
    echo '[{"ph":"X","name":"unpack","ts":1,"dur":2,"pid":1,"tid":1}]' >trace.json
}

# usage: round_trip COMMAND... pushes with that, and downloads with the installed command.
round_trip() {
    local id
    id=$(as_nobody "$@" push trace.json)
    [[ $(as_nobody tracewell get "$id" --format ndjson) == *'"name":"unpack"'* ]]
}

# usage: link_example SOURCE
link_example() {
    local flags id
    read -ra flags < <(pkg-config --cflags --libs tracewell)
    gcc "$1" -o example "${flags[@]}"
    id=$(as_nobody ./example)
    [[ $(as_nobody tracewell get "$id" --format ndjson) == *'"type":"begin"'* ]]
}

client_only() {
    check_out
    . deploy/packages.sh
    apt-get purge -qq libsqlite3-dev libsystemd-dev libexpat1-dev node-llhttp >/dev/null
    install_packages "${client_packages[@]}"
    build build -DTRACEWELL_SERVER=OFF
    [[ -x build/bin/tracewell && -e build/lib/libtracewell.so && ! -e build/bin/tracewelld ]]
}

from_source() {
    check_out
    deploy/build-debs.sh
    rm -rf /debs
    mkdir /debs
    cp build-debs/*.deb client/examples/workers.c /debs
    cmake -S . -B build-debs -DCMAKE_INSTALL_PREFIX=/usr/local
    cmake --build build-debs
    cmake --install build-debs
    ldconfig
    apt_install openssl
    serve
    rm -r /checkout
    round_trip tracewell
    link_example /debs/workers.c
}

static_arm64() {
    check_out
    deploy/build-static.sh arm64
    apt_install qemu-user
    local program=/checkout/build-static-arm64/bin/tracewell
    [[ $(file "$program") == *aarch64*"statically linked"* ]]
    serve
    round_trip qemu-aarch64 "$program"
    echo "The arm64 command has $(stat -c %s "$program") bytes."
}

completions_of() {
    # shellcheck source=deploy/completions/tracewell.bash
    . /usr/share/bash-completion/completions/"$1"
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _tracewell "$1" "${@: -1}" "${@: -2:1}"
    echo "${COMPREPLY[*]}"
}

from_packages() {
    apt_install /debs/tracewell*.deb openssl
    serve
    round_trip tracewell
    [[ $(stat -c '%U %a' /var/lib/tracewell) == 'tracewell 700' ]]
    [[ $(runuser -u tracewell -- tracewelld config --config /etc/tracewell/tracewelld.conf) == \
        *'data = /var/lib/tracewell'* ]]
    [[ $(completions_of tracewell pu) == push ]]
    [[ $(completions_of tracewell push --wat) == --watch ]]
    [[ $(completions_of tracewelld token cr) == create ]]

    apt_install /debs/lib*.deb gcc libc6-dev pkg-config systemd man-db
    link_example /debs/workers.c
    [[ $(man --warnings tracewell 2>warnings) == *--spool-size* && ! -s warnings ]]
    [[ $(man --warnings tracewelld 2>warnings) == *--retain-age* && ! -s warnings ]]
    systemd-analyze verify tracewelld.service tracewell-watch@var-traces.service 2>&1 | diff /dev/null -

    apt-get purge -qq tracewell tracewell-server >/dev/null
    [[ ! -e /etc/tracewell && -d /var/lib/tracewell ]]
}

"$1"
