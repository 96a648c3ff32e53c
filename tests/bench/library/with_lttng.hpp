// LTTng reads this file several times, to make its probes. `run` sets up the session.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "with_lttng.hpp"

#ifndef INSTANT
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#define INSTANT(category, n) lttng_ust_tracepoint(bench, category##_step, n)
#define SLICE(category, n)                                                                         \
    lttng_ust_tracepoint(bench, category##_begin, n);                                              \
    lttng_ust_tracepoint(bench, category##_end)
#include "with_nothing.hpp"
#endif

#include <lttng/tracepoint.h>

#define NUMBERED(name)                                                                             \
    LTTNG_UST_TRACEPOINT_EVENT(bench, name, LTTNG_UST_TP_ARGS(int, n),                             \
                               LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, n, n)))
NUMBERED(on_step)
NUMBERED(on_begin)
NUMBERED(off_step)
NUMBERED(off_begin)
LTTNG_UST_TRACEPOINT_EVENT(bench, on_end, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
LTTNG_UST_TRACEPOINT_EVENT(bench, off_end, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())

#include <lttng/tracepoint-event.h>
