#include "storage/trace_id.h"

#include "protocol/base/text.h"

#include <sys/random.h>

struct trace_id trace_id_random(void)
{
    struct trace_id id;
    if (getentropy(id.bytes, sizeof id.bytes) != 0)
        abort();
    return id;
}

uint32_t branch_random(void)
{
    uint32_t number = 0;
    while (number == 0)
        memcpy(&number, trace_id_random().bytes, sizeof number);
    return number;
}

struct trace_id trace_id_of(ProtobufCBinaryData stored)
{
    struct trace_id id = {0};
    if (stored.len == TRACE_ID_BYTES)
        memcpy(id.bytes, stored.data, TRACE_ID_BYTES);
    return id;
}

bool trace_id_parse(struct bytes text, struct trace_id *id)
{
    return text_parse_hex(text, id->bytes, TRACE_ID_BYTES);
}

struct trace_id_text trace_id_format(struct trace_id id)
{
    struct trace_id_text result;
    struct buffer text = {0};
    text_append_hex(&text, trace_id_bytes(&id));
    memcpy(result.text, buffer_string(&text), sizeof result.text);
    buffer_free(&text);
    return result;
}

struct map_key key_of_bytes(struct bytes bytes)
{
    struct map_key key = {0};
    if (bytes.size > 0)
        memcpy(&key, bytes.data, MIN(bytes.size, sizeof key));
    return key;
}

struct map_key key_of_branch(struct branch_id id)
{
    _Static_assert(sizeof id == sizeof(struct map_key), "a branch's id fills a key");
    return key_of_bytes((struct bytes){(const uint8_t *)&id, sizeof id});
}
