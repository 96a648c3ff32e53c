/* A data directory: the first byte says whether the rest is a journal segment, the entries of one,
 * a pack, or the manifest of one. Entries and manifests get good checksums, so that what reads them
 * is reached. */
#include "protocol/wire/encoder.h"
#include "storage/block/pack.h"
#include "storage/journal/journal.h"
#include "tests/fuzz/bench.h"

#define SEGMENT JOURNAL_FOLDER "/0000000000000001-0.log"

enum kind {
    RAW_SEGMENT,
    ENTRIES, /* as the fields of a message */
    RAW_PACK,
    MANIFEST, /* of a pack that holds the sample's blocks */
    KIND_COUNT
};

/* The files of an upload that is still open. */
struct sample {
    struct buffer segment;
    struct buffer entries;
    struct buffer pack;
    struct buffer manifest;
    struct journal_reader reader;
};

static bool collect_entry(struct journal_reader *reader, const JournalEntry *entry,
                          struct error *error)
{
    (void)error;
    struct buffer *entries = &CONTAINER_OF(reader, struct sample, reader)->entries;
    const size_t mark = encode_begin(entries, 1);
    message_pack(&entry->base, entries);
    encode_end(entries, mark);
    return true;
}

static struct disk_entry read_only_file(struct disk *disk, const char *folder, struct buffer *out)
{
    struct disk_listing listing = {0};
    struct error error;
    disk->list(disk, folder, &listing, &error);
    const struct disk_entry file = listing.entries.items[0];
    assert_true(disk->read(disk, file.name, 0, file.size, out, &error));
    ARRAY_FREE(listing.entries);
    return file;
}

static const struct sample *sample(void)
{
    static struct sample made;
    if (made.pack.size > 0)
        return &made;
    const struct ingest_request request = {.source = "s",
                                           .labels = &(struct label){"k", "v"},
                                           .label_count = 1,
                                           .key = BYTES("0123456789abcdef")};
    struct bench bench;
    struct disk *disk = &bench.fake.disk;
    struct ingest_status status;
    struct error error;
    bench_init(&bench);
    bench_open(&bench, 64);
    struct ingest *ingest = ingest_begin(bench.store, &request, &status, &error);
    ingest_offer(ingest, trace_of_instants(6));
    assert_true(ingest_feed(ingest, &error) && ingest_note_loss(ingest, 3, &error) &&
                store_commit(bench.store, &error));
    read_only_file(disk, JOURNAL_FOLDER, &made.segment);
    made.reader.apply = collect_entry;
    journal_free(journal_open(disk, &made.reader, &error));
    assert_true(store_checkpoint(bench.store, &error));
    const struct disk_entry pack = read_only_file(disk, PACK_FOLDER, &made.pack);
    Manifest *manifest = pack_read_manifest(disk, &pack, &error);
    message_pack(&manifest->base, &made.manifest);
    MESSAGE_FREE(manifest);
    MESSAGE_FREE(ingest_end(ingest, NULL, &status.ticket, &error));
    bench_free(&bench);
    return &made;
}

void fuzz_seeds(void (*add)(struct bytes seed))
{
    add(joined(BYTES("\0"), buffer_bytes(&sample()->segment)));
    add(joined(BYTES("\1"), buffer_bytes(&sample()->entries)));
    add(joined(BYTES("\2"), buffer_bytes(&sample()->pack)));
    add(joined(BYTES("\3"), buffer_bytes(&sample()->manifest)));
}

static void write_entries(struct disk *disk, struct bytes input)
{
    struct error error;
    struct journal *journal = journal_open(disk, NULL, &error);
    for (struct field field; scan_field(&input, &field);) {
        JournalEntry *entry = journal_entry__unpack(NULL, field.bytes.size, field.bytes.data);
        if (entry)
            journal_append(journal, entry);
        MESSAGE_FREE(entry);
    }
    assert_true(journal_commit(journal, &error));
    journal_free(journal);
}

static void write_manifest(struct disk *disk, struct bytes input)
{
    struct pack_writer writer = {
        .disk = disk, .number = 1, .manifest = manifest__unpack(NULL, input.size, input.data)};
    struct error error;
    buffer_append(&writer.unwritten, buffer_bytes(&sample()->pack));
    assert_true(!writer.manifest || pack_publish(&writer, &error));
    pack_writer_free(&writer);
}

void fuzz_one(struct bytes input)
{
    struct bench bench;
    bench_init(&bench);
    const enum kind kind = fuzz_choice(&input) % KIND_COUNT;
    if (kind == ENTRIES)
        write_entries(&bench.fake.disk, input);
    else if (kind == MANIFEST)
        write_manifest(&bench.fake.disk, input);
    else
        fake_disk_put(&bench.fake, kind == RAW_PACK ? pack_name(1).text : SEGMENT, input);
    struct trace_list list = {0};
    struct error error;
    bool is_done = false;
    if (bench_open(&bench, MIB)) {
        store_compact(bench.store, &is_done, &error);
        store_list(bench.store, &(struct selection){0}, (struct list_cursor){0}, 1, &list, &error);
    }
    ARRAY_EACH (trace, list.traces)
        bench_read(&bench, trace_id_of((*trace)->id));
    trace_list_free(&list);
    bench_free(&bench);
}
