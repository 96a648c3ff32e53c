#include "storage/tail/selecting.h"

#include <fnmatch.h>

struct selection selection_copy(const struct selection *selection)
{
    struct selection copy = {.states = selection->states,
                             .has_since = selection->has_since,
                             .has_until = selection->has_until,
                             .since_ns = selection->since_ns,
                             .until_ns = selection->until_ns};
    if (selection->only_sources)
        copy.only_sources = string_copy(bytes_of(selection->only_sources));
    ARRAY_EACH (id, selection->ids)
        ARRAY_PUSH(copy.ids, *id);
    ARRAY_EACH (source, selection->sources)
        ARRAY_PUSH(copy.sources, string_copy(bytes_of(*source)));
    ARRAY_EACH (label, selection->labels)
        ARRAY_PUSH(copy.labels, (struct label){string_copy(bytes_of(label->key)),
                                               string_copy(bytes_of(label->value))});
    return copy;
}

void selection_free_copy(struct selection *copy)
{
    ARRAY_EACH (source, copy->sources)
        free((char *)*source);
    ARRAY_EACH (label, copy->labels) {
        free((char *)label->key);
        free((char *)label->value);
    }
    free((char *)copy->only_sources);
    ARRAY_FREE(copy->ids);
    ARRAY_FREE(copy->sources);
    ARRAY_FREE(copy->labels);
}

static bool label_is(const struct label *label, const char *key, const char *value)
{
    return strcmp(label->key, key) == 0 && strcmp(label->value, value) == 0;
}

static const char *only_sources_of(const struct selection *selection)
{
    return selection->only_sources ? selection->only_sources : "*";
}

bool selections_equal(const struct selection *a, const struct selection *b)
{
    bool same = a->ids.count == b->ids.count && a->sources.count == b->sources.count &&
                a->labels.count == b->labels.count && a->states == b->states &&
                a->has_since == b->has_since && a->since_ns == b->since_ns &&
                a->has_until == b->has_until && a->until_ns == b->until_ns &&
                strcmp(only_sources_of(a), only_sources_of(b)) == 0;
    for (size_t i = 0; same && i < a->ids.count; i++)
        same = bytes_equal(trace_id_bytes(&a->ids.items[i]), trace_id_bytes(&b->ids.items[i]));
    for (size_t i = 0; same && i < a->sources.count; i++)
        same = strcmp(a->sources.items[i], b->sources.items[i]) == 0;
    for (size_t i = 0; same && i < a->labels.count; i++)
        same = label_is(&a->labels.items[i], b->labels.items[i].key, b->labels.items[i].value);
    return same;
}

static bool allows_value_of(const struct selection *selection, const TraceSettings *settings,
                            const char *key)
{
    for (size_t i = 0; i < settings->n_labels; i++)
        if (strcmp(settings->labels[i]->key, key) == 0)
            ARRAY_EACH (label, selection->labels)
                if (label_is(label, key, settings->labels[i]->value))
                    return true;
    return false;
}

bool selection_names(const struct selection *selection, const StoredTrace *trace)
{
    bool has_id = selection->ids.count == 0;
    bool has_source = selection->sources.count == 0;
    ARRAY_EACH (id, selection->ids)
        has_id = has_id || bytes_equal(trace_id_bytes(id), message_bytes(trace->id));
    ARRAY_EACH (glob, selection->sources)
        has_source = has_source || fnmatch(*glob, trace->source, FNM_NOESCAPE) == 0;
    ARRAY_EACH (label, selection->labels)
        if (!allows_value_of(selection, trace->settings, label->key))
            return false;
    return has_id && has_source &&
           fnmatch(only_sources_of(selection), trace->source, FNM_NOESCAPE) == 0 &&
           (selection->states == 0 || selection->states & 1U << TRACE_STATE__TRACE_OPEN);
}

bool selection_overlaps(const struct selection *selection, const TraceFacts *facts,
                        int64_t wall_offset_ns)
{
    return (!selection->has_since ||
            saturating_add(facts->end_ns, wall_offset_ns) >= selection->since_ns) &&
           (!selection->has_until ||
            saturating_add(facts->start_ns, wall_offset_ns) < selection->until_ns);
}
