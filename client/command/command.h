/* What a subcommand is: its options, its help, and the function that runs it. */
#pragma once

#include "client/upload/address.h"
#include "protocol/base/buffer.h"
#include "protocol/base/memory.h"

enum exit_code {
    EXIT_OK,
    EXIT_FAILED,
    EXIT_USAGE,
    EXIT_UNREACHABLE,
    EXIT_NOT_FOUND,
    EXIT_PARTIAL,
    EXIT_SIGNALLED = 128, /* plus the signal's number */
};

struct flag {
    const char *name;
    const char *value; /* what help calls its value, or NULL if it takes none */
    const char *help;
    char letter;
};

struct flag_group {
    const char *title;
    const struct flag *flags; /* ends with a zeroed one */
    bool is_query;            /* each is passed to the server, as a parameter of the same name */
};

struct given_flag {
    const struct flag_group *group;
    const char *name;
    const char *value; /* empty if it takes none */
};

struct arguments {
    const struct command *command;
    ARRAY(struct given_flag) flags;
    char *const *operands;
    size_t operand_count;
    struct address server;
    char token[512]; /* from a file, for the server's credentials */
};

#define MAX_FLAG_GROUPS 8

struct command {
    const char *name;
    const char *synopsis;
    const char *summary;
    int (*run)(const struct arguments *arguments);
    const struct flag_group *groups[MAX_FLAG_GROUPS]; /* ends with NULL */
};

extern const struct command push_command, ls_command, show_command, get_command, tail_command,
    find_command, open_command, edit_command, rm_command;
extern const struct flag_group common_flags, selector_flags, filter_flags;

/* Fails after saying what is wrong. */
bool arguments_parse(struct arguments *arguments, int argc, char **argv);
void command_print_help(const struct command *command);

/* The last value given, or NULL. */
const char *flag_value(const struct arguments *arguments, const char *name);
/* The same, or else the variable's value unless that is empty. */
const char *flag_or_variable(const struct arguments *arguments, const char *name,
                             const char *variable);
bool has_flag_of(const struct arguments *arguments, const struct flag_group *group);

/* Both say what went wrong and return the exit code. */
__attribute__((format(printf, 2, 3))) int exit_usage(const struct arguments *arguments,
                                                     const char *format, ...);
int exit_failure(const struct error *error);
