/* An independent reader of downloads, stricter than Perfetto: it fails the test on anything left
 * unresolved, on an id used before its definition or defined twice, and on time going back. */
#pragma once

#include "tests/support/http.h"

/* An array of the events in time order, those inside ftrace bundles too, as objects with the keys
 * of NDJSON: ts, type, name, categories, track, pid, tid, value, args. It adds `machine`,
 * `source` (the machine's name), `uuid`, `cpu_us`, `extra`, `interned` and, for switches, `cpu`. */
json_t *decode_events(struct bytes download);

/* Requires `expected` as the json_table() of both the download and its NDJSON. */
void assert_events(const struct server *server, const char *id, const char *query,
                   const char *paths, const char *expected);
