/* What the importer's parts share. Nothing outside this folder includes it. */
#pragma once

#include "protocol/base/map.h"
#include "protocol/import/json/form.h"
#include "protocol/import/json/tokens.h"
#include "protocol/resolve/resolver.h"
#include "protocol/wire/encoder.h"

/* So that a duration or a shift can be added to any time. */
#define LARGEST_TIME_NS (INT64_MAX / 3)

struct numbers_by_key {
    MAP(uint64_t) values;
};

/* A process or a thread. */
struct imported_task {
    uint64_t uuid;
    uint64_t parent;
    int64_t pid;
    int64_t tid; /* 0 for a process */
};

/* Turns values into records. Zeroed but for its first three members, it is ready. */
struct converter {
    struct resolver *resolver;
    TraceFacts *facts;
    JsonState *state;
    struct numbers_by_key known;              /* see enum known_kind */
    struct numbers_by_key interned;           /* the iids of the current interval */
    MAP(struct imported_task) recent_threads; /* by how their pid and tid are spelled */
    struct buffer definitions;                /* interned, and not yet sent */
    struct buffer event; /* scratch for the event being built, and for other records */
    struct buffer other;
    const char *fault; /* why the current value cannot be used */
};

/* What is remembered. The numbers are saved. A track's uuid is its place in the map. */
enum known_kind {
    KNOWN_PROCESS = 0, /* its pid, by the number that the file gives it */
    KNOWN_NAMED_PROCESS = 1,
    KNOWN_THREAD = 2, /* its tid */
    KNOWN_NAMED_THREAD = 3,
    KNOWN_OWNER = 4, /* the place of a process, by one of its tids */
    KNOWN_TRACK = 5,
    KNOWN_PROFILE_TIME = 6, /* of a V8 profile's last sample */
    KNOWN_PROFILE_THREAD = 7,
};

/* What a descriptor says of a task. */
struct task_details {
    struct bytes name;
    struct bytes labels; /* separated by commas */
    const int64_t *sort_index;
};

/* records.c: interning, and handing records over. */
void converter_begin_trace(struct converter *converter);
/* Call before a value's first use of the next function, where the tables can start afresh. */
void converter_begin_value(struct converter *converter);
uint64_t converter_intern(struct converter *converter, enum interned_table table,
                          struct bytes text);
/* Starts a TrackEvent in `event`, and returns the mark for converter_send_event(). */
size_t converter_begin_event(struct converter *converter, uint64_t track);
void converter_send_event(struct converter *converter, size_t mark, int64_t time, int64_t duration);
/* Sends what is in `other`, and empties it. */
void converter_send_context(struct converter *converter, enum record_kind kind);
/* The value under a key, which is 0 at first. It lasts until the next call. Returns NULL, with a
 * fault, if too much is remembered. */
uint64_t *converter_remember(struct converter *converter, enum known_kind kind, uint64_t owner,
                             uint64_t id);
/* Microseconds, in a number or a string, as nanoseconds. `token` may be NULL. */
bool read_time(const struct token *token, int64_t *time_ns);
uint64_t read_id(const struct token *token);

/* tasks.c: tracks, which are described when first seen. The tokens may be NULL. */
struct imported_task find_process(struct converter *converter, const struct token *pid);
struct imported_task find_thread(struct converter *converter, const struct token *pid,
                                 const struct token *tid);
uint64_t find_child_track(struct converter *converter, uint64_t parent, struct bytes name,
                          bool is_counter);
void describe_task(struct converter *converter, struct imported_task task,
                   struct task_details details);

/* annotations.c: appends a debug annotation to `event` as field `number`. */
void write_annotation(struct converter *converter, uint32_t number, struct bytes name,
                      const struct token *value);

/* These may leave a fault. events.c: */
void convert_event(struct converter *converter, const struct token *object);
void convert_sample(struct converter *converter, const struct token *object);
/* metadata.c: */
void convert_metadata_event(struct converter *converter, const struct token *object);
void convert_top_level(struct converter *converter, struct bytes key, const struct token *value);
/* firefox.c: */
bool is_firefox_profile(const struct token *object);
void convert_firefox_profile(struct converter *converter, const struct token *object);
/* stacks.c: */
void convert_stack_frames(struct converter *converter, const struct token *frames);
void convert_v8_profile(struct converter *converter, const struct imported_task *thread,
                        uint64_t id, const struct token *data);
