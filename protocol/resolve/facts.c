#include "protocol/resolve/facts.h"

#include "protocol/base/message.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define SERIES_POINTS 64

static const char *const problem_names[PROBLEM_KIND_COUNT] = {
    [PROBLEM_MALFORMED] = "malformed_packet",
    [PROBLEM_BAD_BUNDLE] = "bad_bundle",
    [PROBLEM_LIMIT] = "over_limit",
    [PROBLEM_PACKET_LOSS] = "packet_loss",
    [PROBLEM_MISSING_STATE] = "missing_state",
    [PROBLEM_NO_SEQUENCE] = "no_sequence_id",
    [PROBLEM_BAD_TIME] = "bad_time",
    [PROBLEM_BAD_SNAPSHOT] = "bad_clock_snapshot",
    [PROBLEM_BAD_COUNTER] = "bad_counter",
    [PROBLEM_UNLOADABLE] = "unloadable",
    [PROBLEM_DEVICE_LOSS] = "dropped_on_device",
    [PROBLEM_DAMAGED] = "damaged",
    [PROBLEM_BAD_EVENT] = "malformed_event",
    [PROBLEM_CUT_OFF] = "unfinished_json",
};

TraceFacts *facts_new(void)
{
    TraceFacts *facts = MESSAGE_NEW(TraceFacts, trace_facts);
    facts->realtime = MESSAGE_NEW(OffsetSeries, offset_series);
    return facts;
}

static Problem *find_problem(const TraceFacts *facts, enum problem_kind kind)
{
    for (size_t i = 0; i < facts->n_problems; i++)
        if (strcmp(facts->problems[i]->kind, problem_names[kind]) == 0)
            return facts->problems[i];
    return NULL;
}

bool facts_has_problem(const TraceFacts *facts, enum problem_kind kind)
{
    return find_problem(facts, kind) != NULL;
}

void facts_add_problem(TraceFacts *facts, enum problem_kind kind, uint64_t count,
                       const char *format, ...)
{
    Problem *problem = find_problem(facts, kind);
    if (problem) {
        problem->count += count;
        return;
    }
    char example[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(example, sizeof example, format, arguments);
    va_end(arguments);
    problem = MESSAGE_NEW(Problem, problem);
    message_set_string(&problem->kind, bytes_of(problem_names[kind]));
    message_set_string(&problem->example, bytes_of(example));
    problem->count = count;
    MESSAGE_APPEND(facts, problems, problem);
}

static double difference(const OffsetPoint *a, const OffsetPoint *b)
{
    return fabs((double)saturating_sub(a->offset_ns, b->offset_ns)) +
           fabs((double)saturating_sub(a->boot_ns, b->boot_ns));
}

/* A point matters if it differs from a neighbour: so both sides of a clock step are kept. */
static size_t least_telling(const OffsetSeries *series)
{
    size_t least = 1;
    double least_change = INFINITY;
    for (size_t i = 1; i + 1 < series->n_points; i++) {
        const double change = difference(series->points[i - 1], series->points[i]) +
                              difference(series->points[i], series->points[i + 1]);
        if (change < least_change) {
            least = i;
            least_change = change;
        }
    }
    return least;
}

void series_add(OffsetSeries *series, const OffsetPoint *point)
{
    MESSAGE_APPEND(series, points, MESSAGE_COPY(OffsetPoint, point));
    if (series->n_points > SERIES_POINTS) {
        const size_t least = least_telling(series);
        MESSAGE_FREE(series->points[least]);
        MESSAGE_REMOVE(series, points, least);
    }
}
