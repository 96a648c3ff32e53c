#include "storage/bucket/s3_reply.h"

#include "protocol/base/text.h"

#include <expat.h>
#include <limits.h>

struct reading {
    struct s3_reply reply;
    size_t prefix_size;
    struct buffer path; /* of the open elements, as in "/Error/Code" */
    struct buffer text;
    struct disk_entry entry;
    bool is_truncated;
};

static void on_start(void *data, const char *name, const char **attributes)
{
    (void)attributes;
    struct reading *reading = data;
    buffer_printf(&reading->path, "/%s", name);
    reading->text.size = 0;
}

static void on_text(void *data, const char *text, int size)
{
    struct reading *reading = data;
    buffer_append(&reading->text, (struct bytes){(const uint8_t *)text, (size_t)size});
}

static void read_listing(struct reading *reading, const char *path, struct bytes text)
{
    struct disk_entry *entry = &reading->entry;
    int64_t size = 0;
    if (strcmp(path, "/Contents/Key") == 0 || strcmp(path, "/CommonPrefixes/Prefix") == 0) {
        bytes_take(&text, reading->prefix_size);
        if (text.size > 0 && text.size < sizeof entry->name)
            memcpy(entry->name, text.data, text.size);
    } else if (strcmp(path, "/Contents/Size") == 0 && text_parse_signed(text, &size)) {
        entry->size = (uint64_t)size;
    } else if (strcmp(path, "/Contents") == 0 || strcmp(path, "/CommonPrefixes") == 0) {
        if (entry->name[0] != 0)
            ARRAY_PUSH(reading->reply.page.entries, *entry);
        memset(entry, 0, sizeof *entry);
    } else if (strcmp(path, "/IsTruncated") == 0) {
        reading->is_truncated = bytes_equal(text, BYTES("true"));
    } else if (strcmp(path, "/NextContinuationToken") == 0) {
        buffer_assign(&reading->reply.next_token, text);
    } else if (path[0] == 0) {
        reading->reply.is_listing = !reading->is_truncated || reading->reply.next_token.size > 0;
        if (!reading->is_truncated)
            reading->reply.next_token.size = 0;
    }
}

static void on_end(void *data, const char *name)
{
    struct reading *reading = data;
    const struct bytes listing = BYTES("/ListBucketResult");
    const struct bytes text = buffer_bytes(&reading->text);
    const char *path = buffer_string(&reading->path);
    if (bytes_start_with(bytes_of(path), listing))
        read_listing(reading, path + listing.size, text);
    else if (strcmp(path, "/Error/Code") == 0)
        text_append_printable(&reading->reply.code, text);
    else if (strcmp(path, "/Error/Message") == 0)
        text_append_printable(&reading->reply.message, text);
    else if (strcmp(path, "/Error") == 0)
        reading->reply.is_error = true;
    reading->path.size -= strlen("/") + strlen(name);
}

struct s3_reply s3_reply_parse(struct bytes xml, size_t prefix_size)
{
    struct reading reading = {.prefix_size = prefix_size};
    /* A slow reply may be padded with white space, which XML forbids before its declaration. */
    xml = text_trim(xml);
    XML_Parser parser = memory_require(XML_ParserCreate(NULL));
    XML_SetUserData(parser, &reading);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    XML_Parse(parser, (const char *)xml.data, (int)MIN(xml.size, INT_MAX), XML_TRUE);
    XML_ParserFree(parser);
    buffer_free(&reading.path);
    buffer_free(&reading.text);
    return reading.reply;
}

void s3_reply_free(struct s3_reply *reply)
{
    buffer_free(&reply->code);
    buffer_free(&reply->message);
    ARRAY_FREE(reply->page.entries);
    buffer_free(&reply->next_token);
}
