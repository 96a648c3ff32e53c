#include "storage/find/scan.h"

#include "protocol/events/trigger.h"
#include "protocol/output/json_args.h"
#include "storage/read/selector.h"

#define REMEMBERED_FRAMES 65536

struct scan {
    struct output output;
    struct scan_options options;
    struct slice_sink *sink;
    struct snapshot *snapshot;
    struct workspace workspace;
    struct definitions definitions;
    struct directory directory;
    struct cursor context;
    struct selector *selector; /* once the context has been read */
    bool is_prepared;
    MAP(bool) expected; /* recent expected frames, by process and token */

    struct event slice;
    const struct moment *end; /* of `slice`, or NULL */
    struct event end_event;
    struct buffer json;
    struct tokens arguments;
    bool has_arguments; /* those of `slice` have been read */
};

static bool read_event(struct scan *scan, const struct moment *moment, struct event *event)
{
    return event_read(event, moment, definitions_get(&scan->definitions, moment->record->interval),
                      &scan->directory);
}

static void deliver(struct scan *scan, int64_t duration, const struct moment *end)
{
    scan->slice.type = EVENT_COMPLETE;
    scan->slice.duration = duration;
    scan->end = end;
    scan->has_arguments = false;
    scan->sink->add(scan->sink, scan, &scan->slice);
}

/* Each layer of a process repeats the expectation for a frame, and Perfetto shows it once. */
static bool is_repeated_frame(struct scan *scan, const struct event *slice)
{
    if (!slice->frame.data || slice->frame_kind != FRAME_EXPECTED_SURFACE)
        return false;
    if (MAP_COUNT(scan->expected) == REMEMBERED_FRAMES)
        MAP_CLEAR(scan->expected);
    bool *is_known = MAP_AT(scan->expected, KEY((uint64_t)slice->pid << 32 | slice->machine,
                                                scan_find(slice->frame, FRAME_TOKEN).value));
    const bool was_known = *is_known;
    *is_known = true;
    return was_known;
}

static void take_pair(struct output *output, const struct record *begin, const struct moment *end,
                      int64_t end_time)
{
    struct scan *scan = CONTAINER_OF(output, struct scan, output);
    const int64_t duration = saturating_sub(end_time, begin->first);
    if (duration < scan->sink->min_duration)
        return;
    struct bundle_queue queue = {0};
    const struct moment moment = bundle_queue_reopen(&queue, begin);
    if (read_event(scan, &moment, &scan->slice) && !is_repeated_frame(scan, &scan->slice))
        deliver(scan, duration, end);
    bundle_queue_free(&queue);
}

/* Flows, samples, objects and the like are instants too, of which Perfetto makes no slice. */
static bool is_slice(const struct event *event)
{
    if (event->type == EVENT_INSTANT || (event->type == EVENT_LOG && event->track_event.data))
        return event->phase == 0 || strchr("iIRnTp", event->phase);
    return event->type == EVENT_COMPLETE;
}

static void take_single(struct output *output, const struct moment *moment)
{
    struct scan *scan = CONTAINER_OF(output, struct scan, output);
    const struct record *record = moment->record;
    const int64_t duration =
        record->kind == RECORD_TRACK_EVENT ? saturating_sub(record->last, record->first) : 0;
    const bool may_be_wanted = duration >= scan->sink->min_duration &&
                               (!moment->bundled || moment->bundled->inner.kind == INNER_FTRACE);
    if (!may_be_wanted && (record->kind == RECORD_TRACK_EVENT || !scan->options.names_threads))
        return;
    const bool is_event = read_event(scan, moment, &scan->slice);
    if (!is_event) {
        scan->slice.name = record_trigger(record);
        scan->slice.track = BYTES("Trace Triggers");
    }
    if (may_be_wanted && (is_event ? is_slice(&scan->slice) : scan->slice.name.data != NULL))
        deliver(scan, duration, NULL);
}

struct scan *scan_new(struct snapshot *snapshot, struct scan_options options,
                      struct slice_sink *sink)
{
    struct scan *scan = NEW(struct scan);
    scan->output = (struct output){.write_pair = take_pair,
                                   .write_single = take_single,
                                   .skips_bundles = options.skips_markers};
    scan->options = options;
    scan->sink = sink;
    scan->snapshot = snapshot;
    workspace_init(&scan->workspace, READ_SHARE(snapshot->store) / 2);
    definitions_init(&scan->definitions, snapshot, &scan->workspace);
    cursor_init(&scan->context, snapshot, &scan->workspace, CURSOR_BY_ARRIVAL);
    cursor_add_stream(&scan->context, STREAM_CONTEXT);
    return scan;
}

/* Returns false at the end. */
static bool advance(struct scan *scan)
{
    int64_t time = 0;
    if (scan->is_prepared) {
        if (!selector_peek(scan->selector, &time))
            return false;
        selector_step(scan->selector);
    } else if (scan->selector) {
        scan->is_prepared = !selector_prepare(scan->selector);
    } else if (cursor_peek(&scan->context)) {
        directory_add(&scan->directory, &cursor_peek(&scan->context)->record);
        cursor_advance(&scan->context);
    } else {
        scan->selector = selector_new(&scan->definitions, &scan->directory, &scan->output,
                                      scan->options.window, NULL);
    }
    return true;
}

bool scan_step(struct scan *scan, bool *is_done, struct error *error)
{
    const uint64_t work_limit = scan->workspace.work + WORK_PER_TURN;
    *is_done = false;
    while (!*is_done && scan->workspace.work < work_limit)
        *is_done = !advance(scan);
    if (scan->snapshot->failure.code == ERROR_NONE)
        return true;
    *error = scan->snapshot->failure;
    return false;
}

const StoredTrace *scan_trace(const struct scan *scan)
{
    return scan->snapshot->trace;
}

const struct token *scan_arguments(struct scan *scan)
{
    if (!scan->has_arguments) {
        buffer_assign(&scan->json, BYTES("{"));
        json_write_args(&scan->slice, &scan->json);
        if (scan->end && !scan->end->bundled && read_event(scan, scan->end, &scan->end_event))
            json_write_args(&scan->end_event, &scan->json);
        json_close(&scan->json, '}');
        struct bytes json = buffer_bytes(&scan->json);
        scan->has_arguments = tokens_read(&scan->arguments, &json) == READ_WHOLE;
    }
    return scan->has_arguments ? scan->arguments.list.items : NULL;
}

size_t scan_memory(const struct scan *scan)
{
    return workspace_memory(&scan->workspace) + snapshot_memory(scan->snapshot) +
           directory_memory(&scan->directory) + scan->json.capacity +
           tokens_memory(&scan->arguments) + (scan->selector ? selector_memory(scan->selector) : 0);
}

void scan_free(struct scan *scan)
{
    if (!scan)
        return;
    selector_free(scan->selector);
    cursor_free(&scan->context);
    definitions_free(&scan->definitions);
    directory_free(&scan->directory);
    buffer_free(&scan->workspace.decoded);
    snapshot_close(scan->snapshot);
    MAP_FREE(scan->expected);
    event_free(&scan->slice);
    event_free(&scan->end_event);
    buffer_free(&scan->json);
    json_tokens_free(&scan->arguments);
    free(scan);
}
