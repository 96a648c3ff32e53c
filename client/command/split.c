#include "client/command/split.h"

#include "client/command/description.h"
#include "client/command/output.h"
#include "client/command/terminal.h"
#include "client/command/units.h"
#include "protocol/base/text.h"

#include <inttypes.h>

#define MAX_PIECES 9999
#define AIMED_FILL 0.9 /* of the size limit */
#define GOOD_FILL 0.6
#define MAX_GROWTH 16.0

struct splitter {
    const struct split *split;
    struct api *api;
    int64_t start; /* the range to cover, half open, in trace time */
    int64_t end;
    int64_t from; /* of the current piece */
    struct buffer path;
    struct output output;
};

/* Leaves `ns` alone if there is no `text`. */
static bool read_edge(const char *text, const json_t *trace, int64_t *ns, struct error *error)
{
    if (!text || text_parse_signed(bytes_of(text), ns))
        return true;
    int64_t base = 0;
    if (parse_offset(text, ns)) {
        ns_at(trace, text[0] == '-' ? "end_ns" : "start_ns", &base);
        *ns = saturating_add(base, *ns);
    } else if (parse_wall_time(bytes_of(text), ns)) {
        ns_at(trace, "wall_offset_ns", &base);
        *ns = saturating_sub(*ns, base);
    } else {
        return FAIL(error, ERROR_BAD_REQUEST, "'%s' is not a time", text);
    }
    return true;
}

/* Also guesses how long a piece of the wanted size is. */
static bool find_range(struct splitter *splitter, const char *id, int64_t *span,
                       struct error *error)
{
    json_t *trace = api_call_trace(splitter->api, "GET", id, NULL, error);
    if (!trace)
        return false;
    int64_t first = 0;
    int64_t last = 0;
    ns_at(trace, "start_ns", &first);
    ns_at(trace, "end_ns", &last);
    const double share = (double)splitter->split->size_bytes * AIMED_FILL /
                         ((double)count_at(trace, "bytes_received") + 1);
    splitter->start = first;
    splitter->end = saturating_add(last, 1);
    *span = saturating_sub(splitter->end, first);
    if (share < 1)
        *span = (int64_t)((double)*span * share) + 1;
    const bool ok = read_edge(splitter->split->from, trace, &splitter->start, error) &&
                    read_edge(splitter->split->to, trace, &splitter->end, error);
    json_decref(trace);
    return ok && (splitter->start < splitter->end ||
                  FAIL(error, ERROR_BAD_REQUEST, "the window is empty"));
}

static void name_piece(struct splitter *splitter, unsigned number)
{
    const char *path = splitter->split->path;
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    const char *dot = strrchr(base, '.');
    const char *ending = dot && dot > base ? dot : base + strlen(base);
    splitter->path.size = 0;
    buffer_printf(&splitter->path, "%.*s-%04u%s", (int)(ending - path), path, number, ending);
}

static int64_t time_left(const struct splitter *splitter)
{
    return saturating_sub(splitter->end, splitter->from);
}

static void add_edge(struct buffer *target, const char *name, int64_t ns)
{
    struct buffer text = {0};
    text_append_signed(&text, ns);
    target_add(target, name, buffer_string(&text));
    buffer_free(&text);
}

/* The outer edges stay open, so that nothing falls outside every piece. */
static bool fetch(struct splitter *splitter, int64_t span, struct error *error)
{
    struct buffer target = {0};
    buffer_append(&target, splitter->split->target);
    if (splitter->from > splitter->start || splitter->split->from)
        add_edge(&target, "from", splitter->from);
    if (span < time_left(splitter) || splitter->split->to)
        add_edge(&target, "to", splitter->from + span);
    const bool ok = output_download(&splitter->output, splitter->api, &target,
                                    buffer_string(&splitter->path), error);
    buffer_free(&target);
    return ok;
}

/* The span that would fill a piece well, if the trace went on as densely as in the last one. */
static int64_t rescale(const struct splitter *splitter, int64_t span)
{
    const double factor =
        AIMED_FILL * (double)splitter->output.limit_bytes / ((double)splitter->output.bytes + 1);
    const double scaled = (double)span * MIN(factor, MAX_GROWTH) + 1;
    return scaled < 0x1p62 ? (int64_t)scaled : INT64_MAX;
}

/* A window's size is known only by getting it, so this searches. A try that is too large is
 * stopped at the limit, and leaves the last one that fitted. */
static bool fetch_sized(struct splitter *splitter, int64_t *span, struct error *error)
{
    int64_t fits = 0;
    int64_t too_long = INT64_MAX;
    uint64_t fitting_bytes = 0;
    for (int64_t tried = *span; too_long - fits > 1;) {
        tried = MIN(tried, time_left(splitter));
        if (fetch(splitter, tried, error)) {
            fits = tried;
            fitting_bytes = splitter->output.bytes;
            if (fits == time_left(splitter) ||
                (double)fitting_bytes >= GOOD_FILL * (double)splitter->output.limit_bytes)
                break;
            tried = rescale(splitter, fits);
        } else if (splitter->output.bytes > splitter->output.limit_bytes) {
            too_long = tried;
        } else {
            return false;
        }
        tried = MIN(tried, fits + (too_long - fits) / 2);
    }
    *span = fits;
    splitter->output.bytes = fitting_bytes;
    return fits > 0 ||
           FAIL(error, ERROR_LIMIT, "even the shortest window at %" PRId64 " is larger than %s",
                splitter->from, format_size(splitter->output.limit_bytes).text);
}

static bool fetch_pieces(struct splitter *splitter, int64_t span, struct error *error)
{
    const int64_t duration = splitter->split->duration_ns;
    splitter->from = splitter->start;
    for (unsigned number = 1; splitter->from < splitter->end; number++) {
        if (number > MAX_PIECES ||
            (duration > 0 && (time_left(splitter) - 1) / duration >= MAX_PIECES))
            return FAIL(error, ERROR_LIMIT, "that makes more than %d pieces of a trace of %s",
                        MAX_PIECES,
                        format_duration(saturating_sub(splitter->end, splitter->start)).text);
        name_piece(splitter, number);
        if (duration > 0)
            span = MIN(duration, time_left(splitter));
        if (!(duration > 0 ? fetch(splitter, span, error) : fetch_sized(splitter, &span, error)))
            return false;
        print_line(buffer_string(&splitter->path));
        splitter->from += span;
        span = rescale(splitter, span);
    }
    return true;
}

bool split_download(const struct split *split, struct api *api, const char *id, struct error *error)
{
    struct splitter splitter = {split, api, .output = {.limit_bytes = (uint64_t)split->size_bytes}};
    int64_t span = 0;
    const bool ok = find_range(&splitter, id, &span, error) && fetch_pieces(&splitter, span, error);
    buffer_free(&splitter.path);
    return ok;
}
