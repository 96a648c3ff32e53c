#include "client/command/description.h"

#include "client/command/table.h"
#include "client/command/terminal.h"
#include "client/command/units.h"
#include "protocol/base/memory.h"
#include "protocol/base/text.h"

#include <inttypes.h>
#include <stdio.h>

const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

uint64_t count_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

bool ns_at(const json_t *object, const char *key, int64_t *ns)
{
    return text_parse_signed(bytes_of(text_at(object, key)), ns);
}

/* In ASCII, since JSON leaves some of a terminal's control characters as they are. */
void print_json(const json_t *value)
{
    progress_clear();
    json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    putchar('\n');
    fflush(stdout);
}

static void append_labels(struct buffer *out, const json_t *trace)
{
    const char *key = NULL;
    const json_t *value = NULL;
    const char *separator = "";
    json_t *labels = json_object_get(trace, "labels");
    json_object_foreach(labels, key, value)
    {
        buffer_printf(out, "%s%s=%s", separator, key, text_at(labels, key));
        separator = " ";
    }
}

static void append_problem(struct buffer *out, const json_t *problem)
{
    buffer_printf(out, "%s (%" PRIu64 "): %s", text_at(problem, "kind"), count_at(problem, "count"),
                  text_at(problem, "example"));
}

void description_report_problems(const json_t *trace, const char *name)
{
    const json_t *problems = json_object_get(trace, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        struct buffer line = {0};
        append_problem(&line, json_array_get(problems, i));
        report("%s: %s", name, buffer_string(&line));
        buffer_free(&line);
    }
}

/* Prints the value unless it is empty, and empties it. */
static void print_field(const char *title, struct buffer *value)
{
    if (value->size == 0)
        return;
    struct buffer line = {0};
    buffer_printf(&line, "%-13s%s", title, buffer_string(value));
    print_line(buffer_string(&line));
    buffer_free(&line);
    value->size = 0;
}

static const char *explain_origin(const char *origin)
{
    static const char *const meanings[][2] = {
        {"manual", "set by hand"},
        {"realtime", "from the trace's own wall clock"},
        {"timestamps", "its timestamps are Unix time already"},
        {"arrival", "guessed from when it arrived"},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (strcmp(meanings[i][0], origin) == 0)
            return meanings[i][1];
    return "its origin";
}

static void print_times(const json_t *trace, struct buffer *value)
{
    int64_t start = 0;
    int64_t end = 0;
    int64_t offset = 0;
    ns_at(trace, "wall_offset_ns", &offset);
    if (ns_at(trace, "start_ns", &start) && ns_at(trace, "end_ns", &end)) {
        buffer_printf(value, "%" PRId64 " to %" PRId64 " ns (%s)", start, end,
                      format_duration(saturating_sub(end, start)).text);
        print_field("trace time", value);
        buffer_printf(value, "%s to %s", format_time(saturating_add(start, offset), true, 3).text,
                      format_time(saturating_add(end, offset), true, 3).text);
        print_field("wall time", value);
    }
    const char *origin = text_at(trace, "wall_offset_origin");
    buffer_printf(value, "%" PRId64 " ns, %s (%s)", offset, explain_origin(origin), origin);
    print_field("wall offset", value);

    const json_t *clock = json_object_get(trace, "clock_error");
    int64_t error = 0;
    int64_t uncertainty = 0;
    if (ns_at(clock, "error_ns", &error) && ns_at(clock, "uncertainty_ns", &uncertainty))
        buffer_printf(value, "%s +/- %s, %s", format_duration(error).text,
                      format_duration(uncertainty).text,
                      json_is_true(json_object_get(clock, "applied")) ? "applied" : "not applied");
    print_field("clock error", value);
}

static void append_received(struct buffer *out, const json_t *trace)
{
    int64_t ns = 0;
    if (ns_at(trace, "received_ns", &ns))
        buffer_append(out, bytes_of(format_time(ns, true, 0).text));
}

void description_print(const json_t *trace)
{
    static const char *const plain[] = {"id", "source", "state"};
    struct buffer value = {0};
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        buffer_append(&value, bytes_of(text_at(trace, plain[i])));
        print_field(plain[i], &value);
    }
    append_labels(&value, trace);
    print_field("labels", &value);
    if (json_is_true(json_object_get(trace, "keep")))
        buffer_append(&value, BYTES("yes"));
    print_field("keep", &value);
    text_append_unsigned(&value, count_at(trace, "packets"));
    print_field("packets", &value);
    buffer_printf(&value, "%s received, %s stored",
                  format_size(count_at(trace, "bytes_received")).text,
                  format_size(count_at(trace, "bytes_stored")).text);
    print_field("size", &value);
    append_received(&value, trace);
    print_field("received", &value);
    print_times(trace, &value);
    const json_t *problems = json_object_get(trace, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        append_problem(&value, json_array_get(problems, i));
        print_field("problem", &value);
    }
    buffer_free(&value);
}

static void add_row(struct table *table, const json_t *trace)
{
    int64_t start = 0;
    int64_t end = 0;
    const bool has_events = ns_at(trace, "start_ns", &start) && ns_at(trace, "end_ns", &end);
    table_add_text(table, bytes_of(text_at(trace, "id")));
    table_add_text(table, bytes_of(text_at(trace, "source")));
    table_add_text(table, bytes_of(text_at(trace, "state")));
    append_received(table_add_cell(table), trace);
    buffer_printf(table_add_cell(table), "%s",
                  has_events ? format_duration(saturating_sub(end, start)).text : "-");
    buffer_printf(table_add_cell(table), "%s", format_size(count_at(trace, "bytes_received")).text);
    append_labels(table_add_cell(table), trace);
}

void description_print_table(const json_t *traces)
{
    static const char *const titles[] = {"ID",       "SOURCE", "STATE", "RECEIVED",
                                         "DURATION", "SIZE",   "LABELS"};
    struct table table = {0};
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        table_add_column(&table, bytes_of(titles[i]), false);
    for (size_t i = 0; i < json_array_size(traces); i++)
        add_row(&table, json_array_get(traces, i));
    table_print(&table);
}
