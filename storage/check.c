#include "storage/check.h"

#include "storage/write/core.h"

#include <inttypes.h>
#include <stdio.h>

#define TRACES_AT_ONCE 1000

struct checker {
    const struct store_options *options;
    struct check_totals *totals;
    struct catalog *truth;   /* made afresh from the manifests */
    struct catalog *catalog; /* the one on the disk, while it is worth comparing */
    struct buffer rows;
    struct journal_reader journal;
};

static void report(const struct checker *checker, const StoredTrace *trace, struct error *fault)
{
    if (trace)
        error_prefix(fault, "trace %s", trace_id_format(trace_id_of(trace->id)).text);
    checker->options->host->report(checker->options->host, fault);
}

static void check_block(struct checker *checker, const StoredTrace *trace,
                        const struct block *block)
{
    struct disk *disk = checker->options->disk;
    struct page_list list = {0};
    struct error fault;
    BlockHeader *header = block_read_header(disk, block, &list, &fault);
    if (!header)
        report(checker, trace, &fault);
    ARRAY_EACH (page, list.pages)
        if (!page_read(disk, page, &checker->rows, &fault))
            report(checker, trace, &fault);
    checker->totals->pages += list.pages.count;
    ARRAY_FREE(list.pages);
    MESSAGE_FREE(header);
}

static void check_blocks(struct checker *checker, const StoredTrace *trace,
                         const struct block_list *list)
{
    uint64_t present = 0;
    ARRAY_EACH (block, list->blocks) {
        check_block(checker, trace, block);
        present += block->last_number - block->first_number + 1;
    }
    if (present < trace->block_count) {
        struct error fault;
        error_set(&fault, ERROR_DAMAGED,
                  "%" PRIu64 " of its blocks are in packs that are missing or damaged",
                  trace->block_count - present);
        report(checker, trace, &fault);
    }
}

/* All that a catalog says of a trace, in a form to compare. */
static bool spell_out(struct catalog *catalog, struct branch_id id, struct buffer *out,
                      struct error *error)
{
    StoredTrace *trace = NULL;
    struct block_list list = {0};
    const bool ok = catalog_read(catalog, id, &trace, out, &list, error);
    if (trace)
        message_pack(&trace->base, out);
    ARRAY_EACH (block, list.blocks)
        buffer_printf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
                      block->last_number, block->pack, block->offset, block->size,
                      block->header_checksum);
    block_list_free(&list);
    MESSAGE_FREE(trace);
    return ok;
}

static void stop_comparing(struct checker *checker, struct error *fault)
{
    if (fault)
        report(checker, NULL, fault);
    catalog_close(checker->catalog);
    checker->catalog = NULL;
}

static void compare(struct checker *checker, struct branch_id id)
{
    struct buffer expected = {0};
    struct buffer found = {0};
    struct error fault = {ERROR_DAMAGED, "the catalog does not agree with the packs"};
    if (!spell_out(checker->truth, id, &expected, &fault) ||
        !spell_out(checker->catalog, id, &found, &fault) ||
        !bytes_equal(buffer_bytes(&expected), buffer_bytes(&found)))
        stop_comparing(checker, &fault);
    buffer_free(&expected);
    buffer_free(&found);
}

static bool check_traces(struct checker *checker, struct error *error)
{
    struct trace_list page = {.has_more = true};
    bool ok = true;
    while (ok && page.has_more) {
        ok = catalog_list(checker->truth, &(struct selection){0}, page.next, TRACES_AT_ONCE, &page,
                          error);
        ARRAY_EACH (trace, page.traces) {
            const struct branch_id id = branch_of(*trace);
            struct block_list list = {0};
            ok = ok && catalog_read(checker->truth, id, NULL, NULL, &list, error);
            if (ok)
                check_blocks(checker, *trace, &list);
            if (checker->catalog)
                compare(checker, id);
            block_list_free(&list);
        }
        checker->totals->traces += page.traces.count;
        trace_list_free(&page);
    }
    return ok;
}

/* A catalog that lags is no fault: the next start brings it up to date. */
static void check_catalog(struct checker *checker, const struct pack_files *packs)
{
    struct pack_usages known = {0};
    struct error fault;
    if (!catalog_verify(checker->catalog, &fault) ||
        !catalog_pack_usage(checker->catalog, 0, &known, &fault))
        stop_comparing(checker, &fault);
    else if (known.packs.count == 0 ||
             (packs->files.count > 0 &&
              ARRAY_LAST(known.packs).number < ARRAY_LAST(packs->files).number))
        stop_comparing(checker, NULL);
    size_t at = 0;
    ARRAY_EACH (pack, known.packs) {
        while (at < packs->files.count && packs->files.items[at].number < pack->number)
            at++;
        if (pack->live_bytes > 0 && checker->catalog &&
            (at == packs->files.count || packs->files.items[at].number != pack->number)) {
            error_set(&fault, ERROR_DAMAGED, "%s is missing", pack_name(pack->number).text);
            report(checker, NULL, &fault);
        }
    }
    ARRAY_FREE(known.packs);
}

static bool pass_entry(struct journal_reader *reader, const JournalEntry *entry,
                       struct error *error)
{
    (void)reader, (void)entry, (void)error;
    return true;
}

static void report_skip(struct journal_reader *reader, const char *segment, size_t offset,
                        size_t size)
{
    struct error fault;
    error_set(&fault, ERROR_DAMAGED,
              "%zu bytes at byte %zu of %s are damaged, or were torn by a power cut", size, offset,
              segment);
    report(CONTAINER_OF(reader, struct checker, journal), NULL, &fault);
}

static bool check_journal(struct checker *checker, struct error *error)
{
    checker->journal = (struct journal_reader){pass_entry, report_skip};
    struct journal *journal = journal_open(checker->options->disk, &checker->journal, error);
    const bool ok = journal != NULL;
    journal_free(journal);
    return ok;
}

bool store_check(const struct store_options *options, struct check_totals *totals,
                 struct error *error)
{
    struct checker checker = {options, totals, .truth = catalog_open(":memory:", 0, error)};
    struct pack_files packs = {0};
    checker.catalog = checker.truth ? catalog_open(options->catalog_path, 0, error) : NULL;
    bool ok = checker.catalog && pack_list(options->disk, &packs, error) &&
              catalog_catch_up(checker.truth, options, &packs, error);
    *totals = (struct check_totals){.packs = packs.files.count};
    if (ok) {
        check_catalog(&checker, &packs);
        ok = check_traces(&checker, error) && check_journal(&checker, error);
    }
    catalog_close(checker.catalog);
    catalog_close(checker.truth);
    buffer_free(&checker.rows);
    ARRAY_FREE(packs.files);
    return ok;
}

static bool replace_if_damaged(struct store *store, const struct pack_usage *pack,
                               struct error *error)
{
    struct disk *disk = store->options.disk;
    const struct disk_entry file = pack_file_of(pack->number, pack->size).entry;
    Manifest *manifest = pack_read_manifest(disk, &file, error);
    const bool is_sound = manifest != NULL;
    MESSAGE_FREE(manifest);
    return is_sound ||
           (error->code == ERROR_DAMAGED && store_rewrite_pack(store, pack->number, error) &&
            disk->remove(disk, file.name, error));
}

static bool replace_damaged_packs(const struct store_options *options, struct error *error)
{
    struct store *store = store_open(options, error);
    if (!store)
        return false;
    struct pack_usages known = {0};
    bool ok = catalog_pack_usage(store->catalog, 0, &known, error);
    ARRAY_EACH (pack, known.packs)
        ok = ok && (pack->is_damaged || replace_if_damaged(store, pack, error));
    ARRAY_FREE(known.packs);
    struct error later;
    return store_close(store, ok ? error : &later) && ok;
}

bool store_repair(const struct store_options *options, struct error *error)
{
    struct catalog *catalog = catalog_open(options->catalog_path, 0, error);
    if (!catalog)
        return false;
    const bool is_sound = catalog_verify(catalog, error);
    catalog_close(catalog);
    if (is_sound && !replace_damaged_packs(options, error) && error->code != ERROR_DAMAGED)
        return false;
    struct pack_files packs = {0};
    catalog = catalog_open(options->catalog_path, 0, error);
    const bool ok = catalog && catalog_clear(catalog, error) &&
                    pack_list(options->disk, &packs, error) &&
                    catalog_catch_up(catalog, options, &packs, error);
    catalog_close(catalog);
    ARRAY_FREE(packs.files);
    return ok;
}
