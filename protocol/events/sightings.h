/* When events happened and whose they are, for counting them. This needs no interned tables and no
 * order, so it costs far less than reading them, and it works while a block is being sealed. */
#pragma once

#include "protocol/events/directory.h"
#include "protocol/wire/inner.h"

/* What an event names as its place. The numbers are stored. */
enum owner_kind {
    OWNER_NONE = 0,
    OWNER_TRACK = 1,
    OWNER_THREAD = 2,
    OWNER_PROCESS = 3
};

static inline struct map_key owner_key(uint32_t machine, enum owner_kind kind, uint64_t id)
{
    return KEY((uint64_t)machine << 2 | kind, id);
}

static inline enum owner_kind owner_kind(struct map_key owner)
{
    return (enum owner_kind)(owner.high & 3);
}

static inline uint32_t owner_machine(struct map_key owner)
{
    return (uint32_t)(owner.high >> 2);
}

struct sighting {
    const struct record *record;
    const struct inner_event *inner; /* if it is inside a bundle */
    int64_t time;
    size_t bytes; /* about what it adds to a Perfetto download */
};

/* A packet's framing, timestamp, sequence id and flags. */
#define ENVELOPE_BYTES 14

/* Of a record that is one event. */
static inline struct sighting sighting_of(const struct record *record)
{
    return (struct sighting){record, NULL, record->first, record->body.size + ENVELOPE_BYTES};
}

struct sighting_sink {
    void (*add)(struct sighting_sink *sink, const struct sighting *sighting);
};

/* Gives `sink` each event of a record of STREAM_EVENTS or STREAM_BUNDLES. */
void sightings_walk(const struct record *record, struct sighting_sink *sink);
struct map_key sighting_owner(const struct sighting *sighting);

/* The owner's process, or else the nearest to it that `directory` leads to. */
struct map_key owner_resolve(const struct directory *directory, struct map_key owner);
