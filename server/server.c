#include "server/server.h"

#include "server/log.h"
#include "server/loop/clock.h"
#include "server/net/certificate.h"
#include "server/reception.h"

#include <jansson.h>
#include <malloc.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#define STORE_DESCRIPTORS 256                /* that connections may not use up */
#define MEMORY_PER_FAST_TRANSFER (512 * MIB) /* of which its chunks take a thirtieth */
#define LEAST_UPLOAD_WORKERS 2U
#define LEAST_READERS 4U /* they also wait for the disk */

static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};

struct server {
    const struct settings *settings;
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(signal_numbers)];
    uv_async_t store_progressed;
    struct store_host host;
    struct tickets tickets;
    struct pool upload_workers;
    struct pool readers;
    struct uploads uploads;
    struct list tails;
    struct gate gate;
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

/* Leaves the one in use if it fails. */
static bool load_certificate(struct server *server, struct error *error)
{
    const struct settings *settings = server->settings;
    if (!settings->tls_cert)
        return !settings->tls_key || FAIL(error, ERROR_BAD_REQUEST, "tls-key needs tls-cert");
    SSL_CTX *certificate = certificate_load(settings->tls_cert, settings->tls_key, error);
    if (!certificate)
        return false;
    SSL_CTX_free(server->network.certificate);
    server->network.certificate = certificate;
    if (certificate_expiry_s(certificate) < realtime_ns() / NS_PER_S)
        log_line(LOG_ERROR, "the TLS certificate in %s has expired", settings->tls_cert);
    return true;
}

static void reload(struct server *server)
{
    struct error error;
    if (!load_certificate(server, &error))
        log_line(LOG_ERROR, "%s; the one before stays in use", error.message);
    else if (server->network.certificate)
        log_line(LOG_INFO, "reloaded the TLS certificate");
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = CONTAINER_OF(handle->loop, struct server, loop);
    if (number == SIGHUP) {
        reload(server);
        return;
    }
    sd_notify(false, "STOPPING=1");
    log_line(LOG_INFO, "stopping on %s", number == SIGINT ? "SIGINT" : "SIGTERM");
    gate_stop(&server->gate);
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
static void open_loop(struct server *server)
{
    const struct settings *settings = server->settings;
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
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) {
        uv_signal_init(&server->loop, &server->signals[i]);
        uv_signal_start(&server->signals[i], on_signal, signal_numbers[i]);
        uv_unref((uv_handle_t *)&server->signals[i]);
    }
    network_init(&server->network, &server->loop);
    uv_timer_init(&server->loop, &server->uploads.throttle_timer);
    pool_init(&server->upload_workers, &server->loop,
              MAX(uv_available_parallelism(), LEAST_UPLOAD_WORKERS));
    pool_init(&server->readers, &server->loop, MAX(uv_available_parallelism(), LEAST_READERS));
}

static void close_loop(struct server *server)
{
    pool_close(&server->upload_workers);
    pool_close(&server->readers);
    network_close(&server->network);
    SSL_CTX_free(server->network.certificate);
    uv_close((uv_handle_t *)&server->uploads.throttle_timer, NULL);
    uv_close((uv_handle_t *)&server->store_progressed, NULL);
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++)
        uv_close((uv_handle_t *)&server->signals[i], NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
}

static void wire_store(struct server *server, struct store *store, size_t memory_bytes)
{
    server->tickets = (struct tickets){.store = store, .wake = &server->store_progressed};
    list_init(&server->tickets.waits);
    server->uploads.store = store;
    server->uploads.pool = &server->upload_workers;
    server->uploads.tickets = &server->tickets;
    server->uploads.network = &server->network;
    server->uploads.gate = &server->gate;
    list_init(&server->uploads.blocked);
    list_init(&server->uploads.throttled);
    list_init(&server->tails);
    server->api = (struct api){.handler = {api_handle},
                               .gate = &server->gate,
                               .store = store,
                               .uploads = &server->uploads,
                               .readers = &server->readers,
                               .tickets = &server->tickets,
                               .tails = &server->tails,
                               .fast_places = memory_bytes / MEMORY_PER_FAST_TRANSFER};
    list_init(&server->api.stalled_transfers);
}

static bool check_exposure(const struct server *server, const union address *address,
                           struct error *error)
{
    const struct settings *settings = server->settings;
    if (address_is_loopback(address))
        return true;
    if (!gate_is_locked(&server->gate))
        return FAIL(error, ERROR_BAD_REQUEST,
                    "listen %.100s: with no token the server listens only on loopback; make one "
                    "with `tracewelld token create`",
                    settings->listen);
    return settings->tls_cert || settings->allows_plaintext ||
           FAIL(error, ERROR_BAD_REQUEST,
                "listen %.100s: beyond loopback the server needs TLS: set tls-cert and tls-key, or "
                "allow-plaintext if a proxy or a private network protects the traffic",
                settings->listen);
}

static bool listen_safely(struct server *server, union address *address, struct error *error)
{
    if (!address_resolve(server->settings->listen, address, error))
        return FAIL_WITHIN(error, "listen %.100s", server->settings->listen);
    return check_exposure(server, address, error) && load_certificate(server, error) &&
           network_listen(&server->network, address, error);
}

static bool serve(struct server *server, const struct store_options *options, struct error *error)
{
    union address address;
    struct store *store =
        listen_safely(server, &address, error) ? store_open(options, error) : NULL;
    if (!store)
        return false;
    wire_store(server, store, options->memory_bytes);
    store_start(store);
    uploads_check_pressure(&server->uploads);
    const bool takes_plaintext =
        address_is_loopback(&address) || server->settings->allows_plaintext;
    printf("listening on %s://%s\n", takes_plaintext ? "http" : "https",
           address_format(&address).whole);
    (void)fflush(stdout);
    sd_notify(false, "READY=1");

    uv_run(&server->loop, UV_RUN_DEFAULT); /* until no connection and no job is left */
    tickets_release(&server->tickets);
    return store_close(store, error);
}

bool server_run(const struct settings *settings, struct error *error)
{
    struct store_options options;
    log_configure((enum log_format)settings->log_format, (enum log_severity)settings->log_level);
    if (!settings_open_data(settings, &options, error))
        return false;
    tune_process();
    struct server *server = NEW(struct server);
    server->settings = server->gate.settings = settings;
    server->gate.watch.s3 = options.node.s3;
    server->gate.network = &server->network;
    open_loop(server);
    options.host = &server->host;
    struct disk *tokens = settings_open_tokens(settings, error);
    const bool ok = tokens && gate_open(&server->gate, &server->loop, tokens, error) &&
                    serve(server, &options, error);
    if (tokens)
        gate_close(&server->gate);
    close_loop(server);
    free(server);
    settings_close_data(&options);
    return ok;
}
