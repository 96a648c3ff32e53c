/* The thread fills a ring of batches, and the reader empties them in turn. */
#include "storage/read/lookahead.h"

#include "storage/read/allowance.h"

#include <stdalign.h>

#define WORTH_A_THREAD_BYTES (2 * MIB)
/* The ring must keep the reader busy while the thread decodes a whole page. */
#define BATCH_BYTES (256 * KIB)
#define BATCH_COUNT 32
#define RING_BYTES (BATCH_COUNT * BATCH_BYTES)

struct batch {
    struct buffer records; /* each one's bytes, and then its `struct foreseen` */
    const struct foreseen *first;
    size_t page_bytes; /* that the thread held when this was full */
    struct error failure;
};

struct lookahead {
    pthread_t thread;
    pthread_mutex_t lock; /* guards the next four, which say whose each batch is */
    pthread_cond_t changed;
    size_t filled;
    size_t emptied;
    size_t waiting_bytes; /* of the batches between those two */
    bool is_stopping;
    struct batch batches[BATCH_COUNT];

    /* The thread's. Its snapshot borrows enough of the reader's to read pages, and has its own
     * failure. */
    struct snapshot snapshot;
    struct workspace workspace;
    struct cursor cursor;

    /* The reader's. */
    struct snapshot *reader_snapshot;
    struct workspace *reader_workspace;
    size_t memory; /* as last added to that workspace's */
    bool has_batch;
};

static size_t content_size(const struct record *record)
{
    const size_t unit = alignof(struct foreseen);
    return (record->notes.size + record->body.size + unit - 1) / unit * unit;
}

static size_t room_for(const struct record *record)
{
    return content_size(record) + sizeof(struct foreseen) + LOOKAHEAD_SLACK_BYTES;
}

/* Needs room_for() the record. */
static struct foreseen *add_record(struct buffer *records, const struct position *position)
{
    const struct record *record = &position->record;
    uint8_t *const notes = records->data + records->size;
    lookahead_prefetch(notes);
    uint8_t *const body = bytes_copy(notes, record->notes);
    bytes_copy(body, record->body);
    struct foreseen *copy = (struct foreseen *)(notes + content_size(record));
    copy->position = *position;
    copy->position.record.notes.data = notes;
    copy->position.record.body.data = body;
    copy->next = NULL;
    size_t fields_size = 0;
    if (record->kind == RECORD_TRACK_EVENT) {
        track_fields_read(&copy->fields, &copy->position.record);
        fields_size = track_fields_size(&copy->fields);
    }
    const struct moment moment = {
        .record = record, .time = record->first, .fields = fields_size > 0 ? &copy->fields : NULL};
    struct marks marks;
    marks_read(&moment, &marks);
    copy->has_mark = marks.count > 0;
    if (copy->has_mark)
        copy->mark = marks.items[0];
    buffer_commit(records, (uint8_t *)&copy->fields + fields_size);
    return copy;
}

/* A record that is larger than a batch gets one to itself. At the end, the batch stays empty. */
static void fill(struct lookahead *lookahead, struct batch *batch)
{
    struct buffer *records = &batch->records;
    const struct position *position = cursor_peek(&lookahead->cursor);
    records->size = 0;
    if (position && room_for(&position->record) > records->capacity) {
        buffer_free(records);
        buffer_reserve(records, MAX(room_for(&position->record), BATCH_BYTES));
    }
    batch->first = NULL;
    for (const struct foreseen **link = &batch->first;
         position && room_for(&position->record) <= records->capacity - records->size;
         position = cursor_peek(&lookahead->cursor)) {
        struct foreseen *added = add_record(records, position);
        *link = added;
        link = &added->next;
        cursor_advance(&lookahead->cursor);
    }
    batch->page_bytes = workspace_memory(&lookahead->workspace);
    batch->failure = lookahead->snapshot.failure;
}

static void *run(void *argument)
{
    struct lookahead *lookahead = argument;
    pthread_mutex_lock(&lookahead->lock);
    for (bool has_more = true; has_more && !lookahead->is_stopping;) {
        if (lookahead->waiting_bytes >= RING_BYTES) {
            pthread_cond_wait(&lookahead->changed, &lookahead->lock);
            continue;
        }
        struct batch *batch = &lookahead->batches[lookahead->filled % BATCH_COUNT];
        pthread_mutex_unlock(&lookahead->lock);
        fill(lookahead, batch);
        has_more = batch->first != NULL;
        pthread_mutex_lock(&lookahead->lock);
        lookahead->filled++;
        lookahead->waiting_bytes += batch->records.capacity;
        pthread_cond_signal(&lookahead->changed);
    }
    pthread_mutex_unlock(&lookahead->lock);
    return NULL;
}

static bool is_worthwhile(const struct cursor *cursor)
{
    const struct store *store = cursor->snapshot->store;
    size_t bytes = 0;
    ARRAY_EACH (planned, cursor->pages)
        bytes += planned->page->plain_size;
    return bytes >= WORTH_A_THREAD_BYTES && cursor->workspace->width <= 1 &&
           RING_BYTES <= SPEED_SHARE(store) && store->read_bytes <= READ_SHARE(store) / 4;
}

struct lookahead *lookahead_start(struct cursor *cursor)
{
    if (!is_worthwhile(cursor))
        return NULL;
    struct lookahead *lookahead = NEW(struct lookahead);
    lookahead->reader_snapshot = cursor->snapshot;
    lookahead->reader_workspace = cursor->workspace;
    lookahead->snapshot =
        (struct snapshot){.store = cursor->snapshot->store, .trace = cursor->snapshot->trace};
    workspace_init(&lookahead->workspace, 2 * cursor->workspace->page_budget);
    lookahead->workspace.width = cursor->workspace->width;
    cursor_init(&lookahead->cursor, &lookahead->snapshot, &lookahead->workspace, cursor->order);
    ARRAY_EACH (planned, cursor->pages)
        cursor_add_page(&lookahead->cursor, planned->page);
    cursor_free(cursor);
    pthread_mutex_init(&lookahead->lock, NULL);
    pthread_cond_init(&lookahead->changed, NULL);
    if (pthread_create(&lookahead->thread, NULL, run, lookahead) != 0)
        abort();
    return lookahead;
}

/* Needs the lock. */
static void give_back(struct lookahead *lookahead)
{
    struct buffer *records = &lookahead->batches[lookahead->emptied++ % BATCH_COUNT].records;
    lookahead->waiting_bytes -= records->capacity;
    if (records->capacity > BATCH_BYTES)
        buffer_free(records);
    pthread_cond_signal(&lookahead->changed);
}

const struct foreseen *lookahead_next_batch(struct lookahead *lookahead)
{
    pthread_mutex_lock(&lookahead->lock);
    if (lookahead->has_batch)
        give_back(lookahead);
    lookahead->has_batch = true;
    while (lookahead->emptied == lookahead->filled)
        pthread_cond_wait(&lookahead->changed, &lookahead->lock);
    const struct batch *batch = &lookahead->batches[lookahead->emptied % BATCH_COUNT];
    const size_t memory = MAX(lookahead->waiting_bytes, RING_BYTES) + batch->page_bytes;
    pthread_mutex_unlock(&lookahead->lock);

    lookahead->reader_workspace->page_bytes += memory - lookahead->memory;
    lookahead->memory = memory;
    if (lookahead->reader_snapshot->failure.code == ERROR_NONE)
        lookahead->reader_snapshot->failure = batch->failure;
    return batch->first;
}

void lookahead_stop(struct lookahead *lookahead)
{
    if (!lookahead)
        return;
    pthread_mutex_lock(&lookahead->lock);
    lookahead->is_stopping = true;
    pthread_cond_signal(&lookahead->changed);
    pthread_mutex_unlock(&lookahead->lock);
    pthread_join(lookahead->thread, NULL);
    lookahead->reader_workspace->page_bytes -= lookahead->memory;
    cursor_free(&lookahead->cursor);
    buffer_free(&lookahead->workspace.decoded);
    for (size_t i = 0; i < BATCH_COUNT; i++)
        buffer_free(&lookahead->batches[i].records);
    pthread_cond_destroy(&lookahead->changed);
    pthread_mutex_destroy(&lookahead->lock);
    free(lookahead);
}
