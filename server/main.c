/* tracewelld: picks a command, reads its settings and runs it. docs/server.md is the manual. */
#include "protocol/base/text.h"
#include "server/auth/commands.h"
#include "server/owner.h"
#include "server/server.h"
#include "server/upkeep.h"
#include "storage/bucket/s3.h"

#define EXIT_USAGE 2

static bool print_config(const struct settings *settings, struct error *error)
{
    (void)error;
    settings_print(settings, stdout);
    return true;
}

/* Each has one of the two functions. */
static const struct command {
    const char *name;
    const char *flag; /* or word, that chooses it over the entry before; or "" */
    const char *help;
    bool (*run)(const struct settings *settings, struct error *error);
    token_command *run_on_tokens;
} commands[] = {
    {"serve", "", "collect and serve traces (the default)", .run = server_run},
    {"config", "", "print the settings that are in force", .run = print_config},
    {"token", "create", "print a new token, which is shown only once",
     .run_on_tokens = token_command_create},
    {"token", "list", "list the tokens by their ids", .run_on_tokens = token_command_list},
    {"token", "revoke", "revoke the token whose id follows", .run_on_tokens = token_command_revoke},
    {"check", "", "verify the data of a stopped server", .run = upkeep_check},
    {"check", "--repair", "rebuild its catalog, then verify", .run = upkeep_repair},
    {"compact", "", "compact the data of a stopped server", .run = upkeep_compact},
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
    puts("  --config FILE               read these from lines of NAME = VALUE\n"
         "  --help                      print this help\n"
         "  --version                   print the version\n\n"
         "Options of token create:\n"
         "  --scope SCOPE               upload, read or admin\n"
         "  --source GLOB               tie it to traces of these sources\n"
         "  --name TEXT                 what token list calls it\n\n"
         "A SIZE is like 512MiB or 2GB, and a TIME like 500ms, 30s, 12h or 7d.\n"
         "A variable such as " SETTINGS_PREFIX "TLS_CERT overrides the file, and a flag both.");
}

/* Removes the command's words. */
static const struct command *take_command(char **arguments)
{
    const struct command *command = NULL;
    for (size_t i = 0; i < COUNT_OF(commands) && *arguments; i++)
        if (strcmp(*arguments, commands[i].name) == 0 &&
            (!commands[i].flag[0] || flags_take(arguments, commands[i].flag)))
            command = &commands[i];
    if (command)
        flags_take(arguments, command->name);
    return command ? command : &commands[0];
}

/* Removes the first argument that is neither a flag nor a flag's value. */
static const char *take_operand(char **arguments)
{
    while (*arguments && arguments[0][0] == '-')
        arguments += arguments[1] && !strchr(*arguments, '=') ? 2 : 1;
    const char *operand = *arguments;
    if (operand)
        flags_take(arguments, operand);
    return operand;
}

/* A token that this node knows is revoked here at once, however the bucket is. */
static bool run_and_share(token_command *command, struct disk *disk, struct s3 *s3,
                          const struct token_arguments *given, struct error *error)
{
    const bool is_done =
        (command == token_command_revoke && command(disk, given, error)) ||
        ((settings_share_tokens(disk, s3, error) || error->code == ERROR_UNAVAILABLE) &&
         command(disk, given, error));
    return is_done && (settings_share_tokens(disk, s3, error) ||
                       FAIL_WITHIN(error, "this holds only for this node so far"));
}

static bool run_on_tokens(const struct command *command, struct settings *settings,
                          char **arguments, struct error *error)
{
    const bool is_creating = command->run_on_tokens == token_command_create;
    struct token_arguments given = {0};
    if (is_creating) {
        given.scope = flags_take_value(arguments, "--scope");
        given.sources = flags_take_value(arguments, "--source");
        given.name = flags_take_value(arguments, "--name");
    } else if (command->run_on_tokens == token_command_revoke) {
        given.id = take_operand(arguments);
    }
    if (!settings_read(settings, arguments, error) || !become_owner(settings->data, error))
        return false;
    struct s3 *s3 = NULL;
    struct disk *disk =
        settings_open_store(settings, &s3, error) ? settings_open_tokens(settings, error) : NULL;
    const bool ok = disk && run_and_share(command->run_on_tokens, disk, s3, &given, error);
    if (disk)
        disk->destroy(disk);
    s3_close(s3);
    return ok;
}

static bool run(struct settings *settings, char **arguments, struct error *error)
{
    const struct command *command = take_command(arguments);
    if (command->run_on_tokens)
        return run_on_tokens(command, settings, arguments, error);
    if (*arguments && strcmp(*arguments, "token") == 0)
        return FAIL(error, ERROR_BAD_REQUEST, "token takes create, list or revoke");
    return settings_read(settings, arguments, error) &&
           (command->run == print_config || become_owner(settings->data, error)) &&
           command->run(settings, error);
}

static int report(const struct error *error)
{
    const bool is_usage = error->code == ERROR_BAD_REQUEST;
    struct buffer message = {0};
    text_append_printable(&message, bytes_of(error->message));
    (void)fprintf(stderr, "tracewelld: %s\n%s", buffer_string(&message),
                  is_usage ? "Try tracewelld --help.\n" : "");
    buffer_free(&message);
    return is_usage ? EXIT_USAGE : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    char **arguments = argv + MIN(argc, 1);
    struct settings settings = settings_defaults();
    struct error error;
    bool ok = true;
    if (flags_take(arguments, "--help") || flags_take(arguments, "-h"))
        print_help();
    else if (flags_take(arguments, "--version"))
        puts("tracewelld " TRACEWELL_VERSION);
    else
        ok = run(&settings, arguments, &error);
    settings_free(&settings);
    ok = ok && (fflush(stdout) == 0 || FAIL(&error, ERROR_DISK, "cannot write to standard output"));
    return ok ? EXIT_SUCCESS : report(&error);
}
