#include "server/upload/feeder.h"

#include "server/describe.h"
#include "server/net/connection.h"

#define TURN_NS (2 * NS_PER_MS)

void feeder_init(struct feeder *feeder, struct store *store, const struct ingest_request *request,
                 feeder_offer *offer)
{
    struct label *labels = memory_zeroed(request->label_count, sizeof *labels);
    for (size_t i = 0; i < request->label_count; i++)
        labels[i] = (struct label){string_copy(bytes_of(request->labels[i].key)),
                                   string_copy(bytes_of(request->labels[i].value))};
    *feeder = (struct feeder){
        .store = store,
        .offer = offer,
        .request = {.source = string_copy(bytes_of(request->source)),
                    .labels = labels,
                    .label_count = request->label_count,
                    .key = {(uint8_t *)string_copy(request->key), request->key.size},
                    .least_offset = request->least_offset,
                    .owner = request->owner,
                    .may_resume_any = request->may_resume_any},
    };
}

/* The store has its own by now, and an upload may last for weeks. */
static void free_labels(struct ingest_request *request)
{
    for (size_t i = 0; i < request->label_count; i++) {
        free((char *)request->labels[i].key);
        free((char *)request->labels[i].value);
    }
    free((struct label *)request->labels);
    request->labels = NULL;
    request->label_count = 0;
}

void feeder_free(struct feeder *feeder)
{
    free((char *)feeder->request.source);
    free((uint8_t *)feeder->request.key.data);
    MESSAGE_FREE(feeder->outcome.trace);
    buffer_free(&feeder->outcome.json);
}

static void write_outcome(struct feeder *feeder)
{
    struct upload_outcome *outcome = &feeder->outcome;
    const struct error cause = outcome->error;
    if (cause.code != ERROR_NONE && outcome->trace)
        error_set(&outcome->error, cause.code, "%.310s; what came before is kept as trace %s",
                  cause.message, trace_id_format(trace_id_of(outcome->trace->id)).text);
    json_append_line(&outcome->json, cause.code == ERROR_NONE
                                         ? describe_trace(outcome->trace)
                                         : describe_error(&outcome->error, outcome->trace));
    feeder->has_work = false;
    feeder->has_ended = true;
}

static void end(struct feeder *feeder, const struct error *cause)
{
    struct upload_outcome *outcome = &feeder->outcome;
    struct error error = {0};
    outcome->trace = ingest_end(feeder->ingest, cause, &outcome->ticket, &error);
    feeder->ingest = NULL;
    outcome->was_dropped = cause == &connection_lost;
    if (!outcome->trace)
        outcome->error = error;
    else if (cause && !outcome->was_dropped)
        outcome->error = *cause;
    write_outcome(feeder);
}

static void begin(struct feeder *feeder)
{
    feeder->ingest =
        ingest_begin(feeder->store, &feeder->request, &feeder->status, &feeder->outcome.error);
    feeder->has_begun = feeder->ingest != NULL;
    free_labels(&feeder->request);
    if (!feeder->has_begun)
        write_outcome(feeder);
}

static bool step(struct feeder *feeder, bool *is_finished, struct error *error)
{
    if (ingest_has_input(feeder->ingest))
        return ingest_feed(feeder->ingest, error);
    if (feeder->offer)
        return feeder->offer(feeder->ingest, &feeder->input, is_finished, error);
    ingest_offer(feeder->ingest, bytes_take(&feeder->input, SIZE_MAX));
    return true;
}

static void feed(struct feeder *feeder)
{
    const uint64_t deadline = uv_hrtime() + TURN_NS;
    struct error error;
    bool is_finished = false;
    while (feeder->has_work && store_pressure(feeder->store) == PRESSURE_NONE &&
           uv_hrtime() < deadline) {
        const bool ok = step(feeder, &is_finished, &error);
        if (!ok || is_finished) {
            end(feeder, ok ? NULL : &error);
            return;
        }
        feeder->has_work = feeder->input.size > 0 || ingest_has_input(feeder->ingest);
    }
    feeder->status = *ingest_status(feeder->ingest);
    if (feeder->is_last && !feeder->has_work)
        end(feeder, feeder->cause);
}

bool feeder_take_turn(struct feeder *feeder)
{
    if (!feeder->has_begun) {
        begin(feeder);
        return false;
    }
    if (feeder->is_abandoned)
        end(feeder, &server_stopping);
    else
        feed(feeder);
    return feeder->has_work && store_pressure(feeder->store) == PRESSURE_NONE;
}
