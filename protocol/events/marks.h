/* What a moment means for later ones: it begins a slice, ends one, or sets a value that holds until
 * the next. Marks are read without interned tables, so a block can be summarised when it is sealed.
 */
#pragma once

#include "protocol/base/map.h"
#include "protocol/events/moment.h"
#include "protocol/wire/perfetto.h"

enum mark_role {
    MARK_BEGIN,
    MARK_END,
    MARK_VALUE,
    MARK_INSTANT /* leaves nothing behind, but may be the first use of its key */
};

/* The kinds of thing that marks are about. The numbers are stored. */
enum family {
    FAMILY_TRACK = 0, /* slices, of which these five are stacks */
    FAMILY_THREAD = 1,
    FAMILY_ASYNC = 2,
    FAMILY_ATRACE = 3,
    FAMILY_FRAME = 4,   /* and objects */
    FAMILY_COUNTER = 5, /* values */
    FAMILY_KERNEL_COUNTER = 6,
    FAMILY_SWITCH = 7,
    FAMILY_TASK = 8,
    FAMILY_STATS = 9,
    FAMILY_SPAN = 10,     /* records that have a duration of their own */
    FAMILY_FLOW = 11,     /* the starts of legacy flows, which Perfetto never forgets */
    FAMILY_STATE = 12,    /* values that last until the next, which is their end */
    FAMILY_REPLAY = 0x80, /* a flag: begins and ends that are only to be written again */
};

struct mark {
    enum mark_role role;
    bool is_extra;      /* an extra counter of a track event, with this value */
    bool is_unnestable; /* a begin that does nothing while its key has a slice open */
    double value;
    struct map_key key; /* of its stack or value */
    /* Hashes of how they are spelled, or 0 if absent. Equal means equal; different may not differ.
     */
    uint64_t name;
    uint64_t category;
};

/* The moment's own mark comes first, if it has one. */
struct marks {
    size_t count;
    struct mark items[2 + EVENT_MAX_EXTRA_COUNTERS];
};

static inline struct map_key mark_key(uint32_t machine, enum family family, uint64_t id)
{
    return KEY((uint64_t)machine << 8 | family, id);
}

static inline enum family key_family(struct map_key key)
{
    return (enum family)(key.high & 0xff);
}

static inline uint32_t key_machine(struct map_key key)
{
    return (uint32_t)(key.high >> 8);
}

void marks_read(const struct moment *moment, struct marks *marks);

/* Appends the fields that name a track event. */
void mark_write_name(const struct record *event, struct buffer *out);

/* These make a record in `storage`: of the moment without the rest of its bundle, and of an
 * extra counter or the end of a state, as an event of its own. */
void moment_isolate(const struct moment *moment, struct record *record, struct buffer *storage);
struct record mark_event(const struct mark *mark, int64_t time, struct buffer *storage);
