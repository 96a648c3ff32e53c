#include "protocol/output/channels.h"

#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

#include <xxhash.h>

#define INTERNED_BYTES_PER_PACKET (256 * KIB)

struct channel {
    uint32_t id;
    uint32_t users;
    struct map_key sequence;
    bool has_thread; /* a clear does not make Perfetto forget it */
    int64_t pid;
    int64_t tid;
    uint64_t defaults_hash; /* 0 for none */
    MAP(uint64_t) sent;     /* hashes by table and iid, if its intervals keep their id */
};

struct binding {
    uint32_t channel;
    uint32_t version; /* of the interval, when it was last sent */
    size_t interned_bytes;
};

struct sequence_channels {
    uint32_t own;         /* the channel with the original id, plus one */
    ARRAY(uint32_t) idle; /* of the others */
};

static bool take_id(struct channels *channels, uint32_t machine, uint32_t id)
{
    bool *is_taken = MAP_AT(channels->taken_ids, KEY(machine, id));
    const bool was_free = !*is_taken;
    *is_taken = true;
    return was_free;
}

uint32_t channels_fresh_id(struct channels *channels, uint32_t machine)
{
    while (channels->next_fresh_id == 0 || !take_id(channels, machine, channels->next_fresh_id))
        channels->next_fresh_id++;
    return channels->next_fresh_id++;
}

static uint32_t add_channel(struct channels *channels, struct map_key sequence, uint32_t id)
{
    ARRAY_PUSH(channels->all, (struct channel){.id = id, .sequence = sequence});
    return (uint32_t)channels->all.count - 1;
}

static struct map_key entry_key(const struct field *entry)
{
    struct bytes fields = entry->bytes;
    struct field iid = {0};
    scan_next(&fields, INTERNED_IID, &iid);
    return KEY(entry->number, iid.value);
}

static uint64_t hash_of(struct bytes bytes)
{
    return bytes.size > 0 ? XXH3_64bits(bytes.data, bytes.size) : 0;
}

/* Perfetto makes a profiler session of each sequence id, so overlapping intervals of a profiler
 * share their channel. They can, unless they give one iid two meanings. */
static bool can_join(const struct channel *channel, const struct interval *interval)
{
    struct bytes rest = buffer_bytes(&interval->interned);
    for (struct field entry; scan_field(&rest, &entry);) {
        const uint64_t *sent = MAP_FIND(channel->sent, entry_key(&entry));
        if (sent && *sent != hash_of(entry.bytes))
            return false;
    }
    return MAP_COUNT(channel->sent) > 0;
}

static bool suits(const struct channel *channel, const struct interval *interval)
{
    if (channel->has_thread && !interval->header.has_thread)
        return false;
    return channel->users == 0 || (interval->header.keeps_id && can_join(channel, interval));
}

static uint32_t choose_channel(struct channels *channels, uint32_t machine,
                               const struct interval *interval)
{
    const uint32_t id = interval->header.sequence_id;
    const struct map_key key = KEY(machine, id);
    struct sequence_channels *sequence = MAP_AT(channels->sequences, key);
    if (sequence->own == 0 && take_id(channels, machine, id))
        sequence->own = add_channel(channels, key, id) + 1;
    if (sequence->own != 0 && suits(&channels->all.items[sequence->own - 1], interval))
        return sequence->own - 1;
    if (sequence->idle.count > 0 &&
        suits(&channels->all.items[ARRAY_LAST(sequence->idle)], interval))
        return sequence->idle.items[--sequence->idle.count];
    return add_channel(channels, key, channels_fresh_id(channels, machine));
}

static void send(struct channels *channels, const struct channel *channel,
                 struct channel_port *port, const int64_t *time)
{
    encode_uint(&channels->fields, PACKET_SEQUENCE_ID, channel->id);
    port->send(port, buffer_bytes(&channels->fields), time);
    channels->fields.size = 0;
}

static bool needs_sending(struct channel *channel, const struct interval *interval,
                          const struct field *entry)
{
    if (!interval->header.keeps_id)
        return true;
    uint64_t *sent = MAP_AT(channel->sent, entry_key(entry));
    const bool is_new = *sent == 0;
    *sent = hash_of(entry->bytes);
    return is_new;
}

/* The first packet also carries whatever is in `fields` already. */
static void send_interned(struct channels *channels, struct channel *channel,
                          const struct interval *interval, size_t from, struct channel_port *port)
{
    struct buffer *fields = &channels->fields;
    struct bytes rest = buffer_bytes(&interval->interned);
    bytes_take(&rest, from);
    while (rest.size > 0) {
        const size_t mark = encode_begin(fields, PACKET_INTERNED_DATA);
        for (struct field entry;
             fields->size < INTERNED_BYTES_PER_PACKET && scan_field(&rest, &entry);)
            if (needs_sending(channel, interval, &entry))
                buffer_append(fields, entry.whole);
        encode_end(fields, mark);
        send(channels, channel, port, NULL);
    }
    if (fields->size > 0)
        send(channels, channel, port, NULL);
}

/* The old kind of descriptor, which names no track and so cannot conflict with one. At the time of
 * the original it tells Perfetto nothing but whose sequence this is. */
static void send_thread(struct channels *channels, struct channel *channel,
                        const struct interval_header *header, int64_t reference_us,
                        struct channel_port *port)
{
    const size_t mark = encode_begin(&channels->fields, PACKET_THREAD_DESCRIPTOR);
    encode_int(&channels->fields, THREAD_PID, header->pid);
    encode_int(&channels->fields, THREAD_TID, header->tid);
    if (reference_us != 0)
        encode_int(&channels->fields, THREAD_REFERENCE_TIME_US, reference_us);
    encode_end(&channels->fields, mark);
    send(channels, channel, port, &header->thread_time);
    channel->has_thread = true;
    channel->pid = header->pid;
    channel->tid = header->tid;
}

static struct binding *bind(struct channels *channels, uint32_t machine,
                            const struct interval *interval)
{
    struct binding *binding = MAP_AT(channels->bindings, KEY(0, interval->id));
    binding->channel = choose_channel(channels, machine, interval);
    binding->version = interval->version - 1;
    struct channel *channel = &channels->all.items[binding->channel];
    if (channel->users++ > 0)
        return binding;
    encode_uint(&channels->fields, PACKET_SEQUENCE_FLAGS, SEQUENCE_CLEARED);
    if (interval->header.is_first)
        encode_uint(&channels->fields, PACKET_FIRST_ON_SEQUENCE, true);
    channel->defaults_hash = 0;
    MAP_FREE(channel->sent);
    if (interval->header.keeps_id) /* so that can_join() knows that what was sent is recorded */
        *MAP_AT(channel->sent, KEY(0, 0)) = 0;
    return binding;
}

static void send_defaults(struct channels *channels, struct channel *channel,
                          const struct interval *interval, uint32_t number,
                          struct channel_port *port)
{
    const struct bytes defaults = number > 0 && number <= interval->defaults.count
                                      ? buffer_bytes(&interval->defaults.items[number - 1])
                                      : (struct bytes){0};
    if (hash_of(defaults) == channel->defaults_hash)
        return;
    channel->defaults_hash = hash_of(defaults);
    encode_bytes(&channels->fields, PACKET_DEFAULTS, defaults);
    send(channels, channel, port, NULL);
}

uint32_t channels_prepare(struct channels *channels, const struct record *record,
                          const struct notes *notes, const struct interval *interval,
                          struct channel_port *port)
{
    const struct interval_header *header = &interval->header;
    struct binding *binding = MAP_FIND(channels->bindings, KEY(0, interval->id));
    if (!binding)
        binding = bind(channels, record->machine, interval);
    struct channel *channel = &channels->all.items[binding->channel];
    if (binding->version != interval->version) {
        send_interned(channels, channel, interval, binding->interned_bytes, port);
        binding->version = interval->version;
        binding->interned_bytes = interval->interned.size;
        if (header->has_thread &&
            !(channel->has_thread && channel->pid == header->pid && channel->tid == header->tid))
            send_thread(channels, channel, header, 0, port);
    }
    if (record->kind != RECORD_TRACK_EVENT)
        send_defaults(channels, channel, interval, notes->defaults, port);
    if (notes->has_profile_base && header->has_thread)
        send_thread(channels, channel, header, notes->profile_base_us, port);
    return channel->id;
}

void channels_release(struct channels *channels, uint32_t interval)
{
    const struct binding *binding = MAP_FIND(channels->bindings, KEY(0, interval));
    if (!binding)
        return;
    struct channel *channel = &channels->all.items[binding->channel];
    struct sequence_channels *sequence = MAP_AT(channels->sequences, channel->sequence);
    if (--channel->users == 0 && sequence->own != binding->channel + 1)
        ARRAY_PUSH(sequence->idle, binding->channel);
    MAP_REMOVE(channels->bindings, KEY(0, interval));
}

void channels_free(struct channels *channels)
{
    ARRAY_EACH (channel, channels->all)
        MAP_FREE(channel->sent);
    MAP_EACH (sequence, channels->sequences)
        ARRAY_FREE(sequence->idle);
    ARRAY_FREE(channels->all);
    MAP_FREE(channels->bindings);
    MAP_FREE(channels->sequences);
    MAP_FREE(channels->taken_ids);
    buffer_free(&channels->fields);
}
