#include "tests/support/process.h"

#include "tests/support/stream.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_ARGUMENTS 256

static void close_once(int *stream)
{
    if (*stream >= 0)
        close(*stream);
    *stream = -1;
}

static void release_process(void *object)
{
    struct process *process = object;
    if (process->pid > 0) {
        kill(process->pid, SIGKILL);
        waitpid(process->pid, NULL, 0);
    }
    close_once(&process->input);
    close_once(&process->output);
    free(process);
}

static _Noreturn void become(const char *const *const lists[2], int input, int output,
                             const char *errors_path)
{
    char *arguments[MAX_ARGUMENTS + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < 2; i++)
        for (const char *const *word = lists[i]; word && *word && count < MAX_ARGUMENTS; word++)
            arguments[count++] = (char *)*word;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    if (count > 0 && freopen(errors_path, "w", stderr))
        execvp(arguments[0], arguments);
    _exit(127);
}

struct process *process_start(const char *const *head, const char *const *tail)
{
    static unsigned started;
    const char *errors_path = scratch_file(format("errors-%u", started++), BYTES(""));
    int input[2];
    int output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    assert_int_equal(pipe2(output, O_CLOEXEC), 0);
    const pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0)
        become((const char *const *const[]){head, tail}, input[0], output[1], errors_path);
    close(input[0]);
    close(output[1]);
    struct process *process = NEW(struct process);
    *process = (struct process){pid, input[1], output[0], errors_path};
    return scope_keep(process, release_process);
}

struct outcome process_finish(struct process *process)
{
    assert_true(process->pid > 0);
    close_once(&process->input);
    const struct bytes output = stream_read_all(process->output);
    close_once(&process->output);
    int status = 0;
    assert_int_equal(waitpid(process->pid, &status, 0), process->pid);
    process->pid = 0;
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                            output, text_of(output), text_of(read_file(process->errors_path))};
}

struct outcome process_signal(struct process *process, int signal_number)
{
    assert_true(process->pid > 0);
    assert_int_equal(kill(process->pid, signal_number), 0);
    return process_finish(process);
}

struct bytes output_of(struct outcome outcome)
{
    if (outcome.status != 0) {
        fputs(outcome.errors, stderr); /* a sanitizer's report is longer than cmocka prints */
        STOP("the program's status was %d", outcome.status);
    }
    return outcome.output;
}

size_t process_peak_bytes(const struct process *process)
{
    const char *status = text_of(read_file(format("/proc/%d/status", process->pid)));
    assert_contains(status, "VmHWM:");
    return strtoul(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10) * 1024;
}
