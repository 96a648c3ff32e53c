/* A trace that was JSON gets its top-level keys back. Any other's are in `metadata`, and in a merge
 * each trace has an object there. */
#include "protocol/output/json_trace.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    PACKET_BENCHMARK = 48
};

enum {
    BENCHMARK_START_US = 1,
    BENCHMARK_STORY_START_US = 2
};

enum {
    METADATA_STRING = 2,
    METADATA_BOOL = 3,
    METADATA_INT = 4
};

static bool is_top_level(const struct json_trace *self, const struct export_part *part)
{
    return part->facts->is_json && !self->exporter.options.is_merge;
}

static void write_list(struct buffer *out, struct bytes benchmarks, uint32_t number,
                       const char *name, bool is_bool)
{
    if (scan_find(benchmarks, number).number == 0)
        return;
    buffer_printf(out, "\"%s\":[", name);
    for (struct field field; scan_next(&benchmarks, number, &field);) {
        if (is_bool)
            buffer_append(out, field.value ? BYTES("true,") : BYTES("false,"));
        else if (field.type == WIRE_BYTES)
            json_write_text(out, BYTES(""), field.bytes);
        else
            json_write_integer(out, BYTES(""), (int64_t)field.value);
    }
    json_close(out, ']');
    buffer_append_byte(out, ',');
}

static void write_telemetry(struct buffer *out, struct bytes benchmarks)
{
    static const char *const lists[] = {
        [3] = "benchmarks", "benchmarkDescriptions", "labels",     "stories",
        "storyTags",        "storysetRepeats",       "hadFailures"};
    buffer_append(out, BYTES("\"telemetry\":{"));
    for (uint32_t number = BENCHMARK_START_US; number < COUNT_OF(lists); number++) {
        const struct field time = scan_find(benchmarks, number);
        if (lists[number])
            write_list(out, benchmarks, number, lists[number], number == COUNT_OF(lists) - 1);
        else if (time.number != 0) /* thousandths, as nanoseconds are of microseconds */
            json_write_microseconds(
                out, number == BENCHMARK_START_US ? MEMBER("benchmarkStart") : MEMBER("traceStart"),
                (int64_t)time.value);
    }
    json_close(out, '}');
    buffer_append_byte(out, ',');
}

static void end_group(struct json_metadata *metadata)
{
    if (metadata->benchmarks.size > 0)
        write_telemetry(&metadata->members, buffer_bytes(&metadata->benchmarks));
    metadata->benchmarks.size = 0;
    if (metadata->is_in_group) {
        json_close(&metadata->members, '}');
        buffer_append_byte(&metadata->members, ',');
    }
    metadata->is_in_group = false;
}

/* Opens the object that the part's members go into, unless it is open. */
static void begin_group(struct json_trace *self, const struct export_part *part)
{
    struct json_metadata *metadata = &self->metadata;
    if (is_top_level(self, part) || (metadata->is_in_group && metadata->part == part->index))
        return;
    end_group(metadata);
    json_write_key(&metadata->members,
                   self->exporter.options.is_merge ? bytes_of(part->name) : BYTES("metadata"));
    buffer_append_byte(&metadata->members, '{');
    metadata->is_in_group = true;
    metadata->part = part->index;
}

static bool is_base_time(struct bytes name)
{
    return bytes_equal(name, BYTES("baseTimeNanoseconds")) ||
           bytes_equal(name, BYTES("beginningOfTime"));
}

static void add_member(struct json_trace *self, const struct export_part *part, struct bytes entry)
{
    struct field fields[METADATA_JSON + 1];
    scan_fields(entry, fields, COUNT_OF(fields));
    const struct bytes name = fields[METADATA_NAME].bytes;
    bool *is_used =
        MAP_AT(self->metadata.names, KEY(part->index, XXH3_64bits(name.data, name.size)));
    if (*is_used || (is_top_level(self, part) && self->states_base && is_base_time(name)))
        return;
    *is_used = true;
    begin_group(self, part);
    struct buffer *out = &self->metadata.members;
    json_write_key(out, name);
    if (fields[METADATA_JSON].number != 0)
        json_write_embedded(out, fields[METADATA_JSON].bytes);
    else if (fields[METADATA_INT].number != 0)
        text_append_signed(out, (int64_t)fields[METADATA_INT].value);
    else if (fields[METADATA_BOOL].number != 0)
        buffer_append(out, fields[METADATA_BOOL].value ? BYTES("true") : BYTES("false"));
    else
        text_append_json(out, fields[METADATA_STRING].bytes);
    buffer_append_byte(out, ',');
}

/* A metadata event that the importer did not interpret. Its ids are those of the file it was in. */
static void copy_event(struct json_trace *self, struct bytes json, struct buffer *out)
{
    const size_t start = out->size;
    buffer_append(out, self->has_events ? BYTES(",\n") : BYTES("\n"));
    if (json_write_embedded(out, json))
        self->has_events = true;
    else
        out->size = start;
}

/* Opens a metadata event up to its arguments. `tid` is 0 for a process. */
static void begin_event(struct json_trace *self, const char *name, uint32_t pid, uint32_t tid,
                        struct buffer *out)
{
    buffer_commit(out, json_trace_open(self, 'M', 0, out));
    json_write_integer(out, MEMBER("pid"), pid);
    json_write_integer(out, MEMBER("tid"), tid);
    buffer_printf(out, "\"ts\":0,%s\"name\":\"%s\",\"args\":{",
                  self->exporter.options.is_compact ? "" : "\"cat\":\"__metadata\",", name);
}

static void end_event(struct buffer *out)
{
    json_close(out, '}');
    json_close(out, '}');
}

static void write_details(struct json_trace *self, const struct export_part *part, uint32_t machine,
                          struct bytes task, bool is_thread, struct buffer *out)
{
    const struct field index = scan_find(task, TASK_SORT_INDEX);
    struct bytes labels = {task.data, is_thread ? 0 : task.size};
    if (index.number == 0 && scan_find(labels, PROCESS_LABELS).number == 0)
        return;
    const int64_t own_pid = (int32_t)scan_find(task, PROCESS_PID).value;
    const uint32_t pid = device_task(&self->ids, device_key(part->index, machine), own_pid);
    const uint32_t tid = is_thread ? json_trace_tid(self, part, machine, own_pid,
                                                    (int64_t)scan_find(task, THREAD_TID).value)
                                   : 0;
    if (index.number != 0) {
        begin_event(self, is_thread ? "thread_sort_index" : "process_sort_index", pid, tid, out);
        json_write_integer(out, MEMBER("sort_index"), (int32_t)index.value);
        end_event(out);
    }
    self->scratch.size = 0;
    for (struct field label; scan_next(&labels, PROCESS_LABELS, &label);) {
        buffer_append(&self->scratch, self->scratch.size > 0 ? BYTES(",") : BYTES(""));
        buffer_append(&self->scratch, label.bytes);
    }
    if (self->scratch.size > 0) {
        begin_event(self, "process_labels", pid, 0, out);
        json_write_text(out, MEMBER("labels"), buffer_bytes(&self->scratch));
        end_event(out);
    }
}

void json_metadata_note(struct json_trace *self, const struct export_part *part,
                        const struct record *record, struct buffer *out)
{
    struct field payload = record_payload(record);
    if (payload.number == PACKET_BENCHMARK) {
        begin_group(self, part);
        buffer_append(&self->metadata.benchmarks, payload.bytes);
    }
    const bool is_chrome = payload.number == PACKET_CHROME_EVENTS;
    const bool is_track = payload.number == PACKET_TRACK_DESCRIPTOR;
    for (struct field field; (is_chrome || is_track) && scan_field(&payload.bytes, &field);) {
        if (is_chrome && field.number == CHROME_METADATA)
            add_member(self, part, field.bytes);
        else if (is_chrome && field.number == CHROME_LEGACY_JSON && is_top_level(self, part))
            copy_event(self, scan_find(field.bytes, LEGACY_JSON_DATA).bytes, out);
        else if (is_track && (field.number == TRACK_PROCESS || field.number == TRACK_THREAD))
            write_details(self, part, record->machine, field.bytes, field.number == TRACK_THREAD,
                          out);
    }
}

static bool is_wanted(const struct json_trace *self, const struct export_part *part,
                      uint32_t machine, int64_t pid)
{
    return !self->exporter.options.is_compact || part->is_wanted_again ||
           json_trace_uses_pid(self, part, machine, pid);
}

static void name_thread(struct json_trace *self, const struct export_part *part, struct map_key key,
                        const struct task *thread, struct buffer *out)
{
    const uint32_t machine = (uint32_t)key.high;
    const int64_t tid = (int64_t)key.low;
    const uint64_t device = device_key(part->index, machine);
    const int64_t pid = thread->has_pid ? thread->pid : tid;
    /* The kernel's text names the threads whose process is unknown. */
    const bool is_placed =
        thread->has_pid || json_trace_uses_pid(self, part, (uint32_t)key.high, pid);
    if (thread->name.size == 0 || tid == 0 || !is_placed || !is_wanted(self, part, machine, pid))
        return;
    begin_event(self, "thread_name", device_task(&self->ids, device, pid),
                json_trace_tid(self, part, machine, pid, tid), out);
    json_write_text(out, MEMBER("name"), directory_text(part->directory, thread->name));
    end_event(out);
}

/* In a merge its device comes first. */
static void name_process(struct json_trace *self, const struct export_part *part, uint32_t machine,
                         int64_t pid, struct bytes name, struct buffer *out)
{
    struct buffer *text = &self->scratch;
    text->size = 0;
    if (self->exporter.options.is_merge)
        buffer_append(text, bytes_of(part->name));
    if (machine != 0)
        buffer_printf(text, "%smachine %" PRIu32, text->size > 0 ? ", " : "", machine);
    name = pid == 0 && name.size == 0 ? BYTES("Global") : name;
    buffer_append(text, text->size > 0 && name.size > 0 ? BYTES(": ") : BYTES(""));
    buffer_append(text, name);
    if (text->size == 0 || !is_wanted(self, part, machine, pid))
        return;
    begin_event(self, "process_name",
                device_task(&self->ids, device_key(part->index, machine), pid), 0, out);
    json_write_text(out, MEMBER("name"), buffer_bytes(text));
    end_event(out);
}

void json_metadata_write_names(struct json_trace *self, const struct export_part *part,
                               struct buffer *out)
{
    const struct directory *directory = part->directory;
    MAP_EACH (process, directory->processes) {
        const struct map_key key = MAP_KEY_OF(directory->processes, process);
        name_process(self, part, (uint32_t)key.high, (int64_t)key.low,
                     directory_text(directory, process->name), out);
    }
    const struct used_pids *used = MAP_AT(self->used, KEY(0, part->index));
    MAP_EACH (pid, used->pids) {
        const struct map_key key = MAP_KEY_OF(used->pids, pid);
        if (!MAP_FIND(directory->processes, key))
            name_process(self, part, (uint32_t)key.high, (int64_t)key.low, (struct bytes){0}, out);
    }
    MAP_EACH (thread, directory->threads)
        name_thread(self, part, MAP_KEY_OF(directory->threads, thread), thread, out);
    MAP_EACH (thread, directory->namesakes)
        name_thread(self, part, MAP_KEY_OF(directory->namesakes, thread), thread, out);
}

void json_metadata_finish(struct json_trace *self, struct buffer *out)
{
    end_group(&self->metadata);
    const bool is_nested = self->exporter.options.is_merge && self->metadata.members.size > 0;
    buffer_append(out, is_nested ? BYTES("\"metadata\":{") : BYTES(""));
    buffer_append(out, buffer_bytes(&self->metadata.members));
    if (is_nested)
        json_close(out, '}');
}

void json_metadata_free(struct json_metadata *metadata)
{
    buffer_free(&metadata->members);
    buffer_free(&metadata->benchmarks);
    MAP_FREE(metadata->names);
}
