/* One thing that happened: a record, or one of the events inside a bundle. */
#pragma once

#include "protocol/events/track_fields.h"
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
    const struct track_fields *fields; /* of a track event, if they have been read already */
};

static inline struct moment moment_of(const struct record *record)
{
    return (struct moment){.record = record, .time = record->first};
}

/* Those of a track event, read into `storage` if need be. */
static inline const struct track_fields *moment_fields(const struct moment *moment,
                                                       struct track_fields *storage)
{
    if (moment->fields)
        return moment->fields;
    track_fields_read(storage, moment->record);
    return storage;
}

/* A record's payload is the first field of its body. */
ALWAYS_INLINE struct field record_payload(const struct record *record)
{
    struct bytes body = record->body;
    struct field payload;
    return scan_field(&body, &payload) ? payload : (struct field){0};
}
