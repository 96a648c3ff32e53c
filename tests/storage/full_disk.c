/* A real file system fills up and recovers. These tests are skipped without the right to mount. */
#include "tests/storage/data.h"
#include "tests/support/trace.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRACE_BYTES (512 * KIB)

static void unmount(void *path)
{
    umount2(path, MNT_DETACH);
}

/* The mount is in a namespace of this process, so it cannot outlive it. */
static struct server *start_on_small_disk(void)
{
    const char *path = scratch_path("disk");
    assert_int_equal(mkdir(path, S_IRWXU), 0);
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", path, "tmpfs", 0, "size=24m") != 0)
        skip();
    scope_keep((char *)path, unmount);
    struct server *server = server_start(NULL);
    server->data = format("%s/data", path);
    server_restart(server, SIGTERM);
    return server;
}

static bool has_logged(const struct server *server, const char *words)
{
    return strstr(text_of(read_file(server->process->errors_path)), words) != NULL;
}

static struct process *start_push(const struct server *server, size_t seed, size_t size)
{
    const char *path = scratch_file(format("trace-%zu", seed), trace_of_noise(seed, size));
    return command_start(server, LIST("push", "--wait", path));
}

static void assert_whole(const struct server *server, const char *id, size_t size)
{
    assert_int_equal(count_packets_with(download(server, id, ""), "packet.event"), size / KIB);
}

static void assert_pushed(const struct server *server, struct process *push, size_t size)
{
    struct bytes output = output_of(process_finish(push));
    assert_whole(server, text_of(bytes_split(&output, '\n')), size);
}

DEFINE_TEST(uploads_fill_the_disk_and_go_on_after_deletes)
{
    struct server *server = start_on_small_disk();
    const char *ids[24];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = upload(server, "", trace_of_noise(i, TRACE_BYTES));
    server_restart(server, SIGTERM);
    struct process *push = start_push(server, 99, 13 * MIB);
    for (int tries = 0; data_bytes(server) < 15 * MIB || !has_logged(server, "the disk is full");)
        pause_or_fail(&tries, "the disk to fill");
    assert_whole(server, ids[0], TRACE_BYTES);
    for (size_t i = 1; i < COUNT_OF(ids); i++)
        delete_trace(server, ids[i]);
    assert_pushed(server, push, 13 * MIB);
    assert_true(has_logged(server, "uploads go on"));
    assert_whole(server, ids[0], TRACE_BYTES);
}

static const char *fill_disk(void)
{
    const char *path = scratch_path("disk/filler");
    const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    static const uint8_t page[4 * KIB];
    while (write(file, page, sizeof page) > 0)
        continue;
    close(file);
    return path;
}

DEFINE_TEST(another_program_fills_the_disk_and_reads_and_deletes_go_on)
{
    struct server *server = start_on_small_disk();
    const char *packed = upload(server, "", trace_of_noise(1, TRACE_BYTES));
    const char *doomed = upload(server, "", trace_of_noise(2, TRACE_BYTES));
    server_restart(server, SIGTERM);
    const char *journalled = upload(server, "", trace_of_noise(3, TRACE_BYTES));
    for (int tries = 0; access(format("%s/journal/ballast", server->data), F_OK) != 0;)
        pause_or_fail(&tries, "the ballast");
    const char *filler = fill_disk();
    struct process *push = start_push(server, 4, 4 * MIB);
    for (int tries = 0; !has_logged(server, "the disk is full");)
        pause_or_fail(&tries, "the pause");
    assert_whole(server, journalled, TRACE_BYTES);
    delete_trace(server, doomed);

    server_stop(server, SIGKILL);
    fill_disk();
    server_resume(server);
    assert_whole(server, packed, TRACE_BYTES);
    assert_whole(server, journalled, TRACE_BYTES);
    assert_false(has_trace(server, doomed));
    assert_true(json_array_size(list_traces(server, "state=complete")) >= 1);

    assert_int_equal(unlink(filler), 0);
    assert_pushed(server, push, 4 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(uploads_fill_the_disk_and_go_on_after_deletes),
        TEST(another_program_fills_the_disk_and_reads_and_deletes_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
