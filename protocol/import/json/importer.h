/* Imports Chrome JSON as the records that form.h describes. It can be saved and restored between
 * any two bytes. One thread at a time may use an importer. */
#pragma once

#include "protocol/resolve/resolver.h"

struct json_importer;

/* `saved` is what json_importer_save() wrote, or empty for a new file. `resolver` and `facts` are
 * borrowed for the importer's life. Returns NULL if `saved` is damaged. */
struct json_importer *json_importer_new(struct bytes saved, struct resolver *resolver,
                                        TraceFacts *facts);
void json_importer_free(struct json_importer *importer);
/* Appends to `out`. */
void json_importer_save(const struct json_importer *importer, struct buffer *out);
size_t json_importer_memory(const struct json_importer *importer);

/* Takes the file from its first byte on, split anywhere. A bad event is set aside and counted, with
 * its line. Both fail only if the file is JSON of some other kind, which is final. */
bool json_importer_feed(struct json_importer *importer, struct bytes input, struct error *error);
bool json_importer_finish(struct json_importer *importer, struct error *error);
