/* usage: with-bucket COMMAND [ARGUMENT]...
 *
 * Runs a command while a MinIO on loopback has the empty bucket s3://traces, and the AWS_ variables
 * lead to it. */
#include "tests/cluster/bucket.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: with-bucket COMMAND [ARGUMENT]...\n", stderr);
        return 2;
    }
    if (!bucket_is_available())
        return SKIPPED;
    bucket_export(bucket_start());
    pid_t command = 0;
    int status = 0;
    const int failure = posix_spawnp(&command, argv[1], NULL, NULL, argv + 1, environ);
    if (failure != 0)
        fprintf(stderr, "cannot run %s: %s\n", argv[1], strerror(failure));
    else
        waitpid(command, &status, 0);
    scope_end(NULL);
    return failure == 0 && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
