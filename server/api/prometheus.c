/* /metrics, in Prometheus's text format. Every label's values come from a fixed set, never from a
 * device. docs/deployment.md lists the series. */
#include "protocol/resolve/tally.h"
#include "server/api/call.h"
#include "server/metrics.h"
#include "server/net/certificate.h"
#include "storage/usage.h"

#include <inttypes.h>

#define PREFIX "tracewell_"

struct scrape {
    struct job job;
    struct call *call;
    struct store_usage usage;
    size_t resident_bytes;
    struct buffer text;
    const char *name; /* of the family being written */
};

static const char *const way_names[WAY_COUNT] = {"protocol", "http", "bare"};

static void family(struct scrape *scrape, const char *name, const char *help)
{
    const char *type = strstr(name, "_total")     ? "counter"
                       : strstr(name, "_latency") ? "histogram"
                                                  : "gauge";
    buffer_printf(&scrape->text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help,
                  name, type);
    scrape->name = name;
}

static void sample(struct scrape *scrape, const char *label, const char *value, uint64_t number)
{
    buffer_printf(&scrape->text, PREFIX "%s{%s=\"%s\"} %" PRIu64 "\n", scrape->name, label, value,
                  number);
}

static void single(struct scrape *scrape, const char *name, uint64_t number, const char *help)
{
    family(scrape, name, help);
    buffer_printf(&scrape->text, PREFIX "%s %" PRIu64 "\n", name, number);
}

static void write_traffic(struct scrape *scrape)
{
    static const char *const results[RESULT_COUNT] = {"complete", "partial", "refused"};
    single(scrape, "received_bytes_total", metrics.received_bytes, "Bytes read from sockets.");
    single(scrape, "sent_bytes_total", metrics.sent_bytes, "Bytes written to sockets.");
    family(scrape, "upload_bytes_total", "Bytes of uploads, as sent.");
    for (size_t way = 0; way < WAY_COUNT; way++)
        sample(scrape, "way", way_names[way], metrics.upload_bytes[way]);
    family(scrape, "uploads_total", "Uploads that have ended.");
    for (size_t way = 0; way < WAY_COUNT; way++)
        for (size_t result = 0; result < RESULT_COUNT; result++)
            buffer_printf(&scrape->text, PREFIX "%s{way=\"%s\",result=\"%s\"} %" PRIu64 "\n",
                          scrape->name, way_names[way], results[result],
                          metrics.uploads[way][result]);
    family(scrape, "http_responses_total", "HTTP responses by status.");
    for (int status = 0; status <= MAX_HTTP_STATUS; status++)
        if (metrics.responses[status] > 0)
            buffer_printf(&scrape->text, PREFIX "%s{status=\"%d\"} %" PRIu64 "\n", scrape->name,
                          status, metrics.responses[status]);
}

static void write_latency(struct scrape *scrape)
{
    const struct latencies *latencies = &metrics.acknowledgements;
    family(scrape, "ack_latency_seconds", "From reading an upload's bytes to their being durable.");
    uint64_t count = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        count += latencies->counts[i];
        buffer_printf(&scrape->text, PREFIX "%s_bucket{le=\"%g\"} %" PRIu64 "\n", scrape->name,
                      (double)latency_bounds_ms[i] / 1000, count);
    }
    count += latencies->counts[LATENCY_BUCKETS];
    buffer_printf(&scrape->text, PREFIX "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", scrape->name,
                  count);
    buffer_printf(&scrape->text, PREFIX "%s_sum %.6f\n" PREFIX "%s_count %" PRIu64 "\n",
                  scrape->name, (double)latencies->total_ns / NS_PER_S, scrape->name, count);
}

static void write_load(struct scrape *scrape, const struct uploads *uploads)
{
    const struct network *network = uploads->network;
    uint64_t tails = 0;
    LIST_EACH (link, scrape->call->api->tails)
        tails++;
    single(scrape, "connections", network->connection_count, "Open connections.");
    single(scrape, "open_uploads", metrics.open_uploads, "Uploads under way.");
    single(scrape, "open_tails", tails, "Live tails.");
    family(scrape, "backlog_bytes", "Input that has been read and is not yet durable.");
    sample(scrape, "stage", "queue", uploads->queued_bytes);
    sample(scrape, "stage", "journal", scrape->usage.unsynced_bytes);
    family(scrape, "uploads_paused", "1 while the store takes no input, by cause.");
    sample(scrape, "cause", "memory", uploads->pressure == PRESSURE_MEMORY);
    sample(scrape, "cause", "disk", uploads->pressure == PRESSURE_DISK);
    sample(scrape, "cause", "fault", uploads->pressure == PRESSURE_FAULT);
}

static void write_resources(struct scrape *scrape, const struct api *api)
{
    const struct network *network = api->uploads->network;
    const struct store_usage *usage = &scrape->usage;
    single(scrape, "memory_budget_bytes", (uint64_t)api->gate->settings->memory_bytes,
           "The memory setting.");
    single(scrape, "resident_memory_bytes", scrape->resident_bytes, "Memory in use.");
    family(scrape, "memory_bytes", "Memory that counts against the budget.");
    sample(scrape, "use", "buffers", usage->unsaved_bytes);
    sample(scrape, "use", "parsers", usage->state_bytes);
    sample(scrape, "use", "reads", usage->read_bytes);
    sample(scrape, "use", "unfinished_input",
           network->holding.bytes + network->holding_strangers.bytes);
    family(scrape, "disk_bytes", "Size of the stored files.");
    sample(scrape, "use", "journal", usage->journal_bytes);
    sample(scrape, "use", "packs", usage->pack_bytes);
    single(scrape, "disk_free_bytes", usage->free_bytes, "Room on the data directory's disk.");
    single(scrape, "store_failing", usage->is_failing, "1 while syncs or checkpoints fail.");
    if (network->certificate)
        single(scrape, "certificate_expiry_timestamp_seconds",
               (uint64_t)certificate_expiry_s(network->certificate),
               "When the TLS certificate expires.");
}

static void write_bucket(struct scrape *scrape)
{
    static const char *const verbs[S3_VERB_COUNT] = {"put", "get", "list", "delete"};
    const struct store_usage *usage = &scrape->usage;
    single(scrape, "bucket_failing", store_is_cut_off(scrape->call->api->store),
           "1 while the node cannot use its bucket.");
    single(scrape, "bucket_backlog_bytes", usage->unshared_bytes,
           "Packs that are not in the bucket yet.");
    single(scrape, "bucket_cache_bytes", usage->cache_bytes, "Local copies from the bucket.");
    family(scrape, "bucket_requests_total", "Requests to the object store.");
    for (size_t verb = 0; verb < S3_VERB_COUNT; verb++)
        sample(scrape, "verb", verbs[verb], usage->bucket.requests[verb]);
    single(scrape, "bucket_failures_total", usage->bucket.failures, "Those of them that failed.");
    family(scrape, "bucket_bytes_total", "Bytes of objects.");
    sample(scrape, "verb", verbs[S3_PUT], usage->bucket.sent_bytes);
    sample(scrape, "verb", verbs[S3_GET], usage->bucket.fetched_bytes);
}

static void write_faults(struct scrape *scrape)
{
    family(scrape, "errors_total", "Uploads and requests that failed, by error code.");
    for (int code = ERROR_NONE + 1; code < ERROR_CODE_COUNT; code++)
        sample(scrape, "code", error_code_name(code), metrics.errors[code]);
    family(scrape, "limit_hits_total", "Times that each limit was reached.");
    for (enum limit limit = LIMIT_NONE + 1; limit < LIMIT_COUNT; limit++)
        sample(scrape, "limit", limit_name(limit), limit_hit_count(limit));
    family(scrape, "problems_total", "Problems found in traces.");
    for (size_t kind = 0; kind < PROBLEM_KIND_COUNT; kind++)
        sample(scrape, "kind", problem_tallies[kind].name, problem_tallies[kind].count);
}

static void measure(struct job *job)
{
    struct scrape *scrape = CONTAINER_OF(job, struct scrape, job);
    scrape->usage = store_usage(scrape->call->api->store);
    uv_resident_set_memory(&scrape->resident_bytes);
}

static void reply(struct job *job)
{
    struct scrape *scrape = CONTAINER_OF(job, struct scrape, job);
    struct call *call = scrape->call;
    family(scrape, "build_info", "The server's version.");
    sample(scrape, "version", TRACEWELL_VERSION, 1);
    write_traffic(scrape);
    write_latency(scrape);
    write_load(scrape, call->api->uploads);
    write_resources(scrape, call->api);
    if (scrape->usage.is_node)
        write_bucket(scrape);
    write_faults(scrape);
    response_send(call->request, HTTP_STATUS_OK, "text/plain; version=0.0.4; charset=utf-8",
                  buffer_bytes(&scrape->text));
    call_free(call);
    buffer_free(&scrape->text);
    free(scrape);
}

void handle_metrics(struct call *call)
{
    struct scrape *scrape = NEW(struct scrape);
    *scrape = (struct scrape){.job = {.run = measure, .done = reply}, .call = call};
    pool_submit(call->api->readers, &scrape->job);
}
