#include "storage/read/source.h"

#include "storage/read/arranged_output.h"
#include "storage/read/selector.h"

struct source {
    struct snapshot *snapshot;
    const struct download_options *options;
    struct window window;
    struct output *output; /* NULL for rejected packets */
    struct definitions definitions;
    struct directory directory;
    bool selects; /* else its records are written as they are stored, which is much the faster */
    bool is_past_context;
    struct cursor cursor;
    struct selector *selector;
    struct arranger *arranger; /* in `output`, if that arranges imported JSON */
};

/* Those that still wait for a clock come first, since an oversized packet may be cut off. */
static void choose_rejected(struct source *source)
{
    ARRAY_EACH (page, source->snapshot->pages.pages)
        if (page->stream == STREAM_WAITING &&
            page->block->last_number >= source->snapshot->trace->waiting_from)
            cursor_add_page(&source->cursor, page);
    cursor_add_stream(&source->cursor, STREAM_REJECTED);
}

struct source *source_new(struct snapshot *snapshot, const struct placement *placement,
                          const struct download_options *options, struct pftrace_merge *merge,
                          struct export_part *part, struct workspace *workspace, struct buffer *out)
{
    struct source *source = NEW(struct source);
    source->snapshot = snapshot;
    source->options = options;
    source->window = placement->window;
    source->selects = options->format != DOWNLOAD_PFTRACE || !window_is_whole(source->window) ||
                      !filter_is_empty(options->filter);
    definitions_init(&source->definitions, snapshot, workspace);
    cursor_init(&source->cursor, snapshot, workspace, CURSOR_BY_ARRIVAL);
    if (options->format == DOWNLOAD_REJECTED) {
        choose_rejected(source);
        return source;
    }
    cursor_add_stream(&source->cursor, STREAM_CONTEXT);
    if (part->exporter) {
        part->directory = &source->directory;
        source->output = export_output_new(part);
    } else if (options->format == DOWNLOAD_NDJSON) {
        source->output = ndjson_output_new(snapshot->trace, placement->wall_offset_ns);
    } else {
        const struct pftrace_options pftrace = {options->inline_names, merge,
                                                placement->wall_offset_ns, placement->name};
        source->directory.keeps_descriptors = source->selects;
        source->output = pftrace_output_new(snapshot, workspace, &pftrace,
                                            source->selects ? &source->directory : NULL, out);
        if (snapshot->trace->facts->is_json) {
            struct arranged_output *arranged =
                arranged_output_new(source->output, &source->definitions);
            source->output = &arranged->output;
            source->arranger = arranged->arranger;
        }
    }
    return source;
}

static void take_context(struct source *source, const struct record *record)
{
    const bool is_kept = source->selects && directory_add(&source->directory, record);
    if (source->output->write_record && !is_kept)
        source->output->write_record(source->output, record, NULL);
    if (source->output->note_context)
        source->output->note_context(source->output, record);
}

static void start_events(struct source *source)
{
    struct workspace *workspace = source->cursor.workspace;
    if (source->output->end_context)
        source->output->end_context(source->output);
    source->is_past_context = true;
    cursor_free(&source->cursor);
    if (source->selects) {
        source->selector = selector_new(&source->definitions, &source->directory, source->output,
                                        source->window, source->options->filter);
        return;
    }
    cursor_init(&source->cursor, source->snapshot, workspace, CURSOR_BY_TIME);
    ARRAY_EACH (page, source->snapshot->pages.pages)
        if (page->stream == STREAM_EVENTS || page->stream == STREAM_BUNDLES)
            cursor_add_page(&source->cursor, page);
}

bool source_prepare(struct source *source, struct buffer *out)
{
    if (source->output)
        source->output->out = out;
    if (source->is_past_context)
        return source->selector && selector_prepare(source->selector);
    const struct position *at = cursor_peek(&source->cursor);
    if (!source->output && !at)
        return false;
    if (!at) {
        start_events(source);
        return true;
    }
    if (source->output)
        take_context(source, &at->record);
    else
        buffer_append(out, at->record.body);
    cursor_advance(&source->cursor);
    return true;
}

static bool peek_input(struct source *source, int64_t *time)
{
    if (source->selector)
        return selector_peek(source->selector, time);
    const struct position *at = cursor_peek(&source->cursor);
    if (at)
        *time = at->record.time;
    return at != NULL;
}

bool source_peek(struct source *source, int64_t *time)
{
    if (!source->arranger)
        return peek_input(source, time);
    const bool has_input = arranger_wants_more(source->arranger) && peek_input(source, time);
    if (!has_input && arranger_wants_more(source->arranger))
        arranger_end_input(source->arranger);
    return arranger_peek(source->arranger, time) || has_input;
}

void source_step(struct source *source, struct buffer *out)
{
    struct output *output = source->output;
    output->out = out;
    if (source->arranger && !arranger_wants_more(source->arranger)) {
        arranger_step(source->arranger);
        return;
    }
    if (source->selector) {
        selector_step(source->selector);
        return;
    }
    const struct record *record = &cursor_peek(&source->cursor)->record;
    output->write_record(output, record, definitions_get(&source->definitions, record->interval));
    if (definitions_used(&source->definitions, record->interval))
        output->end_interval(output, record->interval);
    cursor_advance(&source->cursor);
}

const struct error *source_failure(const struct source *source)
{
    return source->snapshot->failure.code != ERROR_NONE ? &source->snapshot->failure : NULL;
}

size_t source_memory(const struct source *source)
{
    return sizeof *source + snapshot_memory(source->snapshot) +
           directory_memory(&source->directory) +
           (source->arranger ? arranger_memory(source->arranger) : 0) +
           (source->selector ? selector_memory(source->selector) : 0);
}

bool source_close(struct source *source, struct buffer *out, struct error *error)
{
    selector_free(source->selector);
    if (source->output) {
        source->output->out = out;
        source->output->close(source->output);
    }
    const bool ok = !source_failure(source);
    if (!ok)
        *error = source->snapshot->failure;
    cursor_free(&source->cursor);
    definitions_free(&source->definitions);
    directory_free(&source->directory);
    snapshot_close(source->snapshot);
    free(source);
    return ok;
}
