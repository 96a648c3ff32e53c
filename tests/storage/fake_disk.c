#include "tests/storage/fake_disk.h"

#include <assert.h>
#include <stdio.h>

/* Small, so that a tear falls between two entries of one write as often as inside one. */
#define SECTOR_BYTES ((size_t)48)

struct disk_file {
    struct buffer cached;
    struct buffer durable;
    size_t clean_size; /* the kernel will not write these bytes again */
    bool is_pack;
};

enum fate {
    FATE_WORKS,
    FATE_FAILS,
    FATE_FAILS_LATE, /* it has all or some of its effect */
};

static struct fake_disk *fake_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct fake_disk, disk);
}

static bool is_in(const char *name, const char *folder)
{
    return bytes_start_with(bytes_of(name), bytes_of(folder));
}

enum call {
    CALL_OTHER,
    CALL_CHANGES_PACKS,
    CALL_SYNCS_PACKS,
};

static enum fate decide(struct fake_disk *fake, enum call call, struct error *error)
{
    struct faults *faults = &fake->faults;
    if (call != CALL_OTHER && fake->interrupt && !fake->is_dead)
        fake->interrupt(fake);
    error_set(error, ERROR_DISK, "the fake disk failed");
    if (faults->calls_to_death > 0 && (call == CALL_SYNCS_PACKS || !faults->count_pack_syncs))
        fake->is_dead = --faults->calls_to_death == 0;
    if (fake->is_dead)
        return FATE_FAILS;
    if (faults->odds == 0 || (faults->spare_journal && call == CALL_OTHER) ||
        !random_one_in(&fake->random, faults->odds))
        return FATE_WORKS;
    return random_one_in(&fake->random, 2) ? FATE_FAILS : FATE_FAILS_LATE;
}

static enum call change_to(bool is_pack)
{
    return is_pack ? CALL_CHANGES_PACKS : CALL_OTHER;
}

static struct fake_name *find(const struct fake_names *names, const char *name)
{
    ARRAY_EACH (each, names->names)
        if (strcmp(each->entry.name, name) == 0)
            return each;
    return NULL;
}

static void apply(struct fake_names *names, const struct fake_change *change)
{
    struct fake_name *from = find(names, change->from.name);
    if (from && from->file == change->file)
        *from = names->names.items[--names->names.count];
    struct fake_name *to = find(names, change->to.name);
    if (to)
        to->file = change->file;
    else if (change->to.name[0] != 0)
        ARRAY_PUSH(names->names, (struct fake_name){change->to, change->file});
}

static void change_name(struct fake_disk *fake, const char *from, const char *to,
                        struct disk_file *file)
{
    struct fake_change change = {.file = file};
    (void)snprintf(change.from.name, sizeof change.from.name, "%s", from);
    (void)snprintf(change.to.name, sizeof change.to.name, "%s", to);
    apply(&fake->visible, &change);
    ARRAY_PUSH(fake->changes, change);
}

static struct disk_file *add_file(struct fake_disk *fake, const char *name)
{
    struct disk_file *file = NEW(struct disk_file);
    file->is_pack = is_in(name, PACK_FOLDER);
    ARRAY_PUSH(fake->files, file);
    change_name(fake, "", name, file);
    return file;
}

/* Writes the dirty bytes before `end`, but for one sector in `loss_odds`, which reads as zeroes. */
static void write_back(struct fake_disk *fake, struct disk_file *file, size_t end,
                       unsigned loss_odds)
{
    while (file->durable.size < end) {
        const size_t at = file->durable.size;
        const size_t stop = at < file->clean_size ? file->clean_size : end;
        const size_t size = MIN(SECTOR_BYTES - at % SECTOR_BYTES, stop - at);
        buffer_append(&file->durable, (struct bytes){file->cached.data + at, size});
        if (at < file->clean_size || (loss_odds > 0 && random_one_in(&fake->random, loss_odds)))
            memset(file->durable.data + at, 0, size);
    }
    file->clean_size = file->cached.size;
}

static void tear(struct fake_disk *fake, struct disk_file *file)
{
    const size_t dirty = file->cached.size - file->clean_size;
    const size_t lost =
        random_one_in(&fake->random, 2) ? random_below(&fake->random, dirty + 1) : 0;
    if (dirty > 0)
        write_back(fake, file, file->cached.size - lost, 1U << random_below(&fake->random, 5));
}

static struct disk_file *fake_create(struct disk *disk, const char *name, struct error *error)
{
    struct fake_disk *fake = fake_of(disk);
    if (decide(fake, change_to(is_in(name, PACK_FOLDER)), error) != FATE_WORKS ||
        find(&fake->visible, name))
        return NULL;
    if (is_in(name, JOURNAL_FOLDER))
        fake->next_journal_sync = SYNC_SEGMENT_NAME;
    return add_file(fake, name);
}

static bool fake_append(struct disk *disk, struct disk_file *file, struct bytes bytes,
                        struct error *error)
{
    const enum fate fate = decide(fake_of(disk), change_to(file->is_pack), error);
    if (fate == FATE_FAILS_LATE)
        bytes.size = random_below(&fake_of(disk)->random, bytes.size + 1);
    if (fate != FATE_FAILS)
        buffer_append(&file->cached, bytes);
    return fate == FATE_WORKS;
}

/* As on Linux, a failure leaves the lost pages readable and marked clean. */
static bool fake_sync(struct disk *disk, struct disk_file *file, struct error *error)
{
    struct fake_disk *fake = fake_of(disk);
    const enum fate fate = decide(fake, change_to(file->is_pack), error);
    if (fate == FATE_WORKS && fake->ignored_sync != (file->is_pack ? SYNC_PACK : SYNC_SEGMENT))
        write_back(fake, file, file->cached.size, 0);
    else if (fate != FATE_WORKS && !fake->is_dead)
        tear(fake, file);
    return fate == FATE_WORKS;
}

static void fake_close(struct disk *disk, struct disk_file *file)
{
    (void)disk, (void)file;
}

static bool fake_read(struct disk *disk, const char *name, uint64_t offset, size_t size,
                      struct buffer *out, struct error *error)
{
    if (decide(fake_of(disk), CALL_OTHER, error) != FATE_WORKS)
        return false;
    const struct fake_name *found = find(&fake_of(disk)->visible, name);
    if (!found)
        return FAIL(error, ERROR_DISK, "there is no file %s", name);
    struct bytes rest = buffer_bytes(&found->file->cached);
    if (bytes_take(&rest, offset).size < offset || rest.size < size)
        return FAIL(error, ERROR_DAMAGED, "%s is shorter than it was written", name);
    buffer_append(out, bytes_take(&rest, size));
    return true;
}

static bool fake_rename(struct disk *disk, const char *from, const char *to, struct error *error)
{
    struct fake_disk *fake = fake_of(disk);
    const enum fate fate = decide(fake, CALL_CHANGES_PACKS, error);
    const struct fake_name *found = find(&fake->visible, from);
    assert(found);
    if (fate != FATE_FAILS)
        change_name(fake, from, to, found->file);
    fake->next_pack_sync = SYNC_PACK_NAME;
    return fate == FATE_WORKS;
}

static bool fake_remove(struct disk *disk, const char *name, struct error *error)
{
    struct fake_disk *fake = fake_of(disk);
    const enum fate fate = decide(fake, change_to(is_in(name, PACK_FOLDER)), error);
    const struct fake_name *found = find(&fake->visible, name);
    if (found && fate != FATE_FAILS)
        change_name(fake, name, "", found->file);
    if (strstr(name, ".pack"))
        fake->next_pack_sync = SYNC_PACK_REMOVAL;
    return fate == FATE_WORKS;
}

static bool fake_sync_folder(struct disk *disk, const char *folder, struct error *error)
{
    struct fake_disk *fake = fake_of(disk);
    const bool is_packs = is_in(folder, PACK_FOLDER);
    const enum sync_kind kind = is_packs ? fake->next_pack_sync : fake->next_journal_sync;
    fake->next_journal_sync = SYNC_BEFORE_CUT;
    const enum fate fate = decide(fake, is_packs ? CALL_SYNCS_PACKS : CALL_OTHER, error);
    if (fate != FATE_FAILS && kind != fake->ignored_sync) {
        size_t kept = 0;
        ARRAY_EACH (change, fake->changes)
            if (is_in(change->from.name, folder) || is_in(change->to.name, folder))
                apply(&fake->durable, change);
            else
                fake->changes.items[kept++] = *change;
        fake->changes.count = kept;
    }
    return fate == FATE_WORKS;
}

static bool fake_list(struct disk *disk, const char *folder, struct disk_listing *listing,
                      struct error *error)
{
    if (decide(fake_of(disk), CALL_OTHER, error) != FATE_WORKS)
        return false;
    ARRAY_EACH (each, fake_of(disk)->visible.names) {
        each->entry.size = each->file->cached.size;
        if (is_in(each->entry.name, folder))
            ARRAY_PUSH(listing->entries, each->entry);
    }
    return true;
}

static uint64_t fake_free_bytes(struct disk *disk)
{
    (void)disk;
    return UINT32_MAX;
}

static void fake_destroy(struct disk *disk)
{
    struct fake_disk *fake = fake_of(disk);
    ARRAY_EACH (file, fake->files) {
        buffer_free(&(*file)->cached);
        buffer_free(&(*file)->durable);
        free(*file);
    }
    ARRAY_FREE(fake->files);
    ARRAY_FREE(fake->visible.names);
    ARRAY_FREE(fake->durable.names);
    ARRAY_FREE(fake->changes);
}

void fake_disk_init(struct fake_disk *fake, uint64_t seed)
{
    *fake = (struct fake_disk){
        .disk = {.create = fake_create,
                 .append = fake_append,
                 .sync = fake_sync,
                 .close = fake_close,
                 .read = fake_read,
                 .rename = fake_rename,
                 .remove = fake_remove,
                 .sync_folder = fake_sync_folder,
                 .list = fake_list,
                 .free_bytes = fake_free_bytes,
                 .destroy = fake_destroy},
        .random = {seed},
    };
    fake_disk_revive(fake, false);
}

void fake_disk_revive(struct fake_disk *fake, bool lost_power)
{
    fake->is_dead = false;
    fake->faults = (struct faults){0};
    fake->next_journal_sync = SYNC_BEFORE_CUT;
    fake->next_pack_sync = SYNC_PACKS_AT_START;
    if (!lost_power)
        return;
    ARRAY_EACH (change, fake->changes)
        if (random_one_in(&fake->random, 2))
            apply(&fake->durable, change);
    fake->changes.count = 0;
    fake->visible.names.count = 0;
    ARRAY_EACH (each, fake->durable.names) {
        tear(fake, each->file);
        buffer_assign(&each->file->cached, buffer_bytes(&each->file->durable));
        each->file->clean_size = each->file->cached.size;
        ARRAY_PUSH(fake->visible.names, *each);
    }
}

void fake_disk_put(struct fake_disk *fake, const char *name, struct bytes contents)
{
    struct disk_file *file = add_file(fake, name);
    buffer_append(&file->cached, contents);
    write_back(fake, file, contents.size, 0);
    apply(&fake->durable, &fake->changes.items[--fake->changes.count]);
}
