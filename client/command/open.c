/* open: shows traces on the server's web page. */
#include "client/command/api.h"
#include "client/command/terminal.h"

#include <spawn.h>
#include <stdio.h>
#include <unistd.h>

/* It is not waited for, since a browser that it starts may run for days. */
static int start_browser(const char *url)
{
    const char *browser = getenv("BROWSER");
    browser = browser && browser[0] ? browser : "xdg-open";
    char *const words[] = {(char *)browser, (char *)url, NULL};
    pid_t pid = 0;
    const int fault = posix_spawnp(&pid, browser, NULL, NULL, words, environ);
    if (fault != 0)
        report("cannot run %s: %s; open the address yourself, or set $BROWSER", browser,
               strerror(fault));
    return fault == 0 ? EXIT_OK : EXIT_FAILED;
}

static bool check_traces(const struct arguments *arguments, struct error *error)
{
    struct api *api = api_new(&arguments->server);
    bool ok = true;
    for (size_t i = 0; ok && i < arguments->operand_count; i++) {
        json_t *trace = api_call_trace(api, "GET", arguments->operands[i], NULL, error);
        ok = trace != NULL;
        json_decref(trace);
    }
    api_free(api);
    return ok;
}

static int run_open(const struct arguments *arguments)
{
    struct error error;
    if (!check_traces(arguments, &error))
        return exit_failure(&error);
    struct buffer url = {0};
    buffer_printf(&url, "%s/#/%s", arguments->server.url,
                  arguments->operand_count > 1    ? "merge"
                  : arguments->operand_count == 1 ? "trace"
                                                  : "");
    target_add_arguments(&url, arguments, true);
    print_line(buffer_string(&url));
    (void)fflush(stdout);
    const int exit_code =
        flag_value(arguments, "print") ? EXIT_OK : start_browser(buffer_string(&url));
    buffer_free(&url);
    return exit_code;
}

static const struct flag_group open_flags = {
    .title = "Options",
    .flags = (const struct flag[]){
        {"print", NULL, "only print the page's address", 0},
        {0},
    }};

const struct command open_command = {
    .name = "open",
    .synopsis = "[ID]...",
    .summary = "Show a trace, or a merge of several, on the web page",
    .run = run_open,
    .groups = {&open_flags, &common_flags},
};
