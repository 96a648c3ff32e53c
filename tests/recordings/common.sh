# shellcheck shell=bash
# What the recording scripts share: a scratch folder, a browser, and cleaning up after both.

scratch=$(mktemp -d)
children=()

clean_up() {
    kill "${children[@]}" 2>/dev/null || true
    wait
    rm -rf "$scratch"
}
trap clean_up EXIT

# Starts Chromium on the busy page, with these further flags.
start_browser() {
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update
        --remote-debugging-port=0 "--user-data-dir=$scratch/profile")
    if ((EUID == 0)); then
        flags+=(--no-sandbox)
    fi
    chromium "${flags[@]}" "$@" "file://$(realpath "$(dirname "$0")")/busy.html" 2>/dev/null &
    children+=($!)
}
