#include "server/upkeep.h"

#include "server/loop/clock.h"
#include "storage/check.h"

#include <inttypes.h>
#include <unistd.h>

struct upkeep {
    struct store_options options;
    struct store_host host;
    bool is_quiet;
    uint64_t faults;
};

static int64_t host_now_ns(struct store_host *host)
{
    (void)host;
    return realtime_ns();
}

static void host_progressed(struct store_host *host)
{
    (void)host;
}

static void host_report(struct store_host *host, const struct error *error)
{
    struct upkeep *upkeep = CONTAINER_OF(host, struct upkeep, host);
    if (upkeep->is_quiet)
        return;
    upkeep->faults++;
    puts(error->message);
}

static bool check(struct upkeep *upkeep, struct error *error)
{
    struct check_totals totals;
    if (!store_check(&upkeep->options, &totals, error))
        return false;
    printf("checked %" PRIu64 " packs, %" PRIu64 " traces and %" PRIu64 " pages\n", totals.packs,
           totals.traces, totals.pages);
    (void)fflush(stdout);
    return upkeep->faults == 0 ||
           FAIL(error, ERROR_DAMAGED, "faults found: %" PRIu64, upkeep->faults);
}

static bool repair(struct upkeep *upkeep, struct error *error)
{
    upkeep->is_quiet = true; /* the check tells of what is left */
    const bool ok = store_repair(&upkeep->options, error);
    upkeep->is_quiet = false;
    return ok && check(upkeep, error);
}

/* Gathering changes the traces' descriptions, which a further round saves. */
static bool compact(struct upkeep *upkeep, struct error *error)
{
    struct store *store = store_open(&upkeep->options, error);
    if (!store)
        return false;
    bool ok = true;
    for (int finished_rounds = 0; ok && finished_rounds < 2;) {
        bool is_done = false;
        ok = store_compact(store, &is_done, error);
        finished_rounds += is_done;
    }
    struct error later;
    return store_close(store, ok ? error : &later) && ok;
}

static bool run(const struct settings *settings, bool (*work)(struct upkeep *, struct error *),
                struct error *error)
{
    struct upkeep upkeep = {.host = {host_now_ns, host_progressed, host_report}};
    if (settings->store)
        return FAIL(error, ERROR_BAD_REQUEST,
                    "this command is for a lone server: nodes compact as they run, and check what "
                    "they read");
    struct buffer packs = {0};
    buffer_printf(&packs, "%s/" PACK_FOLDER, settings->data);
    const bool exists = access(buffer_string(&packs), F_OK) == 0;
    buffer_free(&packs);
    if (!exists)
        return FAIL(error, ERROR_NOT_FOUND, "%.200s is not a data directory", settings->data);
    if (!settings_open_data(settings, &upkeep.options, error))
        return false;
    upkeep.options.host = &upkeep.host;
    const bool ok = work(&upkeep, error);
    settings_close_data(&upkeep.options);
    return ok;
}

bool upkeep_check(const struct settings *settings, struct error *error)
{
    return run(settings, check, error);
}

bool upkeep_repair(const struct settings *settings, struct error *error)
{
    return run(settings, repair, error);
}

bool upkeep_compact(const struct settings *settings, struct error *error)
{
    return run(settings, compact, error);
}
