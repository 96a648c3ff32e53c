/* The packets around events: sequences, their interned data, clocks and track descriptors.
 *
 * A thread has a sequence for each set of sinks that its events go to, which is one unless the
 * sinks' filters differ. So an event is encoded once, and no sink sees anything of an event that
 * it does not want. All of this is for the collector's thread. */
#pragma once

#include "client/library/lanes.h"
#include "client/library/sinks/sink.h"
#include "client/library/threads.h"
#include "protocol/base/map.h"

/* What the sequences of a trace share. */
struct stream {
    const struct sinks *sinks;
    int32_t pid;
    uint64_t process_uuid;
    int64_t start_ns;
    uint32_t generation; /* a sequence of an earlier one clears its state before it goes on */
    uint32_t last_id;
    ARRAY(uint32_t) free_ids;
    MAP(struct lanes) named_tracks; /* by uuid */
    struct buffer packet;
    struct buffer interned; /* for that packet */
};

struct sequence {
    struct stream *stream;
    uint32_t id;
    uint8_t sinks;
    uint32_t generation;
    int64_t time;      /* of the incremental clock */
    MAP(uint32_t) ids; /* interned, by table and by address or hash; also the tracks described */
    size_t interned_bytes;
};

/* A thread, as the trace knows it. */
struct writer {
    struct stream *stream;
    int32_t tid;
    uint64_t uuid;
    struct name name;
    struct lanes lanes;
    ARRAY(struct sequence) sequences;
};

struct track_plan {
    uint64_t uuid;
    uint64_t parent;
    struct bytes name;
    bool is_counter;
};

void stream_init(struct stream *stream, const struct sinks *sinks, int64_t start_ns);
/* Writes the clocks and the process, and starts a generation. */
void stream_refresh(struct stream *stream, const char *process_name);
void stream_free(struct stream *stream);

struct writer *writer_new(struct stream *stream, int32_t tid, struct name name);
void writer_rename(struct writer *writer, struct name name);
void writer_free(struct writer *writer);
/* The result lasts until the next call. */
struct sequence *writer_sequence(struct writer *writer, uint8_t sinks);
/* The same for all sinks, after telling them that packets were lost. */
struct sequence *writer_sequence_after_loss(struct writer *writer);

/* Unless it was described before. Not between the next two. */
void sequence_describe(struct sequence *sequence, struct track_plan track);
/* Between these, the caller appends a TrackEvent's fields to the stream's `packet`. A time that is
 * `explicit` leaves the incremental clock alone. */
size_t sequence_begin_event(struct sequence *sequence, int64_t time, bool is_explicit);
void sequence_end_event(struct sequence *sequence, size_t mark);
/* These return an iid. The first knows a string by its address, until the next generation. */
uint32_t sequence_intern_static(struct sequence *sequence, uint32_t table, const char *text);
uint32_t sequence_intern(struct sequence *sequence, uint32_t table, struct bytes text);
