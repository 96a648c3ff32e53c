/* What the resolver produces, storage keeps and readers consume: a packet, or a part of one, that
 * no longer depends on the packets around it. */
#pragma once

#include "protocol/base/buffer.h"

/* The numbers are stored. Unless noted, a body is TracePacket fields without the envelope. */
enum record_kind {
    RECORD_TRACK_EVENT = 0,
    RECORD_PAYLOAD = 1,    /* any other payload that is placed by its packet's time */
    RECORD_REPEAT = 2,     /* a thread or process descriptor that was sent before */
    RECORD_BUNDLE = 3,     /* a payload with inner times, or one that builds on the one before */
    RECORD_DESCRIPTOR = 4, /* of a track, thread or process */
    RECORD_METADATA = 5,
    RECORD_CLOCKS = 6,
    RECORD_INTERVAL = 7,  /* body: see interval_header; the last one counts */
    RECORD_INTERNED = 8,  /* body: an InternedData */
    RECORD_DEFAULTS = 9,  /* body: the TracePacketDefaults that have no inline form */
    RECORD_WAITING = 10,  /* body: a framed packet whose clock has no path to trace time yet */
    RECORD_REJECTED = 11, /* body: bytes exactly as they came */
    RECORD_KIND_COUNT,
};

/* Records that are read together are stored together. The numbers are stored. */
enum stream {
    STREAM_EVENTS = 0,      /* in order of time */
    STREAM_BUNDLES = 1,     /* in order of arrival, which `time` follows */
    STREAM_DEFINITIONS = 2, /* in order of interval, which `time` holds */
    STREAM_CONTEXT = 3,     /* in order of arrival, as are the rest */
    STREAM_CLOCKS = 4,
    STREAM_WAITING = 5,
    STREAM_REJECTED = 6,
    STREAM_COUNT,
};

struct record {
    enum record_kind kind;
    bool carried;      /* later data needs it, so every window holds it */
    uint32_t machine;  /* index into the trace's machines; 0 is the host */
    uint32_t interval; /* 0 if the body needs no sequence state */
    int64_t time;      /* where it sorts, in trace time */
    int64_t first;     /* the times that it covers: its duration, or its inner events */
    int64_t last;
    struct bytes notes; /* see struct notes; empty for most records */
    struct bytes body;
};

/* Where records go. Each is borrowed for the call. */
struct record_sink {
    void (*add)(struct record_sink *sink, const struct record *record);
};

/* What few records need. All zeroes is the usual case. */
struct notes {
    int64_t stamp_offset;   /* the packet's timestamp, less the record's time */
    bool unstamped;         /* the packet must have no timestamp */
    bool names_clock;       /* Perfetto would not read the timestamp in the default clock */
    uint64_t clock_records; /* how many must precede it, for its inner times to convert */
    uint32_t defaults;      /* which of its interval's RECORD_DEFAULTS applies, from 1 */
    bool has_profile_base;
    int64_t profile_base_us; /* what its samples' deltas count from */
    struct bytes shifts;     /* see struct shift_reader */
    uint32_t default_clock;  /* of its machine, after a RECORD_CLOCKS */
    int64_t scope; /* its sequence's pid if it has a local id, else its tid if it names no track */
};

/* The body of a RECORD_INTERVAL. */
struct interval_header {
    uint32_t sequence_id;
    bool is_first;   /* nothing of the sequence was lost before it */
    bool keeps_id;   /* Perfetto ties state or tables to the sequence id */
    bool has_thread; /* the next three are set */
    int64_t pid;
    int64_t tid;
    int64_t thread_time; /* when the thread was described */
};

static inline enum stream record_stream(enum record_kind kind)
{
    static const enum stream streams[RECORD_KIND_COUNT] = {
        [RECORD_BUNDLE] = STREAM_BUNDLES,       [RECORD_DESCRIPTOR] = STREAM_CONTEXT,
        [RECORD_METADATA] = STREAM_CONTEXT,     [RECORD_CLOCKS] = STREAM_CLOCKS,
        [RECORD_INTERVAL] = STREAM_DEFINITIONS, [RECORD_INTERNED] = STREAM_DEFINITIONS,
        [RECORD_DEFAULTS] = STREAM_DEFINITIONS, [RECORD_WAITING] = STREAM_WAITING,
        [RECORD_REJECTED] = STREAM_REJECTED,
    };
    return streams[kind];
}

static inline struct record record_at(enum record_kind kind, int64_t time, struct bytes body)
{
    return (struct record){.kind = kind, .time = time, .first = time, .last = time, .body = body};
}

/* Points `copy` at `storage`, which it overwrites with the record's bytes. */
void record_copy(struct record *copy, const struct record *record, struct buffer *storage);

/* The writers replace the contents of `out` and return them. */
struct bytes notes_write(const struct notes *notes, struct buffer *out);
struct notes notes_read(struct bytes encoded);
struct bytes interval_header_write(const struct interval_header *header, struct buffer *out);
struct interval_header interval_header_read(struct bytes encoded);

/* The body of the RECORD_CLOCKS that marks a machine's first conversion of a time: an empty
 * service event, which makes Perfetto convert one and does nothing else. */
#define CLOCK_PIN BYTES("\xaa\x04\x00")
