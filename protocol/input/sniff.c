#include "protocol/input/sniff.h"

#include "protocol/base/text.h"
#include "protocol/import/ftrace/importer.h"
#include "protocol/wire/perfetto.h"
#include "protocol/wire/scanner.h"

#include <ctype.h>

static bool is_text(struct bytes head)
{
    while (head.size > 0) {
        const uint8_t first = head.data[0];
        const size_t size = text_character_size(head);
        if (size == 0)
            return first >= 0xc2 && head.size < 4; /* the rest of it may follow */
        if (first < ' ' && !isspace(first))
            return false;
        bytes_take(&head, size);
    }
    return true;
}

static bool contains(struct bytes head, const char *text)
{
    return memmem(head.data, head.size, text, strlen(text)) != NULL;
}

/* Skips white space, and then takes `text` if that is next. */
static bool take(struct bytes *head, const char *text)
{
    while (head->size > 0 && isspace(head->data[0]))
        bytes_take(head, 1);
    if (!bytes_start_with(*head, bytes_of(text)))
        return false;
    bytes_take(head, strlen(text));
    return true;
}

/* A packet can start with a line feed and a bracket, but does not go on as JSON does. A file that
 * starts badly is still given to the importer once it is plainly text, to say what is wrong. */
static bool is_json(struct bytes head, bool is_plainly_text)
{
    const bool is_full = head.size == SNIFF_BYTES;
    bool is_list = false;
    take(&head, "\xef\xbb\xbf");
    while (take(&head, "["))
        is_list = true;
    if (!take(&head, "{"))
        return is_list ? take(&head, "]") || is_plainly_text : is_full && head.size == 0;
    return (take(&head, "\"") && head.size > 0 && isprint(head.data[0])) || is_plainly_text;
}

static const char *describe_text(struct bytes head)
{
    take(&head, "\xef\xbb\xbf");
    if (take(&head, "<"))
        return "HTML or XML";
    if (contains(head, "data_sources") || contains(head, "buffers"))
        return "a trace config: send what it records instead";
    return contains(head, "packet {") ? "a trace in protobuf's text form" : "text";
}

static const char *describe_binary(struct bytes head)
{
    static const char *const magics[][2] = {
        {"PK\3\4", "a ZIP archive: send each trace in it"},
        {"\x1f\x8b", "gzip inside another compression"},
        {"\x28\xb5\x2f\xfd", "zstd inside another compression"},
        {"\3757zXZ", "an xz file: only gzip and zstd are read"},
        {"BZh", "a bzip2 file: only gzip and zstd are read"},
        {"\x04\x22\x4d\x18", "an LZ4 file: only gzip and zstd are read"},
        {"\177ELF", "an executable"},
        {"\x89PNG", "a PNG image"},
        {"\xff\xd8\xff", "a JPEG image"},
        {"%PDF", "a PDF document"},
        {"PERFILE2", "a perf.data file"},
        {"SQLite format", "a SQLite database"},
        {"\xff\xfe", "UTF-16 text, as PowerShell's > writes it"},
        {"\r\n", "a trace whose bytes a terminal changed: use adb exec-out, not adb shell"},
    };
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (bytes_start_with(head, bytes_of(magics[i][0])))
            return magics[i][1];
    return NULL;
}

/* A profile opens with the same tag as a trace, but its first field is a number. */
static bool is_pprof(struct bytes head)
{
    struct field first;
    return scan_field(&head, &first) && scan_field(&first.bytes, &first) &&
           first.number == PACKET_FTRACE_EVENTS && first.type == WIRE_VARINT;
}

static bool is_tar(struct bytes head)
{
    bytes_take(&head, 257);
    return bytes_start_with(head, BYTES("ustar"));
}

bool sniff_format(struct bytes head, bool is_all, enum trace_format *format, struct error *error)
{
    head.size = MIN(head.size, SNIFF_BYTES);
    const bool text = is_text(head);
    const bool tagged = !text && head.data[0] == TRACE_PACKET_TAG;
    const bool is_last_chance = is_all || head.size == SNIFF_BYTES;
    *format = ftrace_text_recognise(head)             ? FORMAT_FTRACE_TEXT
              : is_json(head, text && is_last_chance) ? FORMAT_JSON
              : tagged && !is_pprof(head)             ? FORMAT_PERFETTO
                                                      : FORMAT_UNDECIDED;
    if (*format != FORMAT_UNDECIDED || !is_last_chance)
        return true;
    if (head.size == 0)
        return FAIL(error, ERROR_NOT_A_TRACE, "this is not a Perfetto trace: it is empty");
    const char *looks = text           ? describe_text(head)
                        : tagged       ? "a pprof profile"
                        : is_tar(head) ? "a tar archive: send each trace in it"
                                       : describe_binary(head);
    return FAIL(error, ERROR_NOT_A_TRACE, "this is not a Perfetto trace: it looks like %s",
                looks ? looks : "binary data of an unknown kind");
}
