#include "server/server.h"

#include "server/log.h"
#include "server/loop/clock.h"
#include "server/reception.h"

#include <jansson.h>
#include <malloc.h>
#include <sys/resource.h>

#define STORE_DESCRIPTORS 256 /* that connections may not use up */
#define LEAST_UPLOAD_WORKERS 2U
#define LEAST_READERS 4U /* they also wait for the disk */

static const int stop_signals[] = {SIGTERM, SIGINT};

struct server {
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    uv_async_t store_progressed;
    struct store_host host;
    struct tickets tickets;
    struct pool upload_workers;
    struct pool readers;
    struct uploads uploads;
    struct list tails;
    struct api api;
    struct network network;
};

static int64_t host_now_ns(struct store_host *host)
{
    (void)host;
    return realtime_ns();
}

static void host_progressed(struct store_host *host)
{
    uv_async_send(&CONTAINER_OF(host, struct server, host)->store_progressed);
}

static void host_report(struct store_host *host, const struct error *error)
{
    (void)host;
    log_line(LOG_ERROR, "%s", error->message);
}

static void on_store_progress(uv_async_t *handle)
{
    struct server *server = CONTAINER_OF(handle, struct server, store_progressed);
    tickets_check(&server->tickets);
    uploads_check_pressure(&server->uploads);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    struct server *server = CONTAINER_OF(handle->loop, struct server, loop);
    log_line(LOG_INFO, "stopping on %s", number == SIGINT ? "SIGINT" : "SIGTERM");
    uploads_stop(&server->uploads);
    api_stop(&server->api);
    network_stop(&server->network);
}

static void tune_process(void)
{
    /* A failed write should be an error, not the end of the process. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    /* Buffers pass between threads, and glibc's defaults would keep each thread's peak for good:
     * it gives every thread an arena, and raises its thresholds to the largest block ever freed. */
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
    json_object_seed(0); /* before there are threads to race for it */
}

static size_t raise_connection_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    return (size_t)(files.rlim_cur - MIN(files.rlim_cur / 2, STORE_DESCRIPTORS));
}

/* The store has half of the memory budget. Unfinished and queued input have an eighth each, which
 * leaves a quarter for connections, downloads on their way out, and the allocator's slack. */
static void open_loop(struct server *server, const struct settings *settings)
{
    const size_t input_bytes = (size_t)settings->memory_bytes / 8;
    server->network.limits = (struct network_limits){
        .connections = raise_connection_limit(),
        .held_bytes = input_bytes,
        .idle_ms = (uint64_t)(settings->idle_ns / NS_PER_MS),
    };
    server->network.first_protocol = &reception;
    server->network.first_session = &server->api;
    server->uploads.max_queued_bytes = input_bytes;
    server->host = (struct store_host){host_now_ns, host_progressed, host_report};

    if (uv_loop_init(&server->loop) < 0 ||
        uv_async_init(&server->loop, &server->store_progressed, on_store_progress) < 0)
        abort();
    uv_unref((uv_handle_t *)&server->store_progressed);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(&server->loop, &server->signals[i]);
        uv_signal_start(&server->signals[i], on_stop_signal, stop_signals[i]);
        uv_unref((uv_handle_t *)&server->signals[i]);
    }
    network_init(&server->network, &server->loop);
    pool_init(&server->upload_workers, &server->loop,
              MAX(uv_available_parallelism(), LEAST_UPLOAD_WORKERS));
    pool_init(&server->readers, &server->loop, MAX(uv_available_parallelism(), LEAST_READERS));
}

static void close_loop(struct server *server)
{
    pool_close(&server->upload_workers);
    pool_close(&server->readers);
    network_close(&server->network);
    uv_close((uv_handle_t *)&server->store_progressed, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        uv_close((uv_handle_t *)&server->signals[i], NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
}

static void wire_store(struct server *server, struct store *store)
{
    server->tickets = (struct tickets){.store = store, .wake = &server->store_progressed};
    list_init(&server->tickets.waits);
    server->uploads.store = store;
    server->uploads.pool = &server->upload_workers;
    server->uploads.tickets = &server->tickets;
    server->uploads.network = &server->network;
    list_init(&server->uploads.blocked);
    list_init(&server->tails);
    server->api = (struct api){.handler = {api_handle},
                               .store = store,
                               .uploads = &server->uploads,
                               .readers = &server->readers,
                               .tickets = &server->tickets,
                               .tails = &server->tails};
    list_init(&server->api.stalled_transfers);
}

static bool serve(struct server *server, const struct store_options *options,
                  union address *address, struct error *error)
{
    struct store *store =
        network_listen(&server->network, address, error) ? store_open(options, error) : NULL;
    if (!store)
        return false;
    wire_store(server, store);
    store_start(store);
    uploads_check_pressure(&server->uploads);
    printf("listening on http://%s\n", address_format(address).whole);
    (void)fflush(stdout);

    uv_run(&server->loop, UV_RUN_DEFAULT); /* until no connection and no job is left */
    tickets_release(&server->tickets);
    return store_close(store, error);
}

static bool choose_address(const char *listen, union address *address, struct error *error)
{
    if (!address_resolve(listen, address, error))
        return FAIL_WITHIN(error, "--listen %.100s", listen);
    return address_is_loopback(address) ||
           FAIL(error, ERROR_BAD_REQUEST,
                "--listen %.100s: the server has no authentication, so it listens only on "
                "loopback; reach it from elsewhere through a tunnel such as ssh -L or adb reverse",
                listen);
}

bool server_run(const struct settings *settings, struct error *error)
{
    union address address;
    struct store_options options;
    if (!choose_address(settings->listen, &address, error) ||
        !settings_open_data(settings, &options, error))
        return false;
    tune_process();
    struct server *server = NEW(struct server);
    open_loop(server, settings);
    options.host = &server->host;
    const bool ok = serve(server, &options, &address, error);
    close_loop(server);
    free(server);
    settings_close_data(&options);
    return ok;
}
