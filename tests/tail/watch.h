/* Reading a tail. It asks in HTTP/1.0, so that the body comes with no chunks. */
#pragma once

#include "tests/support/stream.h"
#include "tests/support/ways.h"

/* Keep-alives would make a wait for a missing event endless; it ends after two minutes of them. */
#define MAX_KEEP_ALIVES 12

/* Returns a socket, past the response's head, that is closed when the test ends. */
int watch(const struct server *server, const char *query);
/* The json_table() of the next `count` lines of NDJSON. */
const char *watch_events(int tail, size_t count, const char *paths);
/* Reads until what has come holds `text` and ends with a whole line or packet. */
struct bytes watch_until(int tail, const char *text, bool is_pftrace);

/* Sends one more part of a bare upload, and waits until the server has resolved it. */
void send_resolved(const struct sender *sender, struct bytes packets);

/* A snapshot that makes wall time this much later than trace time, and a thread on track 1. */
#define WALL_NS INT64_C(1700000000000000000)
struct bytes opening(int64_t wall_offset_ns);
/* An instant on that thread. */
struct bytes instant(int64_t time, const char *name);
