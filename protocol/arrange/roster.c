#include "protocol/arrange/roster.h"

#include "protocol/wire/encoder.h"

enum {
    ORDERING_EXPLICIT = 1
};

struct member {
    uint64_t parent; /* 0 for a process */
    int64_t pid;
    int64_t tid;
    bool is_ranked;
    int64_t rank;
    struct buffer name;
    struct buffer labels; /* as fields */
};

bool roster_add(struct roster *roster, struct bytes descriptor)
{
    struct field track[TRACK_PARENT_UUID + 1];
    struct field task[PROCESS_LABELS + 1];
    scan_fields(descriptor, track, COUNT_OF(track));
    const bool is_thread = track[TRACK_THREAD].number != 0;
    struct bytes fields = track[is_thread ? TRACK_THREAD : TRACK_PROCESS].bytes;
    if (!fields.data)
        return false;
    scan_fields(fields, task, COUNT_OF(task));
    struct member *member = MAP_AT(roster->members, KEY(0, track[TRACK_UUID].value));
    member->parent = track[TRACK_PARENT_UUID].value;
    member->pid = (int64_t)task[PROCESS_PID].value;
    member->tid = (int64_t)task[THREAD_TID].value;
    if (task[TASK_SORT_INDEX].number != 0) {
        member->is_ranked = true;
        member->rank = (int64_t)task[TASK_SORT_INDEX].value;
    }
    const struct bytes name = task[is_thread ? THREAD_NAME : PROCESS_NAME].bytes;
    if (name.size > 0)
        buffer_assign(&member->name, name);
    if (task[PROCESS_LABELS].number != 0)
        member->labels.size = 0;
    for (struct field label; scan_next(&fields, PROCESS_LABELS, &label);)
        buffer_append(&member->labels, label.whole);
    roster->memory += sizeof *member + descriptor.size;
    return true;
}

static void describe(struct buffer *out, uint64_t uuid, const struct member *member)
{
    const bool is_thread = member->parent != 0;
    const size_t track = encode_begin(out, PACKET_TRACK_DESCRIPTOR);
    encode_uint(out, TRACK_UUID, uuid);
    if (member->is_ranked)
        encode_int(out, TRACK_SIBLING_RANK, member->rank);
    const size_t task = encode_begin(out, is_thread ? TRACK_THREAD : TRACK_PROCESS);
    encode_int(out, PROCESS_PID, member->pid);
    if (is_thread)
        encode_int(out, THREAD_TID, member->tid);
    if (member->name.size > 0)
        encode_bytes(out, is_thread ? THREAD_NAME : PROCESS_NAME, buffer_bytes(&member->name));
    buffer_append(out, buffer_bytes(&member->labels));
    encode_end(out, task);
    encode_end(out, track);
}

void roster_send(const struct roster *roster, struct arranged_port *port)
{
    struct buffer body = {0};
    const size_t root = encode_begin(&body, PACKET_TRACK_DESCRIPTOR);
    encode_uint(&body, TRACK_UUID, 0);
    encode_uint(&body, TRACK_PROCESS_ORDERING, ORDERING_EXPLICIT);
    encode_uint(&body, TRACK_THREAD_ORDERING, ORDERING_EXPLICIT);
    encode_end(&body, root);
    port_send(port, RECORD_DESCRIPTOR, 0, &body);
    MAP_EACH (member, roster->members) {
        describe(&body, MAP_KEY_OF(roster->members, member).low, member);
        port_send(port, RECORD_DESCRIPTOR, 0, &body);
    }
    buffer_free(&body);
}

void roster_free(struct roster *roster)
{
    MAP_EACH (member, roster->members) {
        buffer_free(&member->name);
        buffer_free(&member->labels);
    }
    MAP_FREE(roster->members);
}

struct roster_entry roster_thread(const struct roster *roster, uint64_t uuid)
{
    const struct member *member = MAP_FIND(roster->members, KEY(0, uuid));
    if (!member || member->parent == 0)
        return (struct roster_entry){0};
    return (struct roster_entry){member->parent, member->pid, member->tid,
                                 buffer_bytes(&member->name)};
}
