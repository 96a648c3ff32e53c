#include "protocol/output/json_event.h"

#include "protocol/output/json_args.h"
#include "protocol/wire/perfetto.h"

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
        if (is_flow_field(field.number)) {
            buffer_append_byte(out, '"');
            text_append_unsigned(out, field.value);
            buffer_append(out, BYTES("\","));
        }
    }
    end_optional(out, flows, ']');
}

static void write_extra_counters(struct buffer *out, const struct event *event)
{
    const struct optional counters = begin_optional(out, BYTES("\"counters\":{"));
    size_t index = 0;
    for (struct extra_counter counter; event_next_counter(event, &index, &counter);) {
        json_write_key(out, directory_text(event->directory, counter.track->name));
        text_append_json_real(out, counter.value);
        buffer_append_byte(out, ',');
    }
    end_optional(out, counters, '}');
}

static void write_place(struct buffer *out, const struct event *event)
{
    json_write_text(out, MEMBER("track"), event->track);
    if (event->has_pid)
        json_write_integer(out, MEMBER("pid"), event->pid);
    if (event->has_tid)
        json_write_integer(out, MEMBER("tid"), event->tid);
    json_write_text(out, MEMBER("process"), event->process);
    json_write_text(out, MEMBER("thread"), event->thread);
    if (event->has_cpu)
        json_write_integer(out, MEMBER("cpu"), event->cpu);
    if (event->machine != 0)
        json_write_integer(out, MEMBER("machine"), event->machine);
}

void json_write_event(const struct json_origin *origin, const struct event *event,
                      struct buffer *out)
{
    buffer_append(out, buffer_bytes(&origin->opening));
    write_time(out, MEMBER("ts"), event->time);
    write_time(out, MEMBER("wall_ns"), saturating_add(event->time, origin->wall_offset_ns));
    json_write_text(out, MEMBER("type"), event_type_name(event));
    json_write_text(out, MEMBER("name"), event->name);
    const struct optional categories = begin_optional(out, BYTES("\"categories\":["));
    ARRAY_EACH (category, event->categories)
        json_write_text(out, BYTES(""), *category);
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
        json_write_text(out, MEMBER("level"), bytes_of(log_level_name(event->level)));
    if (event->phase != 0)
        json_write_text(out, MEMBER("phase"), (struct bytes){(const uint8_t *)&event->phase, 1});
    write_flows(out, event->track_event);
    write_extra_counters(out, event);
    const struct optional args = begin_optional(out, BYTES("\"args\":{"));
    json_write_args(event, out);
    end_optional(out, args, '}');
    json_close(out, '}');
}
