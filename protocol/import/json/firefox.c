/* The Firefox profiler's processed format, which samply writes too. Its tables are objects of
 * columns. Each marker and sample is spelled as a Chrome event, and converted as one. */
#include "protocol/base/limits.h"
#include "protocol/import/json/context.h"
#include "protocol/import/json/numbers.h"
#include "protocol/output/json_text.h"

#include <inttypes.h>

#define NS_PER_MS_DIGITS 6

enum marker_phase {
    MARKER_INSTANT,
    MARKER_INTERVAL,
    MARKER_START,
    MARKER_END
};

struct column {
    ARRAY(const struct token *) cells;
};

struct profile {
    struct converter *converter;
    const struct token *shared; /* tables that all threads use, in newer files */
    const struct token *thread;
    uint64_t first_stack;       /* the id of the first in the thread's table */
    MAP(struct column) columns; /* by the address of their array */
    struct buffer text;
    struct tokens tokens;
    struct buffer frames; /* as stackFrames */
};

/* Cells differ in size, so each array is indexed once. Returns NULL past its end. */
static const struct token *element_at(struct profile *profile, const struct token *array,
                                      uint64_t row)
{
    struct column *column = MAP_AT(profile->columns, KEY(0, (uintptr_t)array));
    if (column->cells.count == 0)
        EACH_ELEMENT (element, array)
            ARRAY_PUSH(column->cells, element);
    return row < column->cells.count ? column->cells.items[row] : NULL;
}

static const struct token *cell(struct profile *profile, const struct token *table,
                                const char *column, uint64_t row)
{
    return element_at(profile, token_member(table, column), row);
}

/* The row that a cell refers to, which is past any table's end if it is null. */
static uint64_t row_of(const struct token *reference)
{
    uint64_t row = 0;
    return number_unsigned(token_text(reference), &row) ? row : UINT64_MAX;
}

static const struct token *table_of(const struct profile *profile, const char *name)
{
    const struct token *own = token_member(profile->thread, name);
    return own ? own : token_member(profile->shared, name);
}

static void write_member(struct buffer *out, struct bytes member, const struct token *value)
{
    if (value) {
        buffer_append(out, member);
        token_write(value, out);
        buffer_append_byte(out, ',');
    }
}

static int64_t time_of(const struct token *milliseconds)
{
    int64_t time_ns = 0;
    return number_scaled(token_text(milliseconds), NS_PER_MS_DIGITS, &time_ns) ? time_ns : 0;
}

static struct buffer *begin_event(struct profile *profile, char phase, int64_t time_ns)
{
    struct buffer *out = &profile->text;
    out->size = 0;
    buffer_printf(out, "{\"ph\":\"%c\",\"ts\":%" PRId64 "e-3,", phase, time_ns);
    write_member(out, MEMBER("pid"), token_member(profile->thread, "pid"));
    write_member(out, MEMBER("tid"), token_member(profile->thread, "tid"));
    return out;
}

/* Closes the object in `text` and reads it. Returns NULL, with a fault, if it is over a limit. */
static const struct token *read_back(struct profile *profile, struct buffer *text)
{
    json_close(text, '}');
    struct bytes rest = buffer_bytes(text);
    if (tokens_read(&profile->tokens, &rest) == READ_WHOLE)
        return profile->tokens.list.items;
    limit_hit(profile->tokens.limit);
    profile->converter->fault = profile->tokens.fault;
    return NULL;
}

static void end_event(struct profile *profile)
{
    const struct token *event = read_back(profile, &profile->text);
    if (event && !profile->converter->fault)
        convert_event(profile->converter, event);
}

static void convert_markers(struct profile *profile, const struct token *categories)
{
    const struct token *markers = token_member(profile->thread, "markers");
    const struct token *strings = table_of(profile, "stringArray");
    const struct token *name = NULL;
    for (uint64_t row = 0; (name = cell(profile, markers, "name", row)) != NULL; row++) {
        const uint64_t phase = row_of(cell(profile, markers, "phase", row));
        const int64_t start = time_of(cell(profile, markers, "startTime", row));
        const int64_t end = time_of(cell(profile, markers, "endTime", row));
        const struct token *category =
            element_at(profile, categories, row_of(cell(profile, markers, "category", row)));
        struct buffer *out = begin_event(profile, "iXBE"[phase <= MARKER_END ? phase : 0],
                                         phase == MARKER_END ? end : start);
        if (phase == MARKER_INTERVAL)
            buffer_printf(out, "\"dur\":%" PRId64 "e-3,", saturating_sub(end, start));
        write_member(out, MEMBER("name"), element_at(profile, strings, row_of(name)));
        write_member(out, MEMBER("cat"), token_member(category, "name"));
        write_member(out, MEMBER("args"), cell(profile, markers, "data", row));
        end_event(profile);
    }
}

/* Each row of the stack table is a frame with a parent, as in stackFrames. */
static void add_frames(struct profile *profile)
{
    const struct token *stacks = table_of(profile, "stackTable");
    const struct token *frames = table_of(profile, "frameTable");
    const struct token *functions = table_of(profile, "funcTable");
    const struct token *strings = table_of(profile, "stringArray");
    struct buffer *out = &profile->frames;
    const struct token *frame = NULL;
    for (uint64_t row = 0; (frame = cell(profile, stacks, "frame", row)) != NULL; row++) {
        const uint64_t function = row_of(cell(profile, frames, "func", row_of(frame)));
        const uint64_t name = row_of(cell(profile, functions, "name", function));
        const uint64_t parent = row_of(cell(profile, stacks, "prefix", row));
        buffer_printf(out, "\"%" PRIu64 "\":{", profile->first_stack + row);
        if (parent < row)
            buffer_printf(out, "\"parent\":\"%" PRIu64 "\",", profile->first_stack + parent);
        write_member(out, MEMBER("name"), element_at(profile, strings, name));
        json_close(out, '}');
        buffer_append_byte(out, ',');
    }
}

static void convert_samples(struct profile *profile)
{
    const struct token *samples = token_member(profile->thread, "samples");
    const struct token *stack = NULL;
    int64_t time = 0;
    for (uint64_t row = 0; (stack = cell(profile, samples, "stack", row)) != NULL; row++) {
        const struct token *delta = cell(profile, samples, "timeDeltas", row);
        time = delta ? saturating_add(time, time_of(delta))
                     : time_of(cell(profile, samples, "time", row));
        if (row_of(stack) == UINT64_MAX)
            continue;
        struct buffer *out = begin_event(profile, 'P', time);
        buffer_printf(out, "\"sf\":%" PRIu64 ",", profile->first_stack + row_of(stack));
        write_member(out, MEMBER("weight"), cell(profile, samples, "weight", row));
        end_event(profile);
    }
}

static void name_tasks(struct converter *converter, const struct token *thread)
{
    const struct token *pid = token_member(thread, "pid");
    struct task_details details = {.name = token_text(token_member(thread, "name"))};
    describe_task(converter, find_thread(converter, pid, token_member(thread, "tid")), details);
    details.name = token_text(token_member(thread, "processName"));
    describe_task(converter, find_process(converter, pid), details);
}

bool is_firefox_profile(const struct token *object)
{
    const struct token *threads = token_member(object, "threads");
    return token_member(object, "meta") && token_is(threads, TOKEN_ARRAY) && threads->span > 1 &&
           token_member(token_member(threads + 1, "samples"), "stack");
}

void convert_firefox_profile(struct converter *converter, const struct token *object)
{
    const struct token *meta = token_member(object, "meta");
    const struct token *threads = token_member(object, "threads");
    struct profile profile = {.converter = converter, .shared = token_member(object, "shared")};
    convert_top_level(converter, BYTES("meta"), meta);
    converter->facts->base_time_ns = time_of(token_member(meta, "startTime"));
    buffer_append_byte(&profile.frames, '{');
    add_frames(&profile);
    EACH_ELEMENT (thread, threads) {
        const bool has_own_stacks = token_member(thread, "stackTable");
        profile.thread = thread;
        profile.first_stack = has_own_stacks ? (uint64_t)(thread - threads) * MAX_JSON_TOKENS : 0;
        if (has_own_stacks)
            add_frames(&profile);
        name_tasks(converter, thread);
        convert_markers(&profile, token_member(meta, "categories"));
        convert_samples(&profile);
    }
    const struct token *frames = read_back(&profile, &profile.frames);
    if (frames)
        convert_top_level(converter, BYTES("stackFrames"), frames);
    MAP_EACH (column, profile.columns)
        ARRAY_FREE(column->cells);
    MAP_FREE(profile.columns);
    buffer_free(&profile.text);
    buffer_free(&profile.frames);
    json_tokens_free(&profile.tokens);
}
