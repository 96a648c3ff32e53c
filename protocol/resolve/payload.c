/* Every payload other than track events, descriptors and clocks. These pass through whole; all that
 * is decided here is where they belong. One that is not listed is placed by its packet's time. */
#include "protocol/base/limits.h"
#include "protocol/input/inflater.h"
#include "protocol/resolve/context.h"
#include "protocol/wire/encoder.h"

enum trait {
    METADATA = 1,   /* describes the trace, and goes at the start of every download */
    BUNDLE = 2,     /* has inner times, or is read in file order: see RECORD_BUNDLE */
    CARRIED = 4,    /* later data depends on it */
    DESCRIBES = 8,  /* the same, but only if it has a field 1, which is sent once */
    KEEPS_ID = 16,  /* its sequence id is visible in Perfetto */
    OWN_CLOCK = 32, /* Perfetto does not apply the default clock */
};

static const uint8_t traits_by_field[] = {
    [PACKET_FTRACE_EVENTS] = BUNDLE,
    [PACKET_PROCESS_TREE] = METADATA,
    [PACKET_CHROME_EVENTS] = METADATA | OWN_CLOCK,
    [33] = METADATA, /* trace_config */
    [PACKET_FTRACE_STATS] = METADATA,
    [35] = METADATA,                            /* trace_stats */
    [PACKET_HEAP_PROFILE] = CARRIED | KEEPS_ID, /* its values are cumulative */
    [PACKET_ANDROID_LOG] = BUNDLE,
    [PACKET_POWER_RAILS] = BUNDLE | DESCRIBES,
    [PACKET_SYSTEM_INFO] = METADATA,
    [47] = METADATA, /* packages_list */
    [48] = METADATA, /* chrome_benchmark_metadata */
    [PACKET_CHROME_METADATA] = METADATA | OWN_CLOCK,
    [PACKET_GPU_COUNTER_EVENT] = BUNDLE | DESCRIBES,
    [PACKET_STREAMING_PROFILE] = BUNDLE,
    [PACKET_HEAP_GRAPH] = KEEPS_ID,
    [61] = CARRIED,  /* module_symbols */
    [64] = CARRIED,  /* deobfuscation_mapping */
    [66] = KEEPS_ID, /* perf_sample */
    [67] = METADATA, /* cpu_info */
    [PACKET_SERVICE_EVENT] = METADATA | OWN_CLOCK,
    [PACKET_EXTENSION_DESCRIPTOR] = METADATA,
    [77] = BUNDLE | DESCRIBES, /* android_energy_estimation_breakdown */
    [78] = METADATA,           /* ui_state */
    [82] = METADATA,           /* translation_table */
    [PACKET_STATSD_ATOM] = BUNDLE,
    [89] = METADATA, /* trace_uuid */
    [PACKET_RANGE_OF_INTEREST] = METADATA,
    [91] = BUNDLE | DESCRIBES, /* entity_state_residency */
    [PACKET_NETWORK_BUNDLE] = BUNDLE,
    [PACKET_ETW_EVENTS] = BUNDLE,
    [97] = CARRIED,   /* shell_handler_mappings */
    [105] = METADATA, /* protolog_viewer_config */
    [PACKET_MODEM_EVENTS] = BUNDLE,
    [111] = METADATA,         /* pixel_modem_token_database */
    [115] = BUNDLE | CARRIED, /* kernel_wakelock_data: deltas */
    [PACKET_APP_WAKELOCKS] = BUNDLE,
    [119] = BUNDLE | CARRIED, /* cpu_per_uid_data: deltas */
    [122] = CARRIED,          /* generic_kernel_process_tree */
    [123] = METADATA,         /* user_list */
    [124] = METADATA,         /* trace_provenance */
    [PACKET_PROTOVMS] = METADATA,
    [126] = METADATA, /* trace_attributes */
    [128] = METADATA, /* gpu_info */
    [130] = METADATA, /* interrupt_info */
    [135] = KEEPS_ID, /* stack_sample */
};

static bool extensions_are_readable(struct bytes descriptor)
{
    const struct bytes plain = scan_find(descriptor, EXTENSION_SET).bytes;
    const struct bytes gzip = scan_find(descriptor, EXTENSION_SET_GZIP).bytes;
    if (plain.data || !gzip.data)
        return scan_is_well_formed(plain);
    struct buffer set = {0};
    struct error ignored;
    const size_t limit = MIN(MAX_PACKET_BYTES, gzip.size * MAX_BUNDLE_RATIO);
    const bool ok = inflate_whole(COMPRESSION_DEFLATE, gzip, limit, &set, &ignored) &&
                    set.size > 0 && scan_is_well_formed(buffer_bytes(&set));
    buffer_free(&set);
    return ok;
}

/* Perfetto refuses a whole file for one of these, and so it would a merge. */
static bool is_loadable(struct resolver *resolver, const struct field *payload)
{
    if (payload->number == PACKET_EXTENSION_DESCRIPTOR && !extensions_are_readable(payload->bytes))
        return reject(resolver, PROBLEM_UNLOADABLE, "an extension descriptor does not decode");
    struct bytes stats =
        payload->number == PACKET_FTRACE_STATS ? payload->bytes : (struct bytes){0};
    for (struct field status; scan_next(&stats, FTRACE_STATS_PARSE_ERRORS, &status);)
        if (status.value != FTRACE_STATUS_HARMLESS)
            return reject(resolver, PROBLEM_UNLOADABLE,
                          "the recorder could not parse some ftrace data, so events may be wrong");
    return true;
}

/* Returns false if nothing is left. The omitted event would let Perfetto stop sorting, which is
 * only safe in the order that the service wrote. */
static bool write_service_event(struct buffer *out, struct bytes event)
{
    static const uint32_t omitted[] = {SERVICE_READ_COMPLETED, 0};
    const size_t mark = encode_begin(out, PACKET_SERVICE_EVENT);
    encode_without(out, event, omitted);
    const bool has_content = out->size > mark;
    encode_end(out, mark);
    return has_content;
}

static bool write_body(struct resolver *resolver)
{
    const struct field *payload = &resolver->packet->payload;
    resolver->body.size = 0;
    if (payload->number != PACKET_SERVICE_EVENT)
        buffer_append(&resolver->body, payload->whole);
    else if (!write_service_event(&resolver->body, payload->bytes))
        return false;
    packet_append_others(resolver->packet, &resolver->body);
    return true;
}

static void resolve_metadata(struct resolver *resolver, unsigned traits)
{
    const struct packet *packet = resolver->packet;
    if (packet->has_sequence_id)
        encode_uint(&resolver->body, PACKET_SEQUENCE_ID, packet->sequence_id);
    const bool is_sorted = packet->payload.number == PACKET_PROCESS_TREE ||
                           packet->payload.number == PACKET_CHROME_EVENTS;
    if (is_sorted)
        saw_time(resolver, resolver->time);
    const struct notes notes = {
        .unstamped = !packet->has_timestamp && !is_sorted,
        .names_clock = traits & OWN_CLOCK,
    };
    struct record record =
        record_at(RECORD_METADATA, resolver->time, buffer_bytes(&resolver->body));
    emit(resolver, &record, &notes);
}

void resolve_payload(struct resolver *resolver)
{
    const struct packet *packet = resolver->packet;
    const uint32_t number = packet->payload.number;
    unsigned traits = number < COUNT_OF(traits_by_field) ? traits_by_field[number] : 0;
    if (!is_loadable(resolver, &packet->payload) || !write_body(resolver))
        return;
    resolver->state->has_patches |= number == PACKET_PROTOVMS;
    if (traits & METADATA) {
        resolve_metadata(resolver, traits);
        return;
    }
    if (resolver->state->has_patches && traits == 0)
        traits = KEEPS_ID;
    if (traits & KEEPS_ID)
        sequence_keep_id(resolver);

    struct record record = record_at(RECORD_PAYLOAD, resolver->time, buffer_bytes(&resolver->body));
    record.interval =
        packet->has_sequence_id ? sequence_interval(resolver) : resolver->sequence->interval;
    record.carried =
        traits & CARRIED || (traits & DESCRIBES && scan_find(packet->payload.bytes, 1).number != 0);
    struct notes notes = {.defaults = resolver->sequence->defaults};
    if (traits & BUNDLE) {
        resolve_bundle(resolver, &record, &notes);
    } else if (record.time < 0) {
        reject(resolver, PROBLEM_BAD_TIME, "a packet's time is before the trace clock's zero");
    } else {
        saw_time(resolver, record.time);
        if (packet->has_timestamp && record.time > 0)
            facts_add_event(resolver->facts, record.time, record.time);
        emit(resolver, &record, &notes);
    }
}
