#include "server/upload/report.h"

#include "server/describe.h"
#include "server/log.h"

#include <inttypes.h>

static enum upload_result result_of(const StoredTrace *trace)
{
    return !trace ? RESULT_REFUSED : trace->cut_off[0] ? RESULT_PARTIAL : RESULT_COMPLETE;
}

void report_refusal(enum way_in way, const struct peer *peer, const struct error *cause)
{
    metrics.uploads[way][RESULT_REFUSED]++;
    metrics_count_error(cause);
    log_fields(LOG_WARNING,
               json_pack("{ss ss ss}", "event", "upload", "peer", peer->text.whole, "error",
                         error_code_name(cause->code)),
               "%s: no upload began: %s", peer->text.whole, cause->message);
}

void report_outcome(enum way_in way, const struct address_text *peer, const struct feeder *feeder)
{
    const struct upload_outcome *outcome = &feeder->outcome;
    const StoredTrace *trace = outcome->trace;
    const char *source = feeder->request.source;
    json_t *fields = json_pack("{ss ss so* so*}", "event", "upload", "peer", peer->whole, "source",
                               log_text(source), "token_id", log_text(feeder->request.owner));
    metrics.uploads[way][result_of(trace)]++;
    if (outcome->error.code != ERROR_NONE) {
        metrics_count_error(&outcome->error);
        json_object_set_new(fields, "error", json_string(error_code_name(outcome->error.code)));
    }
    if (!trace) {
        log_fields(LOG_WARNING, fields, "%s: upload from \"%.200s\" left no trace: %s", peer->whole,
                   source, outcome->error.message);
        return;
    }
    const struct trace_id_text id = trace_id_format(trace_id_of(trace->id));
    json_object_update_new(fields, json_pack("{ss ss sI sI}", "trace", id.text, "state",
                                             trace_state_name(trace->state), "packets",
                                             (json_int_t)trace->facts->packets, "bytes",
                                             (json_int_t)trace->bytes_received));
    log_fields(trace->cut_off[0] ? LOG_WARNING : LOG_INFO, fields,
               "%s: upload from \"%.200s\" is trace %s: %s, %" PRIu64 " packets, %" PRIu64
               " bytes%s%s",
               peer->whole, source, id.text, trace_state_name(trace->state), trace->facts->packets,
               trace->bytes_received, trace->cut_off[0] ? ": " : "", trace->cut_off);
}
