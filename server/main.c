/* tracewelld: picks a command, reads its settings and runs it. docs/server.md is the manual. */
#include "server/server.h"
#include "server/upkeep.h"

#define EXIT_USAGE 2

static const struct command {
    const char *name;
    const char *flag; /* that chooses it over the entry before, or "" */
    const char *help;
    bool (*run)(const struct settings *settings, struct error *error);
} commands[] = {
    {"serve", "", "collect and serve traces (the default)", server_run},
    {"check", "", "verify the data of a stopped server", upkeep_check},
    {"check", "--repair", "rebuild its catalog, then verify", upkeep_repair},
    {"compact", "", "compact the data of a stopped server", upkeep_compact},
};

static void print_help(void)
{
    puts("Usage: tracewelld [COMMAND] [OPTION]...\n"
         "Collects Perfetto traces from devices, stores them and serves them.\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %s %-*s %s\n", commands[i].name, 26 - (int)strlen(commands[i].name),
               commands[i].flag, commands[i].help);
    puts("\nOptions, with their defaults:");
    settings_print_help(stdout);
    puts("  --help                      print this help\n"
         "  --version                   print the version\n\n"
         "A SIZE is like 512MiB or 2GB, and a TIME like 500ms, 30s, 12h or 7d.");
}

/* Removes it if it is there. */
static bool take_flag(char **arguments, const char *flag)
{
    while (*arguments && strcmp(*arguments, flag) != 0)
        arguments++;
    const bool is_there = *arguments != NULL;
    for (; *arguments; arguments++)
        arguments[0] = arguments[1];
    return is_there;
}

static bool run(char **arguments, struct error *error)
{
    const struct command *command = NULL;
    for (size_t i = 0; i < COUNT_OF(commands) && *arguments; i++)
        if (strcmp(*arguments, commands[i].name) == 0 &&
            (!commands[i].flag[0] || take_flag(arguments, commands[i].flag)))
            command = &commands[i];
    if (command)
        arguments++;
    else
        command = &commands[0];
    struct settings settings = settings_defaults();
    return settings_read_flags(&settings, arguments, error) && command->run(&settings, error);
}

int main(int argc, char **argv)
{
    char **arguments = argv + MIN(argc, 1);
    struct error error;
    if (take_flag(arguments, "--help") || take_flag(arguments, "-h")) {
        print_help();
    } else if (take_flag(arguments, "--version")) {
        puts("tracewelld " TRACEWELL_VERSION);
    } else if (!run(arguments, &error)) {
        const bool is_usage = error.code == ERROR_BAD_REQUEST;
        (void)fprintf(stderr, "tracewelld: %s\n%s", error.message,
                      is_usage ? "Try tracewelld --help.\n" : "");
        return is_usage ? EXIT_USAGE : EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
