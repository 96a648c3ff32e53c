/* get: one trace, a merge, or pieces of a trace. */
#include "client/command/around.h"
#include "client/command/output.h"
#include "client/command/signals.h"
#include "client/command/split.h"
#include "client/command/terminal.h"
#include "client/command/units.h"
#include "protocol/base/limits.h"

#include <unistd.h>

#define DEFAULT_PAD_NS (50 * NS_PER_MS)

static const struct flag_group get_flags = {
    .title = "Options",
    .flags = (const struct flag[]){
        {"output", "FILE", "write here; default standard output, or ID.pftrace on a terminal", 'o'},
        {"format", "FORMAT", "pftrace, json, ndjson, csv or systrace; default by FILE's ending", 0},
        {"from", "TIME", "nanoseconds, RFC 3339, 2.5s from the start, or -30s from the end", 0},
        {"to", "TIME", "the window ends just before this", 0},
        {"around", "NAME", "the window about the longest slice, or the trigger, of this name", 0},
        {"pad", "TIME", "how much of the trace it holds before and after; default 50ms", 0},
        {"split", "AMOUNT", "write pieces that each open alone, such as 60s or 200MB", 0},
        {"rejected", NULL, "get the packets that could not be used, as they came", 0},
        {0},
    }};

static const struct flag_group read_flags = {
    .title = "Encoding",
    .is_query = true,
    .flags = (const struct flag[]){
        {"intern", "0|1", "0 writes names, categories and annotations inline", 0},
        {"compact", "0|1", "1 makes JSON smaller, for chrome://tracing", 0},
        {0},
    }};

static const struct flag_group merge_flags = {
    .title = "Merging",
    .is_query = true,
    .flags = (const struct flag[]){
        {"name-by", "label:KEY", "name each machine by this label, not by its source", 0},
        {"align", "start", "lay the traces' starts together", 0},
        {"clock", "device", "apply no measured clock correction", 0},
        {0},
    }};

static const char *choose_format(const struct arguments *arguments, const char *path)
{
    static const char *const by_ending[] = {"ndjson", "json", "csv", "systrace"};
    const char *format = flag_value(arguments, "format");
    const char *dot = path ? strrchr(path, '.') : NULL;
    for (size_t i = 0; !format && dot && i < COUNT_OF(by_ending); i++)
        if (strcmp(dot + 1, by_ending[i]) == 0)
            format = by_ending[i];
    return format ? format : flag_value(arguments, "json") ? "ndjson" : "pftrace";
}

struct request {
    const char *id; /* NULL for a merge */
    struct buffer target;
    struct buffer path; /* empty for standard output */
    struct split split;
    int64_t pad_ns;
    struct around around;
};

static void compose(struct request *request, const struct arguments *arguments, bool is_split)
{
    const char *path = flag_value(arguments, "output");
    const char *format = choose_format(arguments, path);
    const bool is_rejected = flag_value(arguments, "rejected");
    if (request->id)
        request->target = target_of_trace(request->id, is_rejected ? "/rejected" : "/download");
    else
        buffer_append(&request->target, BYTES("/v1/merge"));
    target_add_arguments(&request->target, arguments, !request->id);
    if (!is_rejected)
        target_add(&request->target, "format", format);
    if (!is_split && request->split.from)
        target_add(&request->target, "from", request->split.from);
    if (!is_split && request->split.to)
        target_add(&request->target, "to", request->split.to);

    const bool spoils_terminal = isatty(STDOUT_FILENO) && strcmp(format, "pftrace") == 0;
    if (path && strcmp(path, "-") != 0)
        buffer_append(&request->path, bytes_of(path));
    else if (!path && (is_split || spoils_terminal))
        buffer_printf(&request->path, "%s.%s", request->id ? request->id : "merge",
                      is_rejected ? "rejected" : format);
}

static int download(struct request *request, struct api *api, const struct arguments *arguments,
                    bool is_split)
{
    struct error error;
    if (flag_value(arguments, "around")) {
        if (!around_find(&request->around, api, arguments, !request->id, request->pad_ns, &error))
            return exit_failure(&error);
        request->split.from = request->around.from;
        request->split.to = request->around.to;
    }
    compose(request, arguments, is_split);
    const char *path = request->path.size > 0 ? buffer_string(&request->path) : NULL;
    if (is_split && !path)
        return exit_usage(arguments, "--split writes files, not standard output");
    request->split.target = buffer_bytes(&request->target);
    request->split.path = path;
    struct output output = {0};
    const bool ok = is_split ? split_download(&request->split, api, request->id, &error)
                             : output_download(&output, api, &request->target, path, &error);
    if (ok && !is_split && path && !flag_value(arguments, "output"))
        report("wrote %s (%s)", path, format_size(output.bytes).text);
    return ok ? EXIT_OK : exit_failure(&error);
}

/* It needs a unit. Case tells "5M" from "5m", which both parsers would take. */
static bool read_amount(const char *text, struct split *split)
{
    if (strpbrk(text, "BbKkMGgTt"))
        return parse_size(bytes_of(text), &split->size_bytes) && split->size_bytes > 0;
    return parse_duration(bytes_of(text), &split->duration_ns) && split->duration_ns > 0;
}

static int run_get(const struct arguments *arguments)
{
    const bool has_selectors = has_flag_of(arguments, &selector_flags);
    if (arguments->operand_count == 0 && !has_selectors)
        return exit_usage(arguments, "which trace? Give ids or selectors");
    const bool is_merge =
        arguments->operand_count != 1 || has_selectors || has_flag_of(arguments, &merge_flags);
    struct request request = {
        .id = is_merge ? NULL : arguments->operands[0],
        .split = {.from = flag_value(arguments, "from"), .to = flag_value(arguments, "to")},
        .pad_ns = DEFAULT_PAD_NS,
    };
    const char *amount = flag_value(arguments, "split");
    if (is_merge && (amount || flag_value(arguments, "rejected")))
        return exit_usage(arguments, "--split and --rejected are for one trace, not a merge");
    if (amount && !read_amount(amount, &request.split))
        return exit_usage(arguments, "--split needs such as 60s or 200MB, not '%s'", amount);
    const char *pad = flag_value(arguments, "pad");
    if (flag_value(arguments, "around") ? request.split.from || request.split.to : pad != NULL)
        return exit_usage(arguments, "give either --around with its --pad, or --from and --to");
    if (pad && !parse_duration(bytes_of(pad), &request.pad_ns))
        return exit_usage(arguments, "--pad needs such as 50ms, not '%s'", pad);

    struct api *api = api_new(&arguments->server);
    signals_catch();
    const int exit_code = download(&request, api, arguments, amount != NULL);
    api_free(api);
    buffer_free(&request.target);
    buffer_free(&request.path);
    return exit_code;
}

const struct command get_command = {
    .name = "get",
    .synopsis = "[ID]... [SELECTOR]... [OPTION]...",
    .summary = "Download a trace, or a merge of several",
    .run = run_get,
    .groups = {&get_flags, &read_flags, &filter_flags, &selector_flags, &merge_flags,
               &common_flags},
};
