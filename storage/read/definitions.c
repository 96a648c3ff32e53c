#include "storage/read/definitions.h"

#include "storage/block/rows.h"

struct cached_page {
    struct list link; /* in the workspace's cache */
    struct definitions *owner;
    uint32_t position;
    size_t memory;
    struct buffer rows;
    MAP(size_t) starts; /* of each interval's rows */
};

static void evict(struct cached_page *cached)
{
    cached->owner->workspace->cache_bytes -= cached->memory;
    MAP_REMOVE(cached->owner->cached, KEY(0, cached->position));
    list_remove(&cached->link);
    buffer_free(&cached->rows);
    MAP_FREE(cached->starts);
    free(cached);
}

static struct cached_page *decode(struct definitions *definitions, uint32_t position)
{
    struct cached_page *cached = NEW(struct cached_page);
    cached->owner = definitions;
    cached->position = position;
    list_init(&cached->link);
    snapshot_read(definitions->snapshot, &definitions->snapshot->pages.pages.items[position],
                  &cached->rows);
    struct bytes rows = buffer_bytes(&cached->rows);
    struct record record = {0};
    for (size_t start = 0, previous = 0; row_read(&rows, &record);
         start = cached->rows.size - rows.size) {
        if (record.interval != previous)
            *MAP_AT(cached->starts, KEY(0, record.interval)) = start;
        previous = record.interval;
    }
    cached->memory = sizeof *cached + cached->rows.capacity +
                     MAP_COUNT(cached->starts) * 2 * sizeof(struct map_key);
    return cached;
}

static const struct cached_page *page_at(struct definitions *definitions, uint32_t position)
{
    struct workspace *workspace = definitions->workspace;
    struct cached_page *const *known = MAP_FIND(definitions->cached, KEY(0, position));
    struct cached_page *cached = known ? *known : decode(definitions, position);
    if (!known) {
        LIST_EACH (link, &workspace->cache) {
            if (workspace->cache_bytes + cached->memory <= workspace->cache_budget)
                break;
            struct cached_page *oldest = CONTAINER_OF(link, struct cached_page, link);
            definitions->overflows |= oldest->owner == definitions;
            evict(oldest);
        }
        *MAP_AT(definitions->cached, KEY(0, position)) = cached;
        workspace->cache_bytes += cached->memory;
        workspace->work += cached->rows.size;
    }
    list_append(&workspace->cache, &cached->link);
    return cached;
}

struct loading {
    struct loaded_interval *loaded;
    uint32_t link; /* to its next page, or 0 */
};

struct batch {
    ARRAY(struct loading) members;
};

static void begin_loading(struct definitions *definitions, uint32_t id, uint32_t link,
                          struct batch *batch)
{
    struct loaded_interval *loaded = NEW(struct loaded_interval);
    loaded->interval.id = id;
    loaded->index = MAP_FIND(definitions->snapshot->intervals, KEY(0, id));
    *MAP_AT(definitions->loaded, KEY(0, id)) = loaded;
    ARRAY_PUSH(batch->members, (struct loading){loaded, link});
}

static void load_page(struct definitions *definitions, struct loading *loading)
{
    const struct snapshot *snapshot = definitions->snapshot;
    struct interval *interval = &loading->loaded->interval;
    const struct cached_page *cached =
        page_at(definitions, snapshot->interval_pages.items[loading->link - 1].page);
    const size_t *start = MAP_FIND(cached->starts, KEY(0, interval->id));
    struct bytes rows = buffer_bytes(&cached->rows);
    bytes_take(&rows, start ? *start : rows.size);
    for (struct record record = {0}; row_read(&rows, &record) && record.interval == interval->id;)
        interval_add(interval, &record);
    loading->link = snapshot->interval_pages.items[loading->link - 1].next;
}

/* Adds the intervals that begin on a page, and are still to be used. */
static void begin_neighbours(struct definitions *definitions, uint32_t position,
                             struct batch *batch)
{
    const struct snapshot *snapshot = definitions->snapshot;
    const struct cached_page *cached = page_at(definitions, position);
    MAP_EACH (start, cached->starts) {
        const struct map_key key = MAP_KEY_OF(cached->starts, start);
        const struct interval_index *index = MAP_FIND(snapshot->intervals, key);
        if (index && index->uses > 0 && index->first != 0 && !MAP_FIND(definitions->loaded, key) &&
            snapshot->interval_pages.items[index->first - 1].page == position)
            begin_loading(definitions, (uint32_t)key.low, index->first, batch);
    }
}

/* Thousands of busy sequences each have a little in many pages. If those do not fit in the cache,
 * loading one interval at a time would decode them again for each, so neighbours load together. */
static struct loaded_interval *load(struct definitions *definitions, uint32_t id)
{
    const struct snapshot *snapshot = definitions->snapshot;
    const struct interval_index *index = MAP_FIND(snapshot->intervals, KEY(0, id));
    const uint32_t link = index ? index->first : 0;
    struct batch batch = {0};
    begin_loading(definitions, id, link, &batch);
    if (definitions->overflows && link != 0)
        begin_neighbours(definitions, snapshot->interval_pages.items[link - 1].page, &batch);
    for (bool has_more = true; has_more;) {
        has_more = false;
        ARRAY_EACH (loading, batch.members) {
            if (loading->link != 0)
                load_page(definitions, loading);
            has_more |= loading->link != 0;
        }
    }
    ARRAY_EACH (loading, batch.members) {
        loading->loaded->memory = interval_memory(&loading->loaded->interval);
        definitions->workspace->interval_bytes += loading->loaded->memory;
    }
    struct loaded_interval *loaded = batch.members.items->loaded;
    ARRAY_FREE(batch.members);
    return loaded;
}

const struct interval *definitions_find(struct definitions *definitions, uint32_t id)
{
    if (id == 0)
        return NULL;
    struct loaded_interval *const *known = MAP_FIND(definitions->loaded, KEY(0, id));
    definitions->recent = known ? *known : load(definitions, id);
    return &definitions->recent->interval;
}

static void unload(struct definitions *definitions, struct loaded_interval *loaded)
{
    definitions->recent = NULL;
    definitions->workspace->interval_bytes -= loaded->memory;
    interval_free(&loaded->interval);
    free(loaded);
}

void definitions_hold(struct definitions *definitions, uint32_t id)
{
    struct interval_index *index = MAP_FIND(definitions->snapshot->intervals, KEY(0, id));
    if (index && id != 0)
        index->uses++;
}

bool definitions_count_off(struct definitions *definitions, uint32_t id)
{
    struct interval_index *index = MAP_FIND(definitions->snapshot->intervals, KEY(0, id));
    if (!index || --index->uses > 0)
        return false;
    struct loaded_interval *const *loaded = MAP_FIND(definitions->loaded, KEY(0, id));
    if (loaded) {
        unload(definitions, *loaded);
        MAP_REMOVE(definitions->loaded, KEY(0, id));
    }
    return true;
}

static const struct interval *get(struct interval_source *source, uint32_t id)
{
    return definitions_get(CONTAINER_OF(source, struct definitions, source), id);
}

void definitions_init(struct definitions *definitions, struct snapshot *snapshot,
                      struct workspace *workspace)
{
    *definitions =
        (struct definitions){.source = {get}, .snapshot = snapshot, .workspace = workspace};
}

void definitions_free(struct definitions *definitions)
{
    MAP_EACH (loaded, definitions->loaded)
        unload(definitions, *loaded);
    while (MAP_COUNT(definitions->cached) > 0)
        evict(definitions->cached.values[MAP_COUNT(definitions->cached) - 1]);
    MAP_FREE(definitions->loaded);
    MAP_FREE(definitions->cached);
}
