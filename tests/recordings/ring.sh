#!/bin/bash
# Records Chromium and the system into a ring buffer that wraps, and stops it with a trigger, as
# input for tests/conformance.
# usage: ring.sh OUTPUT
set -euo pipefail
output=${1:?usage: ring.sh OUTPUT}
# shellcheck source=tests/recordings/common.sh
. "$(dirname "$0")/common.sh"

export PERFETTO_PRODUCER_SOCK_NAME=$scratch/producer PERFETTO_CONSUMER_SOCK_NAME=$scratch/consumer
tracebox traced &
children+=($!)
until [[ -S $PERFETTO_CONSUMER_SOCK_NAME ]]; do sleep 0.1; done
tracebox traced_probes &
children+=($!)
start_browser --enable-features=EnablePerfettoSystemTracing

tracebox perfetto --txt -c - -o "$output" <<'CONFIG' &
buffers { size_kb: 4096 fill_policy: RING_BUFFER }
incremental_state_config { clear_period_ms: 1000 }
data_sources { config { name: "track_event" track_event_config { enabled_categories: "*" } } }
data_sources { config { name: "linux.process_stats"
                        process_stats_config { scan_all_processes_on_start: true proc_stats_poll_ms: 100 } } }
data_sources { config { name: "linux.sys_stats"
                        sys_stats_config { meminfo_period_ms: 10 vmstat_period_ms: 10 stat_period_ms: 10 } } }
trigger_config { trigger_mode: STOP_TRACING trigger_timeout_ms: 60000
                 triggers { name: "stop" stop_delay_ms: 500 } }
CONFIG
recorder=$!
sleep 15
tracebox trigger_perfetto stop
wait "$recorder"
