#include "storage/block/buffers.h"

#include "protocol/base/heap.h"
#include "storage/block/rows.h"
#include "storage/block/writer.h"

#define LANE_MEMORY_BYTES 160

/* Each row is preceded by its number in order of arrival. A run's first time counts from 0. */
struct lane {
    struct buffer rows;
    ARRAY(size_t) run_starts;
    int64_t time; /* of the last row */
};

struct run {
    struct heap_node node;
    struct bytes rest;
    struct record record;
};

static bool is_sorted(enum stream stream)
{
    return stream == STREAM_EVENTS || stream == STREAM_DEFINITIONS;
}

void buffers_add(struct buffers *buffers, uint32_t lane_number, const struct record *record)
{
    const enum stream stream = record_stream(record->kind);
    struct lane *lane =
        MAP_AT(buffers->lanes, KEY(stream, stream == STREAM_EVENTS ? lane_number : 0));
    const struct buffer before = lane->rows;
    if (before.size == 0 || (record->time < lane->time && is_sorted(stream))) {
        ARRAY_PUSH(lane->run_starts, before.size);
        lane->time = 0;
        buffers->memory += before.size == 0 ? LANE_MEMORY_BYTES : sizeof(size_t);
    }
    encode_varint(&lane->rows, buffers->arrivals++);
    row_write(&lane->rows, record, lane->time);
    lane->time = record->time;
    buffers->size += lane->rows.size - before.size;
    buffers->memory += lane->rows.capacity - before.capacity;
}

static bool advance(struct run *run)
{
    if (!scan_varint(&run->rest, &run->node.arrival) || !row_read(&run->rest, &run->record))
        return false;
    run->node.time = run->record.time;
    return true;
}

/* A stream that keeps its order of arrival is a single run, which the merge leaves as it is. */
static void merge_stream(const struct buffers *buffers, enum stream stream,
                         struct block_writer *writer)
{
    ARRAY(struct run) runs = {0};
    MAP_EACH (lane, buffers->lanes) {
        const size_t count =
            MAP_KEY_OF(buffers->lanes, lane).high == stream ? lane->run_starts.count : 0;
        for (size_t i = 0; i < count; i++) {
            const size_t start = lane->run_starts.items[i];
            const size_t end = i + 1 < count ? lane->run_starts.items[i + 1] : lane->rows.size;
            ARRAY_PUSH(runs, (struct run){.rest = {lane->rows.data + start, end - start}});
        }
    }
    struct heap heap = {0};
    ARRAY_EACH (run, runs)
        if (advance(run))
            heap_push(&heap, &run->node);
    for (struct heap_node *top = heap_top(&heap); top; top = heap_top(&heap)) {
        struct run *run = CONTAINER_OF(top, struct run, node);
        block_writer_add(writer, &run->record);
        if (advance(run))
            heap_top_changed(&heap);
        else
            heap_pop(&heap);
    }
    heap_free(&heap);
    ARRAY_FREE(runs);
}

struct block buffers_seal(struct buffers *buffers, size_t full_size, enum effort effort)
{
    struct block_writer *writer = block_writer_new(buffers->size >= full_size / 2, effort);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        merge_stream(buffers, (enum stream)stream, writer);
    buffers_free(buffers);
    return block_writer_finish(writer);
}

struct extractor {
    struct record_sink sink;
    struct buffers buffers;
};

static void extract_record(struct record_sink *sink, uint32_t lane, const struct record *record)
{
    buffers_add(&CONTAINER_OF(sink, struct extractor, sink)->buffers, lane, record);
}

bool buffers_extract(struct disk *disk, const struct block *block, enum stream stream,
                     struct block_list *extracts, struct error *error)
{
    struct extractor extractor = {.sink = {extract_record}};
    const bool ok = block_replay(disk, block, 1U << stream, &extractor.sink, error);
    if (extractor.buffers.size > 0)
        ARRAY_PUSH(extracts->blocks, buffers_seal(&extractor.buffers, SIZE_MAX, EFFORT_QUICK));
    return ok;
}

void buffers_free(struct buffers *buffers)
{
    MAP_EACH (lane, buffers->lanes) {
        buffer_free(&lane->rows);
        ARRAY_FREE(lane->run_starts);
    }
    MAP_FREE(buffers->lanes);
    *buffers = (struct buffers){0};
}
