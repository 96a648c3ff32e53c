#include "server/auth/token_watch.h"

#include "server/log.h"

#define WATCH_MS 400

static void read_tokens(struct job *job)
{
    struct token_watch *watch = CONTAINER_OF(job, struct token_watch, reading.job);
    watch->fault = (struct error){0};
    token_files_read(watch->disk, &watch->read, &watch->fault);
}

static void share_tokens(struct job *job)
{
    struct token_watch *watch = CONTAINER_OF(job, struct token_watch, sharing.job);
    const bool was_shared = watch->unshared.code == ERROR_NONE;
    if (settings_share_tokens(watch->disk, watch->s3, &watch->unshared))
        watch->unshared.code = ERROR_NONE;
    else if (was_shared)
        log_line(LOG_ERROR, "going on with the tokens known so far: %s", watch->unshared.message);
}

static void adopt_tokens(struct token_watch *watch)
{
    if (watch->fault.code && strcmp(watch->fault.message, watch->logged_fault.message) != 0)
        log_line(LOG_ERROR, "cannot read the tokens: %s", watch->fault.message);
    watch->logged_fault = watch->fault;
    if (watch->files.changes == watch->read.changes)
        return;
    watch->files.changes = watch->read.changes;
    watch->files.has_any = watch->read.has_any;
    watch->files.tokens.count = 0;
    ARRAY_EACH (token, watch->read.tokens)
        ARRAY_PUSH(watch->files.tokens, *token);
    watch->changed(watch);
}

static void start_chore(struct token_watch *watch, struct chore *chore)
{
    if (!chore->is_running)
        pool_submit(&watch->workers, &chore->job);
    chore->is_running = true;
}

static void on_timer(uv_timer_t *timer)
{
    struct token_watch *watch = CONTAINER_OF(timer, struct token_watch, timer);
    start_chore(watch, &watch->reading);
    if (watch->s3)
        start_chore(watch, &watch->sharing);
}

static void on_tokens_read(struct job *job)
{
    struct token_watch *watch = CONTAINER_OF(job, struct token_watch, reading.job);
    watch->reading.is_running = false;
    adopt_tokens(watch);
}

static void on_tokens_shared(struct job *job)
{
    struct token_watch *watch = CONTAINER_OF(job, struct token_watch, sharing.job);
    watch->sharing.is_running = false;
    start_chore(watch, &watch->reading);
}

bool token_watch_open(struct token_watch *watch, uv_loop_t *loop, struct disk *disk,
                      struct error *error)
{
    watch->disk = disk;
    watch->reading.job = (struct job){.run = read_tokens, .done = on_tokens_read};
    watch->sharing.job = (struct job){.run = share_tokens, .done = on_tokens_shared};
    pool_init(&watch->workers, loop, watch->s3 ? 2 : 1);
    uv_timer_init(loop, &watch->timer);
    uv_timer_start(&watch->timer, on_timer, WATCH_MS, WATCH_MS);
    share_tokens(&watch->sharing.job);
    read_tokens(&watch->reading.job);
    if (watch->fault.code && !watch->read.has_any) /* then nobody knows whether there are any */
        return FAIL(error, watch->fault.code, "cannot read the tokens: %s", watch->fault.message);
    adopt_tokens(watch);
    return true;
}

void token_watch_stop(struct token_watch *watch)
{
    if (!uv_is_closing((uv_handle_t *)&watch->timer))
        uv_close((uv_handle_t *)&watch->timer, NULL);
}

void token_watch_close(struct token_watch *watch)
{
    token_watch_stop(watch);
    pool_close(&watch->workers);
    watch->disk->destroy(watch->disk);
    ARRAY_FREE(watch->files.tokens);
    ARRAY_FREE(watch->read.tokens);
}
