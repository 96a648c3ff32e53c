#include "client/command/event_line.h"

#include "client/command/description.h"
#include "client/command/terminal.h"
#include "client/command/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#define MAX_COLUMN_WIDTH 32
#define TYPE_WIDTH 8

/* Select Graphic Rendition codes. */
enum colour {
    PLAIN = 0,
    BOLD = 1,
    FAINT = 2,
    RED = 31,
    GREEN = 32,
    YELLOW = 33,
    BLUE = 34,
    MAGENTA = 35,
    CYAN = 36,
};

static void add(struct buffer *out, const struct line_style *style, enum colour colour,
                const char *text, size_t width)
{
    if (!text[0] && width == 0)
        return;
    if (style->is_coloured)
        buffer_printf(out, "\033[%dm", colour);
    append_padded(out, text, width);
    buffer_append(out, style->is_coloured ? BYTES("\033[0m ") : BYTES(" "));
}

static size_t widen(size_t *width, const char *text)
{
    const size_t wanted = printed_width(text);
    *width = MAX(*width, MIN(wanted, MAX_COLUMN_WIDTH));
    return *width;
}

static enum colour colour_of_source(const char *source)
{
    return (enum colour)(GREEN + XXH3_64bits(source, strlen(source)) % (CYAN - GREEN + 1));
}

static enum colour colour_of_type(const char *type)
{
    static const struct {
        const char *type;
        enum colour colour;
    } colours[] = {{"begin", GREEN},     {"complete", GREEN}, {"end", BLUE},  {"instant", CYAN},
                   {"counter", MAGENTA}, {"state", MAGENTA},  {"log", YELLOW}};
    for (size_t i = 0; i < COUNT_OF(colours); i++)
        if (strcmp(colours[i].type, type) == 0)
            return colours[i].colour;
    return PLAIN;
}

static void append_value(struct buffer *out, const json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
    buffer_append(out, bytes_of(text ? text : ""));
    free(text);
}

/* A name, or else its number. */
static void append_name(struct buffer *out, const json_t *event, const char *name, const char *id)
{
    if (text_at(event, name)[0])
        buffer_append(out, bytes_of(text_at(event, name)));
    else
        append_value(out, json_object_get(event, id));
}

static void append_place(struct buffer *out, const json_t *event)
{
    append_name(out, event, "process", "pid");
    if (out->size > 0 && json_object_get(event, "tid"))
        buffer_append_byte(out, '/');
    append_name(out, event, "thread", "tid");
    if (out->size == 0)
        buffer_append(out, bytes_of(text_at(event, "track")));
}

static void append_details(struct buffer *out, const json_t *event)
{
    int64_t duration = 0;
    append_value(out, json_object_get(event, "value"));
    if (ns_at(event, "dur", &duration))
        buffer_printf(out, "%s(%s)", out->size > 0 ? " " : "", format_duration(duration).text);
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(json_object_get(event, "args"), key, value)
    {
        buffer_printf(out, "%s%s=", out->size > 0 ? " " : "", key);
        append_value(out, value);
    }
}

static void add_event(struct buffer *out, const json_t *event, struct line_style *style,
                      struct buffer *text)
{
    const char *source = text_at(event, "source");
    const char *type = text_at(event, "type");
    const char *name = text_at(event, "name");
    int64_t wall_ns = 0;
    ns_at(event, "wall_ns", &wall_ns);
    add(out, style, FAINT, format_time(wall_ns, false, 6).text, 0);
    add(out, style, colour_of_source(source), source, widen(&style->source_width, source));
    append_place(text, event);
    add(out, style, PLAIN, buffer_string(text), widen(&style->place_width, buffer_string(text)));
    add(out, style, colour_of_type(type), type, TYPE_WIDTH);
    add(out, style, BOLD, !name[0] && strcmp(type, "counter") == 0 ? text_at(event, "track") : name,
        0);
    text->size = 0;
    append_details(text, event);
    add(out, style, PLAIN, buffer_string(text), 0);
    add(out, style, YELLOW, json_is_true(json_object_get(event, "late")) ? "[late]" : "", 0);
}

void event_line_append(struct buffer *out, const json_t *event, struct line_style *style)
{
    struct buffer text = {0};
    if (strcmp(text_at(event, "type"), "gap") == 0) {
        buffer_printf(&text, "-- missed %" PRIu64 " events --", count_at(event, "missed"));
        add(out, style, RED, buffer_string(&text), 0);
    } else {
        add_event(out, event, style, &text);
    }
    out->data[out->size - 1] = '\n'; /* in place of the last space */
    buffer_free(&text);
}
