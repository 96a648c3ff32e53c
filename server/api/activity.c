/* The numbers behind the web page's chart. */
#include "storage/read/activity.h"

#include "server/api/call.h"
#include "server/describe.h"

/* Rounds the running sum, so that any run of buckets adds up to within one of its true sum. */
static json_t *describe_buckets(const double *amounts, size_t count)
{
    json_t *buckets = json_array();
    double sum = 0.5;
    for (size_t i = 0; i < count; i++) {
        const json_int_t before = (json_int_t)sum;
        sum = MIN(sum + amounts[i], 0x1p62);
        json_array_append_new(buckets, json_integer((json_int_t)sum - before));
    }
    return buckets;
}

static json_t *describe_activity(const struct activity *activity)
{
    const size_t count = activity->bucket_count;
    json_t *processes = json_array();
    ARRAY_EACH (process, activity->processes)
        json_array_append_new(processes, json_pack("{sI so sI so}", "pid", (json_int_t)process->pid,
                                                   "name", json_text(process->name), "machine",
                                                   (json_int_t)process->machine, "events",
                                                   describe_buckets(process->events, count)));
    return json_pack("{so so sb so so so}", "from_ns", json_ns(activity->from_ns), "to_ns",
                     json_ns(activity->to_ns), "exact", activity->is_exact, "bytes",
                     describe_buckets(activity->bytes, count), "processes", processes, "others",
                     describe_buckets(activity->others, count));
}

static bool measure(struct call *call, json_t **reply, struct error *error)
{
    struct activity activity;
    const bool ok = activity_read(&activity, call->api->store, call->id, &call->query.download,
                                  call->query.buckets, error);
    if (ok)
        *reply = describe_activity(&activity);
    activity_free(&activity);
    return ok;
}

void handle_activity(struct call *call)
{
    call_run(call, measure);
}
