/* Opening and reading tails, and the thread that fills them. It writes to a tail's `staged` buffer
 * with no lock, and hands that over at the end of each turn. */
#include "protocol/base/limit_hits.h"
#include "storage/tail/feed.h"
#include "storage/tail/selecting.h"

/* A reader may fall behind by the first; by the second while it keeps taking output, so that a
 * burst is not lost; and by the third when all readers together have used their share. */
#define MAX_BACKLOG_BYTES (2 * MIB)
#define MAX_BURST_BYTES (16 * MIB)
#define LEAST_BACKLOG_BYTES (32 * KIB)
#define STALL_NS (200 * NS_PER_MS)

/* Turns that would come sooner wait, so that many small pieces cost each reader one write. */
#define PACE_NS (4 * NS_PER_MS)

/* The thread's own view. */
struct turn {
    struct hub *hub;
    MAP(struct feed *) feeds; /* those with a seated tail, by id */
    ARRAY(struct feed *) deserted;
    struct messages messages;
};

static void set_unsent(struct tail *tail, size_t bytes)
{
    tail->hub->unsent_bytes += bytes - tail->unsent_bytes;
    tail->unsent_bytes = bytes;
}

static void remove_tail(struct turn *turn, struct tail *tail)
{
    struct hub *hub = turn->hub;
    struct feed *feed = tail->feed;
    audience_remove(&feed->audience, tail);
    if (--feed->members == 0) {
        MAP_REMOVE(hub->feeds, KEY(0, feed->id));
        MAP_REMOVE(turn->feeds, KEY(0, feed->id));
        ARRAY_PUSH(turn->deserted, feed);
        hub->generation++;
    }
    hub->tail_count--;
    set_unsent(tail, 0);
    list_remove(&tail->link);
    filter_free(&tail->filter);
    buffer_free(&tail->unread);
    buffer_free(&tail->staged);
    free(tail);
}

static size_t room_for(const struct tail *tail, int64_t now_ns)
{
    const struct hub *hub = tail->hub;
    const bool is_stalled = tail->unsent_bytes > 0 && now_ns - tail->unsent_since_ns > STALL_NS;
    const size_t share = TAIL_SHARE(hub->store);
    const size_t limit = hub->unsent_bytes > share ? LEAST_BACKLOG_BYTES
                         : is_stalled              ? MAX_BACKLOG_BYTES
                                                   : MAX_BURST_BYTES;
    /* Every tail may fill its room in this one turn. */
    return MIN(limit - MIN(limit, tail->unsent_bytes),
               MAX(share / hub->tail_count, LEAST_BACKLOG_BYTES));
}

/* Needs the lock. */
static void begin_turn(struct turn *turn, int64_t now_ns)
{
    struct hub *hub = turn->hub;
    LIST_EACH (link, &hub->tails) {
        struct tail *tail = CONTAINER_OF(link, struct tail, link);
        if (!tail->is_seated) {
            *MAP_AT(turn->feeds, KEY(0, tail->feed->id)) = tail->feed;
            feed_seat(tail->feed, tail);
            tail->is_seated = true;
        }
        if (tail->is_closed)
            remove_tail(turn, tail);
        else
            tail->room = room_for(tail, now_ns);
    }
    const struct messages handled = turn->messages;
    turn->messages = hub->messages;
    hub->messages = handled;
    hub->has_work = false;
}

/* Returns when there will next be something to do. */
static int64_t work(struct turn *turn, int64_t now_ns)
{
    ARRAY_EACH (feed, turn->deserted)
        feed_free(*feed);
    turn->deserted.count = 0;
    ARRAY_EACH (message, turn->messages.all) {
        struct feed *const *feed = MAP_FIND(turn->feeds, KEY(0, message->feed));
        if (feed)
            feed_receive(*feed, message, now_ns);
        if (message->past)
            past_free(message->past);
        if (message->batch)
            batch_release(turn->hub, message->batch);
    }
    turn->messages.all.count = 0;
    int64_t next_ns = INT64_MAX;
    MAP_EACH (feed, turn->feeds) {
        const int64_t due_ns = feed_turn(*feed, now_ns);
        next_ns = MIN(next_ns, due_ns);
    }
    return next_ns;
}

/* Needs the lock. */
static void hand_over(struct tail *tail, int64_t now_ns)
{
    struct hub *hub = tail->hub;
    tail->feed->has_failed = tail->feed->failure.code != ERROR_NONE;
    tail->awaits_room = tail->missed > 0;
    if (tail->awaits_room && tail->staged.size == 0 && room_for(tail, now_ns) > 0)
        hub->has_work = true; /* it made room during this turn */
    if (tail->is_closed || tail->failure.code != ERROR_NONE) {
        tail->staged.size = 0;
        return;
    }
    if (tail->feed->has_failed)
        tail->failure = tail->feed->failure;
    else if (tail->staged.size == 0)
        return;
    else if (tail->unsent_bytes > MAX_BURST_BYTES + TAIL_SHARE(hub->store))
        (void)FAIL_AT(LIMIT_MEMORY_BUDGET, &tail->failure, ERROR_UNAVAILABLE,
                      "memory_budget: the reader is too far behind on what cannot be left out");
    if (tail->unsent_bytes == 0)
        tail->unsent_since_ns = now_ns;
    set_unsent(tail, tail->unsent_bytes + tail->staged.size);
    if (tail->unread.size == 0)
        buffer_swap(&tail->unread, &tail->staged);
    else
        buffer_append(&tail->unread, buffer_bytes(&tail->staged));
    buffer_free(&tail->staged);
    tail->reader->wake(tail->reader);
}

/* Needs the lock. If `is_deaf`, only the time ends the wait. */
static void wait_until(struct hub *hub, int64_t ns, bool is_deaf)
{
    const struct timespec deadline = {ns / NS_PER_S, ns % NS_PER_S};
    hub->is_deaf = is_deaf;
    while (is_deaf || !hub->has_work)
        if (pthread_cond_clockwait(&hub->changed, &hub->lock, CLOCK_MONOTONIC, &deadline) != 0)
            break;
}

static void *run(void *argument)
{
    struct turn turn = {.hub = argument};
    struct hub *hub = turn.hub;
    pthread_mutex_lock(&hub->lock);
    for (bool is_last = false; !is_last;) {
        const int64_t start_ns = monotonic_ns();
        is_last = hub->is_stopping;
        begin_turn(&turn, start_ns);
        pthread_mutex_unlock(&hub->lock);
        const int64_t next_ns = work(&turn, start_ns);
        const int64_t end_ns = monotonic_ns();
        pthread_mutex_lock(&hub->lock);
        LIST_EACH (link, &hub->tails)
            if (CONTAINER_OF(link, struct tail, link)->is_seated)
                hand_over(CONTAINER_OF(link, struct tail, link), end_ns);
        if (next_ns > start_ns && !hub->is_stopping) {
            wait_until(hub, start_ns + PACE_NS, true);
            wait_until(hub, next_ns, false);
        }
    }
    pthread_mutex_unlock(&hub->lock);
    MAP_FREE(turn.feeds);
    ARRAY_FREE(turn.deserted);
    ARRAY_FREE(turn.messages.all);
    return NULL;
}

struct hub *hub_new(struct store *store)
{
    struct hub *hub = NEW(struct hub);
    hub->observer = tap_observer;
    hub->store = store;
    pthread_mutex_init(&hub->lock, NULL);
    pthread_cond_init(&hub->changed, NULL);
    list_init(&hub->tails);
    return hub;
}

void hub_stop(struct hub *hub)
{
    pthread_mutex_lock(&hub->lock);
    hub->is_stopping = true;
    hub_wake(hub);
    pthread_mutex_unlock(&hub->lock);
    if (hub->is_started)
        pthread_join(hub->thread, NULL);
}

void hub_free(struct hub *hub)
{
    MAP_FREE(hub->feeds);
    ARRAY_FREE(hub->messages.all);
    pthread_cond_destroy(&hub->changed);
    pthread_mutex_destroy(&hub->lock);
    free(hub);
}

/* Needs the lock. A recording starts with every trace's past, so it cannot join a running feed. */
static struct feed *choose_feed(struct hub *hub, const struct selection *selection,
                                struct tail_options options)
{
    MAP_EACH (each, hub->feeds) {
        struct feed *feed = *each;
        if (options.format != TAIL_PFTRACE && feed->options.format != TAIL_PFTRACE &&
            feed->options.delay_ns == options.delay_ns && feed->members < AUDIENCE_SEATS &&
            !feed->has_failed && selections_equal(&feed->selection, selection))
            return feed;
    }
    struct feed *feed = feed_new(hub, ++hub->last_id, selection, options);
    *MAP_AT(hub->feeds, KEY(0, feed->id)) = feed;
    hub->generation++;
    return feed;
}

struct tail *tail_open(struct store *store, const struct selection *selection,
                       struct filter *filter, struct tail_options options,
                       struct tail_reader *reader, struct error *error)
{
    struct hub *hub = hub_of(store);
    struct tail *tail = NULL;
    pthread_mutex_lock(&hub->lock);
    if (hub->tail_count < MAX_TAILS) {
        tail = NEW(struct tail);
        *tail = (struct tail){.hub = hub,
                              .feed = choose_feed(hub, selection, options),
                              .reader = reader,
                              .format = options.format,
                              .filter = *filter};
        *filter = (struct filter){0};
        tail->feed->members++;
        hub->tail_count++;
        list_init(&tail->link);
        list_append(&hub->tails, &tail->link);
        if (!hub->is_started && pthread_create(&hub->thread, NULL, run, hub) != 0)
            abort();
        hub->is_started = true;
        hub_wake(hub);
    } else {
        limit_hit(LIMIT_TAILS);
        error_set(error, ERROR_UNAVAILABLE, "max_tails: %d tails are open already", MAX_TAILS);
    }
    pthread_mutex_unlock(&hub->lock);
    return tail;
}

bool tail_read(struct tail *tail, struct buffer *out, struct error *error)
{
    struct hub *hub = tail->hub;
    const int64_t now_ns = monotonic_ns();
    pthread_mutex_lock(&hub->lock);
    buffer_swap(out, &tail->unread);
    set_unsent(tail, out->size);
    tail->unsent_since_ns = now_ns;
    if (tail->awaits_room)
        hub_wake(hub);
    const bool ok = out->size > 0 || tail->failure.code == ERROR_NONE;
    if (!ok)
        *error = tail->failure;
    pthread_mutex_unlock(&hub->lock);
    return ok;
}

void tail_close(struct tail *tail)
{
    struct hub *hub = tail->hub;
    pthread_mutex_lock(&hub->lock);
    tail->is_closed = true;
    hub_wake(hub);
    pthread_mutex_unlock(&hub->lock);
}
