#include "storage/block/summary.h"

#include "protocol/events/bundles.h"
#include "protocol/events/ledger.h"
#include "protocol/wire/encoder.h"

/* A time between two marks of a key when none of its slices was open. */
struct pause {
    int64_t from;
    int64_t to;
};

/* What an account does not keep. Pauses divide its extent, so that blocks which overlap only at
 * their ends do not form one long chain. They are taken at doubling distances, and the last two are
 * kept. */
struct history {
    uint32_t interval;  /* of its first event, which may name its track */
    size_t name_offset; /* into `names` */
    size_t name_size;
    int64_t time;        /* of its last mark */
    uint64_t next_pause; /* in moments */
    size_t pause_count;
    struct pause pauses[2];
};

struct summary {
    ARRAY(struct history) histories; /* one for each account */
    struct buffer names;
    uint64_t moments;
    struct ledger ledger;
    struct bundle_queue bundles;
    uint64_t bundle_count;
};

struct summary *summary_new(void)
{
    struct summary *summary = NEW(struct summary);
    summary->bundles.skips_wakings = true;
    summary->ledger.keeps_first_states = true;
    return summary;
}

static void add_history(struct summary *summary, const struct record *record, bool is_on_track)
{
    struct history history = {.name_offset = summary->names.size,
                              .time = INT64_MAX,
                              .next_pause = summary->moments + summary->moments / 4};
    if (is_on_track)
        mark_write_name(record, &summary->names);
    history.name_size = summary->names.size - history.name_offset;
    history.interval = history.name_size > 0 ? record->interval : 0;
    ARRAY_PUSH(summary->histories, history);
}

static void note_time(struct summary *summary, struct history *history, int64_t time, bool is_idle)
{
    if (is_idle && time > history->time && summary->moments >= history->next_pause) {
        history->pauses[0] = history->pauses[history->pause_count > 1];
        history->pauses[history->pause_count > 0] = (struct pause){history->time, time};
        history->pause_count += history->pause_count < COUNT_OF(history->pauses);
        history->next_pause = 2 * summary->moments;
    }
    history->time = time;
}

/* An end that may not match the top begin stays, and shields what is below it from later ends. */
static void add_moment(struct summary *summary, const struct moment *moment)
{
    struct marks marks;
    marks_read(moment, &marks);
    summary->moments++;
    for (const struct mark *mark = marks.items; mark < marks.items + marks.count; mark++) {
        struct account *account = ledger_account(&summary->ledger, mark->key, moment->time);
        if (mark->is_extra && ledger_replace_extra(&summary->ledger, account, moment, mark))
            continue;
        if (MAP_COUNT(summary->ledger.accounts) > summary->histories.count)
            add_history(summary, moment->record,
                        key_family(mark->key) == FAMILY_TRACK ||
                            key_family(mark->key) == FAMILY_ASYNC);
        const struct mark *top =
            account->depth > 0 ? &account->entries.items[account->depth - 1].mark : NULL;
        note_time(summary, &summary->histories.items[account - summary->ledger.accounts.values],
                  moment->time, mark->role != MARK_VALUE && (!top || top->role == MARK_END));
        if (mark->role == MARK_INSTANT)
            account->has_dropped = true;
        else if (mark->role == MARK_END && top && top->role == MARK_BEGIN &&
                 mark_surely_ends(mark, top))
            account_remove(account, account->depth - 1);
        else
            ledger_add(&summary->ledger, account, moment, mark);
    }
}

void summary_add(struct summary *summary, const struct record *record)
{
    if (record->kind != RECORD_BUNDLE) {
        const struct moment moment = moment_of(record);
        add_moment(summary, &moment);
    } else if (record_payload(record).number == PACKET_FTRACE_EVENTS) {
        bundle_queue_push(&summary->bundles, record, summary->bundle_count++, 0);
    }
}

struct map_key extent_key(const struct record *extent, struct bytes *name)
{
    *name = extent->body;
    uint64_t family = 0;
    uint64_t id = 0;
    scan_varint(name, &family);
    scan_varint(name, &id);
    return mark_key(extent->machine, (enum family)(family & 0xff), id);
}

static void write_extents(const struct summary *summary, struct page_sink *sink)
{
    const struct ledger *ledger = &summary->ledger;
    struct buffer body = {0};
    MAP_EACH (account, ledger->accounts) {
        if (!account->has_dropped)
            continue;
        const struct map_key key = MAP_KEY_OF(ledger->accounts, account);
        body.size = 0;
        encode_varint(&body, key_family(key));
        encode_varint(&body, key.low);
        const struct history *history =
            &summary->histories.items[account - ledger->accounts.values];
        if (history->name_size > 0)
            buffer_append(&body, (struct bytes){summary->names.data + history->name_offset,
                                                history->name_size});
        struct record extent = record_at(RECORD_METADATA, account->first, buffer_bytes(&body));
        extent.interval = history->interval;
        extent.machine = key_machine(key);
        for (size_t i = 0; i < history->pause_count; i++) {
            extent.last = history->pauses[i].from;
            sink->add(sink, STREAM_EXTENTS, &extent);
            extent.time = extent.first = history->pauses[i].to;
        }
        extent.last = account->last;
        sink->add(sink, STREAM_EXTENTS, &extent);
    }
    buffer_free(&body);
}

struct value_uses {
    size_t count;
    struct bundled *first;
};

/* Of each value's events in a bundle, only the first and the last two can affect a summary, and a
 * scheduler's bundle has little else. The bundle's first event stays, since it holds its place. */
static void thin_out(struct bundle *bundle)
{
    MAP(struct value_uses) values = {0};
    for (size_t i = bundle->events.count; i-- > 0;) {
        struct bundled *event = &bundle->events.items[i];
        const struct moment moment = {&bundle->record, bundle, event, event->time, NULL};
        struct marks marks;
        marks_read(&moment, &marks);
        event->is_kept = marks.count > 0;
        if (marks.count > 0 && marks.items[0].role == MARK_VALUE) {
            struct value_uses *uses = MAP_AT(values, marks.items[0].key);
            event->is_kept = uses->count++ < 2;
            uses->first = event;
        }
    }
    MAP_EACH (uses, values)
        uses->first->is_kept = true;
    size_t kept = 0;
    ARRAY_EACH (event, bundle->events)
        if (event->is_kept || kept == 0)
            bundle->events.items[kept++] = *event;
    bundle->events.count = kept;
    MAP_FREE(values);
}

void summary_finish(struct summary *summary, struct page_sink *sink)
{
    /* Bundles share no key with other records, so they can have a pass of their own. */
    for (struct bundle *top; (top = bundle_queue_top(&summary->bundles)) != NULL;
         bundle_queue_advance(&summary->bundles)) {
        if (top->next == 0)
            thin_out(top);
        const struct moment moment = bundle_moment(top);
        add_moment(summary, &moment);
    }
    struct entry_list left = ledger_list(&summary->ledger);
    ARRAY_EACH (entry, left.entries)
        sink->add(sink, STREAM_SUMMARY, &(*entry)->record);
    write_extents(summary, sink);
    ARRAY_FREE(summary->histories);
    buffer_free(&summary->names);
    ARRAY_FREE(left.entries);
    bundle_queue_free(&summary->bundles);
    ledger_free(&summary->ledger);
    free(summary);
}
