#include "server/describe.h"

#include "protocol/base/text.h"
#include "storage/read/wall_time.h"
#include "storage/trace_id.h"

#include <inttypes.h>

json_t *json_text(const char *text)
{
    struct buffer valid = {0};
    for (struct bytes rest = bytes_of(text); rest.size > 0;) {
        const size_t size = text_character_size(rest);
        const struct bytes character = bytes_take(&rest, MAX(size, 1));
        buffer_append(&valid, size > 0 ? character : BYTES("\xef\xbf\xbd"));
    }
    json_t *string = json_string_nocheck(buffer_string(&valid));
    buffer_free(&valid);
    return string;
}

json_t *json_ns(int64_t ns)
{
    return json_sprintf("%" PRId64, ns);
}

static json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, (uint64_t)INT64_MAX));
}

static json_t *json_id(const StoredTrace *trace)
{
    return json_string(trace_id_format(trace_id_of(trace->id)).text);
}

static json_t *describe_labels(const TraceSettings *settings)
{
    json_t *labels = json_object();
    for (size_t i = 0; i < settings->n_labels; i++) {
        json_t *key = json_text(settings->labels[i]->key);
        json_object_set_new(labels, json_string_value(key), json_text(settings->labels[i]->value));
        json_decref(key);
    }
    return labels;
}

static void add_problem(json_t *problems, const char *kind, uint64_t count, const char *example)
{
    json_array_append_new(problems, json_pack("{ss so so}", "kind", kind, "count",
                                              json_count(count), "example", json_text(example)));
}

static json_t *describe_problems(const StoredTrace *trace)
{
    const TraceFacts *facts = trace->facts;
    json_t *problems = json_array();
    for (size_t i = 0; i < facts->n_problems; i++)
        add_problem(problems, facts->problems[i]->kind, facts->problems[i]->count,
                    facts->problems[i]->example);
    if (trace->cut_off[0])
        add_problem(problems, "cut_off", 1, trace->cut_off);
    if (facts->waiting_packets > 0)
        add_problem(problems, "no_clock_path", facts->waiting_packets,
                    "no clock snapshot links the packet's clock to the trace's");
    return problems;
}

static json_t *describe_clock_error(const struct wall_offset *wall)
{
    if (!wall->is_measured)
        return json_null();
    return json_pack("{so so sb}", "error_ns", json_ns(wall->error_ns), "uncertainty_ns",
                     json_ns(wall->uncertainty_ns), "applied", wall->correction_ns != 0);
}

json_t *describe_trace(const StoredTrace *trace)
{
    const TraceFacts *facts = trace->facts;
    const struct wall_offset wall = wall_offset_at(trace, INT64_MAX);
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"id", json_id(trace)},
        {"source", json_text(trace->source)},
        {"labels", describe_labels(trace->settings)},
        {"state", json_string(trace_state_name(trace->state))},
        {"keep", json_boolean(trace->settings->keep)},
        {"packets", json_count(facts->packets)},
        {"bytes_received", json_count(trace->bytes_received)},
        {"bytes_stored", json_count(trace->bytes_stored)},
        {"start_ns", facts->has_events ? json_ns(facts->start_ns) : json_null()},
        {"end_ns", facts->has_events ? json_ns(facts->end_ns) : json_null()},
        {"created_ns", json_ns(trace->created_ns)},
        {"received_ns", json_ns(trace->received_ns)},
        {"wall_offset_ns", json_ns(wall.offset_ns)},
        {"wall_offset_origin", json_string(wall_origin_name(wall.origin))},
        {"clock_error", describe_clock_error(&wall)},
        {"problems", describe_problems(trace)},
    };
    json_t *description = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_object_set_new_nocheck(description, fields[i].name, fields[i].value);
    return description;
}

json_t *describe_error(const struct error *error, const StoredTrace *kept)
{
    return json_pack("{s{ss so so*}}", "error", "code", error_code_name(error->code), "message",
                     json_text(error->message), "trace", kept ? json_id(kept) : NULL);
}

void json_append_line(struct buffer *out, json_t *value)
{
    char *text = memory_require(json_dumps(value, JSON_COMPACT));
    buffer_append(out, bytes_of(text));
    buffer_append_byte(out, '\n');
    free(text);
    json_decref(value);
}

const char *trace_state_name(TraceState state)
{
    return state == TRACE_STATE__TRACE_OPEN       ? "open"
           : state == TRACE_STATE__TRACE_COMPLETE ? "complete"
                                                  : "partial";
}
