/* A node's catalog comes to the same result in whatever order it is given the packs. */
#include "protocol/resolve/facts.h"
#include "storage/catalog/catalog.h"
#include "tests/support/random.h"
#include "tests/support/scope.h"

enum {
    OWNER = 1,
    HEIR,
    KEEPER,
    READER
};

static const struct trace_id kept = {{1}};
static const struct trace_id deleted = {{2}};

struct pack {
    uint64_t number;
    Manifest *manifest;
};

struct history {
    ARRAY(struct pack) packs;
};

static Manifest *add_pack(struct history *history, uint32_t node)
{
    const uint64_t number = FIRST_SHARED_PACK + ((history->packs.count + 1) << NODE_BITS) + node;
    ARRAY_PUSH(history->packs, (struct pack){number, MESSAGE_NEW(Manifest, manifest)});
    return ARRAY_LAST(history->packs).manifest;
}

/* Here a branch has its node's number, and a revision, a block and a byte for each step. */
static StoredTrace *add_trace(Manifest *manifest, const struct trace_id *id, uint32_t node,
                              uint64_t steps)
{
    StoredTrace *trace = MESSAGE_NEW(StoredTrace, stored_trace);
    message_set_bytes(&trace->id, trace_id_bytes(id));
    trace->settings = MESSAGE_NEW(TraceSettings, trace_settings);
    trace->clock_errors = MESSAGE_NEW(OffsetSeries, offset_series);
    trace->facts = facts_new();
    trace->branch = trace->node = node;
    trace->facts->packets = trace->revision = trace->block_count = trace->bytes_received = steps;
    manifest_add_trace(manifest, trace, BYTES(""));
    return trace;
}

static void add_block(Manifest *manifest, const struct trace_id *id, uint32_t branch,
                      uint64_t first, uint64_t last)
{
    StoredBlock *block = MESSAGE_NEW(StoredBlock, stored_block);
    message_set_bytes(&block->trace_id, trace_id_bytes(id));
    block->branch = branch;
    block->first_number = first;
    block->last_number = last;
    block->is_compact = first < last;
    block->size = 1;
    MESSAGE_APPEND(manifest, blocks, block);
}

static void add_edit(Manifest *manifest, const struct trace_id *id, uint64_t version)
{
    EditMarker *edit = MESSAGE_NEW(EditMarker, edit_marker);
    message_set_bytes(&edit->trace_id, trace_id_bytes(id));
    edit->settings = MESSAGE_NEW(TraceSettings, trace_settings);
    edit->settings->version = version;
    MESSAGE_APPEND(manifest, edits, edit);
}

static void write_history(struct history *history)
{
    Manifest *pack = add_pack(history, OWNER); /* 1: the first two steps, of both traces */
    add_trace(pack, &kept, OWNER, 2);
    add_block(pack, &kept, OWNER, 0, 0);
    add_block(pack, &kept, OWNER, 1, 1);
    add_trace(pack, &deleted, OWNER, 1);
    add_block(pack, &deleted, OWNER, 0, 0);
    pack = add_pack(history, HEIR); /* 2: the upload goes on here, and gets furthest */
    StoredTrace *fork = add_trace(pack, &kept, HEIR, 4);
    fork->parent = OWNER;
    fork->first_block = 2;
    add_block(pack, &kept, HEIR, 2, 3);
    pack = add_pack(history, OWNER); /* 3: what the owner had beyond the fork */
    add_trace(pack, &kept, OWNER, 3);
    add_block(pack, &kept, OWNER, 2, 2);
    add_block(add_pack(history, OWNER), &kept, OWNER, 0, 1);                   /* 4: gathered */
    add_edit(add_pack(history, HEIR), &kept, 5);                               /* 5 */
    add_edit(add_pack(history, OWNER), &kept, 6);                              /* 6 */
    manifest_add_tombstone(add_pack(history, HEIR), trace_id_bytes(&deleted)); /* 7 */
    pack = add_pack(history, KEEPER); /* 8: copies of 1 and 5, made with no news of the rest */
    add_trace(pack, &kept, OWNER, 2);
    add_block(pack, &kept, OWNER, 1, 1);
    add_trace(pack, &deleted, OWNER, 1);
    add_block(pack, &deleted, OWNER, 0, 0);
    add_edit(pack, &kept, 5);
    manifest_add_tombstone(add_pack(history, OWNER), trace_id_bytes(&deleted)); /* 9: again */
    add_block(add_pack(history, KEEPER), &kept, OWNER, 0, 1); /* 10: a copy of 4 */
}

static int position_of(uint64_t pack)
{
    return (int)((pack - FIRST_SHARED_PACK) >> NODE_BITS);
}

static const char *spell_out(struct catalog *catalog)
{
    const struct selection all = {0};
    const struct list_cursor start = {0};
    struct buffer *text = scope_buffer();
    struct trace_list list;
    struct block_list blocks = {0};
    struct pack_usages usages = {0};
    struct error error;
    assert_true(catalog_list(catalog, &all, start, 10, &list, &error));
    ARRAY_EACH (trace, list.traces) {
        buffer_printf(text, "branch %u, edit %d, blocks", (*trace)->branch,
                      (int)(*trace)->settings->version);
        assert_true(catalog_read(catalog, branch_of(*trace), NULL, NULL, &blocks, &error));
    }
    ARRAY_EACH (block, blocks.blocks)
        buffer_printf(text, " %d-%d@%d", (int)block->first_number, (int)block->last_number,
                      position_of(block->pack));
    buffer_printf(text, ", needless");
    for (uint32_t node = OWNER; node <= KEEPER; node++)
        assert_true(catalog_pack_usage(catalog, node, &usages, &error));
    ARRAY_EACH (pack, usages.packs)
        if (pack->live_bytes == 0)
            buffer_printf(text, " %d", position_of(pack->number));
    trace_list_free(&list);
    block_list_free(&blocks);
    ARRAY_FREE(usages.packs);
    return buffer_string(text);
}

static void apply_shuffled(uint64_t seed)
{
    struct random random = {seed};
    struct history history = {0};
    struct error error;
    struct catalog *catalog = memory_require(catalog_open(":memory:", READER, &error));
    write_history(&history);
    while (history.packs.count > 0) {
        struct pack *pack = &history.packs.items[random_below(&random, history.packs.count)];
        assert_true(catalog_apply(catalog, pack->number, 1, pack->manifest, &error));
        MESSAGE_FREE(pack->manifest);
        *pack = ARRAY_LAST(history.packs);
        history.packs.count--;
    }
    ARRAY_FREE(history.packs);
    const char *result = spell_out(catalog);
    catalog_close(catalog);
    assert_string_equal(result, "branch 2, edit 6, blocks 0-1@10 2-3@2, needless 1 4 5 7 8");
}

DEFINE_TEST(the_order_of_packs_does_not_matter)
{
    for_each_seed(200, apply_shuffled);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(the_order_of_packs_does_not_matter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
