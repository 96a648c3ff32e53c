/* A row for each slice, instant and counter value. A slice's row is written when it ends. */
#include "protocol/output/csv.h"

#include "protocol/base/limits.h"
#include "protocol/output/exporter.h"
#include "protocol/output/json_args.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    POWER_STATE = 1,
    POWER_CPU = 2
};

struct csv {
    struct exporter exporter;
    struct open_slice row; /* for an event that needs no end */
    struct buffer cell;
};

static struct csv *self_of(struct exporter *exporter)
{
    return CONTAINER_OF(exporter, struct csv, exporter);
}

/* Without the byte order mark, Excel reads UTF-8 as a local code page. */
static void begin(struct exporter *exporter, struct buffer *out)
{
    (void)exporter;
    buffer_append(out, BYTES("\xef\xbb\xbfsource,type,pid,process,tid,thread,track,category,name,"
                             "value,ts_ns,since_start_s,dur_ns,args\r\n"));
}

/* A spreadsheet runs a cell as a formula unless something else comes first. Some split cells at
 * semicolons and ignore quotes that do not open one, so those get the same care. */
void csv_write_text(struct buffer *out, struct bytes text, char separator)
{
    if (text.size > 0)
        buffer_append_byte(out, '"');
    const size_t start = out->size;
    for (bool may_open_cell = true; text.size > 0;) {
        const uint8_t first = text.data[0];
        if (may_open_cell && (first == '=' || first == '+' || first == '-' || first == '@'))
            buffer_append_byte(out, '\'');
        may_open_cell = first == ';' || (may_open_cell && (first == ' ' || first == '"'));
        if (first == '"')
            buffer_append_byte(out, '"');
        size_t size = 1;
        while (!may_open_cell && size < text.size && text.data[size] != '"' &&
               text.data[size] != ';')
            size++;
        text_append_printable(out, bytes_take(&text, size));
    }
    if (out->size > start)
        buffer_append_byte(out, '"');
    buffer_append_byte(out, (uint8_t)separator);
}

static void write_integer(struct buffer *out, bool is_there, int64_t value)
{
    if (is_there)
        text_append_signed(out, value);
    buffer_append_byte(out, ',');
}

/* The columns before the times. */
static void write_head(struct csv *self, const struct export_part *part, const struct event *event,
                       struct buffer *out)
{
    const bool is_slice = event->type == EVENT_BEGIN || event->type == EVENT_COMPLETE;
    csv_write_text(out, bytes_of(part->name), ',');
    buffer_append(out, is_slice ? BYTES("slice") : event_type_name(event));
    buffer_append_byte(out, ',');
    write_integer(out, event->has_pid, event->pid);
    csv_write_text(out, event->process, ',');
    write_integer(out, event->has_tid, event->tid);
    csv_write_text(out, event->thread, ',');
    csv_write_text(out, event->track, ',');
    csv_write_text(out, event_category(event, &self->cell), ',');
    csv_write_text(out, event->name, ',');
    if (event->type == EVENT_COUNTER)
        text_append_json_real(out, event->value);
    buffer_append_byte(out, ',');
}

/* `duration` is negative if there is none. */
static void write_row(struct csv *self, const struct open_slice *row, int64_t duration,
                      struct buffer *out)
{
    const int64_t since_start = MAX(saturating_sub(row->time, self->exporter.options.start_ns), 0);
    buffer_append(out, buffer_bytes(&row->head));
    write_integer(out, true, row->time);
    text_append_signed(out, since_start / NS_PER_S);
    buffer_append_byte(out, '.');
    text_append_padded(out, (uint64_t)(since_start % NS_PER_S), 9, '0');
    buffer_append_byte(out, ',');
    write_integer(out, duration >= 0, duration);
    self->cell.size = 0;
    if (row->args.size > 0) {
        buffer_append_byte(&self->cell, '{');
        buffer_append(&self->cell, buffer_bytes(&row->args));
        json_close(&self->cell, '}');
    }
    csv_write_text(out, buffer_bytes(&self->cell), '\r');
    buffer_append_byte(out, '\n');
}

static void fill(struct csv *self, const struct export_part *part, const struct event *event,
                 struct open_slice *row)
{
    row->time = saturating_add(event->time, part->shift_ns);
    write_head(self, part, event, &row->head);
    json_write_args(event, &row->args);
}

static void write_whole(struct csv *self, const struct export_part *part, const struct event *event,
                        struct buffer *out)
{
    self->row.head.size = self->row.args.size = 0;
    fill(self, part, event, &self->row);
    write_row(self, &self->row, event->type == EVENT_COMPLETE ? event->duration : -1, out);
}

/* Of the kernel's own events, these two are counters. */
static void write_power(struct csv *self, const struct export_part *part, const struct event *event,
                        struct buffer *out)
{
    if (event->ftrace.kind != FTRACE_CPU_FREQUENCY && event->ftrace.kind != FTRACE_CPU_IDLE)
        return;
    char track[32];
    (void)snprintf(track, sizeof track, "CPU %" PRIu64,
                   scan_find(event->ftrace.fields, POWER_CPU).value);
    const struct event counter = {.type = EVENT_COUNTER,
                                  .time = event->time,
                                  .name = event_type_name(event),
                                  .track = bytes_of(track),
                                  .value =
                                      (double)scan_find(event->ftrace.fields, POWER_STATE).value};
    write_whole(self, part, &counter, out);
}

static void write_event(struct exporter *exporter, struct export_part *part,
                        const struct event *event, struct buffer *out)
{
    struct csv *self = self_of(exporter);
    if (event->type == EVENT_FTRACE) {
        write_power(self, part, event, out);
    } else if (event->type == EVENT_BEGIN) {
        struct open_slice *slice = open_slices_begin(&part->slices, event);
        if (slice)
            fill(self, part, event, slice);
    } else if (event->type == EVENT_END) {
        struct open_slice *slice = open_slices_end(&part->slices, event, NULL);
        if (slice) {
            json_write_args(event, &slice->args);
            write_row(self, slice,
                      saturating_sub(saturating_add(event->time, part->shift_ns), slice->time),
                      out);
        }
    } else if (!event_is_legacy_flow(event)) {
        write_whole(self, part, event, out);
    }
    size_t index = 0;
    for (struct extra_counter extra;
         event->has_counters && event_next_counter(event, &index, &extra);) {
        const struct event counter = event_of_counter(event, &extra);
        if (!extra.track->is_thread_time)
            write_whole(self, part, &counter, out);
    }
}

static void end_part(struct exporter *exporter, struct export_part *part, struct buffer *out)
{
    MAP_EACH (stack, part->slices.stacks)
        for (size_t i = 0; i < stack->depth; i++)
            write_row(self_of(exporter), &stack->slices.items[i], -1, out);
}

static size_t memory(const struct exporter *exporter)
{
    const struct csv *self = CONTAINER_OF(exporter, struct csv, exporter);
    return self->row.head.capacity + self->row.args.capacity + self->cell.capacity;
}

static void free_exporter(struct exporter *exporter)
{
    struct csv *self = self_of(exporter);
    open_slice_free(&self->row);
    buffer_free(&self->cell);
    free(self);
}

struct exporter *csv_exporter_new(const struct export_options *options)
{
    static const struct export_format format = {.begin = begin,
                                                .write_event = write_event,
                                                .end_part = end_part,
                                                .memory = memory,
                                                .free = free_exporter};
    struct csv *self = NEW(struct csv);
    self->exporter = (struct exporter){&format, *options};
    return &self->exporter;
}
