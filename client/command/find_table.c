#include "client/command/find_table.h"

#include "client/command/table.h"
#include "client/command/units.h"
#include "protocol/base/text.h"

#include <ctype.h>

#define MAX_BARS 24
#define MAX_CELL_CHARACTERS 59 /* Chrome names its processes by their whole command lines */

enum look {
    AS_TEXT,
    AS_COUNT,
    AS_DURATION,
    AS_TIME,
    AS_SHARE,
    AS_JSON
};

/* One with no title is only in CSV, where the member's name is the title. Ends with a zeroed one.
 */
struct heading {
    const char *member;
    const char *title;
    enum look look;
};

static const struct heading hit_headings[] = {
    {"dur", "DURATION", AS_DURATION}, {"name", "NAME", AS_TEXT},
    {"source", "SOURCE", AS_TEXT},    {"process", "PROCESS", AS_TEXT},
    {"thread", "THREAD", AS_TEXT},    {"wall_ns", "BEGAN", AS_TIME},
    {"trace", "TRACE", AS_TEXT},      {"ts", NULL, AS_COUNT},
    {"pid", NULL, AS_TEXT},           {"tid", NULL, AS_TEXT},
    {"track", NULL, AS_TEXT},         {"categories", NULL, AS_JSON},
    {"args", NULL, AS_JSON},          {0},
};

static const struct heading group_headings[] = {
    {"count", "COUNT", AS_COUNT},
    {"total", "TOTAL", AS_DURATION},
    {"median", "MEDIAN", AS_DURATION},
    {"p90", "P90", AS_DURATION},
    {"p99", "P99", AS_DURATION},
    {"max", "MAX", AS_DURATION},
    {"over_count", NULL, AS_COUNT},
    {"over", "OVER", AS_SHARE},
    {0},
};

/* The steps that the histograms of all groups share, so that their bars line up. */
struct axis {
    int64_t steps[MAX_BARS]; /* falling; the last bar also takes all that is shorter */
    size_t count;
};

struct layout {
    struct table table;
    const struct find_reply *reply;
    const struct token *first; /* result, or NULL */
    bool is_csv;
};

static const struct heading *headings_of(const struct layout *layout)
{
    return layout->reply->has_groups ? group_headings : hit_headings;
}

static bool is_shown(const struct layout *layout, const struct heading *heading)
{
    const bool is_optional = bytes_start_with(bytes_of(heading->member), BYTES("over"));
    return (layout->is_csv || heading->title) &&
           (!is_optional || token_member(layout->first, heading->member));
}

static struct layout begin_layout(const struct find_reply *reply, bool is_csv)
{
    struct layout layout = {.reply = reply, .is_csv = is_csv};
    layout.first = reply->results->span > 1 ? reply->results + 1 : NULL;
    const struct token *key = token_member(layout.first, "key");
    EACH_MEMBER (name, key) {
        table_add_column(&layout.table, name->text, false);
        struct buffer *title = &ARRAY_LAST(layout.table.cells);
        for (size_t i = 0; !is_csv && i < title->size && title->data[i] != ':'; i++)
            title->data[i] = (uint8_t)toupper(title->data[i]);
    }
    for (const struct heading *heading = headings_of(&layout); heading->member; heading++)
        if (is_shown(&layout, heading))
            table_add_column(&layout.table, bytes_of(is_csv ? heading->member : heading->title),
                             heading->look != AS_TEXT && heading->look != AS_JSON &&
                                 (is_csv || heading->look != AS_TIME));
    return layout;
}

static void append_text(const struct layout *layout, struct bytes text, struct buffer *cell)
{
    for (size_t i = 0; text.size > 0 && (layout->is_csv || i < MAX_CELL_CHARACTERS); i++) {
        const size_t size = text_character_size(text);
        buffer_append(cell, bytes_take(&text, MAX(size, 1)));
    }
    if (text.size > 0)
        buffer_append(cell, BYTES("…"));
}

static void add_value(struct layout *layout, const struct token *result,
                      const struct heading *heading)
{
    struct buffer *cell = table_add_cell(&layout->table);
    const struct token *value = token_member(result, heading->member);
    const int64_t number = member_number(result, heading->member);
    if (!value)
        return;
    if (heading->look == AS_TEXT) {
        append_text(layout, token_text(value), cell);
    } else if (heading->look == AS_JSON) {
        token_write(value, cell);
    } else if (heading->look == AS_SHARE) {
        const double share = (double)member_number(result, "over_count") /
                             (double)MAX(member_number(result, "count"), 1);
        buffer_printf(cell, layout->is_csv ? "%.6g" : "%.1f%%",
                      layout->is_csv ? share : 100 * share);
    } else if (layout->is_csv || heading->look == AS_COUNT) {
        text_append_signed(cell, number);
    } else {
        const struct short_text text =
            heading->look == AS_TIME ? format_time(number, true, 3) : format_duration(number);
        buffer_append(cell, bytes_of(text.text));
    }
}

static void add_row(struct layout *layout, const struct token *result)
{
    const struct token *titles = token_member(layout->first, "key");
    const struct token *key = token_member(result, "key");
    EACH_MEMBER (title, titles) {
        char *name = string_copy(title->text);
        const struct token *value = token_member(key, name);
        const struct bytes absent = layout->is_csv ? BYTES("") : BYTES("-");
        append_text(layout, token_is(value, TOKEN_STRING) ? value->text : absent,
                    table_add_cell(&layout->table));
        free(name);
    }
    for (const struct heading *heading = headings_of(layout); heading->member; heading++)
        if (is_shown(layout, heading))
            add_value(layout, result, heading);
}

static struct axis choose_axis(const struct token *groups)
{
    struct axis axis = {0};
    for (int64_t below = INT64_MAX; axis.count < MAX_BARS; axis.steps[axis.count++] = below) {
        int64_t next = -1;
        EACH_ELEMENT (group, groups) {
            const struct token *histogram = token_member(group, "histogram");
            EACH_ELEMENT (bar, histogram) {
                const int64_t step = member_number(bar, "le");
                next = step < below || axis.count == 0 ? MAX(next, step) : next;
            }
        }
        if (next < 0)
            break;
        below = next;
    }
    return axis;
}

static void draw_histogram(const struct token *histogram, const struct axis *axis,
                           struct buffer *out)
{
    static const char *const heights[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double counts[MAX_BARS] = {0};
    double most = 0;
    EACH_ELEMENT (bar, histogram) {
        size_t at = 0;
        while (at + 1 < axis->count && axis->steps[at] > member_number(bar, "le"))
            at++;
        counts[at] += (double)member_number(bar, "count");
        most = MAX(most, counts[at]);
    }
    const size_t tallest = COUNT_OF(heights) - 1;
    for (size_t at = axis->count; at-- > 0;)
        buffer_printf(out, "%s",
                      counts[at] > 0 ? heights[(size_t)(counts[at] / most * (double)tallest)]
                                     : " ");
}

void find_print_table(const struct find_reply *reply, char *const *files)
{
    struct layout layout = begin_layout(reply, false);
    const struct axis axis = choose_axis(reply->results);
    if (axis.count > 0) {
        table_add_column(&layout.table, BYTES(""), false);
        buffer_printf(&ARRAY_LAST(layout.table.cells), "%s .. %s",
                      format_duration(axis.steps[axis.count - 1]).text,
                      format_duration(axis.steps[0]).text);
    }
    if (files)
        table_add_column(&layout.table, BYTES("FILE"), false);
    EACH_ELEMENT (result, reply->results) {
        add_row(&layout, result);
        if (axis.count > 0)
            draw_histogram(token_member(result, "histogram"), &axis, table_add_cell(&layout.table));
        if (files)
            table_add_text(&layout.table, bytes_of(*files++));
    }
    table_print(&layout.table);
}

void find_print_csv(const struct find_reply *reply, const char *server_url)
{
    struct layout layout = begin_layout(reply, true);
    table_add_column(&layout.table, BYTES("url"), false);
    EACH_ELEMENT (result, reply->results) {
        add_row(&layout, result);
        table_add_text(&layout.table, bytes_of(server_url));
        buffer_append(&ARRAY_LAST(layout.table.cells),
                      member_text(find_hit_of(reply, result), "url"));
    }
    table_print_csv(&layout.table);
}
