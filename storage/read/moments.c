#include "storage/read/moments.h"

void moments_init(struct moments *moments, struct snapshot *snapshot, struct workspace *workspace)
{
    *moments = (struct moments){0};
    cursor_init(&moments->cursor, snapshot, workspace, CURSOR_BY_FIRST);
}

/* Pages are in order of arrival, and so are the bundles of one page. */
static void queue_bundle(struct moments *moments, const struct position *position)
{
    const uint64_t page = (uint64_t)(position->page - moments->cursor.snapshot->pages.pages.items);
    bundle_queue_push(&moments->bundles, &position->record, page << 36 | moments->bundle_count++,
                      page);
}

void moments_look_ahead(struct moments *moments)
{
    moments->lookahead = lookahead_start(&moments->cursor);
    if (moments->lookahead)
        moments->foreseen = lookahead_next_batch(moments->lookahead);
}

static const struct position *peek_record(struct moments *moments)
{
    return moments->foreseen ? &moments->foreseen->position : cursor_peek(&moments->cursor);
}

static void pass_record(struct moments *moments)
{
    if (moments->foreseen)
        moments->foreseen = lookahead_after(moments->lookahead, moments->foreseen);
    else
        cursor_advance(&moments->cursor);
}

static void take_record(struct moments *moments, const struct position *position)
{
    const struct record *record = &position->record;
    const struct track_fields *fields = NULL;
    if (record->kind == RECORD_TRACK_EVENT && moments->foreseen) {
        fields = &moments->foreseen->fields;
    } else if (record->kind == RECORD_TRACK_EVENT) {
        track_fields_read(&moments->fields, record);
        fields = &moments->fields;
    }
    moments->bundle = NULL;
    moments->moment = (struct moment){.record = record, .time = record->first, .fields = fields};
    moments->page = position->page;
    moments->is_current = true;
}

const struct moment *moments_find_next(struct moments *moments)
{
    while (!moments->is_current) {
        const struct position *position = peek_record(moments);
        const struct heap_node *queued = heap_top(&moments->bundles.heap);
        if (queued && (!position || queued->time < position->node.time)) {
            moments->bundle = bundle_queue_top(&moments->bundles);
            moments->moment = bundle_moment(moments->bundle);
            moments->page = &moments->cursor.snapshot->pages.pages.items[moments->bundle->origin];
            moments->is_current = !position || moments->moment.time < position->node.time;
        } else if (!position) {
            return NULL;
        } else if (position->record.kind == RECORD_BUNDLE) {
            queue_bundle(moments, position);
            pass_record(moments);
        } else {
            take_record(moments, position);
        }
    }
    return &moments->moment;
}

void moments_advance(struct moments *moments)
{
    if (moments->bundle)
        bundle_queue_advance(&moments->bundles);
    else
        pass_record(moments);
    moments->is_current = false;
}

void moments_free(struct moments *moments)
{
    lookahead_stop(moments->lookahead);
    cursor_free(&moments->cursor);
    bundle_queue_free(&moments->bundles);
}
