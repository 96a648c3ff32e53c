#include "client/command/command.h"

#include "client/command/terminal.h"
#include "protocol/base/text.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

#define FIRST_LONG_CODE 256
#define HELP_COLUMN 26

const struct flag_group common_flags = {
    .title = "Common options",
    .flags = (const struct flag[]){
        {"server", "URL", "the server; default $TRACEWELL_SERVER, or " DEFAULT_SERVER, 0},
        {"token", "TOKEN", "the token; default $TRACEWELL_TOKEN", 0},
        {"token-file", "FILE", "read it from a file; default $TRACEWELL_TOKEN_FILE", 0},
        {"ca-file", "FILE", "for https://, trust only these; default $TRACEWELL_CA_FILE", 0},
        {"json", NULL, "print JSON, for scripts", 0},
        {"help", NULL, "print this help", 'h'},
        {0},
    }};

const struct flag_group selector_flags = {
    .title = "Selectors (repeats mean any of them; different ones must all hold)",
    .is_query = true,
    .flags = (const struct flag[]){
        {"id", "ID", "this trace", 0},
        {"source", "GLOB", "traces from these sources", 0},
        {"label", "KEY=VALUE", "traces with this label", 0},
        {"state", "STATE", "open, complete or partial", 0},
        {"since", "TIME", "traces with events at or after this wall time", 0},
        {"until", "TIME", "traces with events before this wall time", 0},
        {0},
    }};

const struct flag_group filter_flags = {
    .title = "Filters (globs may be repeated, and a leading ! excludes)",
    .is_query = true,
    .flags = (const struct flag[]){
        {"category", "GLOB", "events of these categories", 0},
        {"name", "GLOB", "events with these names", 0},
        {"process", "GLOB", "events of these processes", 0},
        {"pid", "PID", "events of this process", 0},
        {"min-level", "LEVEL", "log messages of at least this level", 0},
        {0},
    }};

/* The flags of one command, as getopt_long() wants them. */
struct flag_table {
    ARRAY(struct option) options;
    ARRAY(const struct flag_group *) groups; /* of each option */
    struct buffer letters;
};

static struct flag_table flag_table_of(const struct command *command)
{
    struct flag_table table = {0};
    buffer_append_byte(&table.letters, ':');
    for (const struct flag_group *const *group = command->groups; *group; group++) {
        for (const struct flag *flag = (*group)->flags; flag->name; flag++) {
            const int code =
                flag->letter ? flag->letter : FIRST_LONG_CODE + (int)table.groups.count;
            ARRAY_PUSH(table.options, (struct option){flag->name, flag->value != NULL, NULL, code});
            ARRAY_PUSH(table.groups, *group);
            if (flag->letter)
                buffer_printf(&table.letters, "%c%s", flag->letter, flag->value ? ":" : "");
        }
    }
    ARRAY_PUSH(table.options, (struct option){0});
    return table;
}

static bool read_flags(struct arguments *arguments, struct flag_table *table, int argc, char **argv)
{
    const char *letters = buffer_string(&table->letters);
    for (int code; (code = getopt_long(argc, argv, letters, table->options.items, NULL)) != -1;) {
        if (code == '?' && optopt > 0 && optopt < FIRST_LONG_CODE)
            return !exit_usage(arguments, "unknown option '-%c'", optopt);
        if (code == '?')
            return !exit_usage(arguments, "unknown option '%s'", argv[optind - 1]);
        if (code == ':')
            return !exit_usage(arguments, "'%s' needs a value", argv[optind - 1]);
        for (size_t i = 0; i < table->groups.count; i++)
            if (table->options.items[i].val == code)
                ARRAY_PUSH(arguments->flags,
                           (struct given_flag){table->groups.items[i], table->options.items[i].name,
                                               optarg ? optarg : ""});
    }
    return true;
}

static bool read_token_file(struct arguments *arguments, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return !exit_usage(arguments, "cannot read the token from %s: %s", path, strerror(errno));
    struct bytes text = {(const uint8_t *)arguments->token,
                         fread(arguments->token, 1, sizeof arguments->token - 1, file)};
    fclose(file);
    text = text_trim(text);
    if (text.size == 0 || memchr(text.data, 0, text.size))
        return !exit_usage(arguments, "%s is empty, or is not UTF-8 text", path);
    memmove(arguments->token, text.data, text.size);
    arguments->token[text.size] = 0;
    return true;
}

/* A flag wins over either variable. */
static bool read_credentials(struct arguments *arguments, struct credentials *credentials)
{
    const char *path = flag_or_variable(arguments, "token-file", "TRACEWELL_TOKEN_FILE");
    credentials->token = flag_or_variable(arguments, "token", "TRACEWELL_TOKEN");
    credentials->ca_file = flag_or_variable(arguments, "ca-file", "TRACEWELL_CA_FILE");
    if (!path || flag_value(arguments, "token") ||
        (credentials->token && !flag_value(arguments, "token-file")))
        return true;
    credentials->token = arguments->token;
    return read_token_file(arguments, path);
}

bool arguments_parse(struct arguments *arguments, int argc, char **argv)
{
    struct flag_table table = flag_table_of(arguments->command);
    const bool ok = read_flags(arguments, &table, argc, argv);
    ARRAY_FREE(table.options);
    ARRAY_FREE(table.groups);
    buffer_free(&table.letters);
    if (!ok)
        return false;
    arguments->operands = argv + optind + 1; /* after the command's own name */
    arguments->operand_count = (size_t)(argc - optind - 1);

    const char *server = flag_or_variable(arguments, "server", "TRACEWELL_SERVER");
    struct error error;
    struct credentials credentials;
    return read_credentials(arguments, &credentials) &&
           (address_parse(server ? server : DEFAULT_SERVER, credentials, &arguments->server,
                          &error) ||
            !exit_usage(arguments, "%s", error.message));
}

void command_print_help(const struct command *command)
{
    printf("Usage: tracewell %s %s\n%s.\n", command->name, command->synopsis, command->summary);
    for (const struct flag_group *const *group = command->groups; *group; group++) {
        printf("\n%s:\n", (*group)->title);
        for (const struct flag *flag = (*group)->flags; flag->name; flag++) {
            int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
            width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
            printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "", flag->help);
        }
    }
}

const char *flag_value(const struct arguments *arguments, const char *name)
{
    const char *value = NULL;
    ARRAY_EACH (flag, arguments->flags)
        if (strcmp(flag->name, name) == 0)
            value = flag->value;
    return value;
}

const char *flag_or_variable(const struct arguments *arguments, const char *name,
                             const char *variable)
{
    const char *value = flag_value(arguments, name);
    if (value)
        return value;
    value = getenv(variable);
    return value && value[0] ? value : NULL;
}

bool has_flag_of(const struct arguments *arguments, const struct flag_group *group)
{
    ARRAY_EACH (flag, arguments->flags)
        if (flag->group == group)
            return true;
    return false;
}

int exit_usage(const struct arguments *arguments, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    report_list(format, values);
    va_end(values);
    fprintf(stderr, "Try 'tracewell %s --help'.\n", arguments->command->name);
    return EXIT_USAGE;
}

int exit_failure(const struct error *error)
{
    report("%s", error->message);
    return error->code == ERROR_UNAVAILABLE ? EXIT_UNREACHABLE
           : error->code == ERROR_NOT_FOUND ? EXIT_NOT_FOUND
                                            : EXIT_FAILED;
}
