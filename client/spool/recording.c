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
    struct recording *self = NEW(struct recording);
    self->spool = spool;
    self->backlog = backlog;
    self->may_drop = may_drop;
    self->shedder = shedder_new();
    return self;
}

void recording_free(struct recording *self)
{
    unwrapper_free(&self->unwrapper);
    shedder_free(self->shedder);
    buffer_free(&self->plain);
    buffer_free(&self->kept);
    free(self);
}

static enum shed_level pressure(struct recording *self)
{
    const struct spool_usage usage = spool_usage(self->spool);
    const uint64_t share = usage.limit_bytes / SHARES;
    if (usage.bytes >= usage.limit_bytes)
        return SHED_EVERYTHING;
    /* A stream that the server keeps up with loses nothing to what others have left here. */
    if (usage.bytes < share * (self->level == SHED_NOTHING ? FULL_SHARE : RELIEVED_SHARE) ||
        backlog_bytes(self->backlog) < share)
        return SHED_NOTHING;
    return SHED_EVENTS;
}

bool recording_is_blocked(struct recording *self)
{
    return (!self->may_drop || shedder_is_helpless(self->shedder)) &&
           pressure(self) != SHED_NOTHING;
}

static bool store(struct recording *self, bool is_last, struct error *error)
{
    self->level = self->may_drop ? pressure(self) : SHED_NOTHING;
    self->kept.size = 0;
    shedder_run(self->shedder, buffer_bytes(&self->plain), self->level, &self->kept);
    if (is_last)
        shedder_finish(self->shedder, &self->kept);
    const struct shed_totals losses = shedder_totals(self->shedder);
    backlog_set_losses(self->backlog, losses.packets, losses.bytes);
    return backlog_append(self->backlog, buffer_bytes(&self->kept), error);
}

bool recording_write(struct recording *self, struct bytes bytes)
{
    /* Small steps, so that none takes the spool far past a mark. */
    const uint64_t limit_bytes = MAX(spool_usage(self->spool).limit_bytes, SPOOL_MIN_BYTES);
    const size_t step = (size_t)MIN(limit_bytes / SHARES, MAX_PIECE_BYTES / 2);
    do {
        struct error error;
        self->plain.size = 0;
        const bool is_readable =
            unwrapper_run(&self->unwrapper, &bytes, step, &self->plain, &error);
        if (!store(self, false, &error) || !is_readable) {
            backlog_end(self->backlog, &error);
            return false;
        }
    } while (self->plain.size == step);
    return true;
}

void recording_end(struct recording *self, const struct error *cause)
{
    struct error error;
    self->plain.size = 0;
    const bool is_whole = !cause && unwrapper_finish(&self->unwrapper, &self->plain, &error);
    if (cause)
        error = *cause;
    backlog_end(self->backlog, store(self, is_whole, &error) && is_whole ? NULL : &error);
}

struct shed_totals recording_losses(const struct recording *self)
{
    return shedder_totals(self->shedder);
}
