/* A download: a generator of the bytes of one trace, a part of one, or a merge of many. It sees
 * everything acknowledged before it opened. Its calls read and decode, so they belong on a worker;
 * one thread at a time may use it. */
#pragma once

#include "protocol/events/filter.h"
#include "storage/store.h"

enum download_format {
    DOWNLOAD_PFTRACE,
    DOWNLOAD_NDJSON,
    DOWNLOAD_JSON,
    DOWNLOAD_CSV,
    DOWNLOAD_SYSTRACE,
    DOWNLOAD_REJECTED
};

enum edge_kind {
    EDGE_NONE,
    EDGE_NATIVE, /* trace time for one trace, the merge's own time for a merge */
    EDGE_WALL,
    EDGE_FROM_START,
    EDGE_FROM_END, /* `ns` is zero or negative */
};

struct edge {
    enum edge_kind kind;
    int64_t ns;
};

struct download_options {
    enum download_format format;
    bool inline_names;
    bool is_compact;  /* only for DOWNLOAD_JSON */
    struct edge from; /* half open */
    struct edge to;
    const struct filter *filter; /* or NULL; borrowed until download_close() */

    /* For merges only. */
    const char *name_label;   /* names machines by this label rather than by source; or NULL */
    bool align_starts;        /* every trace starts at the time that the earliest does */
    bool trust_device_clocks; /* no measured correction */
};

struct download;

/* Both fail with ERROR_NOT_FOUND if there is no such trace, and with ERROR_UNAVAILABLE if other
 * downloads hold all the memory that reads may use. */
struct download *download_trace(struct store *store, struct trace_id id,
                                const struct download_options *options, struct error *error);
struct download *download_merge(struct store *store, const struct selection *selection,
                                const struct download_options *options, struct error *error);

/* Fails with ERROR_NOT_FOUND unless there is a trace for each id. A result that silently lacked one
 * would mislead. */
bool ids_exist(struct store *store, const struct selection *selection, struct error *error);

/* The first or only trace, borrowed. */
const StoredTrace *download_subject(const struct download *download);

/* Does a few milliseconds of work and appends what it gave, which may be nothing. */
bool download_read(struct download *download, struct buffer *out, bool *is_done,
                   struct error *error);
void download_close(struct download *download);
