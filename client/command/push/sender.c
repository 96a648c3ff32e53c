#include "client/command/push/sender.h"

#include "client/command/description.h"
#include "client/command/signals.h"
#include "client/command/terminal.h"
#include "client/upload/file_feed.h"
#include "client/upload/system.h"
#include "protocol/base/message.h"
#include "protocol/base/timespec.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Enough that small files share the server's syncs and the link's round trips. */
#define MAX_ACTIVE_JOBS 16
#define MAX_ACTIVE_BYTES (64 * MIB)
#define MOMENT_MS 500
#define DEFAULT_PATIENCE_NS (300 * NS_PER_S)
#define GRACE_QUIET_NS (3 * NS_PER_S)
#define GRACE_NS (20 * NS_PER_S)

static void ring(struct upload_observer *observer)
{
    eventfd_write(CONTAINER_OF(observer, struct sender, observer)->bell, 1);
}

int sender_init(struct sender *sender, const struct arguments *arguments)
{
    const bool waits = flag_value(arguments, "wait") || flag_value(arguments, "watch");
    const char *patience = flag_value(arguments, "retry-for");
    const char *spool_size = flag_value(arguments, "spool-size");
    *sender = (struct sender){.arguments = arguments,
                              .waits_for_server = waits,
                              .patience_ns = waits ? UPLOAD_FOREVER : DEFAULT_PATIENCE_NS,
                              .spool_bytes = SPOOL_DEFAULT_BYTES,
                              .moment_ms = MOMENT_MS,
                              .observer = {ring}};
    if (patience && !parse_duration(bytes_of(patience), &sender->patience_ns))
        return exit_usage(arguments, "--retry-for needs such as 30s or 2h, not '%s'", patience);
    if (spool_size && (!parse_size(bytes_of(spool_size), &sender->spool_bytes) ||
                       sender->spool_bytes < (int64_t)SPOOL_MIN_BYTES))
        return exit_usage(arguments, "--spool-size needs 64KiB or more, not '%s'", spool_size);
    ARRAY_EACH (flag, arguments->flags)
        if (strcmp(flag->name, "label") == 0 &&
            (flag->value[0] == '=' || !strchr(flag->value, '=')))
            return exit_usage(arguments, "--label needs KEY=VALUE, not '%s'", flag->value);

    list_init(&sender->waiting);
    list_init(&sender->active);
    sender->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (sender->bell < 0) {
        struct error error;
        (void)FAIL_ERRNO(&error, "cannot start");
        return exit_failure(&error);
    }
    signal(SIGPIPE, SIG_IGN); /* a recording goes on when the reader of its id has left */
    signals_catch();
    return EXIT_OK;
}

bool sender_open_spool(struct sender *sender, struct error *error)
{
    if (sender->spool)
        return true;
    const char *given = flag_or_variable(sender->arguments, "spool", "TRACEWELL_SPOOL");
    sender->spool = spool_open(given, (uint64_t)sender->spool_bytes, error);
    return sender->spool || FAIL_WITHIN(error, "give another --spool");
}

void sender_add(struct sender *sender, struct job *job)
{
    list_init(&job->link);
    list_append(&sender->waiting, &job->link);
}

bool sender_is_busy(const struct sender *sender)
{
    return !list_is_empty(&sender->waiting) || !list_is_empty(&sender->active);
}

static void close_job(struct sender *sender, struct job *job, enum upload_outcome outcome,
                      bool is_stored)
{
    sender->ended_bytes += job->file_bytes;
    sender->active_bytes -= job->file_bytes;
    sender->active_count -= job->is_active;
    list_remove(&job->link);
    upload_free(job->upload);
    UploadHello *hello = job->hello;
    char *name = job->name;
    job->close(job, outcome, is_stored);
    MESSAGE_FREE(hello);
    free(name);
}

static void print_id(const struct sender *sender, struct job *job, const char *id)
{
    if (!id[0] || strcmp(id, job->printed_id) == 0)
        return;
    memcpy(job->printed_id, id, sizeof job->printed_id);
    if (job->is_background)
        report("%s: sending it as trace %s", job->name, id);
    else if (!flag_value(sender->arguments, "json"))
        print_line(id);
}

/* Returns an exit code. */
static int tell_outcome(struct sender *sender, const struct job *job,
                        const struct upload_status *status)
{
    if (status->outcome != UPLOAD_DONE) {
        struct error error = status->error;
        error_prefix(&error, "%s", job->name);
        const int exit_code = exit_failure(&error);
        return status->trace_id[0] && exit_code == EXIT_FAILED ? EXIT_PARTIAL : exit_code;
    }
    json_t *trace = json_loads(status->description, 0, NULL);
    if (flag_value(sender->arguments, "json") && !job->is_background)
        print_json(trace);
    description_report_problems(trace, job->name);
    const bool is_complete = strcmp(text_at(trace, "state"), "complete") == 0;
    json_decref(trace);
    return is_complete ? EXIT_OK : EXIT_PARTIAL;
}

static void end_job(struct sender *sender, struct job *job, const struct upload_status *status)
{
    const bool is_skipped = !job->upload && job->failure.code == ERROR_NONE;
    const bool is_unreachable =
        status->outcome == UPLOAD_POSTPONED && status->error.code == ERROR_UNAVAILABLE;
    int exit_code = is_skipped ? EXIT_OK : EXIT_UNREACHABLE;
    if (!is_skipped && !(is_unreachable && (sender->has_given_up || job->is_background)))
        exit_code = tell_outcome(sender, job, status);
    if (!job->is_background) {
        sender->has_given_up |= is_unreachable;
        sender->exit_code = sender->exit_code != EXIT_OK ? sender->exit_code : exit_code;
    }
    close_job(sender, job, status->outcome, !is_skipped && exit_code == EXIT_OK);
}

/* Two connections with one key would shut each other out. */
static bool has_twin_before(const struct sender *sender, const struct job *job)
{
    for (const struct list *link = sender->active.next; link != &job->link; link = link->next) {
        const struct job *other = CONTAINER_OF(link, const struct job, link);
        if (other->feed &&
            bytes_equal(message_bytes(other->hello->key), message_bytes(job->hello->key)))
            return true;
    }
    return false;
}

static void start_upload(struct sender *sender, struct job *job)
{
    const struct upload_request request = {
        .server = sender->arguments->server,
        .hello = job->hello,
        .feed = job->feed,
        .observer = &sender->observer,
        .waits_for_server = sender->waits_for_server,
        .patience_ns = sender->patience_ns,
    };
    job->upload = upload_start(&request, &job->failure);
}

static struct upload_status status_of(struct sender *sender, struct job *job)
{
    if (job->feed && !job->upload && job->failure.code == ERROR_NONE &&
        !has_twin_before(sender, job))
        start_upload(sender, job);
    if (!job->feed || job->failure.code != ERROR_NONE)
        return (struct upload_status){.outcome = UPLOAD_POSTPONED, .error = job->failure};
    if (!job->upload)
        return (struct upload_status){0};
    const struct upload_status status = upload_status(job->upload);
    if (status.outcome != UPLOAD_REFUSED || status.error.code != ERROR_CONFLICT ||
        status.trace_id[0] || !job->try_another_key)
        return status;
    upload_free(job->upload);
    job->try_another_key(job);
    start_upload(sender, job);
    return (struct upload_status){0};
}

/* An outage is told once, however many uploads and tries it costs. */
static void tell_of_trouble(struct sender *sender, const struct error *trouble, bool is_moving)
{
    if (trouble->code != ERROR_NONE && !sender->is_troubled)
        report("%s; waiting for it", trouble->message);
    if (trouble->code != ERROR_NONE || is_moving)
        sender->is_troubled = trouble->code != ERROR_NONE;
}

static void tend_active(struct sender *sender)
{
    struct error trouble = {0};
    uint64_t acknowledged = 0;
    uint64_t progress = 0;
    bool is_turn = true; /* no ordered job before this one is still to print */
    LIST_EACH (link, &sender->active) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        const struct upload_status status = status_of(sender, job);
        sender->waits_for_server |= status.was_welcomed;
        if (is_turn || !job->is_ordered) {
            print_id(sender, job, status.trace_id);
            if (status.outcome != UPLOAD_RUNNING) {
                end_job(sender, job, &status);
                continue;
            }
        }
        is_turn &= !job->is_ordered;
        if (status.outcome == UPLOAD_RUNNING && status.error.code != ERROR_NONE)
            trouble = status.error;
        acknowledged += status.acknowledged;
        progress += job->file_bytes > 0 ? file_feed_position(job->feed) : status.acknowledged;
    }
    const bool is_moving = acknowledged != sender->acknowledged;
    sender->acknowledged = acknowledged;
    if (is_moving)
        sender->moved_ns = clock_ns(CLOCK_MONOTONIC);
    tell_of_trouble(sender, &trouble, is_moving);
    if (list_is_empty(&sender->active))
        progress_clear();
    else
        progress_show(CONTAINER_OF(sender->active.next, struct job, link)->name,
                      sender->ended_bytes + progress, sender->total_bytes);
}

static void open_waiting(struct sender *sender)
{
    LIST_EACH (link, &sender->waiting) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        if (sender->has_given_up) {
            sender_cancel(sender, job);
            continue;
        }
        /* Two large files keep the link busy, and more would only take memory. */
        if (sender->active_count == MAX_ACTIVE_JOBS ||
            (sender->active_count > 1 && sender->active_bytes > MAX_ACTIVE_BYTES))
            return;
        list_append(&sender->active, link);
        sender->active_count++;
        job->is_active = true;
        job->open(job, &job->failure);
        sender->active_bytes += job->file_bytes;
        if (status_of(sender, job).outcome != UPLOAD_RUNNING)
            ring(&sender->observer);
    }
}

bool sender_wait(struct sender *sender, int input)
{
    open_waiting(sender);
    struct pollfd waits[] = {{sender->bell, POLLIN, 0}, {input, POLLIN, 0}};
    poll(waits, COUNT_OF(waits), sender->moment_ms);
    if (waits[0].revents)
        eventfd_read(sender->bell, &(eventfd_t){0});
    if (waits[1].revents)
        sender->moved_ns = clock_ns(CLOCK_MONOTONIC);
    tend_active(sender);
    return waits[1].revents != 0;
}

bool sender_must_stop(struct sender *sender)
{
    if (signals_count() == 0)
        return false;
    const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (sender->signalled_ns == 0)
        sender->signalled_ns = sender->moved_ns = now_ns;
    return signals_count() > 1 || now_ns - sender->moved_ns > GRACE_QUIET_NS ||
           now_ns - sender->signalled_ns > GRACE_NS;
}

void sender_extend_grace(struct sender *sender)
{
    sender->signalled_ns = 0;
}

void sender_cancel(struct sender *sender, struct job *job)
{
    if (!job->is_background && sender->exit_code == EXIT_OK)
        sender->exit_code = EXIT_FAILED;
    close_job(sender, job, UPLOAD_POSTPONED, false);
}

void sender_cancel_all(struct sender *sender)
{
    LIST_EACH (link, &sender->active)
        sender_cancel(sender, CONTAINER_OF(link, struct job, link));
    LIST_EACH (link, &sender->waiting)
        sender_cancel(sender, CONTAINER_OF(link, struct job, link));
}

int sender_end(struct sender *sender)
{
    sender_cancel_all(sender);
    spool_close(sender->spool);
    close(sender->bell);
    return sender->exit_code;
}
