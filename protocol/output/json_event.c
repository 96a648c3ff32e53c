#include "protocol/output/json_event.h"

#include "protocol/output/json_args.h"
#include "protocol/wire/perfetto.h"

#define MEMBER(name) BYTES("\"" name "\":")

void json_origin_init(struct json_origin *origin, const char *trace_id, const char *source,
                      int64_t wall_offset_ns)
{
    *origin = (struct json_origin){.wall_offset_ns = wall_offset_ns};
    buffer_printf(&origin->opening, "{\"trace\":\"%s\",\"source\":", trace_id);
    text_append_json(&origin->opening, bytes_of(source));
    buffer_append_byte(&origin->opening, ',');
}

void json_origin_free(struct json_origin *origin)
{
    buffer_free(&origin->opening);
}

static void write_text(struct buffer *out, struct bytes member, struct bytes text)
{
    if (text.data) {
        buffer_append(out, member);
        text_append_json(out, text);
        buffer_append_byte(out, ',');
    }
}

static void write_integer(struct buffer *out, struct bytes member, int64_t value)
{
    buffer_append(out, member);
    text_append_signed(out, value);
    buffer_append_byte(out, ',');
}

/* A string, because JavaScript and jq round large numbers. */
static void write_time(struct buffer *out, struct bytes member, int64_t ns)
{
    buffer_append(out, member);
    buffer_append_byte(out, '"');
    text_append_signed(out, ns);
    buffer_append(out, BYTES("\","));
}

/* Opens a list or object, which end_optional() takes back if it stays empty. */
struct optional {
    size_t start;
    size_t contents;
};

static struct optional begin_optional(struct buffer *out, struct bytes opening)
{
    const size_t start = out->size;
    buffer_append(out, opening);
    return (struct optional){start, out->size};
}

static void end_optional(struct buffer *out, struct optional optional, char closer)
{
    if (out->size == optional.contents) {
        out->size = optional.start;
    } else {
        json_close(out, closer);
        buffer_append_byte(out, ',');
    }
}

static void write_flows(struct buffer *out, struct bytes track_event)
{
    const struct optional flows = begin_optional(out, BYTES("\"flows\":["));
    for (struct field field; scan_field(&track_event, &field);) {
        if (field.number == EVENT_FLOW_IDS || field.number == EVENT_TERMINATING_FLOW_IDS ||
            field.number == EVENT_OLD_FLOW_IDS || field.number == EVENT_OLD_TERMINATING_FLOW_IDS) {
            buffer_append_byte(out, '"');
            text_append_unsigned(out, field.value);
            buffer_append(out, BYTES("\","));
        }
    }
    end_optional(out, flows, ']');
}

/* The resolver writes each extra counter as its track and then its value. */
static void write_extra_counters(struct buffer *out, const struct event *event)
{
    const struct optional counters = begin_optional(out, BYTES("\"counters\":{"));
    const struct track *track = NULL;
    struct bytes rest = event->track_event;
    for (struct field field; scan_field(&rest, &field);) {
        if (field.number == EVENT_EXTRA_TRACKS || field.number == EVENT_EXTRA_DOUBLE_TRACKS) {
            track = MAP_FIND(event->directory->tracks, KEY(event->machine, field.value));
        } else if (track && (field.number == EVENT_EXTRA_VALUES ||
                             field.number == EVENT_EXTRA_DOUBLE_VALUES)) {
            json_write_key(out, directory_text(event->directory, track->name));
            text_append_json_real(out, field.number == EVENT_EXTRA_VALUES
                                           ? (double)(int64_t)field.value
                                           : field_double(&field));
            buffer_append_byte(out, ',');
        }
    }
    end_optional(out, counters, '}');
}

static void write_place(struct buffer *out, const struct event *event)
{
    write_text(out, MEMBER("track"), event->track);
    if (event->has_pid)
        write_integer(out, MEMBER("pid"), event->pid);
    if (event->has_tid)
        write_integer(out, MEMBER("tid"), event->tid);
    write_text(out, MEMBER("process"), event->process);
    write_text(out, MEMBER("thread"), event->thread);
    if (event->has_cpu)
        write_integer(out, MEMBER("cpu"), event->cpu);
    if (event->machine != 0)
        write_integer(out, MEMBER("machine"), event->machine);
}

void json_write_event(const struct json_origin *origin, const struct event *event,
                      struct buffer *out)
{
    buffer_append(out, buffer_bytes(&origin->opening));
    write_time(out, MEMBER("ts"), event->time);
    write_time(out, MEMBER("wall_ns"), saturating_add(event->time, origin->wall_offset_ns));
    write_text(out, MEMBER("type"), event_type_name(event));
    write_text(out, MEMBER("name"), event->name);
    const struct optional categories = begin_optional(out, BYTES("\"categories\":["));
    ARRAY_EACH (category, event->categories)
        write_text(out, BYTES(""), *category);
    end_optional(out, categories, ']');
    write_place(out, event);
    if (event->type == EVENT_COMPLETE)
        write_time(out, MEMBER("dur"), event->duration);
    if (event->type == EVENT_COUNTER) {
        buffer_append(out, MEMBER("value"));
        text_append_json_real(out, event->value);
        buffer_append_byte(out, ',');
    }
    if (event->level != LEVEL_NONE)
        write_text(out, MEMBER("level"), bytes_of(log_level_name(event->level)));
    if (event->phase != 0)
        write_text(out, MEMBER("phase"), (struct bytes){(const uint8_t *)&event->phase, 1});
    write_flows(out, event->track_event);
    write_extra_counters(out, event);
    const struct optional args = begin_optional(out, BYTES("\"args\":{"));
    json_write_args(event, out);
    end_optional(out, args, '}');
    json_close(out, '}');
}
