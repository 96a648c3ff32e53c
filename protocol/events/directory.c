#include "protocol/events/directory.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/events/ftrace.h"
#include "protocol/events/moment.h"
#include "protocol/wire/perfetto.h"

enum {
    COUNTER_THREAD_TIME = 1,
    COUNTER_INSTRUCTIONS = 2
};

static void set_name(struct directory *directory, struct name_slot *slot, struct bytes name,
                     enum name_authority authority)
{
    if (name.size == 0 || authority < slot->authority)
        return;
    slot->authority = (uint8_t)authority;
    if (name.size > slot->size) {
        slot->offset = directory->text.size;
        buffer_append(&directory->text, name);
    } else { /* in place, or a thread that keeps renaming itself would grow the text for ever */
        memcpy(directory->text.data + slot->offset, name.data, name.size);
    }
    slot->size = (uint32_t)name.size;
}

static void place_thread(struct directory *directory, uint32_t machine, int64_t tid, int64_t pid,
                         enum name_authority authority)
{
    struct task *thread = MAP_AT(directory->threads, KEY(machine, tid));
    /* A kernel's tids are unique, but programs that number their own threads all start from 1. */
    if (thread->has_pid && pid != thread->pid &&
        MAX(authority, thread->name.authority) == NAMED_BY_HIGHER) {
        *MAP_AT(directory->namesakes, namesake_key(machine, thread->pid, tid)) = *thread;
        *thread = *MAP_AT(directory->namesakes, namesake_key(machine, pid, tid));
        MAP_REMOVE(directory->namesakes, namesake_key(machine, pid, tid));
    }
    thread->has_pid = true;
    thread->pid = pid;
}

void directory_note_thread(struct directory *directory, uint32_t machine, int64_t tid, int64_t pid,
                           struct bytes name, enum name_authority authority)
{
    if (pid != 0)
        place_thread(directory, machine, tid, pid, authority);
    set_name(directory, &MAP_AT(directory->threads, KEY(machine, tid))->name, name, authority);
}

const struct task *directory_thread(const struct directory *directory, uint32_t machine,
                                    int64_t pid, int64_t tid)
{
    const struct task *thread = MAP_FIND(directory->threads, KEY(machine, tid));
    if (!thread || pid == thread->pid)
        return thread;
    const struct task *namesake = MAP_FIND(directory->namesakes, namesake_key(machine, pid, tid));
    return namesake ? namesake : thread;
}

static void add_process(struct directory *directory, uint32_t machine, int64_t pid,
                        struct bytes name, enum name_authority authority)
{
    set_name(directory, &MAP_AT(directory->processes, KEY(machine, pid))->name, name, authority);
    directory_note_thread(directory, machine, pid, pid, (struct bytes){0}, authority);
}

static struct bytes first_of(struct bytes message, uint32_t number)
{
    struct field field;
    return scan_next(&message, number, &field) ? field.bytes : (struct bytes){0};
}

static int64_t describe_process(struct directory *directory, uint32_t machine, struct bytes process)
{
    const int64_t pid = (int32_t)scan_find(process, PROCESS_PID).value;
    const struct bytes name = scan_find(process, PROCESS_NAME).bytes;
    add_process(directory, machine, pid, name.size > 0 ? name : first_of(process, PROCESS_CMDLINE),
                NAMED_BY_LOWER);
    return pid;
}

static struct track describe_thread(struct directory *directory, uint32_t machine,
                                    struct bytes thread, bool is_sandboxed)
{
    const int32_t pid = (int32_t)scan_find(thread, THREAD_PID).value;
    const int64_t tid = perfetto_tid(scan_find(thread, THREAD_TID).value, pid, is_sandboxed);
    place_thread(directory, machine, tid, pid, NAMED_BY_HIGHER); /* even if the pid is 0 */
    directory_note_thread(directory, machine, tid, pid, scan_find(thread, THREAD_NAME).bytes,
                          NAMED_BY_HIGHER);
    return (struct track){.pid = pid, .tid = tid};
}

static struct bytes track_name(const struct field *fields)
{
    static const uint32_t numbers[] = {TRACK_NAME, TRACK_STATIC_NAME, TRACK_ATRACE_NAME};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (fields[numbers[i]].number != 0)
            return fields[numbers[i]].bytes;
    const uint64_t counter = scan_find(fields[TRACK_COUNTER].bytes, COUNTER_TYPE).value;
    return bytes_of(counter == COUNTER_THREAD_TIME    ? "thread_time"
                    : counter == COUNTER_INSTRUCTIONS ? "thread_instruction_count"
                                                      : "");
}

static bool add_track(struct directory *directory, const struct record *record,
                      struct bytes descriptor)
{
    struct field fields[TRACK_ATRACE_NAME + 1];
    scan_fields(descriptor, fields, COUNT_OF(fields));
    struct track owner = {0};
    if (fields[TRACK_THREAD].number != 0)
        owner = describe_thread(
            directory, record->machine, fields[TRACK_THREAD].bytes,
            scan_find(fields[TRACK_CHROME_THREAD].bytes, CHROME_THREAD_IS_SANDBOXED).value);
    else if (fields[TRACK_PROCESS].number != 0)
        owner.pid = describe_process(directory, record->machine, fields[TRACK_PROCESS].bytes);

    const size_t known = MAP_COUNT(directory->tracks);
    struct track *track = MAP_AT(directory->tracks, KEY(record->machine, fields[TRACK_UUID].value));
    const bool is_new = MAP_COUNT(directory->tracks) > known;
    if (is_new) {
        *track = owner;
        track->parent = fields[TRACK_PARENT_UUID].value;
    }
    const bool was_unnamed = track->name.size == 0;
    if (was_unnamed)
        set_name(directory, &track->name, track_name(fields), NAMED_BY_HIGHER);
    track->is_thread_time =
        fields[TRACK_COUNTER].number != 0
            ? bytes_equal(directory_text(directory, track->name), BYTES("thread_time"))
            : track->is_thread_time;
    const bool has_owner = fields[TRACK_THREAD].number != 0 || fields[TRACK_PROCESS].number != 0;
    if (!directory->keeps_descriptors || has_owner || fields[TRACK_UUID].value == 0)
        return false;
    if (is_new || (was_unnamed && track->name.size > 0)) {
        set_name(directory, &track->descriptor, record->body, NAMED_BY_HIGHER);
        track->time = record->time;
        track->is_sent = false;
    }
    return true;
}

static void add_tree(struct directory *directory, uint32_t machine, struct bytes tree)
{
    for (struct field task; scan_field(&tree, &task);) {
        if (task.number == TREE_PROCESSES)
            add_process(directory, machine, (int32_t)scan_find(task.bytes, TREE_PROCESS_PID).value,
                        first_of(task.bytes, TREE_PROCESS_CMDLINE), NAMED_BY_HIGHER);
        else if (task.number == TREE_THREADS)
            directory_note_thread(directory, machine,
                                  (int32_t)scan_find(task.bytes, TREE_THREAD_TID).value,
                                  (int32_t)scan_find(task.bytes, TREE_THREAD_TGID).value,
                                  scan_find(task.bytes, TREE_THREAD_NAME).bytes, NAMED_BY_LOWER);
    }
}

/* Its release is like "5.10.66-android12". */
static void add_system(struct directory *directory, uint32_t machine, struct bytes system)
{
    struct bytes release =
        scan_find(scan_find(system, SYSTEM_UTSNAME).bytes, UTSNAME_RELEASE).bytes;
    int64_t major = 0;
    int64_t minor = 0;
    if (text_parse_signed(bytes_split(&release, '.'), &major) &&
        text_parse_signed(bytes_split(&release, '.'), &minor))
        *MAP_AT(directory->kernels, KEY(machine, 0)) = KERNEL_VERSION(major, minor);
}

bool directory_add(struct directory *directory, const struct record *record)
{
    const struct field payload = record_payload(record);
    if (payload.number == PACKET_TRACK_DESCRIPTOR)
        return add_track(directory, record, payload.bytes);
    if (payload.number == PACKET_THREAD_DESCRIPTOR)
        describe_thread(directory, record->machine, payload.bytes, false);
    else if (payload.number == PACKET_PROCESS_DESCRIPTOR)
        describe_process(directory, record->machine, payload.bytes);
    else if (payload.number == PACKET_PROCESS_TREE)
        add_tree(directory, record->machine, payload.bytes);
    else if (payload.number == PACKET_EXTENSION_DESCRIPTOR)
        types_add(&directory->types, payload.bytes);
    else if (payload.number == PACKET_SYSTEM_INFO)
        add_system(directory, record->machine, payload.bytes);
    return false;
}

const struct track *directory_owner(const struct directory *directory, uint32_t machine,
                                    uint64_t uuid)
{
    for (int depth = 0; uuid != 0 && depth < MAX_NESTING; depth++) {
        const struct track *track = MAP_FIND(directory->tracks, KEY(machine, uuid));
        if (!track || track->pid != 0 || track->tid != 0)
            return track;
        uuid = track->parent;
    }
    return NULL;
}

void directory_free(struct directory *directory)
{
    buffer_free(&directory->text);
    types_free(&directory->types);
    MAP_FREE(directory->tracks);
    MAP_FREE(directory->threads);
    MAP_FREE(directory->processes);
    MAP_FREE(directory->cpus);
    MAP_FREE(directory->namesakes);
    MAP_FREE(directory->kernels);
}

size_t directory_memory(const struct directory *directory)
{
    const size_t entries = MAP_COUNT(directory->tracks) + MAP_COUNT(directory->threads) +
                           MAP_COUNT(directory->processes) + MAP_COUNT(directory->namesakes);
    return directory->text.capacity + types_memory(&directory->types) +
           entries * 2 * sizeof(struct track);
}
