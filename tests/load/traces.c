/* usage: load_traces [TRACES]
 *
 * Uploads many small traces, and then times the server's start and its listings. */
#include "tests/load/measure.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define CONNECTIONS 100
#define SOURCES 500
#define REPEATS 50

static void upload_all(const struct server *server, size_t count)
{
    const struct bytes trace = trace_of_instants(20);
    struct buffer *request = scope_buffer();
    int streams[CONNECTIONS];
    for (size_t i = 0; i < CONNECTIONS; i++)
        streams[i] = stream_connect(server->port);
    for (size_t i = 0; i < count + CONNECTIONS; i++) {
        const int stream = streams[i % CONNECTIONS];
        char reply[4 * KIB];
        if (i >= CONNECTIONS) /* a reply this small comes whole */
            assert_true(read(stream, reply, sizeof reply) > 0 &&
                        bytes_start_with((struct bytes){(uint8_t *)reply, sizeof reply},
                                         BYTES("HTTP/1.1 201")));
        request->size = 0;
        buffer_printf(
            request,
            "POST /v1/traces?source=device-%zu&label=fleet=all&label=build=%zu HTTP/1.1\r\n"
            "Host: localhost\r\nContent-Length: %zu\r\n\r\n",
            i % SOURCES, i / 1000, trace.size);
        buffer_append(request, trace);
        if (i < count)
            stream_write(stream, buffer_bytes(request));
        else
            close(stream);
    }
}

static void time_start(struct server *server, int signal_number, const char *title)
{
    server_stop(server, signal_number);
    const int64_t start_ns = now_ns();
    server_resume(server);
    printf("start %s: %.0f ms\n", title, (double)(now_ns() - start_ns) / NS_PER_MS);
}

static void time_listing(const struct server *server, const char *query, bool finds_any)
{
    struct samples samples = {0};
    for (size_t i = 0; i < REPEATS; i++) {
        const int64_t start_ns = now_ns();
        const struct bytes page = http_get(server, format("/v1/traces?%s", query));
        ARRAY_PUSH(samples.ns, now_ns() - start_ns);
        assert_int_equal(json_array_size(json_object_get(json_of(page), "traces")) > 0, finds_any);
    }
    print_samples(format("list ?%s", query), &samples);
}

int main(int argc, char **argv)
{
    struct server *server = server_start(NULL);
    upload_all(server, argument_or(argc, argv, 1, 100000));
    time_start(server, SIGKILL, "after a kill");
    time_start(server, SIGTERM, "after a stop");
    time_listing(server, "", true);
    time_listing(server, "source=device-7", true);
    time_listing(server, "source=device-1*", true);
    time_listing(server, "label=build=0", true);
    time_listing(server, "label=fleet=all", true);
    time_listing(server, "state=partial", false);
    assert_int_equal(unlink(format("%s/catalog.sqlite", server->data)), 0);
    time_start(server, SIGTERM, "without a catalog");
    time_listing(server, "limit=1", true);
    return scope_end(NULL);
}
