/* From the settings to the places that hold traces and tokens. */
#include "server/auth/tokens.h"
#include "server/settings.h"

bool settings_open_data(const struct settings *settings, struct store_options *options,
                        struct error *error)
{
    struct disk *disk = local_disk_open(settings->data, error);
    if (!disk)
        return false;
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
    };
    return true;
}

void settings_close_data(struct store_options *options)
{
    options->disk->destroy(options->disk);
    free((char *)options->catalog_path);
}

struct disk *settings_open_tokens(const struct settings *settings, struct error *error)
{
    return local_disk_share(settings->data, TOKEN_FOLDER, error);
}
