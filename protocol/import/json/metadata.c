/* What describes the trace: M events, and the keys beside traceEvents. */
#include "protocol/import/json/context.h"
#include "protocol/import/json/numbers.h"

static bool is_text(const struct token *token, const char *text)
{
    return bytes_equal(token_text(token), bytes_of(text));
}

/* `name` has no data for an event. */
static void keep(struct converter *converter, struct bytes name, const struct token *value)
{
    struct buffer *out = &converter->other;
    const size_t bundle = encode_begin(out, PACKET_CHROME_EVENTS);
    const size_t entry = encode_begin(out, name.data ? CHROME_METADATA : CHROME_LEGACY_JSON);
    if (name.data)
        encode_bytes(out, METADATA_NAME, name);
    const size_t text = encode_begin(out, name.data ? METADATA_JSON : LEGACY_JSON_DATA);
    token_write(value, out);
    encode_end(out, text);
    encode_end(out, entry);
    encode_end(out, bundle);
    converter_send_context(converter, RECORD_METADATA);
}

void convert_metadata_event(struct converter *converter, const struct token *object)
{
    const struct token *name = token_member(object, "name");
    const struct token *args = token_member(object, "args");
    const struct token *pid = token_member(object, "pid");
    struct task_details details = {0};
    int64_t index = 0;
    converter_begin_value(converter);
    if (is_text(name, "thread_name") || is_text(name, "process_name"))
        details.name = token_text(token_member(args, "name"));
    else if (is_text(name, "process_labels"))
        details.labels = token_text(token_member(args, "labels"));
    else if ((is_text(name, "thread_sort_index") || is_text(name, "process_sort_index")) &&
             number_scaled(token_text(token_member(args, "sort_index")), 0, &index))
        details.sort_index = &index;

    if (!details.name.data && !details.labels.data && !details.sort_index)
        keep(converter, (struct bytes){0}, object);
    else if (bytes_start_with(name->text, BYTES("thread")))
        describe_task(converter, find_thread(converter, pid, token_member(object, "tid")), details);
    else
        describe_task(converter, find_process(converter, pid), details);
}

/* Fuchsia names its processes and threads here, and nowhere else. */
static void name_fuchsia_tasks(struct converter *converter, const struct token *events)
{
    EACH_ELEMENT (event, events) {
        const struct token *pid = token_member(event, "pid");
        const struct task_details details = {.name = token_text(token_member(event, "name"))};
        if (is_text(token_member(event, "ph"), "p"))
            describe_task(converter, find_process(converter, pid), details);
        else if (is_text(token_member(event, "ph"), "t"))
            describe_task(converter, find_thread(converter, pid, token_member(event, "tid")),
                          details);
    }
}

/* Kineto's, clang's and Bazel's. */
static void read_base_time(TraceFacts *facts, struct bytes key, const struct token *value)
{
    if (bytes_equal(key, BYTES("baseTimeNanoseconds")))
        number_scaled(token_text(value), 0, &facts->base_time_ns);
    else if (bytes_equal(key, BYTES("beginningOfTime")))
        number_scaled(token_text(value), 3, &facts->base_time_ns);
    else if (bytes_equal(key, BYTES("otherData")) && facts->base_time_ns == 0)
        number_scaled(token_text(token_member(value, "profile_start_ts")), 6, &facts->base_time_ns);
}

void convert_top_level(struct converter *converter, struct bytes key, const struct token *value)
{
    if (bytes_equal(key, BYTES("traceEvents"))) {
        converter->fault = "traceEvents is not an array";
        return;
    }
    converter_begin_value(converter);
    read_base_time(converter->facts, key, value);
    if (bytes_equal(key, BYTES("stackFrames")))
        convert_stack_frames(converter, value);
    if (bytes_equal(key, BYTES("systemTraceEvents"))) {
        key = SYSTEM_DATA_KEY;
        if (is_text(token_member(value, "type"), "fuchsia"))
            name_fuchsia_tasks(converter, token_member(value, "events"));
    }
    keep(converter, key, value);
}
