/* The uploads' side of the tail. All of it runs under a trace's lock, and none of it waits for the
 * tails' thread. */
#include "storage/block/rows.h"
#include "storage/tail/feed.h"
#include "storage/tail/selecting.h"
#include "storage/write/trace.h"

/* When memory is short, pieces up to this size still pass: live devices rather than whole files. */
#define SMALL_BATCH_BYTES (64 * KIB)

struct subscription {
    uint64_t id;
    bool is_wanted;
};

struct tap {
    struct record_sink sink;
    struct hub *hub;
    MAP(struct subscription) subscriptions; /* by feed */
    struct buffer rows;
    uint64_t missed;
    bool is_overrun; /* definitions were left out too, so the feeds must start again */
};

struct counter {
    struct inner_visitor visitor;
    uint64_t count;
};

static void count_one(struct inner_visitor *visitor, const struct inner_event *event)
{
    (void)event;
    CONTAINER_OF(visitor, struct counter, visitor)->count++;
}

static uint64_t count_events(const struct record *record)
{
    const struct field payload = record_payload(record);
    if (!bundle_can_be_cut(record))
        return record->kind == RECORD_TRACK_EVENT ||
               (record->kind == RECORD_PAYLOAD && payload.number == PACKET_FRAME_TIMELINE);
    struct counter counter = {.visitor = {count_one}};
    inner_walk(&payload, 0, &counter.visitor);
    return counter.count;
}

static void copy_record(struct record_sink *sink, const struct record *record)
{
    struct tap *tap = CONTAINER_OF(sink, struct tap, sink);
    const enum stream stream = record_stream(record->kind);
    if (stream == STREAM_WAITING || stream == STREAM_REJECTED)
        return;
    const size_t size = tap->rows.size + record->body.size;
    const size_t total = tap->hub->queued_bytes + size;
    const size_t share = TAIL_SHARE(tap->hub->store);
    const bool is_needed = stream >= STREAM_DEFINITIONS || record->carried;
    const bool fits = total <= (is_needed || size <= SMALL_BATCH_BYTES ? 2 * share : share);
    tap->is_overrun = tap->is_overrun || (is_needed && !fits);
    if (fits && !tap->is_overrun)
        row_write(&tap->rows, record, 0);
    else
        tap->missed += count_events(record);
}

void batch_release(struct hub *hub, struct batch *batch)
{
    if (--batch->references > 0)
        return;
    hub->queued_bytes -= batch_memory(batch);
    buffer_free(&batch->rows);
    MESSAGE_FREE(batch->trace);
    free(batch);
}

/* Needs the hub's lock. */
static void post(struct hub *hub, struct message message)
{
    ARRAY_PUSH(hub->messages.all, message);
    hub_wake(hub);
}

static void publish(struct tap *tap, const struct trace *trace)
{
    struct hub *hub = tap->hub;
    if (tap->rows.size == 0 && tap->missed == 0)
        return;
    struct batch *batch = NEW(struct batch);
    *batch = (struct batch){.references = MAP_COUNT(tap->subscriptions),
                            .missed = tap->missed,
                            .arrival_ns = monotonic_ns(),
                            .trace = MESSAGE_COPY(StoredTrace, trace->stored)};
    buffer_swap(&batch->rows, &tap->rows);
    tap->missed = 0;
    hub->queued_bytes += batch_memory(batch);
    pthread_mutex_lock(&hub->lock);
    MAP_EACH (subscription, tap->subscriptions)
        post(hub, (struct message){MAP_KEY_OF(tap->subscriptions, subscription).low,
                                   subscription->id, .batch = batch});
    pthread_mutex_unlock(&hub->lock);
}

static struct past *take_past(struct trace *trace)
{
    struct past *past = NEW(struct past);
    if (trace->stored->bytes_received == 0)
        return past;
    struct error error;
    past->snapshot = snapshot_take(trace, &error);
    if (!past->snapshot)
        past->failure = error;
    const ResolverState *state = resolver_state(parser_resolver(trace->parser));
    for (size_t i = 0; i < state->n_sequences; i++)
        if (state->sequences[i]->interval != 0)
            ARRAY_PUSH(past->intervals, state->sequences[i]->interval);
    return past;
}

void past_free(struct past *past)
{
    snapshot_close(past->snapshot);
    ARRAY_FREE(past->intervals);
    free(past);
}

static struct tap *tap_of(const struct trace *trace)
{
    return trace->copier ? CONTAINER_OF(trace->copier, struct tap, sink) : NULL;
}

static void subscribe(struct hub *hub, struct trace *trace, uint64_t feed)
{
    struct tap *tap = tap_of(trace);
    struct subscription *known = tap ? MAP_FIND(tap->subscriptions, KEY(0, feed)) : NULL;
    if (known) {
        known->is_wanted = true;
        return;
    }
    struct past *past = take_past(trace);
    if (tap) {
        publish(tap, trace); /* the new feed has these records in its past */
    } else {
        tap = NEW(struct tap);
        *tap = (struct tap){.sink = {copy_record}, .hub = hub};
        trace->copier = &tap->sink;
    }
    pthread_mutex_lock(&hub->lock);
    const uint64_t id = ++hub->last_id;
    post(hub, (struct message){feed, id, .past = past});
    pthread_mutex_unlock(&hub->lock);
    *MAP_AT(tap->subscriptions, KEY(0, feed)) = (struct subscription){id, true};
}

/* Ends the subscriptions that subscribe() has not renewed since the last call. */
static void end_unwanted(struct trace *trace)
{
    struct tap *tap = tap_of(trace);
    if (!tap)
        return;
    pthread_mutex_lock(&tap->hub->lock);
    for (size_t i = MAP_COUNT(tap->subscriptions); i-- > 0;) {
        struct subscription *subscription = &tap->subscriptions.values[i];
        const struct map_key feed = MAP_KEY_OF(tap->subscriptions, subscription);
        if (subscription->is_wanted) {
            subscription->is_wanted = false;
        } else {
            post(tap->hub, (struct message){.feed = feed.low, .subscription = subscription->id});
            MAP_REMOVE(tap->subscriptions, feed);
        }
    }
    pthread_mutex_unlock(&tap->hub->lock);
    if (MAP_COUNT(tap->subscriptions) == 0) {
        MAP_FREE(tap->subscriptions);
        buffer_free(&tap->rows);
        free(tap);
        trace->copier = NULL;
    }
}

static void before_data(struct trace *trace)
{
    struct hub *hub = hub_of(trace->store);
    if (trace->observed_generation == hub->generation)
        return;
    ARRAY(uint64_t) feeds = {0};
    pthread_mutex_lock(&hub->lock);
    trace->observed_generation = hub->generation;
    MAP_EACH (feed, hub->feeds)
        if (selection_names(&(*feed)->selection, trace->stored))
            ARRAY_PUSH(feeds, (*feed)->id);
    pthread_mutex_unlock(&hub->lock);
    ARRAY_EACH (feed, feeds)
        subscribe(hub, trace, *feed);
    ARRAY_FREE(feeds);
    end_unwanted(trace);
}

static void after_change(struct trace *trace)
{
    struct tap *tap = tap_of(trace);
    publish(tap, trace);
    if (tap->is_overrun || trace->is_deleted || !trace_can_resume(trace->stored)) {
        end_unwanted(trace);
        trace->observed_generation = 0;
    }
}

const struct trace_observer tap_observer = {before_data, after_change, end_unwanted};
