/* The tracks, threads and processes of one trace, with their names. A zeroed one is empty. */
#pragma once

#include "protocol/base/map.h"
#include "protocol/events/types.h"
#include "protocol/resolve/record.h"

/* Fields of SystemInfo, and of the Utsname in it. */
enum {
    SYSTEM_UTSNAME = 1,
    SYSTEM_FINGERPRINT = 2,
    UTSNAME_RELEASE = 3,
    UTSNAME_MACHINE = 4
};

/* A name, which lasts until the directory next learns something. */
struct name_slot {
    size_t offset; /* into `text` */
    uint32_t size;
    uint8_t authority; /* of what gave it; 0 if there is none */
};

struct track {
    struct name_slot name;
    struct name_slot descriptor; /* a row's body, if descriptors are kept and it has no owner */
    uint64_t parent;
    int64_t pid; /* its own, or 0 */
    int64_t tid;
    int64_t time;        /* of the descriptor */
    bool is_thread_time; /* a counter of its thread's CPU time */
    bool is_sent;        /* for whoever sends descriptors on first use */
};

struct task {
    struct name_slot name;
    int64_t pid;  /* of a thread's process, or 0 */
    bool has_pid; /* a descriptor may say that it is 0 */
};

/* The last scheduler switch on a CPU, which compact events leave out. */
struct running {
    int64_t tid;
    int64_t priority;
};

struct directory {
    bool keeps_descriptors;
    struct buffer text;
    struct types types;
    MAP(struct track) tracks; /* these are by machine, and then uuid, tid, pid or CPU */
    MAP(struct task) threads;
    MAP(struct task) processes;
    MAP(struct running) cpus;
    MAP(struct task) namesakes; /* threads whose tid another process took; see namesake_key() */
    MAP(uint32_t) kernels;      /* KERNEL_VERSION(), by machine */
};

/* Perfetto's order: a later name replaces an earlier one of no more authority. */
enum name_authority {
    NAMED_BY_KERNEL = 1,
    NAMED_BY_LOWER,
    NAMED_BY_HIGHER
};

/* Learns from a record of STREAM_CONTEXT. Returns true if it kept the record as a descriptor. */
bool directory_add(struct directory *directory, const struct record *record);
/* Either of `pid` and `name` may be missing: 0, or empty. */
void directory_note_thread(struct directory *directory, uint32_t machine, int64_t tid, int64_t pid,
                           struct bytes name, enum name_authority authority);
void directory_free(struct directory *directory);
size_t directory_memory(const struct directory *directory);

static inline struct bytes directory_text(const struct directory *directory, struct name_slot slot)
{
    return slot.size > 0 ? (struct bytes){directory->text.data + slot.offset, slot.size}
                         : (struct bytes){0};
}

static inline struct map_key namesake_key(uint32_t machine, int64_t pid, int64_t tid)
{
    return KEY((uint64_t)pid << 32 | machine, tid);
}

/* NULL if it is unknown. `pid` may be 0; else it tells apart threads that share a tid. */
const struct task *directory_thread(const struct directory *directory, uint32_t machine,
                                    int64_t pid, int64_t tid);
/* The track or its nearest ancestor that is a thread's or a process's own, or NULL. */
const struct track *directory_owner(const struct directory *directory, uint32_t machine,
                                    uint64_t uuid);
