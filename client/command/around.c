#include "client/command/around.h"

#include "client/command/description.h"
#include "client/command/find_reply.h"

#include <inttypes.h>
#include <stdio.h>

static bool flag_is(const struct arguments *arguments, const char *name, const char *value)
{
    const char *given = flag_value(arguments, name);
    return given && strcmp(given, value) == 0;
}

/* When the hit begins in a merge: in wall time, or if starts are aligned, after the start. */
static bool time_in_merge(struct api *api, const struct arguments *arguments,
                          const struct token *hit, int64_t *time, struct error *error)
{
    char *id = string_copy(member_text(hit, "trace"));
    json_t *trace = api_call_trace(api, "GET", id, NULL, error);
    free(id);
    if (!trace)
        return false;
    const json_t *clock = json_object_get(trace, "clock_error");
    const bool is_aligned = flag_is(arguments, "align", "start");
    int64_t less = 0;
    if (is_aligned)
        ns_at(trace, "start_ns", &less);
    else if (flag_is(arguments, "clock", "device") &&
             json_is_true(json_object_get(clock, "applied")))
        ns_at(clock, "error_ns", &less);
    *time = saturating_sub(member_number(hit, is_aligned ? "ts" : "wall_ns"), less);
    json_decref(trace);
    return true;
}

bool around_find(struct around *around, struct api *api, const struct arguments *arguments,
                 bool is_merge, int64_t pad_ns, struct error *error)
{
    const char *name = flag_value(arguments, "around");
    struct buffer target = {0};
    buffer_append(&target, BYTES("/v1/find?limit=1"));
    target_add(&target, "name", name);
    for (size_t i = 0; i < arguments->operand_count; i++)
        target_add(&target, "id", arguments->operands[i]);
    ARRAY_EACH (flag, arguments->flags)
        if (flag->group == &selector_flags)
            target_add(&target, flag->name, flag->value);

    struct find_reply reply = {0};
    bool ok = find_ask(&reply, api, &target, error) &&
              (reply.results->span > 1 ||
               FAIL(error, ERROR_NOT_FOUND, "no finished slice or trigger is named '%s'", name));
    const struct token *hit = ok ? reply.results + 1 : NULL;
    int64_t time = member_number(hit, "ts");
    ok = ok && (!is_merge || time_in_merge(api, arguments, hit, &time, error));
    const int64_t from = saturating_sub(time, pad_ns);
    const int64_t last = saturating_add(saturating_add(time, member_number(hit, "dur")), pad_ns);
    const char *unit = flag_is(arguments, "align", "start") ? "ns" : "";
    snprintf(around->from, sizeof around->from, "%" PRId64 "%s", unit[0] ? MAX(from, 0) : from,
             unit);
    snprintf(around->to, sizeof around->to, "%" PRId64 "%s", saturating_add(last, 1), unit);
    find_reply_free(&reply);
    buffer_free(&target);
    return ok;
}
