/* The fields of a stored track event, found in one pass for all that read it: pairing, naming and
 * writing. Everything points into the record. */
#pragma once

#include "protocol/resolve/record.h"
#include "protocol/wire/perfetto.h"

#define LEGACY_FIELD_COUNT (LEGACY_TID_OVERRIDE + 1)

/* A LegacyEvent. Only the values that are present are set, so it is read through the functions
 * below, which take NULL for an event that has none. */
struct legacy_event {
    uint32_t present; /* a bit for each field number */
    uint64_t values[LEGACY_FIELD_COUNT];
    struct bytes id_scope;
};

struct extra_value {
    uint64_t uuid;
    double value;
};

enum value_form {
    VALUE_ABSENT,
    VALUE_REAL,
    VALUE_INTEGER /* which Perfetto prefers, if an event has both */
};

struct track_fields {
    uint64_t type;
    uint64_t uuid;
    uint64_t name_iid; /* its own, or else its legacy event's */
    struct bytes name;

    /* These two run from the first field of their kind to the last, and may have others between. */
    struct bytes categories;
    struct bytes others; /* arguments, flows, and whatever has no member here */

    bool has_uuid;
    bool has_legacy;
    bool has_flows;
    bool has_log;
    bool has_thread_time;
    uint8_t value_form;
    uint8_t extra_count;

    /* The rest are set only where those say so. */
    double value;
    int64_t thread_time_us;
    struct extra_value extras[EVENT_MAX_EXTRA_COUNTERS];
    struct legacy_event legacy;
};

/* Takes a RECORD_TRACK_EVENT. */
void track_fields_read(struct track_fields *fields, const struct record *record);

/* How much of the struct is in use. */
static inline size_t track_fields_size(const struct track_fields *fields)
{
    return fields->has_legacy ? sizeof *fields
                              : offsetof(struct track_fields, extras) +
                                    fields->extra_count * sizeof *fields->extras;
}

static inline const struct legacy_event *track_fields_legacy(const struct track_fields *fields)
{
    return fields->has_legacy ? &fields->legacy : NULL;
}

static inline bool legacy_has(const struct legacy_event *legacy, uint32_t number)
{
    return legacy && legacy->present >> number & 1;
}

static inline uint64_t legacy_value(const struct legacy_event *legacy, uint32_t number)
{
    return legacy_has(legacy, number) ? legacy->values[number] : 0;
}

static inline bool is_flow_field(uint32_t number)
{
    return number == EVENT_FLOW_IDS || number == EVENT_TERMINATING_FLOW_IDS ||
           number == EVENT_OLD_FLOW_IDS || number == EVENT_OLD_TERMINATING_FLOW_IDS;
}
