/* Processes, threads and the tracks under them. */
#include "protocol/base/text.h"
#include "protocol/import/json/context.h"
#include "protocol/import/json/numbers.h"

#include <xxhash.h>

/* Ids from here to INT32_MAX stand in for those that Perfetto cannot take, such as names. */
#define FIRST_STAND_IN 2140000000

#define RECENT_THREADS 1024

/* A pid or a tid as the file gives it. */
struct identity {
    uint64_t id; /* the number, or a hash of the text */
    bool is_number;
    struct bytes text;
    bool is_quoted;
};

static struct identity identity_of(const struct token *token)
{
    struct identity identity = {.text = token_text(token),
                                .is_quoted = token_is(token, TOKEN_STRING)};
    int64_t thousandths = 0;
    identity.is_number = !identity.text.data || number_unsigned(identity.text, &identity.id);
    if (!identity.is_number && number_scaled(identity.text, 3, &thousandths) && thousandths >= 0 &&
        thousandths % 1000 == 0) {
        identity.is_number = true;
        identity.id = (uint64_t)thousandths / 1000;
    }
    if (!identity.is_number)
        identity.id = XXH3_64bits(identity.text.data, identity.text.size);
    return identity;
}

static uint64_t uuid_of(const struct converter *converter, const uint64_t *known)
{
    return (uint64_t)(known - converter->known.values.values) + 1;
}

void describe_task(struct converter *converter, struct imported_task task,
                   struct task_details details)
{
    struct buffer *out = &converter->other;
    const bool is_thread = task.tid != 0;
    const size_t track = encode_begin(out, PACKET_TRACK_DESCRIPTOR);
    encode_uint(out, TRACK_UUID, task.uuid);
    if (is_thread)
        encode_uint(out, TRACK_PARENT_UUID, task.parent);
    const size_t owner = encode_begin(out, is_thread ? TRACK_THREAD : TRACK_PROCESS);
    encode_int(out, PROCESS_PID, task.pid);
    if (is_thread)
        encode_int(out, THREAD_TID, task.tid);
    if (details.name.size > 0)
        encode_bytes(out, is_thread ? THREAD_NAME : PROCESS_NAME, details.name);
    if (details.sort_index)
        encode_int(out, TASK_SORT_INDEX, MAX(MIN(*details.sort_index, INT32_MAX), INT32_MIN));
    while (details.labels.size > 0)
        encode_bytes(out, PROCESS_LABELS, bytes_split(&details.labels, ','));
    encode_end(out, owner);
    encode_end(out, track);
    converter_send_context(converter, RECORD_DESCRIPTOR);
}

/* Describes a task that was not known, and returns its id. What the file called it is its name,
 * unless that is plainly its number. */
static uint64_t introduce(struct converter *converter, struct imported_task task,
                          const struct identity *identity, bool is_usable)
{
    const uint64_t id = is_usable ? identity->id : FIRST_STAND_IN + task.uuid;
    *(task.parent != 0 ? &task.tid : &task.pid) = (int64_t)id;
    struct task_details details = {0};
    if (!is_usable || identity->is_quoted)
        details.name = identity->text;
    describe_task(converter, task, details);
    return id;
}

/* The map holds ids plus one, so that a pid of 0 is told from a new entry. */
struct imported_task find_process(struct converter *converter, const struct token *pid)
{
    const struct identity identity = identity_of(pid);
    uint64_t *known = converter_remember(
        converter, identity.is_number ? KNOWN_PROCESS : KNOWN_NAMED_PROCESS, 0, identity.id);
    if (!known)
        return (struct imported_task){0};
    struct imported_task process = {.uuid = uuid_of(converter, known)};
    if (*known == 0)
        *known = 1 + introduce(converter, process, &identity,
                               identity.is_number && identity.id < FIRST_STAND_IN);
    process.pid = (int64_t)*known - 1;
    return process;
}

/* Samples often give a tid alone. */
static struct imported_task find_owner(struct converter *converter, const struct token *pid,
                                       const struct token *tid)
{
    const uint64_t *owner =
        pid ? NULL : MAP_FIND(converter->known.values, KEY(KNOWN_OWNER, identity_of(tid).id));
    if (!owner)
        return find_process(converter, pid);
    return (struct imported_task){.uuid = *owner,
                                  .pid = (int64_t)converter->known.values.values[*owner - 1] - 1};
}

/* An event with no tid is on the main thread. A tid of 0 would be Linux's idle task. */
static struct imported_task identify_thread(struct converter *converter, const struct token *pid,
                                            const struct token *tid)
{
    const struct imported_task process = find_owner(converter, pid, tid);
    const struct identity identity = identity_of(token_text(tid).data ? tid : pid);
    uint64_t *known =
        converter_remember(converter, identity.is_number ? KNOWN_THREAD : KNOWN_NAMED_THREAD,
                           process.uuid, identity.id);
    if (!known || converter->fault)
        return (struct imported_task){0};
    struct imported_task thread = {uuid_of(converter, known), process.uuid, process.pid,
                                   (int64_t)*known};
    if (thread.tid != 0)
        return thread;
    const bool is_usable = identity.is_number && identity.id > 0 && identity.id <= INT64_MAX &&
                           (identity.id < FIRST_STAND_IN || identity.id > INT32_MAX);
    *known = introduce(converter, thread, &identity, is_usable);
    thread.tid = (int64_t)*known;
    uint64_t *owner = converter_remember(converter, KNOWN_OWNER, 0, identity.id);
    if (owner)
        *owner = process.uuid;
    return thread;
}

static inline bool is_short_number(const struct token *token)
{
    return token_is(token, TOKEN_NUMBER) && token->text.size <= sizeof(uint64_t);
}

struct imported_task find_thread(struct converter *converter, const struct token *pid,
                                 const struct token *tid)
{
    if (!is_short_number(pid) || !is_short_number(tid) || converter->fault)
        return identify_thread(converter, pid, tid);
    const struct map_key key = KEY(word_of_short(pid->text), word_of_short(tid->text));
    const struct imported_task *recent = MAP_FIND(converter->recent_threads, key);
    if (recent)
        return *recent;
    const struct imported_task thread = identify_thread(converter, pid, tid);
    if (MAP_COUNT(converter->recent_threads) == RECENT_THREADS)
        MAP_CLEAR(converter->recent_threads);
    if (!converter->fault)
        *MAP_AT(converter->recent_threads, key) = thread;
    return thread;
}

uint64_t find_child_track(struct converter *converter, uint64_t parent, struct bytes name,
                          bool is_counter)
{
    uint64_t *known =
        converter_remember(converter, KNOWN_TRACK, parent, XXH3_64bits(name.data, name.size));
    if (!known || converter->fault || *known != 0)
        return known ? *known : 0;
    *known = uuid_of(converter, known);
    struct buffer *out = &converter->other;
    const size_t track = encode_begin(out, PACKET_TRACK_DESCRIPTOR);
    encode_uint(out, TRACK_UUID, *known);
    encode_uint(out, TRACK_PARENT_UUID, parent);
    encode_bytes(out, TRACK_NAME, name);
    if (is_counter)
        encode_bytes(out, TRACK_COUNTER, BYTES(""));
    encode_end(out, track);
    converter_send_context(converter, RECORD_DESCRIPTOR);
    return *known;
}
