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

static bool read_edge(const char *text, int64_t start, int64_t end, int64_t *ns,
                      struct error *error)
{
    if (!text || text_parse_signed(bytes_of(text), ns))
        return true;
    if (!parse_duration(text, ns))
        return FAIL(error, ERROR_BAD_REQUEST,
                    "with --split a time is nanoseconds, or such as 2.5s or -30s; not '%s'", text);
    *ns = saturating_add(text[0] == '-' ? end : start, *ns);
    return true;
}

/* Also guesses how long a piece of the wanted size is. */
static bool find_range(struct splitter *self, const char *id, int64_t *span, struct error *error)
{
    json_t *trace = api_call_trace(self->api, "GET", id, NULL, error);
    if (!trace)
        return false;
    int64_t first = 0;
    int64_t last = 0;
    ns_at(trace, "start_ns", &first);
    ns_at(trace, "end_ns", &last);
    const double share = (double)self->split->size_bytes * AIMED_FILL /
                         ((double)count_at(trace, "bytes_received") + 1);
    json_decref(trace);
    self->start = first;
    self->end = saturating_add(last, 1);
    *span = saturating_sub(self->end, first);
    if (share < 1)
        *span = (int64_t)((double)*span * share) + 1;
    if (!read_edge(self->split->from, first, last, &self->start, error) ||
        !read_edge(self->split->to, first, last, &self->end, error))
        return false;
    return self->start < self->end || FAIL(error, ERROR_BAD_REQUEST, "the window is empty");
}

static void name_piece(struct splitter *self, unsigned number)
{
    const char *path = self->split->path;
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    const char *dot = strrchr(base, '.');
    const char *ending = dot && dot > base ? dot : base + strlen(base);
    self->path.size = 0;
    buffer_printf(&self->path, "%.*s-%04u%s", (int)(ending - path), path, number, ending);
}

static int64_t time_left(const struct splitter *self)
{
    return saturating_sub(self->end, self->from);
}

static void add_edge(struct buffer *target, const char *name, int64_t ns)
{
    struct buffer text = {0};
    text_append_signed(&text, ns);
    target_add(target, name, buffer_string(&text));
    buffer_free(&text);
}

/* The outer edges stay open, so that nothing falls outside every piece. */
static bool fetch(struct splitter *self, int64_t span, struct error *error)
{
    struct buffer target = {0};
    buffer_append(&target, self->split->target);
    if (self->from > self->start || self->split->from)
        add_edge(&target, "from", self->from);
    if (span < time_left(self) || self->split->to)
        add_edge(&target, "to", self->from + span);
    const bool ok =
        output_download(&self->output, self->api, &target, buffer_string(&self->path), error);
    buffer_free(&target);
    return ok;
}

/* The span that would fill a piece well, if the trace went on as densely as in the last one. */
static int64_t rescale(const struct splitter *self, int64_t span)
{
    const double factor =
        AIMED_FILL * (double)self->output.limit_bytes / ((double)self->output.bytes + 1);
    const double scaled = (double)span * MIN(factor, MAX_GROWTH) + 1;
    return scaled < 0x1p62 ? (int64_t)scaled : INT64_MAX;
}

/* A window's size is known only by getting it, so this searches. A try that is too large is
 * stopped at the limit, and leaves the last one that fitted. */
static bool fetch_sized(struct splitter *self, int64_t *span, struct error *error)
{
    int64_t fits = 0;
    int64_t too_long = INT64_MAX;
    uint64_t fitting_bytes = 0;
    for (int64_t tried = *span; too_long - fits > 1;) {
        tried = MIN(tried, time_left(self));
        if (fetch(self, tried, error)) {
            fits = tried;
            fitting_bytes = self->output.bytes;
            if (fits == time_left(self) ||
                (double)fitting_bytes >= GOOD_FILL * (double)self->output.limit_bytes)
                break;
            tried = rescale(self, fits);
        } else if (self->output.bytes > self->output.limit_bytes) {
            too_long = tried;
        } else {
            return false;
        }
        tried = MIN(tried, fits + (too_long - fits) / 2);
    }
    *span = fits;
    self->output.bytes = fitting_bytes;
    return fits > 0 ||
           FAIL(error, ERROR_LIMIT, "even the shortest window at %" PRId64 " is larger than %s",
                self->from, format_size(self->output.limit_bytes).text);
}

static bool fetch_pieces(struct splitter *self, int64_t span, struct error *error)
{
    const int64_t duration = self->split->duration_ns;
    self->from = self->start;
    for (unsigned number = 1; self->from < self->end; number++) {
        if (number > MAX_PIECES || (duration > 0 && (time_left(self) - 1) / duration >= MAX_PIECES))
            return FAIL(error, ERROR_LIMIT, "that makes more than %d pieces of a trace of %s",
                        MAX_PIECES, format_duration(saturating_sub(self->end, self->start)).text);
        name_piece(self, number);
        if (duration > 0)
            span = MIN(duration, time_left(self));
        if (!(duration > 0 ? fetch(self, span, error) : fetch_sized(self, &span, error)))
            return false;
        print_line(buffer_string(&self->path));
        self->from += span;
        span = rescale(self, span);
    }
    return true;
}

bool split_download(const struct split *split, struct api *api, const char *id, struct error *error)
{
    struct splitter self = {split, api, .output = {.limit_bytes = (uint64_t)split->size_bytes}};
    int64_t span = 0;
    const bool ok = find_range(&self, id, &span, error) && fetch_pieces(&self, span, error);
    buffer_free(&self.path);
    return ok;
}
