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

const struct moment *moments_peek(struct moments *moments)
{
    while (!moments->is_current) {
        const struct position *position = cursor_peek(&moments->cursor);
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
            cursor_advance(&moments->cursor);
        } else {
            moments->bundle = NULL;
            moments->moment = moment_of(&position->record);
            if (position->record.kind == RECORD_TRACK_EVENT)
                moments->moment.fields = moment_fields(&moments->moment, &moments->fields);
            moments->page = position->page;
            moments->is_current = true;
        }
    }
    return &moments->moment;
}

void moments_advance(struct moments *moments)
{
    if (moments->bundle)
        bundle_queue_advance(&moments->bundles);
    else
        cursor_advance(&moments->cursor);
    moments->is_current = false;
}

void moments_free(struct moments *moments)
{
    cursor_free(&moments->cursor);
    bundle_queue_free(&moments->bundles);
}
