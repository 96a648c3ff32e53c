/* find: the longest slices across traces, or groups of them. */
#include "client/command/find_table.h"
#include "client/command/output.h"
#include "client/command/signals.h"
#include "client/command/terminal.h"
#include "client/upload/system.h"
#include "protocol/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#define ID_BYTES 12

static const struct flag_group find_flags = {
    .title = "Options",
    .flags = (const struct flag[]){
        {"format", "FORMAT", "table, json or csv", 0},
        {"get", "DIR", "save the window of each hit, or of each group's longest", 0},
        {0},
    }};

static const struct flag_group slice_flags = {
    .title = "Slices",
    .is_query = true,
    .flags = (const struct flag[]){
        {"min-dur", "TIME", "at least this long, such as 16ms", 0},
        {"arg", "KEY=GLOB", "with such an argument; a leading ! in GLOB excludes", 0},
        {"from", "TIME", "that begin at or after this wall time", 0},
        {"to", "TIME", "that begin before this wall time", 0},
        {"limit", "COUNT", "at most this many hits or groups; default 100", 'n'},
        {"pad", "TIME", "a window holds this much before and after; default 50ms", 0},
        {0},
    }};

static const struct flag_group group_flags = {
    .title = "Groups",
    .is_query = true,
    .flags = (const struct flag[]){
        {"group-by", "KEYS", "any of name,process,source,trace,label:KEY,arg:KEY", 0},
        {"over", "TIME", "also show the share that is longer than this", 0},
        {"sort", "COLUMN", "count, total, median, p90, p99, max or over; add :asc to reverse", 0},
        {0},
    }};

struct saved {
    ARRAY(char *) files;
};

/* The server's text goes into a file's name and a URL, so its form is checked. */
static bool save_window(struct api *api, const struct token *hit, const char *folder,
                        struct saved *saved, struct error *error)
{
    const struct bytes id = member_text(hit, "trace");
    const struct bytes url = member_text(hit, "url");
    uint8_t parsed[ID_BYTES];
    if (!text_parse_hex(id, parsed, sizeof parsed) || !bytes_start_with(url, BYTES("/v1/traces/")))
        return FAIL(error, ERROR_BROKEN_STREAM, "the server's reply has a hit with no window");
    struct buffer path = {0};
    struct buffer target = {0};
    struct output output = {0};
    buffer_printf(&path, "%s/%03zu-%.*s.pftrace", folder, saved->files.count + 1, (int)id.size,
                  (const char *)id.data);
    buffer_append(&target, url);
    const bool ok = output_download(&output, api, &target, buffer_string(&path), error);
    ARRAY_PUSH(saved->files, string_copy(buffer_bytes(&path)));
    buffer_free(&path);
    buffer_free(&target);
    return ok;
}

static bool save_windows(struct api *api, const struct find_reply *reply, const char *folder,
                         struct saved *saved, struct error *error)
{
    if (mkdir(folder, ACCESSPERMS) < 0 && errno != EEXIST)
        return FAIL_ERRNO(error, "cannot make %s", folder);
    EACH_ELEMENT (result, reply->results)
        if (!save_window(api, find_hit_of(reply, result), folder, saved, error))
            return false;
    progress_clear();
    return true;
}

static void print_for_people(const struct find_reply *reply, const struct saved *saved)
{
    int64_t shown = 0;
    EACH_ELEMENT (result, reply->results)
        shown++;
    const int64_t groups = member_number(reply->root, "group_count");
    if (shown > 0)
        find_print_table(reply, saved->files.items);
    else
        report("no slice matches; traces searched: %" PRId64, member_number(reply->root, "traces"));
    fflush(stdout);
    if (groups > shown)
        report("%" PRId64 " of %" PRId64 " groups are shown; --limit shows more", shown, groups);
}

static int run_find(const struct arguments *arguments)
{
    const char *format = flag_value(arguments, "format");
    format = format ? format : flag_value(arguments, "json") ? "json" : "table";
    if (strcmp(format, "table") != 0 && strcmp(format, "json") != 0 && strcmp(format, "csv") != 0)
        return exit_usage(arguments, "--format needs table, json or csv, not '%s'", format);
    struct buffer target = {0};
    buffer_append(&target, BYTES("/v1/find"));
    for (size_t i = 0; i < arguments->operand_count; i++)
        target_add(&target, "name", arguments->operands[i]);
    target_add_arguments(&target, arguments, false);

    const char *folder = flag_value(arguments, "get");
    struct api *api = api_new(&arguments->server);
    struct find_reply reply = {0};
    struct saved saved = {0};
    struct error error;
    signals_catch();
    const bool ok = find_ask(&reply, api, &target, &error) &&
                    (!folder || save_windows(api, &reply, folder, &saved, &error));
    if (ok && strcmp(format, "json") == 0)
        fputs(buffer_string(&reply.text), stdout);
    else if (ok && strcmp(format, "csv") == 0)
        find_print_csv(&reply, arguments->server.url);
    else if (ok)
        print_for_people(&reply, &saved);
    ARRAY_EACH (file, saved.files)
        free(*file);
    ARRAY_FREE(saved.files);
    find_reply_free(&reply);
    buffer_free(&target);
    api_free(api);
    return ok ? EXIT_OK : exit_failure(&error);
}

const struct command find_command = {
    .name = "find",
    .synopsis = "[NAME]... [SELECTOR]... [OPTION]...",
    .summary = "Find the longest slices across traces, or compare groups of them",
    .run = run_find,
    .groups = {&find_flags, &slice_flags, &group_flags, &filter_flags, &selector_flags,
               &common_flags},
};
