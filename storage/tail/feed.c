#include "storage/tail/feed.h"

#include "storage/tail/selecting.h"

#define MOMENTS_PER_TURN 2048

/* One wild timestamp must not make all that follows it late for ever. */
#define MAX_LEAD_NS (60 * NS_PER_S)

struct due {
    struct list link;
    int64_t due_ns;
    uint64_t subscription;
    int64_t last_ns; /* the follower's moments up to this trace time */
    uint64_t missed;
    bool is_end;
};

struct feed *feed_new(struct hub *hub, uint64_t id, const struct selection *selection,
                      struct tail_options options)
{
    struct feed *feed = NEW(struct feed);
    feed->id = id;
    feed->selection = selection_copy(selection);
    feed->options = options;
    feed->hub = hub;
    feed->released_ns = INT64_MIN;
    list_init(&feed->dues);
    return feed;
}

void feed_free(struct feed *feed)
{
    LIST_EACH (link, &feed->dues)
        free(CONTAINER_OF(link, struct due, link));
    MAP_EACH (follower, feed->followers)
        follower_free(*follower);
    MAP_FREE(feed->followers);
    heap_free(&feed->order);
    audience_free(&feed->audience);
    selection_free_copy(&feed->selection);
    free(feed);
}

void feed_seat(struct feed *feed, struct tail *tail)
{
    const seats seat = audience_add(&feed->audience, tail);
    MAP_EACH (follower, feed->followers)
        MAP_EACH (slice, (*follower)->open_slices)
            slice->wanted &= ~seat; /* it may have been another's */
}

static int64_t wall_time(const struct follower *follower, int64_t time)
{
    return saturating_add(time, follower->origin.wall_offset_ns);
}

static bool take_batch(struct feed *feed, struct follower *follower, struct batch *batch,
                       struct due *due, struct error *error)
{
    const int64_t released_ns = wall_time(follower, follower->released_ns);
    follower_describe(follower, batch->trace);
    /* A trace that has moved back in time is not late for following itself. */
    if (released_ns >= feed->released_ns)
        feed->released_ns = MIN(feed->released_ns, wall_time(follower, follower->released_ns));
    const bool is_selected =
        selection_overlaps(&feed->selection, batch->trace->facts, follower->origin.wall_offset_ns);
    due->due_ns = batch->arrival_ns + feed->options.delay_ns;
    due->missed = is_selected ? batch->missed : 0;
    feed->is_order_stale = true;
    return follower_take(follower, batch, is_selected ? &due->last_ns : NULL, error);
}

void feed_receive(struct feed *feed, const struct message *message, int64_t now_ns)
{
    if (feed->failure.code != ERROR_NONE)
        return;
    struct follower **follower = MAP_AT(feed->followers, KEY(0, message->subscription));
    struct error error;
    if (message->past) {
        const bool records = feed->options.format == TAIL_PFTRACE;
        *follower =
            follower_new(feed->hub, records ? recorder_new(&feed->audience.recording) : NULL);
        (*follower)->node.arrival = message->subscription;
        if (!follower_recall(*follower, message->past, &error))
            feed->failure = error;
        return;
    }
    struct due *due = NEW(struct due);
    *due = (struct due){.due_ns = now_ns,
                        .subscription = message->subscription,
                        .last_ns = message->batch ? INT64_MIN : INT64_MAX,
                        .is_end = !message->batch};
    list_init(&due->link);
    list_append(&feed->dues, &due->link);
    if (message->batch && !take_batch(feed, *follower, message->batch, due, &error))
        feed->failure = error;
}

/* Returns false if the follower holds nothing. */
static bool place(struct follower *follower)
{
    struct moment moment;
    if (!follower_peek(follower, &moment))
        return false;
    follower->node.time = wall_time(follower, moment.time);
    return true;
}

static void restore_order(struct feed *feed)
{
    feed->order.nodes.count = 0;
    MAP_EACH (follower, feed->followers)
        if (place(*follower))
            heap_push(&feed->order, &(*follower)->node);
    feed->is_order_stale = false;
}

static void release_earliest(struct feed *feed, int64_t plausible_ns)
{
    struct follower *follower = CONTAINER_OF(heap_top(&feed->order), struct follower, node);
    struct moment moment;
    follower_peek(follower, &moment);
    audience_deliver(&feed->audience, follower, &moment, follower->node.time < feed->released_ns);
    if (follower->node.time <= plausible_ns) {
        feed->released_ns = MAX(feed->released_ns, follower->node.time);
        follower->released_ns = MAX(follower->released_ns, moment.time);
    }
    follower_advance(follower, &moment);
    if (place(follower))
        heap_top_changed(&feed->order);
    else
        heap_pop(&feed->order);
}

static void settle(struct feed *feed, struct due *due, struct follower *follower)
{
    if (due->missed > 0)
        audience_miss(&feed->audience, due->missed, feed->released_ns);
    audience_catch_up(&feed->audience, follower);
    if (due->is_end) {
        follower_free(follower);
        MAP_REMOVE(feed->followers, KEY(0, due->subscription));
    }
    list_remove(&due->link);
    free(due);
}

int64_t feed_turn(struct feed *feed, int64_t now_ns)
{
    const struct hub *hub = feed->hub;
    const int64_t plausible_ns = store_now(hub->store) + MAX_LEAD_NS;
    size_t budget = MOMENTS_PER_TURN;
    if (feed->failure.code != ERROR_NONE)
        return INT64_MAX;
    audience_catch_up(&feed->audience, NULL);
    LIST_EACH (link, &feed->dues) {
        struct due *due = CONTAINER_OF(link, struct due, link);
        /* Sending early may make other events late, which is better than missing them. */
        if (due->due_ns > now_ns && hub->queued_bytes < TAIL_SHARE(hub->store) / 2)
            return due->due_ns;
        if (feed->is_order_stale)
            restore_order(feed);
        struct follower *follower = *MAP_AT(feed->followers, KEY(0, due->subscription));
        for (struct moment next; follower_peek(follower, &next) && next.time <= due->last_ns;) {
            if (budget-- == 0)
                return now_ns;
            release_earliest(feed, plausible_ns);
        }
        settle(feed, due, follower);
    }
    return INT64_MAX;
}
