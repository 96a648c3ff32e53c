#include "tests/cluster/bucket.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define USER "tester"
#define SECRET "not-a-secret"

/* Below the ports that the kernel hands out, so that nothing takes ours while the store is down. */
#define FIRST_PORT 10000
#define PORTS 20000

#define LISTING_PAUSE_US 50000

bool bucket_is_available(void)
{
    const bool is_there = RUN("sh", "-c", "command -v minio").status == 0;
    scope_end(NULL);
    if (!is_there)
        puts("skipped: there is no minio on PATH; tests/cluster/install-minio.sh installs one");
    return is_there;
}

/* Returns the socket, or -1 if the port is taken. */
static int try_bind(int type, int port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int probe = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    assert_true(probe >= 0);
    if (bind(probe, (const struct sockaddr *)&address, sizeof address) == 0)
        return probe;
    close(probe);
    return -1;
}

/* The store takes a while to listen, and may be stopped, so a test beside this one could choose the
 * same port and share the bucket. Holding the UDP port of that number until we exit prevents it. */
static int free_port(void)
{
    for (int offset = getpid() % PORTS;; offset = (offset + 1) % PORTS) {
        const int port = FIRST_PORT + offset;
        const int probe = try_bind(SOCK_DGRAM, port) >= 0 ? try_bind(SOCK_STREAM, port) : -1;
        if (probe >= 0) {
            close(probe);
            return port;
        }
    }
}

/* It is called in loops, and is too dear to run without a pause. */
static struct outcome list(const struct bucket *bucket, const char *prefix)
{
    usleep(LISTING_PAUSE_US);
    const char *url =
        format("http://127.0.0.1:%d/traces/?list-type=2&prefix=fleet%%2F%s", bucket->port, prefix);
    return RUN("curl", "--silent", "--fail", "--noproxy", "*", "--aws-sigv4",
               "aws:amz:us-east-1:s3", "--user", (USER ":" SECRET), "--header",
               "x-amz-content-sha256: UNSIGNED-PAYLOAD", url);
}

/* With these settings it opens no console, and calls nobody. */
void bucket_resume(struct bucket *bucket)
{
    bucket->process = process_start(
        LIST("env", "-i", format("PATH=%s", getenv("PATH")), format("HOME=%s", scratch_path("")),
             ("MINIO_ROOT_USER=" USER), ("MINIO_ROOT_PASSWORD=" SECRET), "MINIO_BROWSER=off",
             "MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "minio", "server", "--quiet",
             "--address", format("127.0.0.1:%d", bucket->port), bucket->folder),
        NULL);
    for (int tries = 0; list(bucket, "").status != 0;)
        pause_or_fail(&tries, "the object store");
}

void bucket_stop(struct bucket *bucket)
{
    process_signal(bucket->process, SIGKILL);
}

struct bucket *bucket_start(void)
{
    struct bucket *bucket = scope_keep(NEW(struct bucket), free);
    bucket->folder = scratch_path("minio");
    bucket->port = free_port();
    assert_int_equal(mkdir(bucket->folder, S_IRWXU), 0);
    assert_int_equal(mkdir(scratch_path("minio/traces"), S_IRWXU), 0);
    scratch_file("credentials", BYTES("[default]\naws_access_key_id = " USER
                                      "\naws_secret_access_key = " SECRET "\n"));
    assert_int_equal(setenv("no_proxy", "*", true), 0);
    bucket_resume(bucket);
    return bucket;
}

const char *bucket_list(const struct bucket *bucket, const char *prefix, size_t *bytes)
{
    const char *xml = text_of(output_of(list(bucket, prefix)));
    assert_contains(xml, "<IsTruncated>false");
    struct buffer *keys = scope_buffer();
    *bytes = 0;
    while ((xml = strstr(xml, "<Key>")) != NULL) {
        xml += strlen("<Key>");
        buffer_printf(keys, "%.*s\n", (int)strcspn(xml, "<"), xml);
        *bytes += strtoul(strstr(xml, "<Size>") + strlen("<Size>"), NULL, 10);
    }
    return buffer_string(keys);
}

static const char *const *concatenated(const char *const *head, const char *const *tail)
{
    ARRAY(const char *) words = {0};
    for (; *head; head++)
        ARRAY_PUSH(words, *head);
    for (; tail && *tail; tail++)
        ARRAY_PUSH(words, *tail);
    ARRAY_PUSH(words, NULL);
    return scope_keep(words.items, free);
}

void bucket_export(const struct bucket *bucket)
{
    setenv("AWS_ENDPOINT_URL", format("http://127.0.0.1:%d", bucket->port), true);
    setenv("AWS_REGION", "us-east-1", true);
    setenv("AWS_ACCESS_KEY_ID", USER, true);
    setenv("AWS_SECRET_ACCESS_KEY", SECRET, true);
    unsetenv("AWS_SESSION_TOKEN");
}

const char *const *bucket_flags(const struct bucket *bucket, const char *const *more)
{
    return concatenated(LIST("--store", "s3://traces/fleet", "--store-endpoint",
                             format("http://127.0.0.1:%d", bucket->port), "--store-region",
                             "us-east-1", "--store-credentials", scratch_path("credentials")),
                        more);
}

struct server *node_start(const struct bucket *bucket, const char *const *flags)
{
    return server_start(
        bucket_flags(bucket, concatenated(LIST("--follow-interval", "500ms"), flags)));
}

uint64_t node_metric(const struct server *node, const char *series)
{
    const char *text = text_of(http_get(node, "/metrics"));
    const char *line = format("\ntracewell_%s ", series);
    assert_contains(text, line);
    return strtoull(strstr(text, line) + strlen(line), NULL, 10);
}

void node_await_bucket(const struct server *node)
{
    for (int tries = 0; node_metric(node, "bucket_failing") != 0 ||
                        node_metric(node, "bucket_backlog_bytes") != 0;)
        pause_or_fail(&tries, "the node's packs");
}
