/* Drops packets from a Perfetto stream in such a way that those that remain keep their meaning.
 *
 * It must see the whole stream, also while nothing is being dropped. What it lets through is whole
 * packets, and is the input byte for byte until the first drop. Whatever is not a Perfetto stream
 * passes unchanged. One thread at a time may use a shedder. */
#pragma once

#include "protocol/base/buffer.h"

enum shed_level {
    SHED_NOTHING,
    SHED_EVENTS,     /* keep descriptors, interned data, clocks and other state */
    SHED_EVERYTHING, /* a sequence that loses state is then dropped until its next clear */
};

struct shed_totals {
    uint64_t packets;
    uint64_t bytes;
};

struct shedder;

struct shedder *shedder_new(void);
void shedder_free(struct shedder *shedder);

/* `input` may be split anywhere. Appends what is kept to `out`. */
void shedder_run(struct shedder *shedder, struct bytes input, enum shed_level level,
                 struct buffer *out);
/* At the end of the input: appends what there is of a packet that was cut off. */
void shedder_finish(struct shedder *shedder, struct buffer *out);

struct shed_totals shedder_totals(const struct shedder *shedder);
/* The stream turned out not to be packets, so none of it can be dropped. */
bool shedder_is_helpless(const struct shedder *shedder);
