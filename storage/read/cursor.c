#include "storage/read/cursor.h"

#include "protocol/base/compress.h"
#include "protocol/output/retime.h"
#include "storage/block/rows.h"

#define SMALLEST_SLICE_BYTES (8 * KIB)
#define SLICES_PER_SHARE 4

/* When too many pages are open at once to hold them all, each is read in passes: it is decoded, a
 * slice of its rows is kept with as many more as fit when compressed, and it is decoded again when
 * they run out. */
struct open_page {
    struct position position;
    struct buffer slice;
    struct bytes rest;
    struct buffer packed; /* the next slices, each a field that holds a zstd frame */
    struct bytes packed_rest;
    size_t slice_end; /* in the page's rows */
    int64_t lag;      /* the most that any record's place is after its first time */
    struct buffer shifted;
};

void cursor_init(struct cursor *cursor, struct snapshot *snapshot, struct workspace *workspace,
                 enum cursor_order order)
{
    *cursor = (struct cursor){.snapshot = snapshot, .workspace = workspace, .order = order};
}

void cursor_add_page(struct cursor *cursor, const struct page *page)
{
    const int64_t time = cursor->order == CURSOR_BY_ARRIVAL ? 0
                         : cursor->order == CURSOR_BY_TIME  ? page->time
                                                            : MIN(page->first, page->time);
    ARRAY_PUSH(cursor->pages,
               (struct cursor_page){{.time = time, .arrival = cursor->pages.count}, page});
}

void cursor_add_stream(struct cursor *cursor, uint32_t stream)
{
    ARRAY_EACH (page, cursor->snapshot->pages.pages)
        if (page->stream == stream)
            cursor_add_page(cursor, page);
}

static int64_t measure_lag(struct bytes rows)
{
    int64_t lag = 0;
    for (struct record record = {0}; row_read(&rows, &record);)
        lag = MAX(lag, saturating_sub(record.time, record.first));
    return lag;
}

/* Takes whole rows until they reach `size`. */
static struct bytes take_slice(struct bytes *rows, size_t size)
{
    const struct bytes all = *rows;
    for (struct record record = {0}; all.size - rows->size < size && row_read(rows, &record);)
        continue;
    return (struct bytes){all.data, all.size - rows->size};
}

static void keep_slices(struct open_page *open, struct bytes rows, size_t allowed)
{
    const size_t size = MAX(allowed / SLICES_PER_SHARE, SMALLEST_SLICE_BYTES);
    struct buffer packed = {0};
    buffer_free(&open->slice);
    buffer_append(&open->slice, take_slice(&rows, size));
    for (struct bytes slice;
         size + packed.size < allowed && (slice = take_slice(&rows, size)).size > 0;) {
        const size_t mark = encode_begin(&packed, 1);
        compress_frame(slice, COMPRESS_FAST, &packed);
        encode_end(&packed, mark);
    }
    buffer_free(&open->packed);
    buffer_append(&open->packed, buffer_bytes(&packed)); /* without the room for a worst case */
    open->packed_rest = buffer_bytes(&open->packed);
    buffer_free(&packed);
}

static void decode_page(struct cursor *cursor, struct open_page *open)
{
    struct workspace *workspace = cursor->workspace;
    const struct page *page = open->position.page;
    const size_t share = workspace->page_budget / MAX(workspace->width, 1);
    const size_t allowed = MAX(share, SMALLEST_SLICE_BYTES);
    const bool fits = open->slice_end == 0 && page->plain_size <= allowed;
    struct buffer *decoded = fits ? &open->slice : &workspace->decoded;
    workspace->work += page->plain_size;
    snapshot_read(cursor->snapshot, page, decoded);
    struct bytes rows = buffer_bytes(decoded);
    if (open->slice_end == 0 && cursor->order == CURSOR_BY_FIRST && page->stream == STREAM_BUNDLES)
        open->lag = measure_lag(rows);
    bytes_take(&rows, open->slice_end);
    if (!fits)
        keep_slices(open, rows, allowed);
}

static size_t page_memory(const struct open_page *open)
{
    return open->slice.capacity + open->packed.capacity;
}

static void load_slice(struct cursor *cursor, struct open_page *open)
{
    cursor->workspace->page_bytes -= page_memory(open);
    struct field frame;
    open->slice.size = 0;
    if (!scan_field(&open->packed_rest, &frame) ||
        !decompress_frame(frame.bytes, open->position.page->plain_size, &open->slice))
        decode_page(cursor, open);
    open->rest = buffer_bytes(&open->slice);
    open->slice_end += open->rest.size;
    cursor->workspace->page_bytes += page_memory(open);
}

static bool read_next(struct cursor *cursor, struct open_page *open)
{
    struct position *position = &open->position;
    if (open->rest.size == 0 && open->slice_end < position->page->plain_size)
        load_slice(cursor, open);
    if (!row_read(&open->rest, &position->record))
        return false;
    if (position->record.kind == RECORD_BUNDLE && cursor->snapshot->trace->facts->shift_ns != 0)
        position->record.body = retime_ftrace(
            position->record.body, cursor->snapshot->trace->facts->shift_ns, &open->shifted);
    if (cursor->order != CURSOR_BY_ARRIVAL)
        position->node.time =
            open->lag == 0
                ? position->record.time
                : MAX(position->node.time, saturating_sub(position->record.time, open->lag));
    return true;
}

static void close_page(struct cursor *cursor, struct open_page *open)
{
    cursor->workspace->page_bytes -= page_memory(open);
    cursor->workspace->width--;
    buffer_free(&open->packed);
    buffer_free(&open->slice);
    buffer_free(&open->shifted);
    free(open);
}

static int compare_starts(const void *a, const void *b)
{
    const struct heap_node *x = &((const struct cursor_page *)a)->start;
    const struct heap_node *y = &((const struct cursor_page *)b)->start;
    return heap_precedes(y, x) - heap_precedes(x, y);
}

const struct position *cursor_peek(struct cursor *cursor)
{
    if (!cursor->is_started)
        ARRAY_SORT(cursor->pages, compare_starts);
    cursor->is_started = true;
    while (cursor->next_page < cursor->pages.count) {
        const struct cursor_page *next = &cursor->pages.items[cursor->next_page];
        const struct heap_node *top = heap_top(&cursor->open);
        if (top && heap_precedes(top, &next->start))
            break;
        struct open_page *open = NEW(struct open_page);
        open->position = (struct position){.node = next->start, .page = next->page};
        open->position.record.time = snapshot_shift(cursor->snapshot, next->page);
        cursor->next_page++;
        cursor->workspace->width++;
        if (read_next(cursor, open))
            heap_push(&cursor->open, &open->position.node);
        else
            close_page(cursor, open);
    }
    struct heap_node *top = heap_top(&cursor->open);
    return top ? CONTAINER_OF(top, struct position, node) : NULL;
}

void cursor_advance(struct cursor *cursor)
{
    struct open_page *open = CONTAINER_OF(heap_top(&cursor->open), struct open_page, position.node);
    if (!read_next(cursor, open)) {
        heap_pop(&cursor->open);
        close_page(cursor, open);
    } else if (cursor->open.nodes.count > 1) {
        heap_top_changed(&cursor->open);
    }
}

void cursor_free(struct cursor *cursor)
{
    ARRAY_EACH (node, cursor->open.nodes)
        close_page(cursor, CONTAINER_OF(*node, struct open_page, position.node));
    heap_free(&cursor->open);
    ARRAY_FREE(cursor->pages);
    cursor->next_page = 0;
    cursor->is_started = false;
}
