/* tracewell: sends traces to a server, and gets them back. */
#include "client/command/command.h"
#include "client/command/signals.h"
#include "client/command/terminal.h"

#include <stdio.h>

static const struct command *const commands[] = {
    &push_command,
#ifndef ONLY_PUSH
    &ls_command,   &show_command, &get_command,  &tail_command,
    &find_command, &open_command, &edit_command, &rm_command,
#endif
};

static int print_overview(FILE *out, int exit_code)
{
    fputs("Usage: tracewell COMMAND [OPTION]...\n"
          "Send Perfetto traces to a Tracewell server, and get them back.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-6s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nThe server is --server URL, or $TRACEWELL_SERVER, or " DEFAULT_SERVER ".\n"
          "'tracewell COMMAND --help' lists its options; --version prints the version.\n\n"
          "Exit codes: 0 success, 1 failure, 2 bad usage, 3 server out of reach, 4 no such trace,\n"
          "5 only part of a trace was stored.\n",
          out);
    return exit_code;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct arguments arguments = {.command = command};
    int exit_code = EXIT_OK;
    if (!arguments_parse(&arguments, argc, argv))
        exit_code = EXIT_USAGE;
    else if (flag_value(&arguments, "help"))
        command_print_help(command);
    else
        exit_code = command->run(&arguments);
    ARRAY_FREE(arguments.flags);
    return exit_code;
}

/* How many arguments the common option that starts here takes up, or 0 if it is not one. */
static int common_flag_width(const char *argument)
{
    struct bytes rest = bytes_of(argument);
    bytes_take(&rest, strlen("--"));
    const struct bytes name = bytes_split(&rest, '=');
    for (const struct flag *flag = common_flags.flags; flag->name; flag++)
        if (bytes_equal(name, bytes_of(flag->name)))
            return flag->value && !strchr(argument, '=') ? 2 : 1;
    return 0;
}

/* Common options may come before the command's name. */
static int dispatch(int argc, char **argv)
{
    int at = 1;
    for (; at < argc && argv[at][0] == '-'; at += common_flag_width(argv[at])) {
        if (strcmp(argv[at], "--help") == 0 || strcmp(argv[at], "-h") == 0)
            return print_overview(stdout, EXIT_OK);
        if (strcmp(argv[at], "--version") == 0) {
            puts("tracewell " TRACEWELL_VERSION);
            return EXIT_OK;
        }
        if (common_flag_width(argv[at]) == 0)
            break;
    }
    if (at >= argc)
        return print_overview(stderr, EXIT_USAGE);
    if (strcmp(argv[at], "help") == 0)
        return print_overview(stdout, EXIT_OK);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[at], commands[i]->name) == 0)
            return run(commands[i], argc, argv);
    report("'%s' is not a command; try 'tracewell --help'", argv[at]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    const int exit_code = dispatch(argc, argv);
    progress_clear();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        report("cannot write to standard output");
        return EXIT_FAILED;
    }
    return exit_code != EXIT_OK && signals_count() > 0 ? EXIT_SIGNALLED + signals_last()
                                                       : exit_code;
}
