/* One thing that happened: a record, or one of the events inside a bundle. */
#pragma once

#include "protocol/resolve/record.h"
#include "protocol/wire/inner.h"

/* An event inside an ftrace or log bundle. */
struct bundled {
    struct inner_event inner;
    int64_t time; /* in trace time */
    bool is_kept; /* for bundle_write() */
};

struct moment {
    const struct record *record;
    const struct bundle *bundle; /* these two are NULL for a record of another kind */
    struct bundled *bundled;     /* also NULL if the bundle has no events to take apart */
    int64_t time;
};

static inline struct moment moment_of(const struct record *record)
{
    return (struct moment){.record = record, .time = record->first};
}

/* A record's payload is the first field of its body. */
static inline struct field record_payload(const struct record *record)
{
    struct bytes body = record->body;
    struct field payload;
    return scan_field(&body, &payload) ? payload : (struct field){0};
}
