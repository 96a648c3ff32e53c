#include "client/spool/recording.h"

#include "protocol/input/unwrapper.h"

/* In 32nds of the spool. Events are dropped from the first mark until it is back under the second,
 * which leaves the rest for state. */
#define FULL_SHARE 28
#define RELIEVED_SHARE 24
#define SHARES 32

struct recording {
    struct spool *spool;
    struct backlog *backlog;
    bool may_drop;
    enum shed_level level;
    struct unwrapper unwrapper;
    struct shedder *shedder;
    struct buffer plain;
    struct buffer kept;
};

struct recording *recording_new(struct spool *spool, struct backlog *backlog, bool may_drop)
{
    struct recording *recording = NEW(struct recording);
    recording->spool = spool;
    recording->backlog = backlog;
    recording->may_drop = may_drop;
    recording->shedder = shedder_new();
    return recording;
}

void recording_free(struct recording *recording)
{
    unwrapper_free(&recording->unwrapper);
    shedder_free(recording->shedder);
    buffer_free(&recording->plain);
    buffer_free(&recording->kept);
    free(recording);
}

static enum shed_level pressure(struct recording *recording)
{
    const struct spool_usage usage = spool_usage(recording->spool);
    const uint64_t share = usage.limit_bytes / SHARES;
    if (usage.bytes >= usage.limit_bytes)
        return SHED_EVERYTHING;
    /* A stream that the server keeps up with loses nothing to what others have left here. */
    if (usage.bytes < share * (recording->level == SHED_NOTHING ? FULL_SHARE : RELIEVED_SHARE) ||
        backlog_bytes(recording->backlog) < share)
        return SHED_NOTHING;
    return SHED_EVENTS;
}

bool recording_is_blocked(struct recording *recording)
{
    return (!recording->may_drop || shedder_is_helpless(recording->shedder)) &&
           pressure(recording) != SHED_NOTHING;
}

static bool store(struct recording *recording, bool is_last, struct error *error)
{
    recording->level = recording->may_drop ? pressure(recording) : SHED_NOTHING;
    recording->kept.size = 0;
    shedder_run(recording->shedder, buffer_bytes(&recording->plain), recording->level,
                &recording->kept);
    if (is_last)
        shedder_finish(recording->shedder, &recording->kept);
    const struct shed_totals losses = shedder_totals(recording->shedder);
    backlog_set_losses(recording->backlog, losses.packets, losses.bytes);
    return backlog_append(recording->backlog, buffer_bytes(&recording->kept), error);
}

bool recording_write(struct recording *recording, struct bytes bytes)
{
    /* Small steps, so that none takes the spool far past a mark. */
    const uint64_t limit_bytes = MAX(spool_usage(recording->spool).limit_bytes, SPOOL_MIN_BYTES);
    const size_t step = (size_t)MIN(limit_bytes / SHARES, MAX_PIECE_BYTES / 2);
    do {
        struct error error;
        recording->plain.size = 0;
        const bool is_readable =
            unwrapper_run(&recording->unwrapper, &bytes, step, &recording->plain, &error);
        if (!store(recording, false, &error) || !is_readable) {
            backlog_end(recording->backlog, &error);
            return false;
        }
    } while (recording->plain.size == step);
    return true;
}

void recording_end(struct recording *recording, const struct error *cause)
{
    struct error error;
    recording->plain.size = 0;
    const bool is_whole =
        !cause && unwrapper_finish(&recording->unwrapper, &recording->plain, &error);
    if (cause)
        error = *cause;
    backlog_end(recording->backlog, store(recording, is_whole, &error) && is_whole ? NULL : &error);
}

struct shed_totals recording_losses(const struct recording *recording)
{
    return shedder_totals(recording->shedder);
}
