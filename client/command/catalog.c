/* ls, show, edit and rm: the commands that deal in descriptions. */
#include "client/command/api.h"
#include "client/command/description.h"
#include "client/command/terminal.h"
#include "client/command/units.h"
#include "protocol/base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define PAGE_TRACES 1000

/* Appends up to `wanted` traces, and replaces the cursor with that of the next page. */
static bool list_page(struct api *api, const struct arguments *arguments, size_t wanted,
                      struct buffer *cursor, json_t *traces, struct error *error)
{
    struct buffer target = {0};
    buffer_printf(&target, "/v1/traces?limit=%zu", MIN(wanted, PAGE_TRACES));
    target_add_arguments(&target, arguments, true);
    if (cursor->size > 0)
        target_add(&target, "cursor", buffer_string(cursor));
    json_t *page = api_call(api, "GET", &target, NULL, error);
    const bool ok = json_array_extend(traces, json_object_get(page, "traces")) == 0;
    buffer_assign(cursor, bytes_of(text_at(page, "next")));
    json_decref(page);
    buffer_free(&target);
    return ok;
}

static int run_ls(const struct arguments *arguments)
{
    const char *limit_text = flag_value(arguments, "limit");
    int64_t limit = INT32_MAX;
    if (limit_text && (!text_parse_signed(bytes_of(limit_text), &limit) || limit < 1))
        return exit_usage(arguments, "--limit needs a number above 0, not '%s'", limit_text);
    const size_t wanted = (size_t)MIN(limit, INT32_MAX);

    struct api *api = api_new(&arguments->server);
    json_t *traces = json_array();
    struct buffer cursor = {0};
    struct error error;
    bool ok = true;
    do
        ok = list_page(api, arguments, wanted - json_array_size(traces), &cursor, traces, &error);
    while (ok && cursor.size > 0 && json_array_size(traces) < wanted);

    json_t *list = json_pack("{so}", "traces", traces);
    if (ok && flag_value(arguments, "quiet"))
        for (size_t i = 0; i < json_array_size(traces); i++)
            print_line(text_at(json_array_get(traces, i), "id"));
    else if (ok && flag_value(arguments, "json"))
        print_json(list);
    else if (ok)
        description_print_table(traces);
    json_decref(list);
    buffer_free(&cursor);
    api_free(api);
    return ok ? EXIT_OK : exit_failure(&error);
}

/* One failure does not stop the others, unless the server is out of reach. */
static int call_each(const struct arguments *arguments, const char *method, const json_t *body,
                     bool prints)
{
    if (arguments->operand_count == 0)
        return exit_usage(arguments, "which trace? 'tracewell ls' lists their ids");
    struct api *api = api_new(&arguments->server);
    int exit_code = EXIT_OK;
    for (size_t i = 0; i < arguments->operand_count && exit_code != EXIT_UNREACHABLE; i++) {
        struct error error;
        json_t *trace = api_call_trace(api, method, arguments->operands[i], body, &error);
        if (!trace) {
            exit_code = exit_failure(&error);
        } else if (prints && flag_value(arguments, "json")) {
            print_json(trace);
        } else if (prints) {
            fputs(i > 0 ? "\n" : "", stdout);
            description_print(trace);
        }
        json_decref(trace);
    }
    api_free(api);
    return exit_code;
}

static int run_show(const struct arguments *arguments)
{
    return call_each(arguments, "GET", NULL, true);
}

static int run_rm(const struct arguments *arguments)
{
    return call_each(arguments, "DELETE", NULL, false);
}

static bool set_label(json_t *changes, struct bytes key, json_t *value)
{
    if (!json_object_get(changes, "labels"))
        json_object_set_new(changes, "labels", json_object());
    return json_object_setn_new(json_object_get(changes, "labels"), (const char *)key.data,
                                key.size, value) == 0;
}

/* Fails if the flag's value makes no sense. */
static bool add_change(json_t *changes, const struct given_flag *flag)
{
    struct bytes value = bytes_of(flag->value);
    int64_t ns = 0;
    if (strcmp(flag->name, "label") == 0) {
        const char *equals = strchr(flag->value, '=');
        return equals && set_label(changes, bytes_split(&value, '='), json_string(equals + 1));
    }
    if (strcmp(flag->name, "unlabel") == 0)
        return set_label(changes, value, json_null());
    if (strcmp(flag->name, "keep") == 0 || strcmp(flag->name, "no-keep") == 0)
        json_object_set_new(changes, "keep", json_boolean(strcmp(flag->name, "keep") == 0));
    else if (strcmp(flag->value, "auto") == 0)
        json_object_set_new(changes, "wall_offset_ns", json_null());
    else if (text_parse_signed(value, &ns) || parse_offset(flag->value, &ns))
        json_object_set_new(changes, "wall_offset_ns", json_sprintf("%" PRId64, ns));
    else
        return false;
    return true;
}

static const struct flag_group edit_flags = {
    .title = "Changes",
    .flags = (const struct flag[]){
        {"label", "KEY=VALUE", "add or replace a label", 0},
        {"unlabel", "KEY", "remove a label", 0},
        {"wall-offset", "NS", "wall time less trace time, such as 1.5s; 'auto' unsets it", 0},
        {"keep", NULL, "spare the trace from retention", 0},
        {"no-keep", NULL, "undo --keep", 0},
        {0},
    }};

static int run_edit(const struct arguments *arguments)
{
    if (!has_flag_of(arguments, &edit_flags))
        return exit_usage(arguments, "nothing to change");
    json_t *changes = json_object();
    int exit_code = EXIT_OK;
    ARRAY_EACH (flag, arguments->flags)
        if (exit_code == EXIT_OK && flag->group == &edit_flags && !add_change(changes, flag))
            exit_code = exit_usage(arguments, "--%s cannot be '%s'", flag->name, flag->value);
    if (exit_code == EXIT_OK)
        exit_code = call_each(arguments, "PATCH", changes, flag_value(arguments, "json") != NULL);
    json_decref(changes);
    return exit_code;
}

static const struct flag_group ls_flags = {.title = "Options",
                                           .flags = (const struct flag[]){
                                               {"limit", "COUNT", "list at most this many", 'n'},
                                               {"quiet", NULL, "print only the ids", 'q'},
                                               {0},
                                           }};

const struct command ls_command = {
    .name = "ls",
    .synopsis = "[SELECTOR]...",
    .summary = "List traces, last received first",
    .run = run_ls,
    .groups = {&ls_flags, &selector_flags, &common_flags},
};

const struct command show_command = {
    .name = "show",
    .synopsis = "ID...",
    .summary = "Describe traces",
    .run = run_show,
    .groups = {&common_flags},
};

const struct command edit_command = {
    .name = "edit",
    .synopsis = "ID... CHANGE...",
    .summary = "Change the labels, wall offset or keep mark of traces",
    .run = run_edit,
    .groups = {&edit_flags, &common_flags},
};

const struct command rm_command = {
    .name = "rm",
    .synopsis = "ID...",
    .summary = "Delete traces",
    .run = run_rm,
    .groups = {&common_flags},
};
