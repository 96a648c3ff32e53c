/* What the files of the Chrome JSON exporter share: json_trace.c writes the file, json_slices.c
 * its events, json_flows.c their links, and json_metadata.c names and everything beside the events.
 */
#pragma once

#include "protocol/output/json_args.h"
#include "protocol/output/kernel_text.h"

/* Where an event is, in the file's own numbers. */
struct json_place {
    int64_t time;
    uint32_t pid;
    uint32_t tid;
};

/* The last slice of a flow so far. */
struct json_flow {
    uint64_t id; /* that it was written with, or 0 if it had no room for one */
    struct json_place place;
    bool is_on_thread;
};

/* Nothing says that a flow is over, so the older half is forgotten when the newer is full. */
struct json_flows {
    MAP(struct json_flow) generations[2];
    uint64_t last_id;
};

/* A thread that had an event lately. */
struct json_task {
    struct map_key key; /* its device and its own pid */
    int64_t own_tid;
    bool is_used; /* by more than ends */
    uint32_t pid;
    uint32_t tid;
    uint8_t opening_size; /* 0 if there is no thread here */
    uint8_t opening[48];  /* the members "pid" and "tid", and the key of "name" */
};

#define JSON_TASK_BITS 8

struct json_metadata {
    struct buffer members; /* of the file's object, after its events */
    bool is_in_group;      /* the object of this part's members is open: */
    uint32_t part;
    MAP(bool) names;          /* of the members, by part and hash */
    struct buffer benchmarks; /* its ChromeBenchmarkMetadata messages, joined */
};

struct used_pids {
    MAP(bool) pids; /* by machine and its own pid */
};

struct json_trace {
    struct exporter exporter;
    int64_t base_ns; /* the time that is written as 0 */
    bool has_events;
    bool is_in_kernel_text; /* the second pass */
    bool states_base;
    struct device_ids ids;
    MAP(uint32_t) short_tids;    /* by pid and the device's own tid */
    MAP(struct used_pids) used;  /* by part */
    MAP(uint64_t) track_ids;     /* by device and uuid */
    MAP(uint64_t) counter_uuids; /* of the first with a name, by pid and the name's hash */
    uint64_t last_track_id;
    struct json_flows flows;
    struct json_metadata metadata;
    struct kernel_text kernel_text;
    struct open_slice whole; /* for an event that needs no end */
    struct buffer scratch;
    size_t used_count;                           /* of pids */
    struct json_task tasks[1 << JSON_TASK_BITS]; /* by a hash of the tid */
};

/* Opens an element of traceEvents with its phase, and returns `room` bytes for its members. The
 * caller commits them, and closes the element. */
uint8_t *json_trace_open(struct json_trace *self, char phase, size_t room, struct buffer *out);
uint32_t json_trace_tid(struct json_trace *self, const struct export_part *part, uint32_t machine,
                        int64_t pid, int64_t tid);

/* The event's thread, which lasts until the next call. */
const struct json_task *json_trace_task(struct json_trace *self, const struct export_part *part,
                                        const struct event *event);
/* Whether any event of the part, but for an end, was in the process. */
bool json_trace_uses_pid(const struct json_trace *self, const struct export_part *part,
                         uint32_t machine, int64_t pid);

/* `time` is the event's in the file. */
void json_slices_write(struct json_trace *self, struct export_part *part, const struct event *event,
                       int64_t time, struct buffer *out);
void json_slices_write_unfinished(struct json_trace *self, const struct export_part *part,
                                  struct buffer *out);

/* Links the slice that `event` begins or ends to the earlier ones of its
 * flows. One flow can be a member of the slice, in `head` if that is not NULL. */
void json_flows_link(struct json_trace *self, const struct export_part *part,
                     const struct event *event, struct json_flow slice, struct buffer *head,
                     struct buffer *out);
/* The id for an event of phase s, t or f, or 0 if it must be left out. May change `phase`. */
uint64_t json_flows_number(struct json_flows *flows, uint64_t device, uint64_t key, char *phase);
size_t json_flows_memory(const struct json_flows *flows);
void json_flows_free(struct json_flows *flows);

void json_metadata_note(struct json_trace *self, const struct export_part *part,
                        const struct record *record, struct buffer *out);
void json_metadata_write_names(struct json_trace *self, const struct export_part *part,
                               struct buffer *out);
/* Appends the members that follow the events. */
void json_metadata_finish(struct json_trace *self, struct buffer *out);
void json_metadata_free(struct json_metadata *metadata);
