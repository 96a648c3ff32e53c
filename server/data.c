/* From the settings to the places that hold traces and tokens. */
#include "server/auth/tokens.h"
#include "server/settings.h"
#include "storage/bucket/mirror.h"

bool settings_open_store(const struct settings *settings, struct s3 **s3, struct error *error)
{
    const struct s3_options options = {settings->store, settings->store_endpoint,
                                       settings->store_region, settings->store_credentials};
    *s3 = settings->store ? s3_open(&options, error) : NULL;
    return !settings->store || *s3 || FAIL_WITHIN(error, "--store");
}

bool settings_open_data(const struct settings *settings, struct store_options *options,
                        struct error *error)
{
    if (settings->store && !settings->is_keeper && (settings->retain_ns || settings->retain_bytes))
        return FAIL(error, ERROR_BAD_REQUEST,
                    "of the nodes on a store, only the one with --keeper applies retention");
    struct s3 *s3 = NULL;
    struct disk *disk =
        settings_open_store(settings, &s3, error) ? local_disk_open(settings->data, error) : NULL;
    if (!disk) {
        s3_close(s3);
        return false;
    }
    struct buffer catalog = {0};
    buffer_printf(&catalog, "%s/catalog.sqlite", settings->data);
    *options = (struct store_options){
        .disk = disk,
        .catalog_path = buffer_string(&catalog),
        .memory_bytes = (size_t)settings->memory_bytes / 2,
        .block_bytes = (size_t)settings->block_bytes,
        .checkpoint_ns = settings->checkpoint_ns,
        .compact_ns = settings->compact_ns,
        .reserve_bytes = (uint64_t)settings->reserve_bytes,
        .retain_ns = settings->retain_ns,
        .retain_bytes = (uint64_t)settings->retain_bytes,
        .node = {s3, settings->is_keeper, settings->follow_ns, settings->grace_ns,
                 (uint64_t)settings->cache_bytes},
    };
    return true;
}

void settings_close_data(struct store_options *options)
{
    options->disk->destroy(options->disk);
    s3_close(options->node.s3);
    free((char *)options->catalog_path);
}

struct disk *settings_open_tokens(const struct settings *settings, struct error *error)
{
    return local_disk_share(settings->data, TOKEN_FOLDER, error);
}

bool settings_share_tokens(struct disk *disk, struct s3 *s3, struct error *error)
{
    return !s3 || mirror_folder(disk, s3, TOKEN_FOLDER, error);
}
