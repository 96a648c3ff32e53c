#!/bin/bash
# Records Chromium on a busy page, with all categories, as input for tests/conformance.
# usage: chromium.sh OUTPUT [SECONDS]
set -euo pipefail
output=$(realpath "${1:?usage: chromium.sh OUTPUT [SECONDS]}")
seconds=${2:-45}
# shellcheck source=tests/recordings/common.sh
. "$(dirname "$0")/common.sh"

cat >"$scratch/config.json" <<JSON
{"startup_duration": $seconds, "result_file": "$output",
 "trace_config": {"record_mode": "record-until-full", "trace_buffer_size_in_kb": 524288,
                  "included_categories": ["*"]}}
JSON
rm -f "$output"
start_browser "--trace-config-file=$scratch/config.json" --trace-startup-format=proto

# Chromium renames the file into place once it is whole.
until [[ -s $output ]]; do
    kill -0 "${children[0]}"
    sleep 1
done
