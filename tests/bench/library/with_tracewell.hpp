// The environment names the sink.
#include <tracewell.h>

#define INSTANT(category, n) TRACEWELL_INSTANT(#category, "step", tracewell_int("n", n))
#define SLICE(category, n) TRACEWELL_SCOPE(#category, "work", tracewell_int("n", n))

static void start(const char *)
{
    tracewell_start(nullptr);
    tracewell_set_categories("on");
}

static bool finish(unsigned events)
{
    const bool is_delivered = tracewell_shutdown(-1);
    const tracewell_status status = tracewell_get_status();
    if (is_delivered && status.events == events)
        return true;
    fprintf(stderr, "libtracewell kept %.0f of %u. %s\n", double(status.events), events,
            status.error);
    return false;
}
