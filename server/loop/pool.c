#include "server/loop/pool.h"

static void move_all(struct list *to, struct list *from)
{
    LIST_EACH (link, from)
        list_append(to, link);
}

/* Returns NULL when the pool closes. */
static struct job *take_job(struct pool *pool)
{
    struct job *job = NULL;
    uv_mutex_lock(&pool->lock);
    while (list_is_empty(&pool->waiting) && !pool->is_closing)
        uv_cond_wait(&pool->wake_workers, &pool->lock);
    if (!list_is_empty(&pool->waiting)) {
        job = CONTAINER_OF(pool->waiting.next, struct job, link);
        list_remove(&job->link);
    }
    const bool has_more = !list_is_empty(&pool->waiting);
    uv_mutex_unlock(&pool->lock);
    if (has_more)
        uv_cond_signal(&pool->wake_workers);
    return job;
}

static void work(void *argument)
{
    struct pool *pool = argument;
    for (struct job *job = take_job(pool); job; job = take_job(pool)) {
        job->run(job);
        uv_mutex_lock(&pool->lock);
        list_append(&pool->finished, &job->link);
        uv_mutex_unlock(&pool->lock);
        uv_async_send(&pool->wake_loop);
    }
}

void pool_hand_over(struct pool *pool)
{
    uv_prepare_stop(&pool->before_sleep);
    uv_mutex_lock(&pool->lock);
    move_all(&pool->waiting, &pool->submitted);
    uv_mutex_unlock(&pool->lock);
    uv_cond_signal(&pool->wake_workers);
}

static void hand_over(uv_prepare_t *handle)
{
    pool_hand_over(CONTAINER_OF(handle, struct pool, before_sleep));
}

static void take_back(uv_async_t *handle)
{
    struct pool *pool = CONTAINER_OF(handle, struct pool, wake_loop);
    struct list finished;
    list_init(&finished);
    uv_mutex_lock(&pool->lock);
    move_all(&finished, &pool->finished);
    uv_mutex_unlock(&pool->lock);
    LIST_EACH (link, &finished) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        list_remove(link);
        pool->job_count--;
        job->done(job);
    }
    if (pool->job_count == 0)
        uv_unref((uv_handle_t *)handle);
}

void pool_init(struct pool *pool, uv_loop_t *loop, unsigned thread_count)
{
    *pool = (struct pool){0};
    list_init(&pool->submitted);
    list_init(&pool->waiting);
    list_init(&pool->finished);
    if (uv_prepare_init(loop, &pool->before_sleep) < 0 ||
        uv_async_init(loop, &pool->wake_loop, take_back) < 0 || uv_mutex_init(&pool->lock) < 0 ||
        uv_cond_init(&pool->wake_workers) < 0)
        abort();
    uv_unref((uv_handle_t *)&pool->wake_loop);
    while (pool->threads.count < thread_count) {
        uv_thread_t thread = 0;
        if (uv_thread_create(&thread, work, pool) < 0)
            abort();
        ARRAY_PUSH(pool->threads, thread);
    }
}

void pool_submit(struct pool *pool, struct job *job)
{
    list_init(&job->link);
    list_append(&pool->submitted, &job->link);
    pool->job_count++;
    uv_ref((uv_handle_t *)&pool->wake_loop);
    uv_prepare_start(&pool->before_sleep, hand_over);
}

bool pool_has_waiting(struct pool *pool)
{
    uv_mutex_lock(&pool->lock);
    const bool has_waiting = !list_is_empty(&pool->waiting);
    uv_mutex_unlock(&pool->lock);
    return has_waiting;
}

void pool_close(struct pool *pool)
{
    uv_mutex_lock(&pool->lock);
    pool->is_closing = true;
    uv_cond_broadcast(&pool->wake_workers);
    uv_mutex_unlock(&pool->lock);
    ARRAY_EACH (thread, pool->threads)
        uv_thread_join(thread);
    ARRAY_FREE(pool->threads);
    uv_cond_destroy(&pool->wake_workers);
    uv_mutex_destroy(&pool->lock);
    uv_close((uv_handle_t *)&pool->before_sleep, NULL);
    uv_close((uv_handle_t *)&pool->wake_loop, NULL);
}
