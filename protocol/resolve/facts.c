#include "protocol/resolve/facts.h"

#include "protocol/base/message.h"
#include "protocol/resolve/tally.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define SERIES_POINTS 64

TraceFacts *facts_new(void)
{
    TraceFacts *facts = MESSAGE_NEW(TraceFacts, trace_facts);
    facts->realtime = MESSAGE_NEW(OffsetSeries, offset_series);
    return facts;
}

static Problem *find_problem(const TraceFacts *facts, enum problem_kind kind)
{
    for (size_t i = 0; i < facts->n_problems; i++)
        if (strcmp(facts->problems[i]->kind, problem_tallies[kind].name) == 0)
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
    problem_tallies[kind].count += count;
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
    message_set_string(&problem->kind, bytes_of(problem_tallies[kind].name));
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
