/* The kernel's events as it prints them, and every other event as an atrace marker. */
#include "protocol/base/heap.h"
#include "protocol/base/text.h"
#include "protocol/output/kernel_text.h"

#include <math.h>

/* A complete event, whose markers wait their turn. Of those that start together the longest goes
 * first, and ends go before begins. */
struct waiting {
    struct heap_node node;
    bool has_begun;
    int64_t end;
    int64_t cookie;
    uint32_t pid;
    uint32_t tid;       /* 0 once it is known to be asynchronous */
    int64_t outer_end;  /* of the one that it is nested in */
    struct buffer text; /* its columns, and then its name */
    size_t columns_size;
};

struct systrace {
    struct exporter exporter;
    struct device_ids ids;
    struct kernel_text text;
    struct heap waiting;
    MAP(int64_t) inner_ends; /* of the innermost complete event, by pid and tid; 0 for none */
    uint64_t cookies;
};

static struct systrace *self_of(struct exporter *exporter)
{
    return CONTAINER_OF(exporter, struct systrace, exporter);
}

static void begin(struct exporter *exporter, struct buffer *out)
{
    (void)exporter;
    kernel_text_header(out);
}

static void write_marker(struct buffer *out, int64_t time, char phase, uint32_t pid)
{
    kernel_text_time(time, out);
    buffer_append(out, BYTES("tracing_mark_write: "));
    buffer_append_byte(out, (uint8_t)phase);
    buffer_append_byte(out, '|');
    text_append_unsigned(out, pid);
}

/* Appends "|" and the name, in which that character cannot stay. */
static void write_name(struct buffer *out, struct bytes name)
{
    buffer_append_byte(out, '|');
    const size_t start = out->size;
    text_append_printable(out, name.size > 0 ? name : BYTES("[No name]"));
    for (size_t i = start; i < out->size; i++)
        out->data[i] = out->data[i] == '|' ? '/' : out->data[i];
}

static void write_number(struct buffer *out, int64_t number)
{
    buffer_append_byte(out, '|');
    text_append_signed(out, number);
}

/* One that would outlast the slice around it cannot be on the thread's stack. */
static void write_waiting(struct systrace *self, struct waiting *event, struct buffer *out)
{
    if (event->tid != 0) {
        int64_t *inner_end = MAP_AT(self->inner_ends, KEY(event->pid, event->tid));
        if (event->has_begun) {
            *inner_end = event->outer_end;
        } else if (*inner_end != 0 && event->end > *inner_end) {
            event->tid = 0;
        } else {
            event->outer_end = *inner_end;
            *inner_end = event->end;
        }
    }
    struct bytes name = buffer_bytes(&event->text);
    buffer_append(out, bytes_take(&name, event->columns_size));
    write_marker(out, event->node.time, (event->tid != 0 ? "BE" : "SF")[event->has_begun],
                 event->pid);
    if (event->tid == 0 || !event->has_begun)
        buffer_append(out, name);
    if (event->tid == 0)
        write_number(out, event->cookie);
    buffer_append_byte(out, '\n');
}

/* Writes the markers that are before `time`, and the ends that are at it; or with `begins`, all. */
static void write_due(struct systrace *self, int64_t time, bool begins, struct buffer *out)
{
    for (struct heap_node *top; (top = heap_top(&self->waiting)) != NULL;) {
        struct waiting *event = CONTAINER_OF(top, struct waiting, node);
        if (top->time > time || (top->time == time && !event->has_begun && !begins))
            return;
        write_waiting(self, event, out);
        if (event->has_begun) {
            heap_pop(&self->waiting);
            buffer_free(&event->text);
            free(event);
        } else {
            event->has_begun = true;
            *top = (struct heap_node){event->end, 0, UINT64_MAX - ++self->cookies};
            heap_top_changed(&self->waiting);
        }
    }
}

static uint32_t pid_of(struct systrace *self, const struct export_part *part,
                       const struct event *event)
{
    return device_task(&self->ids, device_key(part->index, event->machine),
                       event->has_pid ? event->pid : event->tid);
}

static void write_columns(struct systrace *self, const struct export_part *part,
                          const struct event *event, struct buffer *out)
{
    kernel_text_columns(&self->text, part, event, event->has_tid ? event->tid : event->pid, out);
}

static void add_complete(struct systrace *self, const struct export_part *part,
                         const struct event *event, int64_t time)
{
    struct waiting *waiting = NEW(struct waiting);
    waiting->end = saturating_add(time, MAX(event->duration, 0));
    waiting->node =
        (struct heap_node){time, UINT64_MAX - (uint64_t)MAX(event->duration, 0), ++self->cookies};
    waiting->cookie = (int64_t)self->cookies;
    waiting->pid = pid_of(self, part, event);
    if (event_is_on_thread(event))
        waiting->tid = device_task(&self->ids, device_key(part->index, event->machine), event->tid);
    write_columns(self, part, event, &waiting->text);
    waiting->columns_size = waiting->text.size;
    write_name(&waiting->text, event->name);
    heap_push(&self->waiting, &waiting->node);
}

/* Only its pid changes. */
static void copy_marker(struct systrace *self, const struct export_part *part,
                        const struct event *event, int64_t time, struct buffer *out)
{
    struct bytes rest = event->marker;
    while (rest.data[rest.size - 1] == '\n' || rest.data[rest.size - 1] == 0)
        rest.size--;
    const char phase = (char)bytes_split(&rest, '|').data[0];
    bytes_split(&rest, '|');
    kernel_text_columns(&self->text, part, event, event->ftrace.tid, out);
    write_marker(out, time, phase, event->pid != 0 ? pid_of(self, part, event) : 0);
    if (rest.size > 0)
        buffer_append_byte(out, '|');
    text_append_printable(out, rest);
    buffer_append_byte(out, '\n');
}

/* An asynchronous slice ends with the pid, name and cookie that it began with. */
static void write_edge(struct systrace *self, struct export_part *part, const struct event *event,
                       int64_t time, struct buffer *out)
{
    const bool is_begin = event->type == EVENT_BEGIN;
    struct open_slice *slice = is_begin ? open_slices_begin(&part->slices, event)
                                        : open_slices_end(&part->slices, event, NULL);
    if (!slice)
        return;
    if (is_begin) {
        slice->is_on_thread = event_is_on_thread(event);
        slice->pid = pid_of(self, part, event);
        write_name(&slice->args, event->name);
        if (!slice->is_on_thread)
            write_number(&slice->args, (int64_t)++self->cookies);
    }
    write_columns(self, part, event, out);
    write_marker(out, time, (slice->is_on_thread ? "EB" : "FS")[is_begin], slice->pid);
    if (is_begin || !slice->is_on_thread)
        buffer_append(out, buffer_bytes(&slice->args));
    buffer_append_byte(out, '\n');
}

static void write_point(struct systrace *self, const struct export_part *part,
                        const struct event *event, int64_t time, struct buffer *out)
{
    const bool is_counter = event->type == EVENT_COUNTER;
    if (is_counter && !(fabs(event->value) < 0x1p63))
        return;
    const bool is_on_track = !is_counter && !event_is_on_thread(event);
    write_columns(self, part, event, out);
    write_marker(out, time,
                 (char)(is_counter    ? 'C'
                        : is_on_track ? 'N'
                                      : 'I'),
                 pid_of(self, part, event));
    if (is_on_track)
        write_name(out, event->track.size > 0 ? event->track : event->name);
    write_name(out, event->type == EVENT_LOG ? event->message : event->name);
    if (is_counter)
        write_number(out, llround(event->value));
    buffer_append_byte(out, '\n');
}

static void write_event(struct exporter *exporter, struct export_part *part,
                        const struct event *event, struct buffer *out)
{
    struct systrace *self = self_of(exporter);
    const int64_t time = saturating_add(event->time, part->shift_ns);
    write_due(self, time, event->type != EVENT_COMPLETE && event->type != EVENT_END, out);
    if (event->type == EVENT_FTRACE)
        kernel_text_event(&self->text, part, event, time, out);
    else if (event->marker.data)
        copy_marker(self, part, event, time, out);
    else if (event->type == EVENT_COMPLETE)
        add_complete(self, part, event, time);
    else if (event->type == EVENT_BEGIN || event->type == EVENT_END)
        write_edge(self, part, event, time, out);
    else if (!event_is_legacy_flow(event))
        write_point(self, part, event, time, out);
}

static void finish(struct exporter *exporter, struct buffer *out)
{
    write_due(self_of(exporter), INT64_MAX, true, out);
}

static size_t memory(const struct exporter *exporter)
{
    const struct systrace *self = CONTAINER_OF(exporter, struct systrace, exporter);
    return device_ids_memory(&self->ids) + self->waiting.nodes.count * 3 * sizeof(struct waiting);
}

static void free_exporter(struct exporter *exporter)
{
    struct systrace *self = self_of(exporter);
    ARRAY_EACH (node, self->waiting.nodes) {
        struct waiting *event = CONTAINER_OF(*node, struct waiting, node);
        buffer_free(&event->text);
        free(event);
    }
    heap_free(&self->waiting);
    MAP_FREE(self->inner_ends);
    kernel_text_free(&self->text);
    device_ids_free(&self->ids);
    free(self);
}

struct exporter *systrace_exporter_new(const struct export_options *options)
{
    static const struct export_format format = {.needs_lockstep = true,
                                                .begin = begin,
                                                .write_event = write_event,
                                                .finish = finish,
                                                .memory = memory,
                                                .free = free_exporter};
    struct systrace *self = NEW(struct systrace);
    self->exporter = (struct exporter){&format, *options};
    self->text.ids = &self->ids;
    return &self->exporter;
}
