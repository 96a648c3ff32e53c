/* The graph of clocks that snapshots join, and conversion along it by Perfetto's rules: the
 * shortest path of at most four hops, and on each hop the last snapshot at or before the time. */
#pragma once

#include "protocol/base/error.h"
#include "protocol/base/map.h"
#include "protocol/resolve/state.pb-c.h"
#include "protocol/wire/perfetto.h"

/* One is made for every event. Bit fields are joined in a register, where plain members would be
 * stored apart and loaded together, which stalls the processor. */
struct clock_name {
    uint64_t machine : 32;
    uint64_t sequence_id : 32; /* 0 unless the clock belongs to a sequence */
    uint32_t id;
};

struct clock_reading {
    struct clock_name clock;
    int64_t value;
    int64_t unit_ns;
    bool is_incremental;
};

struct clock_node;

/* How one domain's readings in [valid_from, valid_to) become another clock's. */
struct conversion {
    struct clock_name from;
    struct clock_name to;
    ClockDomain *domain; /* of `from`; NULL if there is no such conversion */
    int64_t valid_from;
    int64_t valid_to;
    int64_t shift;
};

struct clocks {
    ClockState *state;              /* borrowed; the rest is derived from it */
    ARRAY(struct clock_node) nodes; /* one for each domain */
    MAP(uint32_t) domains;          /* by name */
    MAP(uint32_t) series;           /* by a hash of their clocks */
    MAP(uint32_t) links;            /* the series to use, by pair of domains */
    uint64_t version;               /* rises with each snapshot */
    uint64_t searches;
    struct conversion recent; /* the last one, which the next event mostly shares */
    size_t reading_count;
};

static inline bool is_sequence_clock(uint32_t id)
{
    return id >= SEQUENCE_CLOCK_FIRST && id <= SEQUENCE_CLOCK_LAST;
}

static inline bool clock_name_equal(struct clock_name a, struct clock_name b)
{
    return a.id == b.id && a.machine == b.machine && a.sequence_id == b.sequence_id;
}

void clocks_init(struct clocks *clocks, ClockState *state);
void clocks_free(struct clocks *clocks);
size_t clocks_memory(const struct clocks *clocks);

/* Fails, changing nothing, for a snapshot that Perfetto would ignore or with ERROR_LIMIT. */
bool clocks_add_snapshot(struct clocks *clocks, const struct clock_reading *readings, size_t count,
                         struct clock_name trace_clock, struct error *error);

bool clocks_have_path(struct clocks *clocks, struct clock_name from, struct clock_name to);
bool clocks_is_incremental(const struct clocks *clocks, struct clock_name clock);

/* Sets `recent` for a reading. Returns false if there is no path. */
bool clocks_plan(struct clocks *clocks, struct clock_name from, int64_t value,
                 struct clock_name to);

static inline int64_t domain_ns(const ClockDomain *domain, int64_t value)
{
    return wrapping_add(wrapping_mul(value, domain->unit_ns),
                        domain->is_incremental ? domain->last_ns : 0);
}

/* Converts a reading of `from`, which it advances if that is incremental. With no path it returns
 * false and changes nothing. */
ALWAYS_INLINE bool clocks_convert(struct clocks *clocks, struct clock_name from, int64_t value,
                                  struct clock_name to, int64_t *result)
{
    if (clock_name_equal(from, to)) {
        *result = value;
        return true;
    }
    const struct conversion *recent = &clocks->recent;
    const bool holds = recent->domain && clock_name_equal(from, recent->from) &&
                       clock_name_equal(to, recent->to) &&
                       domain_ns(recent->domain, value) >= recent->valid_from &&
                       domain_ns(recent->domain, value) < recent->valid_to;
    if (!holds && !clocks_plan(clocks, from, value, to))
        return false;
    const int64_t ns = domain_ns(recent->domain, value);
    recent->domain->last_ns = ns;
    *result = wrapping_add(ns, recent->shift);
    return true;
}
