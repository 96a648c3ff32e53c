#include "storage/block/writer.h"

#include "protocol/base/compress.h"
#include "protocol/base/limits.h"
#include "protocol/base/map.h"
#include "protocol/base/message.h"
#include "storage/block/census.h"
#include "storage/block/rows.h"
#include "storage/block/summary.h"

#include <xxhash.h>

/* A columnar page pays once for each of its patterns, so it gains much from being larger. */
static const size_t page_bytes[] = {
    [EFFORT_QUICKEST] = MIB, [EFFORT_QUICK] = MIB, [EFFORT_SMALL] = 8 * MIB};

struct open_page {
    struct buffer rows;
    int64_t time;
    int64_t previous_time;
    int64_t first;
    int64_t last;
    bool has_carried;
};

struct interval_use {
    uint32_t id;
    uint64_t uses; /* as in BlockHeader */
};

struct block_writer {
    enum effort effort;
    struct open_page open[PAGE_STREAM_COUNT];
    struct summary *summary; /* both, or neither */
    struct census *census;
    struct page_sink summary_sink;
    BlockHeader *header;
    struct buffer pages;
    uint64_t plain_size;
    MAP(struct interval_use) intervals;
    struct interval_use *last_interval;
};

struct block_writer *block_writer_new(bool summarises, enum effort effort)
{
    struct block_writer *writer = NEW(struct block_writer);
    writer->effort = effort;
    writer->header = MESSAGE_NEW(BlockHeader, block_header);
    writer->header->is_summarised = summarises;
    writer->summary = summarises ? summary_new() : NULL;
    writer->census = summarises ? census_new() : NULL;
    return writer;
}

static void close_page(struct block_writer *writer, uint32_t stream)
{
    struct open_page *open = &writer->open[stream];
    if (open->rows.size == 0)
        return;
    const size_t start = writer->pages.size;
    PageHeader *page = MESSAGE_NEW(PageHeader, page_header);
    page->stream = stream;
    page->codec = codec_encode(buffer_bytes(&open->rows), writer->effort, &writer->pages);
    page->size = (uint32_t)(writer->pages.size - start);
    page->plain_size = (uint32_t)open->rows.size;
    page->checksum = XXH3_64bits(writer->pages.data + start, page->size);
    page->time_ns = open->time;
    page->first_ns = wrapping_sub(open->first, open->time);
    page->last_ns = wrapping_sub(open->last, open->time);
    page->has_carried = open->has_carried;
    MESSAGE_APPEND(writer->header, pages, page);
    writer->plain_size += stream < STREAM_COUNT ? open->rows.size : 0;
    open->rows.size = 0;
}

ALWAYS_INLINE void add_row(struct block_writer *writer, uint32_t stream,
                           const struct record *record)
{
    struct open_page *open = &writer->open[stream];
    if (open->rows.size == 0)
        *open = (struct open_page){open->rows, record->time, 0, record->first, record->last, false};
    row_write(&open->rows, record, open->previous_time);
    open->previous_time = record->time;
    open->first = MIN(open->first, record->first);
    open->last = MAX(open->last, record->last);
    open->has_carried |= record->carried;
    if (open->rows.size >= page_bytes[writer->effort])
        close_page(writer, stream);
}

void block_writer_add(struct block_writer *writer, const struct record *record)
{
    const enum stream stream = record_stream(record->kind);
    add_row(writer, stream, record);
    if (writer->summary && (stream == STREAM_EVENTS || stream == STREAM_BUNDLES))
        summary_add(writer->summary, record);
    if (writer->census)
        census_add(writer->census, record);
    if (record->interval == 0)
        return;
    if (!writer->last_interval || writer->last_interval->id != record->interval) {
        writer->last_interval = MAP_AT(writer->intervals, KEY(0, record->interval));
        writer->last_interval->id = record->interval;
    }
    if (stream == STREAM_DEFINITIONS)
        writer->last_interval->uses |= 1;
    else
        writer->last_interval->uses += 2;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(((const struct interval_use *)a)->id, ((const struct interval_use *)b)->id);
}

static void list_intervals(struct block_writer *writer)
{
    if (MAP_COUNT(writer->intervals) > 1)
        qsort(writer->intervals.values, MAP_COUNT(writer->intervals), sizeof(struct interval_use),
              compare_ids);
    uint32_t previous = 0;
    MAP_EACH (interval, writer->intervals) {
        MESSAGE_APPEND(writer->header, interval_steps, interval->id - previous);
        MESSAGE_APPEND(writer->header, interval_uses, interval->uses);
        previous = interval->id;
    }
    MAP_FREE(writer->intervals);
}

static void add_summary_row(struct page_sink *sink, uint32_t stream, const struct record *record)
{
    add_row(CONTAINER_OF(sink, struct block_writer, summary_sink), stream, record);
}

struct block block_writer_finish(struct block_writer *writer)
{
    writer->summary_sink.add = add_summary_row;
    if (writer->summary)
        summary_finish(writer->summary, &writer->summary_sink);
    if (writer->census)
        census_finish(writer->census, &writer->summary_sink);
    for (uint32_t stream = 0; stream < COUNT_OF(writer->open); stream++) {
        close_page(writer, stream);
        buffer_free(&writer->open[stream].rows);
    }
    list_intervals(writer);
    struct buffer header = {0};
    message_pack(&writer->header->base, &header);

    struct block block = {.plain_size = writer->plain_size,
                          .is_compact = writer->effort == EFFORT_SMALL,
                          .memory = NEW(struct block_bytes)};
    struct buffer *bytes = &block.memory->bytes;
    block.memory->references = 1;
    compress_frame(buffer_bytes(&header), COMPRESS_FAST, bytes);
    block.header_size = (uint32_t)bytes->size;
    block.header_checksum = XXH3_64bits(bytes->data, bytes->size);
    buffer_append(bytes, buffer_bytes(&writer->pages));
    block.size = bytes->size;

    buffer_free(&header);
    buffer_free(&writer->pages);
    MESSAGE_FREE(writer->header);
    free(writer);
    return block;
}
