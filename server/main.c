/* tracewelld: picks a command, reads its settings and runs it. docs/server.md is the manual. */
#include "server/server.h"

#define EXIT_USAGE 2

static const struct command {
    const char *name;
    const char *help;
    bool (*run)(const struct settings *settings, struct error *error);
} commands[] = {
    {"serve", "collect and serve traces (the default)", server_run},
};

static void print_help(void)
{
    puts("Usage: tracewelld [COMMAND] [OPTION]...\n"
         "Collects Perfetto traces from devices, stores them and serves them.\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-27s %s\n", commands[i].name, commands[i].help);
    puts("\nOptions, with their defaults:");
    settings_print_help(stdout);
    puts("  --help                      print this help\n"
         "  --version                   print the version\n\n"
         "A SIZE is like 512MiB or 2GB, and a TIME like 500ms, 30s, 12h or 7d.");
}

static bool has_flag(char *const *arguments, const char *flag)
{
    while (*arguments && strcmp(*arguments, flag) != 0)
        arguments++;
    return *arguments != NULL;
}

static bool run(char **arguments, struct error *error)
{
    const struct command *command = &commands[0];
    for (size_t i = 0; i < COUNT_OF(commands) && *arguments; i++) {
        if (strcmp(*arguments, commands[i].name) == 0) {
            command = &commands[i];
            arguments++;
            break;
        }
    }
    struct settings settings = settings_defaults();
    return settings_read_flags(&settings, arguments, error) && command->run(&settings, error);
}

int main(int argc, char **argv)
{
    char **arguments = argv + MIN(argc, 1);
    struct error error;
    if (has_flag(arguments, "--help") || has_flag(arguments, "-h")) {
        print_help();
    } else if (has_flag(arguments, "--version")) {
        puts("tracewelld " TRACEWELL_VERSION);
    } else if (!run(arguments, &error)) {
        const bool is_usage = error.code == ERROR_BAD_REQUEST;
        (void)fprintf(stderr, "tracewelld: %s\n%s", error.message,
                      is_usage ? "Try tracewelld --help.\n" : "");
        return is_usage ? EXIT_USAGE : EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
