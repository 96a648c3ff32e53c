/* The thread of an upload, and when it tries again. */
#include "client/upload/upload.h"

#include "client/upload/conversation.h"
#include "client/upload/system.h"
#include "client/upload/trust.h"
#include "protocol/base/message.h"

#include <pthread.h>
#include <stdatomic.h>

#define TICK_MS 1000
#define FIRST_BACKOFF_MS 50
#define LAST_BACKOFF_MS 10000
#define STRANGER_PATIENCE_NS (5 * NS_PER_S) /* with a port that accepts, and never welcomes */

struct upload {
    struct upload_request request;
    pthread_t thread;
    uv_async_t wake; /* open until upload_free(), so that it can always be sent */
    atomic_bool is_freed;
    pthread_mutex_t lock;
    struct upload_status published; /* under the lock */

    /* The rest belongs to the thread. */
    uv_loop_t loop;
    uv_timer_t tick;
    uv_timer_t retry;
    struct conversation *conversation; /* or NULL */
    struct conversation_owner owner;
    uint64_t backoff_ms;
    bool is_failing; /* there was no progress since a connection failed */
    uint64_t failing_since_ms;
    char *description;
};

static void publish(struct upload *upload)
{
    pthread_mutex_lock(&upload->lock);
    upload->published = upload->owner.status;
    pthread_mutex_unlock(&upload->lock);
    upload->request.observer->changed(upload->request.observer);
}

static void on_changed(struct conversation_owner *owner, bool is_progress)
{
    struct upload *upload = CONTAINER_OF(owner, struct upload, owner);
    if (is_progress) {
        upload->is_failing = false;
        upload->backoff_ms = FIRST_BACKOFF_MS;
    }
    publish(upload);
}

static bool has_patience(struct upload *upload)
{
    const struct upload_request *request = &upload->request;
    const bool is_expected = request->waits_for_server || upload->owner.status.was_welcomed;
    if (!upload->is_failing || (is_expected && request->feed->status(request->feed).is_live))
        upload->failing_since_ms = uv_now(&upload->loop);
    upload->is_failing = true;
    const int64_t failing_ns =
        (int64_t)(uv_now(&upload->loop) - upload->failing_since_ms) * NS_PER_MS;
    if (is_expected)
        return failing_ns <= request->patience_ns;
    return upload->owner.was_connected && failing_ns < STRANGER_PATIENCE_NS;
}

/* Jitter keeps a fleet that lost its server at one moment from coming back at one moment. */
static uint64_t next_delay_ms(struct upload *upload)
{
    uint32_t jitter = 0;
    random_fill(&jitter, sizeof jitter);
    const uint64_t half = upload->backoff_ms / 2;
    upload->backoff_ms = MIN(2 * upload->backoff_ms, LAST_BACKOFF_MS);
    return half + jitter % (half + 1);
}

static void on_retry(uv_timer_t *timer);

static void on_ended(struct conversation_owner *owner, enum upload_outcome outcome,
                     const char *description)
{
    struct upload *upload = CONTAINER_OF(owner, struct upload, owner);
    if (description)
        owner->status.description = upload->description = string_copy(bytes_of(description));
    if (upload->conversation)
        conversation_close(upload->conversation);
    upload->conversation = NULL;
    if (outcome == UPLOAD_RUNNING && has_patience(upload)) {
        uv_timer_start(&upload->retry, on_retry, next_delay_ms(upload), 0);
    } else {
        owner->status.outcome = outcome == UPLOAD_RUNNING ? UPLOAD_POSTPONED : outcome;
        uv_timer_stop(&upload->tick);
    }
    publish(upload);
}

static void on_retry(uv_timer_t *timer)
{
    struct upload *upload = CONTAINER_OF(timer, struct upload, retry);
    upload->conversation =
        conversation_open(&upload->loop, &upload->owner, &upload->owner.status.error);
    const bool may_pass = upload->owner.status.error.code == ERROR_UNAVAILABLE;
    if (!upload->conversation)
        on_ended(&upload->owner, may_pass ? UPLOAD_RUNNING : UPLOAD_POSTPONED, NULL);
}

static void on_tick(uv_timer_t *timer)
{
    struct upload *upload = CONTAINER_OF(timer, struct upload, tick);
    struct feed *feed = upload->request.feed;
    if (feed->settle)
        feed->settle(feed, 0);
    if (upload->conversation)
        conversation_tick(upload->conversation);
}

static void on_wake(uv_async_t *wake)
{
    struct upload *upload = CONTAINER_OF(wake, struct upload, wake);
    if (!atomic_load(&upload->is_freed)) {
        if (upload->conversation)
            conversation_wake(upload->conversation);
        return;
    }
    if (upload->conversation)
        conversation_close(upload->conversation);
    uv_close((uv_handle_t *)&upload->tick, NULL);
    uv_close((uv_handle_t *)&upload->retry, NULL);
    uv_close((uv_handle_t *)&upload->wake, NULL);
}

static void *run(void *argument)
{
    struct upload *upload = argument;
    uv_timer_start(&upload->tick, on_tick, TICK_MS, TICK_MS);
    uv_timer_start(&upload->retry, on_retry, 0, 0);
    uv_run(&upload->loop, UV_RUN_DEFAULT);
    return NULL;
}

struct upload *upload_start(const struct upload_request *request, struct error *error)
{
    struct upload *upload = NEW(struct upload);
    const int status = uv_loop_init(&upload->loop);
    if (status < 0) {
        error_set(error, ERROR_LIMIT, "cannot start an upload: %s", uv_strerror(status));
        free(upload);
        return NULL;
    }
    trust_prepare(&request->server);
    upload->request = *request;
    upload->request.hello = MESSAGE_COPY(UploadHello, request->hello);
    upload->owner = (struct conversation_owner){
        .request = &upload->request, .changed = on_changed, .ended = on_ended};
    upload->backoff_ms = FIRST_BACKOFF_MS;
    pthread_mutex_init(&upload->lock, NULL);
    uv_async_init(&upload->loop, &upload->wake, on_wake);
    uv_timer_init(&upload->loop, &upload->tick);
    uv_timer_init(&upload->loop, &upload->retry);
    upload->thread = thread_start_quiet(run, upload);
    return upload;
}

void upload_wake(struct upload *upload)
{
    uv_async_send(&upload->wake);
}

struct upload_status upload_status(struct upload *upload)
{
    pthread_mutex_lock(&upload->lock);
    const struct upload_status status = upload->published;
    pthread_mutex_unlock(&upload->lock);
    return status;
}

void upload_free(struct upload *upload)
{
    if (!upload)
        return;
    atomic_store(&upload->is_freed, true);
    upload_wake(upload);
    pthread_join(upload->thread, NULL);
    uv_loop_close(&upload->loop);
    pthread_mutex_destroy(&upload->lock);
    MESSAGE_FREE(upload->request.hello);
    free(upload->description);
    free(upload);
}
