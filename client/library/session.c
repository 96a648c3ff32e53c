/* Callers only ask and wait, for as long as they like; the library's thread does all that can
 * block. It is detached, so one that is stuck in a sink holds up nobody past their limit. */
#include "client/library/session.h"

#include "client/library/collector.h"
#include "client/library/sites.h"
#include "client/upload/system.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#define POLL_NS (50 * NS_PER_MS)
#define CLOSING_NS (250 * NS_PER_MS) /* of a shutdown's limit is not spent waiting for a server */
#define EXIT_TIMEOUT_MS 2000
#define NEVER INT64_MAX

enum phase {
    PHASE_IDLE,
    PHASE_RUNNING,
    PHASE_STOPPING
};

struct session {
    pthread_mutex_t lock; /* for all but the sinks, which belong to the library's thread */
    pthread_cond_t changed;
    enum phase phase;
    uint64_t number; /* of traces started */
    int64_t start_ns;
    struct sinks sinks;
    struct selection *selection;

    /* What callers ask. */
    uint64_t passes_asked;
    bool must_refresh;
    bool is_exiting;
    int64_t give_up_ns;

    /* What the thread answers. */
    uint64_t passes_done;
    struct progress progress[MAX_SINKS];
    struct tracewell_status status;
};

#define NO_SESSION                                                                                 \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER                     \
    }

static struct session session = NO_SESSION;
static struct name process_name; /* under the session's lock */
static sem_t bell;
static atomic_uint waiting; /* callers */
static TRACEWELL_THREAD_LOCAL_ bool is_own_thread;

void session_ring_bell(void)
{
    sem_post(&bell);
}

bool session_is_own_thread(void)
{
    return is_own_thread;
}

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
}

static int64_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : clock_ns(CLOCK_MONOTONIC) + timeout_ms * NS_PER_MS;
}

/* Acknowledgements matter only to someone who waits. Otherwise each would cause a tiny write. */
static void on_progress(struct upload_observer *observer)
{
    (void)observer;
    if (atomic_load(&waiting) > 0)
        session_ring_bell();
}

static void wait_for_bell(int64_t deadline_ns)
{
    const struct timespec until =
        timespec_of(MIN(clock_ns(CLOCK_MONOTONIC) + POLL_NS, deadline_ns));
    sem_clockwait(&bell, CLOCK_MONOTONIC, &until);
    while (sem_trywait(&bell) == 0)
        continue;
}

/* Returns whether a sink is still worth waiting for. */
static bool publish(const struct collector *collector, uint64_t passes_done)
{
    struct progress progress[MAX_SINKS] = {0};
    for (size_t i = 0; i < session.sinks.count; i++)
        progress[i] = sink_tend(session.sinks.items[i]);
    bool is_busy = false;
    pthread_mutex_lock(&session.lock);
    memcpy(session.progress, progress, sizeof progress);
    session.passes_done = passes_done;
    struct tracewell_status *status = &session.status;
    *status = (struct tracewell_status){.events = collector->events, .dropped = collector->dropped};
    for (const struct progress *sink = progress; sink < progress + session.sinks.count; sink++) {
        const bool is_troubled = sink->error.code != ERROR_NONE;
        if (status->trace_id[0] == 0)
            snprintf(status->trace_id, sizeof status->trace_id, "%s", sink->trace_id);
        if (is_troubled)
            snprintf(status->error, sizeof status->error, "%s", sink->error.message);
        is_busy |= sink->is_busy && !(session.is_exiting && is_troubled);
    }
    pthread_cond_broadcast(&session.changed);
    pthread_mutex_unlock(&session.lock);
    return is_busy;
}

/* Returns false after the last. */
static bool run_pass(struct collector *collector)
{
    pthread_mutex_lock(&session.lock);
    const bool is_last = session.phase == PHASE_STOPPING;
    const uint64_t passes_asked = session.passes_asked;
    const bool must_refresh = session.must_refresh;
    const struct name name = process_name;
    session.must_refresh = false;
    pthread_mutex_unlock(&session.lock);
    if (collector_run(collector, name.text[0] != 0 ? name.text : program_invocation_short_name,
                      must_refresh))
        session_ring_bell();
    publish(collector, passes_asked);
    return !is_last;
}

static void *run(void *unused)
{
    (void)unused;
    is_own_thread = true;
    pthread_setname_np(pthread_self(), "tracewell");
    struct collector collector;
    collector_init(&collector, &session.sinks, session.start_ns);
    while (run_pass(&collector))
        wait_for_bell(NEVER);
    sinks_end(&session.sinks);
    while (publish(&collector, session.passes_done) &&
           clock_ns(CLOCK_MONOTONIC) < session.give_up_ns)
        wait_for_bell(session.give_up_ns);
    collector_free(&collector);
    threads_close();
    sinks_close(&session.sinks);

    pthread_mutex_lock(&session.lock);
    session.phase = PHASE_IDLE;
    pthread_cond_broadcast(&session.changed);
    pthread_mutex_unlock(&session.lock);
    return NULL;
}

/* The functions from here to the public ones are called with the lock. */

/* Returns false when the time is up. */
static bool wait_for_change(int64_t deadline_ns)
{
    if (is_own_thread || clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
        return false;
    const struct timespec until =
        timespec_of(MIN(deadline_ns, clock_ns(CLOCK_MONOTONIC) + NS_PER_S));
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    atomic_fetch_add(&waiting, 1);
    pthread_cond_clockwait(&session.changed, &session.lock, CLOCK_MONOTONIC, &until);
    atomic_fetch_sub(&waiting, 1);
    pthread_setcancelstate(cancel_state, NULL);
    return true;
}

static bool is_still(uint64_t number)
{
    return session.number == number && session.phase != PHASE_IDLE;
}

/* Until the sinks were given all that was recorded so far. */
static bool await_pass(int64_t deadline_ns)
{
    const uint64_t number = session.number;
    const uint64_t pass = ++session.passes_asked;
    session_ring_bell();
    while (is_still(number) && session.passes_done < pass)
        if (!wait_for_change(deadline_ns))
            return false;
    return true;
}

static bool await_safety(int64_t deadline_ns)
{
    const uint64_t number = session.number;
    uint64_t written[MAX_SINKS];
    for (size_t i = 0; i < MAX_SINKS; i++)
        written[i] = session.progress[i].written;
    bool is_safe = true;
    for (size_t i = 0; i < MAX_SINKS; i++) {
        const struct progress *sink = &session.progress[i];
        while (sink->safe < written[i] && sink->is_busy && is_still(number))
            if (!wait_for_change(deadline_ns))
                return false;
        is_safe &= sink->safe >= written[i] && !sink->has_failed;
    }
    return is_safe;
}

/* Takes `selection`, which may be NULL. */
static void replace_selection(struct selection *selection)
{
    sites_select(selection);
    if (session.selection)
        filter_free(&session.selection->common);
    free(session.selection);
    session.selection = selection;
}

static void select_categories(const char *categories)
{
    struct selection *selection = NEW(struct selection);
    *selection = (struct selection){filter_of(categories, TRACEWELL_NO_LEVEL), &session.sinks};
    replace_selection(selection);
}

static bool stop(int timeout_ms)
{
    const int64_t deadline_ns = deadline_after(timeout_ms);
    const uint64_t number = session.number;
    if (session.phase == PHASE_IDLE)
        return true;
    if (session.phase == PHASE_RUNNING) {
        replace_selection(NULL);
        session.phase = PHASE_STOPPING;
        session.give_up_ns = deadline_ns - MIN(CLOSING_NS, MAX(timeout_ms, 0) * NS_PER_MS / 2);
        session_ring_bell();
    }
    while (is_still(number))
        if (!wait_for_change(deadline_ns))
            return false;
    for (size_t i = 0; i < MAX_SINKS; i++)
        if (session.progress[i].is_busy || session.progress[i].has_failed)
            return false;
    return true;
}

static void on_exit_of_process(void)
{
    pthread_mutex_lock(&session.lock);
    session.is_exiting = true;
    stop(EXIT_TIMEOUT_MS);
    pthread_mutex_unlock(&session.lock);
}

/* The trace is the parent's, and its threads are gone. Nothing of it is touched, not even freed. */
static void on_fork_in_child(void)
{
    session = (struct session)NO_SESSION;
    sem_init(&bell, 0, 0);
    atomic_store(&waiting, 0);
    sites_forget();
    threads_forget();
}

/* Other threads will hold our destructors, so the module that has this code must stay loaded. */
__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(NULL, NULL, on_fork_in_child);
    Dl_info module;
    if (!dladdr(&session, &module))
        return;
    void *const pinned = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    if (pinned)
        dlclose(pinned);
    else
        dlerror(); /* it is the program itself */
}

static void prepare_process(void)
{
    sem_init(&bell, 0, 0);
    atexit(on_exit_of_process);
}

static bool start(const struct tracewell_config *config, struct error *error)
{
    static struct upload_observer observer = {on_progress};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct settings settings;
    if (!settings_read(&settings, config, error))
        return false;
    if (settings.config.sink_count == 0)
        return true;
    if (!sinks_open(&session.sinks, &settings.config, &observer, error))
        return false;
    pthread_once(&once, prepare_process);
    session.start_ns = tracewell_now();
    threads_open(settings.config.buffer_bytes);
    pthread_detach(thread_start_quiet(run, NULL));
    session.number++;
    session.phase = PHASE_RUNNING;
    select_categories(settings.config.categories);
    return true;
}

bool tracewell_start(const struct tracewell_config *config)
{
    struct error error = {ERROR_CONFLICT, "a trace is already running"};
    bool is_started = false;
    pthread_mutex_lock(&session.lock);
    if (session.phase == PHASE_IDLE) {
        session.status = (struct tracewell_status){0};
        is_started = start(config, &error);
    }
    if (!is_started)
        snprintf(session.status.error, sizeof session.status.error, "%s", error.message);
    pthread_mutex_unlock(&session.lock);
    return is_started;
}

bool tracewell_flush(int timeout_ms)
{
    const int64_t deadline_ns = deadline_after(timeout_ms);
    pthread_mutex_lock(&session.lock);
    const bool is_flushed =
        session.phase == PHASE_IDLE || (await_pass(deadline_ns) && await_safety(deadline_ns));
    pthread_mutex_unlock(&session.lock);
    return is_flushed;
}

bool tracewell_shutdown(int timeout_ms)
{
    pthread_mutex_lock(&session.lock);
    const bool is_complete = stop(timeout_ms);
    pthread_mutex_unlock(&session.lock);
    return is_complete;
}

struct tracewell_status tracewell_get_status(void)
{
    pthread_mutex_lock(&session.lock);
    const struct tracewell_status status = session.status;
    pthread_mutex_unlock(&session.lock);
    return status;
}

void tracewell_set_categories(const char *categories)
{
    pthread_mutex_lock(&session.lock);
    if (session.phase == PHASE_RUNNING)
        select_categories(categories);
    pthread_mutex_unlock(&session.lock);
}

void tracewell_name_process(const char *name)
{
    pthread_mutex_lock(&session.lock);
    process_name = name_of(name);
    session.must_refresh = true;
    pthread_mutex_unlock(&session.lock);
}

/* There is no telling which sites and strings are the module's, so this lets go of all. */
void tracewell_unload_(void)
{
    pthread_mutex_lock(&session.lock);
    sites_reset();
    if (session.phase != PHASE_IDLE && !session.is_exiting) {
        session.must_refresh = true;
        await_pass(NEVER);
    }
    pthread_mutex_unlock(&session.lock);
}
