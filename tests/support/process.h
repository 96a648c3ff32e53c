/* Child processes. One that is still running when its test ends, or crashes, is killed. */
#pragma once

#include "tests/support/scope.h"

#include <sys/types.h>

/* A list of strings that ends with NULL. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

struct process {
    pid_t pid;  /* 0 once it has been waited for */
    int input;  /* a pipe to its standard input */
    int output; /* and one from its standard output */
    const char *errors_path;
};

struct outcome {
    int status; /* the exit code, or 128 plus a signal */
    struct bytes output;
    const char *text; /* the output as a string */
    const char *errors;
};

/* The command is `head`, then `tail`, which may be NULL. */
RETURNS_MEMORY struct process *process_start(const char *const *head, const char *const *tail);
/* Closes its input, reads its output to the end, and waits for it. */
struct outcome process_finish(struct process *process);
struct outcome process_signal(struct process *process, int signal_number);

#define RUN(...) process_finish(process_start(LIST(__VA_ARGS__), NULL))

/* Requires an exit code of 0, and returns the output. */
struct bytes output_of(struct outcome outcome);
/* The most memory that a running process has had resident. */
size_t process_peak_bytes(const struct process *process);
