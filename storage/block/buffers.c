#include "storage/block/buffers.h"

#include "protocol/base/limits.h"
#include "protocol/base/sort.h"
#include "storage/block/writer.h"

/* Small enough for the allocator to reuse, where one large buffer would be new pages each time. */
#define CHUNK_BYTES (256 * KIB)
#define ROW_HEAD_BYTES 8
/* Another core wrote the records, so sealing would mostly wait for memory. */
#define PREFETCHED_BYTES (2 * KIB)
#define PREFETCHED_RECORDS 16

/* A record is held as a head, any extension, its notes and its body. Their numbers have fixed
 * sizes, since they are read once and soon. */
struct head {
    int64_t time;
    uint32_t interval;
    uint8_t kind;
    bool is_extended;
    uint16_t body_size; /* unless it is extended */
};

struct extension {
    int64_t first;
    int64_t last;
    uint32_t machine;
    uint32_t notes_size;
    uint32_t body_size;
    bool carried;
};

/* The first chunk grows, since most traces have little to hold. */
static struct buffer *make_room(struct buffers *buffers, size_t size)
{
    const bool is_full =
        buffers->chunks.count > 0 && ARRAY_LAST(buffers->chunks).size + size > CHUNK_BYTES;
    if (buffers->chunks.count == 0 || is_full)
        ARRAY_PUSH(buffers->chunks, (struct buffer){0});
    struct buffer *chunk = &ARRAY_LAST(buffers->chunks);
    buffers->memory -= chunk->capacity;
    buffer_reserve(chunk, is_full ? MAX(size, CHUNK_BYTES) : size);
    buffers->memory += chunk->capacity;
    return chunk;
}

void buffers_add(struct buffers *buffers, const struct record *record)
{
    const size_t content = record->notes.size + record->body.size;
    const size_t room = sizeof(struct head) + sizeof(struct extension) + content;
    struct buffer *chunk = buffers->chunks.count > 0 ? &ARRAY_LAST(buffers->chunks) : NULL;
    if (!LIKELY(chunk && chunk->capacity - chunk->size >= room))
        chunk = make_room(buffers, room);
    buffers->count++;
    buffers->size += ROW_HEAD_BYTES + content;

    const bool is_plain = record->first == record->time && record->last == record->time &&
                          record->machine == 0 && !record->carried && record->notes.size == 0 &&
                          record->body.size <= UINT16_MAX;
    const struct head head = {record->time, record->interval, (uint8_t)record->kind, !is_plain,
                              (uint16_t)record->body.size};
    uint8_t *at = mempcpy(chunk->data + chunk->size, &head, sizeof head);
    if (!is_plain) {
        const struct extension extension = {record->first,
                                            record->last,
                                            record->machine,
                                            (uint32_t)record->notes.size,
                                            (uint32_t)record->body.size,
                                            record->carried};
        at = bytes_copy(mempcpy(at, &extension, sizeof extension), record->notes);
    }
    buffer_commit(chunk, bytes_copy(at, record->body));
}

ALWAYS_INLINE void read_held(const uint8_t *at, struct record *record)
{
    struct head head;
    struct extension extension = {0};
    memcpy(&head, at, sizeof head);
    at += sizeof head;
    if (head.is_extended) {
        memcpy(&extension, at, sizeof extension);
        at += sizeof extension;
    } else {
        extension.first = extension.last = head.time;
        extension.body_size = head.body_size;
    }
    *record = (struct record){.kind = head.kind,
                              .carried = extension.carried,
                              .machine = extension.machine,
                              .interval = head.interval,
                              .time = head.time,
                              .first = extension.first,
                              .last = extension.last,
                              .notes = {at, extension.notes_size},
                              .body = {at + extension.notes_size, extension.body_size}};
}

static void list_streams(const struct buffers *buffers, struct timed_list *streams)
{
    ARRAY_EACH (chunk, buffers->chunks) {
        for (const uint8_t *at = chunk->data; at < chunk->data + chunk->size;) {
            __builtin_prefetch(at +
                               MIN(PREFETCHED_BYTES, (size_t)(chunk->data + chunk->size - at)));
            struct record record;
            read_held(at, &record);
            struct timed_list *stream = &streams[record_stream(record.kind)];
            ARRAY_PUSH(stream->entries, (struct timed){record.time, at});
            at = record.body.data + record.body.size;
        }
    }
}

static void write_stream(const struct timed *entries, size_t count, struct block_writer *writer)
{
    for (size_t i = 0; i < count; i++) {
        const uint8_t *coming = entries[MIN(i + PREFETCHED_RECORDS, count - 1)].item;
        __builtin_prefetch(coming);
        struct record record;
        read_held(entries[i].item, &record);
        block_writer_add(writer, &record);
    }
}

struct block buffers_seal(struct buffers *buffers, size_t full_size, enum effort effort)
{
    struct block_writer *writer = block_writer_new(buffers->size >= full_size / 2, effort);
    struct timed_list streams[STREAM_COUNT] = {0};
    streams[STREAM_EVENTS].entries.items =
        memory_resize(NULL, buffers->count + 1, sizeof(struct timed));
    streams[STREAM_EVENTS].entries.capacity = buffers->count + 1; /* nearly all are events */
    list_streams(buffers, streams);
    sort_by_time(&streams[STREAM_EVENTS]);
    sort_by_time(&streams[STREAM_DEFINITIONS]);
    for (struct timed_list *stream = streams; stream < streams + STREAM_COUNT; stream++) {
        write_stream(stream->entries.items, stream->entries.count, writer);
        ARRAY_FREE(stream->entries);
    }
    buffers_free(buffers);
    return block_writer_finish(writer);
}

size_t buffers_sealing_memory(const struct buffers *buffers)
{
    return buffers->memory + 2 * buffers->count * sizeof(struct timed);
}

struct extractor {
    struct record_sink sink;
    struct buffers buffers;
};

static void extract_record(struct record_sink *sink, const struct record *record)
{
    buffers_add(&CONTAINER_OF(sink, struct extractor, sink)->buffers, record);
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
    ARRAY_EACH (chunk, buffers->chunks)
        buffer_free(chunk);
    ARRAY_FREE(buffers->chunks);
    *buffers = (struct buffers){0};
}
