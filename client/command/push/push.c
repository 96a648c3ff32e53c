/* push: files, pipes, a growing file, a watched folder, or what the spool still holds. */
#include "client/command/push/jobs.h"
#include "client/command/push/spooled.h"
#include "client/command/signals.h"
#include "client/command/terminal.h"

#include <sys/stat.h>
#include <unistd.h>

static void drain(struct sender *sender)
{
    while (sender_is_busy(sender) && signals_count() == 0)
        sender_wait(sender, -1);
    if (sender_is_busy(sender))
        report("interrupted; the same command goes on from here");
}

static void push_operands(struct sender *sender)
{
    const struct arguments *arguments = sender->arguments;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const char *path = strcmp(arguments->operands[i], "-") == 0 ? NULL : arguments->operands[i];
        struct stat status = {.st_mode = S_IFREG}; /* a file's job tells why it cannot be opened */
        (void)(path ? stat(path, &status) : fstat(STDIN_FILENO, &status));
        if (S_ISDIR(status.st_mode) ||
            (S_ISREG(status.st_mode) && (path || lseek(STDIN_FILENO, 0, SEEK_CUR) == 0))) {
            sender->total_bytes += (uint64_t)status.st_size;
            file_job_add(sender, path);
            continue;
        }
        drain(sender); /* so that the ids come out in order */
        if (signals_count() > 0 || sender->has_given_up)
            return;
        sender->total_bytes = 0;
        struct error error;
        if (!stream_run(sender, path, &error))
            sender->exit_code = exit_failure(&error);
    }
}

static bool push_leftovers(struct sender *sender, struct error *error)
{
    if (!sender_open_spool(sender, error))
        return false;
    const size_t foreign = spooled_add_leftovers(sender, false, NULL);
    if (foreign > 0)
        report("leftovers for other servers, which stay in the spool: %zu", foreign);
    return true;
}

static int check_usage(const struct arguments *arguments)
{
    size_t modes = arguments->operand_count > 0;
    ARRAY_EACH (flag, arguments->flags)
        modes += strcmp(flag->name, "follow") == 0 || strcmp(flag->name, "watch") == 0 ||
                 strcmp(flag->name, "leftovers") == 0;
    if (modes != 1)
        return exit_usage(arguments,
                          "give files or -, or one of --follow, --watch and --leftovers");
    if (flag_value(arguments, "remove") && !flag_value(arguments, "watch"))
        return exit_usage(arguments, "--remove goes with --watch");
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (strcmp(arguments->operands[i], "-") == 0 && isatty(STDIN_FILENO))
            return exit_usage(arguments, "standard input is a terminal: pipe a trace into it");
    return EXIT_OK;
}

static int run_push(const struct arguments *arguments)
{
    struct sender sender;
    int exit_code = check_usage(arguments);
    if (exit_code == EXIT_OK)
        exit_code = sender_init(&sender, arguments);
    if (exit_code != EXIT_OK)
        return exit_code;

    struct error error;
    bool ok = true;
    if (flag_value(arguments, "follow"))
        ok = follow_run(&sender, flag_value(arguments, "follow"), &error);
    else if (flag_value(arguments, "watch"))
        ok = watch_run(&sender, flag_value(arguments, "watch"), &error);
    else if (flag_value(arguments, "leftovers"))
        ok = push_leftovers(&sender, &error);
    else
        push_operands(&sender);
    if (!ok)
        sender.exit_code = exit_failure(&error);
    drain(&sender);
    return sender_end(&sender);
}

static const struct flag_group naming_flags = {
    .title = "Naming ({stem}, {dir} and {host} stand for a file's name, its folder and this host)",
    .flags = (const struct flag[]){
        {"source", "NAME", "where the trace is from; default {host}", 0},
        {"label", "KEY=VALUE", "a label; may be repeated", 0},
        {0},
    }};

static const struct flag_group input_flags = {
    .title = "Instead of files",
    .flags = (const struct flag[]){
        {"follow", "FILE", "send a file as it grows", 0},
        {"watch", "FOLDER", "send each finished file in it and its subfolders, once", 0},
        {"remove", NULL, "with --watch: remove each file once the server has it", 0},
        {"leftovers", NULL, "send what interrupted runs left in the spool", 0},
        {0},
    }};

static const struct flag_group outage_flags = {
    .title = "When the server is out of reach",
    .flags = (const struct flag[]){
        {"wait", NULL, "keep trying, also if it was never reached", 0},
        {"retry-for", "TIME", "give up after this long; default 5min, or never with --wait", 0},
        {"spool", "FOLDER", "default $TRACEWELL_SPOOL, or ~/.local/state/tracewell/spool", 0},
        {"spool-size", "SIZE", "the most that it holds; default 1GB", 0},
        {"no-drop", NULL, "when it is full, stall the pipe rather than drop events", 0},
        {0},
    }};

const struct command push_command = {
    .name = "push",
    .synopsis = "[OPTION]... FILE...   (- is standard input)",
    .summary = "Send traces, and print the id of each",
    .run = run_push,
    .groups = {&naming_flags, &input_flags, &outage_flags, &common_flags},
};
