/* The file, and the ids and times in it. Kernel events belong in a string after the others, so a
 * part that has any is asked for a second time. */
#include "protocol/output/json_trace.h"

#include "protocol/base/limits.h"

/* Viewers read microseconds as doubles, which hold every nanosecond up to here. */
#define EXACT_NS ((INT64_C(1) << 42) * NS_PER_US)
#define ENTRY_MEMORY_BYTES 64

static struct json_trace *self_of(struct exporter *exporter)
{
    return CONTAINER_OF(exporter, struct json_trace, exporter);
}

uint8_t *json_trace_open(struct json_trace *self, char phase, size_t room, struct buffer *out)
{
    uint8_t *at = buffer_reserve(out, sizeof ",\n{\"ph\":\"?\"," + room);
    *at = ',';
    at += self->has_events;
    self->has_events = true;
    if (phase >= 'A' && phase <= 'z' && phase != '\\') {
        at = bytes_copy(at, BYTES("\n{\"ph\":\"?\","));
        at[-3] = (uint8_t)phase;
        return at;
    }
    buffer_commit(out, at);
    json_write_text(out, BYTES("\n{\"ph\":"), (struct bytes){(const uint8_t *)&phase, 1});
    return buffer_reserve(out, room);
}

uint32_t json_trace_tid(struct json_trace *self, const struct export_part *part, uint32_t machine,
                        int64_t pid, int64_t tid)
{
    const uint64_t device = device_key(part->index, machine);
    if (self->exporter.options.is_compact && !part->may_have_kernel_events) {
        uint32_t *number = MAP_AT(self->short_tids, KEY(device_task(&self->ids, device, pid), tid));
        if (*number == 0)
            *number = (uint32_t)MAP_COUNT(self->short_tids);
        return *number;
    }
    const bool is_sandboxed = pid > 0 && tid >> 32 == pid && (int32_t)tid > 0;
    return is_sandboxed ? (uint32_t)tid : device_task(&self->ids, device, tid);
}

static void number_task(struct json_trace *self, const struct export_part *part, uint32_t machine,
                        struct json_task *task)
{
    const int64_t own_pid = (int64_t)task->key.low;
    task->pid = device_task(&self->ids, task->key.high, own_pid);
    task->tid = json_trace_tid(self, part, machine, own_pid, task->own_tid);
    uint8_t opening[sizeof task->opening + JSON_NUMBER_ROOM] = {0};
    uint8_t *at = json_put_integer(opening, MEMBER("pid"), task->pid);
    at = bytes_copy(json_put_integer(at, MEMBER("tid"), task->tid), MEMBER("name"));
    task->opening_size = (uint8_t)(at - opening);
    memcpy(task->opening, opening, sizeof task->opening);
}

const struct json_task *json_trace_task(struct json_trace *self, const struct export_part *part,
                                        const struct event *event)
{
    const uint64_t device = device_key(part->index, event->machine);
    const int64_t pid = event->has_pid ? event->pid : event->tid;
    const int64_t tid = event->has_tid ? event->tid : pid;
    const uint64_t hash = ((uint64_t)tid + device) * UINT64_C(0x9e3779b97f4a7c15);
    struct json_task *task = &self->tasks[hash >> (64 - JSON_TASK_BITS)];
    if (task->own_tid != tid || task->key.low != (uint64_t)pid || task->key.high != device ||
        task->opening_size == 0) {
        *task = (struct json_task){.key = KEY(device, pid), .own_tid = tid};
        number_task(self, part, event->machine, task);
    }
    if (!task->is_used && event->type != EVENT_END) {
        struct used_pids *used = MAP_AT(self->used, KEY(0, part->index));
        bool *is_known = MAP_AT(used->pids, KEY(event->machine, pid));
        self->used_count += !*is_known;
        *is_known = task->is_used = true;
    }
    return task;
}

bool json_trace_uses_pid(const struct json_trace *self, const struct export_part *part,
                         uint32_t machine, int64_t pid)
{
    const struct used_pids *used = MAP_FIND(self->used, KEY(0, part->index));
    return used && MAP_FIND(used->pids, KEY(machine, pid));
}

static void begin(struct exporter *exporter, struct buffer *out)
{
    const struct json_trace *self = self_of(exporter);
    buffer_append_byte(out, '{');
    if (self->states_base)
        json_write_integer(out, MEMBER("baseTimeNanoseconds"),
                           saturating_add(self->base_ns, exporter->options.base_offset_ns));
    buffer_append(out, BYTES("\"traceEvents\":["));
}

static void note_context(struct exporter *exporter, struct export_part *part,
                         const struct record *record, struct buffer *out)
{
    if (!self_of(exporter)->is_in_kernel_text)
        json_metadata_note(self_of(exporter), part, record, out);
}

/* Adds `scratch` to the string that is open. */
static void continue_string(struct json_trace *self, struct buffer *out)
{
    const size_t quote = out->size;
    text_append_json(out, buffer_bytes(&self->scratch));
    out->size -= 2;
    memmove(out->data + quote, out->data + quote + 1, out->size - quote);
}

static void write_event(struct exporter *exporter, struct export_part *part,
                        const struct event *event, struct buffer *out)
{
    struct json_trace *self = self_of(exporter);
    const int64_t time = saturating_sub(saturating_add(event->time, part->shift_ns), self->base_ns);
    if (event->type != EVENT_FTRACE && !self->is_in_kernel_text) {
        json_slices_write(self, part, event, time, out);
    } else if (!self->is_in_kernel_text) {
        part->is_wanted_again = true;
    } else if (event->type == EVENT_FTRACE) {
        self->scratch.size = 0;
        kernel_text_event(&self->kernel_text, part, event, time, &self->scratch);
        continue_string(self, out);
    }
}

static void end_part(struct exporter *exporter, struct export_part *part, struct buffer *out)
{
    struct json_trace *self = self_of(exporter);
    if (self->is_in_kernel_text)
        return;
    json_slices_write_unfinished(self, part, out);
    json_metadata_write_names(self, part, out);
}

/* The marker tells chrome://tracing that both kinds of event are on one clock. */
static void begin_again(struct exporter *exporter, struct buffer *out)
{
    struct json_trace *self = self_of(exporter);
    self->is_in_kernel_text = true;
    buffer_append(out, BYTES("\n],\"systemTraceEvents\":\""));
    self->scratch.size = 0;
    kernel_text_header(&self->scratch);
    buffer_append(&self->scratch,
                  BYTES("          <idle>-0       (-------) [000] .... 0.000000: "
                        "tracing_mark_write: trace_event_clock_sync: parent_ts=0.000000\n"));
    continue_string(self, out);
}

static void finish(struct exporter *exporter, struct buffer *out)
{
    buffer_append(out, self_of(exporter)->is_in_kernel_text ? BYTES("\",") : BYTES("\n],"));
    json_metadata_finish(self_of(exporter), out);
    json_close(out, '}');
    buffer_append_byte(out, '\n');
}

static size_t memory(const struct exporter *exporter)
{
    const struct json_trace *self = CONTAINER_OF(exporter, struct json_trace, exporter);
    const size_t entries = MAP_COUNT(self->short_tids) + self->used_count +
                           MAP_COUNT(self->track_ids) + MAP_COUNT(self->counter_uuids);
    return entries * ENTRY_MEMORY_BYTES + device_ids_memory(&self->ids) +
           json_flows_memory(&self->flows) + self->metadata.members.capacity;
}

static void free_exporter(struct exporter *exporter)
{
    struct json_trace *self = self_of(exporter);
    device_ids_free(&self->ids);
    MAP_FREE(self->short_tids);
    MAP_EACH (used, self->used)
        MAP_FREE(used->pids);
    MAP_FREE(self->used);
    MAP_FREE(self->track_ids);
    MAP_FREE(self->counter_uuids);
    json_flows_free(&self->flows);
    json_metadata_free(&self->metadata);
    kernel_text_free(&self->kernel_text);
    open_slice_free(&self->whole);
    buffer_free(&self->scratch);
    free(self);
}

struct exporter *json_exporter_new(const struct export_options *options)
{
    static const struct export_format format = {.is_brief = true,
                                                .begin = begin,
                                                .note_context = note_context,
                                                .write_event = write_event,
                                                .end_part = end_part,
                                                .begin_again = begin_again,
                                                .finish = finish,
                                                .memory = memory,
                                                .free = free_exporter};
    struct json_trace *self = NEW(struct json_trace);
    self->exporter = (struct exporter){&format, *options};
    self->kernel_text.ids = &self->ids;
    if (options->is_compact)
        self->base_ns = options->start_ns;
    else if (options->end_ns >= EXACT_NS || options->start_ns < 0)
        self->base_ns =
            options->start_ns >= 0 ? options->start_ns / NS_PER_S * NS_PER_S : options->start_ns;
    self->states_base = self->base_ns != 0 || options->was_shifted;
    return &self->exporter;
}
