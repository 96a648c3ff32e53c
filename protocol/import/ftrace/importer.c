/* Cuts the text into lines, and follows what surrounds the events: atrace's banner and compression,
 * and the sections of a systrace page. */
#include "protocol/import/ftrace/importer.h"

#include "protocol/base/limits.h"
#include "protocol/base/message.h"
#include "protocol/base/text.h"
#include "protocol/import/ftrace/bundler.h"
#include "protocol/import/ftrace/unzipper.h"
#include "protocol/resolve/tally.h"

#include <inttypes.h>
#include <strings.h>

#define MAX_LINE_BYTES (64 * KIB)
#define BYTE_ORDER_MARK BYTES("\xef\xbb\xbf")
#define BANNER BYTES("TRACE:")

/* The numbers are stored. */
enum section {
    SECTION_START = 0,
    SECTION_EVENTS = 1,
    SECTION_PAGE = 2,    /* HTML, or a script of no use */
    SECTION_OPENING = 3, /* of a script that holds data */
    SECTION_PROCESSES = 4,
    SECTION_THREADS = 5,
};

struct ftrace_importer {
    FtraceImporterState *state;
    TraceFacts *facts;
    struct buffer carry;
    struct bundler bundler;
    struct unzipper *unzipper;
};

static bool take_prefix(struct bytes *text, struct bytes prefix)
{
    const bool is_there = bytes_start_with(*text, prefix);
    bytes_take(text, is_there ? prefix.size : 0);
    return is_there;
}

static bool take_suffix(struct bytes *text, struct bytes suffix)
{
    const bool is_there = text->size >= suffix.size && memcmp(text->data + text->size - suffix.size,
                                                              suffix.data, suffix.size) == 0;
    text->size -= is_there ? suffix.size : 0;
    return is_there;
}

static bool opens_page(struct bytes line)
{
    static const char *const openings[] = {"<!doctype html", "<html"};
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (line.size >= strlen(openings[i]) &&
            strncasecmp((const char *)line.data, openings[i], strlen(openings[i])) == 0)
            return true;
    return false;
}

/* What atrace and trace-cmd print around the events. */
static bool is_chatter(struct bytes line)
{
    return bytes_start_with(line, BYTES("capturing trace")) || bytes_equal(line, BYTES("done")) ||
           bytes_start_with(line, BYTES("cpus=")) || bytes_start_with(line, BYTES("version = ")) ||
           (bytes_start_with(line, BYTES("CPU ")) && take_suffix(&line, BYTES(" is empty")));
}

static bool is_json(struct bytes line)
{
    const bool is_array = take_prefix(&line, BYTES("["));
    line = ftrace_trim(line);
    return bytes_start_with(line, BYTES("{")) || (is_array && line.size == 0);
}

bool ftrace_text_recognise(struct bytes head)
{
    take_prefix(&head, BYTE_ORDER_MARK);
    for (bool is_first = true; head.size > 0;) {
        struct bytes text = ftrace_trim(bytes_split(&head, '\n'));
        struct ftrace_line line;
        if (is_first && is_json(text))
            return false;
        for (size_t i = 0; i < text.size; i++)
            if (text.data[i] < '\t')
                return false;
        if ((is_first && opens_page(text)) || bytes_start_with(text, BYTES("# tracer")) ||
            is_chatter(text) || !ftrace_line_parse(text, &line) || take_suffix(&text, BANNER))
            return true;
        is_first &= text.size == 0;
    }
    return false;
}

struct ftrace_importer *ftrace_importer_new(struct bytes saved, struct resolver *resolver,
                                            TraceFacts *facts)
{
    FtraceImporterState *state = ftrace_importer_state__unpack(NULL, saved.size, saved.data);
    if (!state)
        return NULL;
    struct ftrace_importer *importer = NEW(struct ftrace_importer);
    importer->state = state;
    importer->facts = facts;
    importer->bundler.resolver = resolver;
    buffer_append(&importer->carry, message_bytes(state->carry));
    importer->unzipper = state->unzipper ? unzipper_new(state->unzipper) : NULL;
    if (importer->carry.size > MAX_LINE_BYTES || (state->unzipper && !importer->unzipper)) {
        ftrace_importer_free(importer);
        return NULL;
    }
    return importer;
}

void ftrace_importer_free(struct ftrace_importer *importer)
{
    if (!importer)
        return;
    unzipper_free(importer->unzipper);
    bundler_free(&importer->bundler);
    buffer_free(&importer->carry);
    MESSAGE_FREE(importer->state);
    free(importer);
}

void ftrace_importer_save(const struct ftrace_importer *importer, struct buffer *out)
{
    if (importer->unzipper)
        unzipper_save(importer->unzipper);
    message_set_bytes(&importer->state->carry, buffer_bytes(&importer->carry));
    message_pack(&importer->state->base, out);
}

size_t ftrace_importer_memory(const struct ftrace_importer *importer)
{
    return importer->carry.capacity + bundler_memory(&importer->bundler) +
           (importer->unzipper ? unzipper_memory(importer->unzipper) : 0);
}

static void report(struct ftrace_importer *importer, enum problem_kind kind, const char *cause)
{
    facts_add_problem(importer->facts, kind, 1, "line %" PRIu64 ": %s", importer->state->lines,
                      cause);
}

static void reject_line(struct ftrace_importer *importer, struct bytes line, enum problem_kind kind,
                        const char *cause)
{
    report(importer, kind, cause);
    resolver_set_aside(importer->bundler.resolver, line);
    resolver_set_aside(importer->bundler.resolver, BYTES("\n"));
}

/* "CPU:2 [LOST 41 EVENTS]", or from trace-cmd "CPU:2 [41 EVENTS DROPPED]". */
static bool read_loss(struct ftrace_importer *importer, struct bytes text)
{
    if (!take_prefix(&text, BYTES("CPU:")) ||
        !(take_suffix(&text, BYTES("EVENTS]")) || take_suffix(&text, BYTES("EVENTS DROPPED]"))))
        return false;
    bytes_split(&text, '[');
    take_prefix(&text, BYTES("LOST"));
    int64_t count = 0;
    const bool is_counted = text_parse_signed(ftrace_trim(text), &count) && count > 0;
    facts_add_problem(importer->facts, PROBLEM_DEVICE_LOSS, is_counted ? (uint64_t)count : 1,
                      "line %" PRIu64 ": the kernel's buffer overflowed", importer->state->lines);
    return true;
}

static void read_event(struct ftrace_importer *importer, struct bytes text)
{
    struct ftrace_line line;
    const char *fault = ftrace_line_parse(text, &line);
    if (!fault) {
        importer->state->has_events = true;
        if (!bundler_add(&importer->bundler, &line))
            report(importer, PROBLEM_MALFORMED,
                   "the event's fields are in no known form, so it is kept but not interpreted");
    } else if (!is_chatter(text) && !read_loss(importer, text)) {
        reject_line(importer, text, PROBLEM_MALFORMED, fault);
    }
}

/* The output of ps: "USER PID PPID VSZ RSS WCHAN PC S NAME COMM", then "USER PID TID CMD". */
static void read_task(struct ftrace_importer *importer, struct bytes text)
{
    ftrace_take_word(&text);
    const struct bytes first = ftrace_take_word(&text);
    const struct bytes second = ftrace_take_word(&text);
    int64_t pid = 0;
    int64_t other = 0;
    if (!text_parse_signed(first, &pid) || !text_parse_signed(second, &other)) {
        if (bytes_equal(first, BYTES("PID")))
            importer->state->section =
                bytes_equal(second, BYTES("TID")) ? SECTION_THREADS : SECTION_PROCESSES;
    } else if (importer->state->section == SECTION_THREADS) {
        bundler_add_thread(&importer->bundler, (int32_t)other, (int32_t)pid, ftrace_trim(text));
    } else {
        for (int column = 0; column < 5; column++)
            ftrace_take_word(&text);
        bundler_add_process(&importer->bundler, (int32_t)pid, (int32_t)other,
                            ftrace_take_word(&text));
    }
}

/* The section that a script's first line begins. */
static enum section section_of(struct ftrace_importer *importer, struct bytes text)
{
    if (is_json(text)) {
        report(importer, PROBLEM_UNLOADABLE, "a page's JSON is not read: send it as a file");
        return SECTION_PAGE;
    }
    return bytes_start_with(text, BYTES("PROCESS DUMP"))        ? SECTION_PROCESSES
           : ftrace_text_recognise(text) || text.data[0] == '#' ? SECTION_EVENTS
                                                                : SECTION_PAGE;
}

static void read_section(struct ftrace_importer *importer, struct bytes text, bool is_comment)
{
    FtraceImporterState *state = importer->state;
    if (state->section == SECTION_START) {
        state->is_page = opens_page(text);
        state->section = state->is_page ? SECTION_PAGE : SECTION_EVENTS;
    } else if (state->section == SECTION_OPENING) {
        state->section = section_of(importer, text);
    }
    if (is_comment)
        return;
    if (state->section == SECTION_EVENTS)
        read_event(importer, text);
    else if (state->section != SECTION_PAGE)
        read_task(importer, text);
    else if (bytes_start_with(text, BYTES("<script class=\"trace-data\"")) ||
             bytes_start_with(text, BYTES("var linuxPerfData = \"")))
        state->section = SECTION_OPENING;
}

static void read_line(struct ftrace_importer *importer, struct bytes line)
{
    FtraceImporterState *state = importer->state;
    if (state->lines++ == 0)
        take_prefix(&line, BYTE_ORDER_MARK);
    if (state->is_overlong && state->section != SECTION_PAGE)
        reject_line(importer, line, tally_over(LIMIT_LINE_BYTES),
                    "max_line_bytes: it is longer than 64 KiB");
    if (state->is_overlong)
        return;
    struct bytes text = ftrace_trim(line);
    if (!state->is_page && !state->has_events && !importer->unzipper &&
        take_suffix(&text, BANNER)) {
        state->follows_banner = true;
        for (state->banner_returns = 0; take_suffix(&line, BYTES("\r"));)
            state->banner_returns++;
        return;
    }
    /* Old pages hold the text as a JavaScript string, and some files were cut out of those. */
    const bool ends_string = take_suffix(&text, BYTES("\\n\";"));
    take_suffix(&text, BYTES("\\n\\"));
    const bool ends_script = take_suffix(&text, BYTES("</script>"));
    text = ftrace_trim(text);
    if (text.size > 0)
        read_section(importer, text, line.data[0] == '#');
    if (state->is_page && (ends_string || ends_script))
        state->section = SECTION_PAGE;
}

/* Reads up to and including the next line break. */
static void feed_line(struct ftrace_importer *importer, struct bytes *input, bool is_last)
{
    struct buffer *carry = &importer->carry;
    const size_t size = input->size;
    struct bytes line = bytes_split(input, '\n');
    const bool is_whole = line.size < size || is_last;
    importer->state->is_overlong |= carry->size + line.size > MAX_LINE_BYTES;
    line.size = MIN(line.size, MAX_LINE_BYTES - carry->size);
    if (carry->size > 0 || !is_whole) {
        buffer_append(carry, line);
        line = buffer_bytes(carry);
    }
    if (is_whole) {
        read_line(importer, line);
        carry->size = 0;
        importer->state->is_overlong = false;
    }
}

static bool feed_compressed(struct ftrace_importer *importer, struct bytes input,
                            struct error *error)
{
    struct buffer plain = {0};
    bool ok = true;
    do {
        ok = unzipper_run(importer->unzipper, &input, &plain, error);
        for (struct bytes text = buffer_bytes(&plain); text.size > 0;)
            feed_line(importer, &text, false);
    } while (ok && (input.size > 0 || plain.size > 0));
    buffer_free(&plain);
    return ok;
}

/* The two bytes after the banner tell whether the text is compressed. */
static bool feed_after_banner(struct ftrace_importer *importer, struct bytes *input,
                              struct error *error)
{
    FtraceImporterState *state = importer->state;
    if (importer->carry.size == 0 && input->data[0] == ZLIB_FIRST_BYTE) {
        buffer_append(&importer->carry, bytes_take(input, 1));
        return true;
    }
    state->follows_banner = false;
    if (importer->carry.size == 0 || !unzipper_recognise(input->data[0]))
        return true;
    importer->carry.size = 0;
    state->unzipper = MESSAGE_NEW(UnzipperState, unzipper_state);
    state->unzipper->added_returns = state->banner_returns;
    importer->unzipper = unzipper_new(state->unzipper);
    return feed_compressed(importer, (struct bytes){&(uint8_t){ZLIB_FIRST_BYTE}, 1}, error);
}

bool ftrace_importer_feed(struct ftrace_importer *importer, struct bytes input, struct error *error)
{
    bool ok = true;
    while (ok && input.size > 0) {
        if (importer->unzipper)
            ok = feed_compressed(importer, bytes_take(&input, SIZE_MAX), error);
        else if (importer->state->follows_banner)
            ok = feed_after_banner(importer, &input, error);
        else
            feed_line(importer, &input, false);
    }
    bundler_flush(&importer->bundler);
    return ok;
}

bool ftrace_importer_finish(struct ftrace_importer *importer, struct error *error)
{
    const FtraceImporterState *state = importer->state;
    if (state->unzipper && !state->unzipper->is_inflated)
        return FAIL(error, ERROR_BROKEN_STREAM,
                    "the compressed text is cut off, after line %" PRIu64, state->lines);
    if (importer->carry.size > 0) {
        const bool has_text = ftrace_trim(buffer_bytes(&importer->carry)).size > 0;
        feed_line(importer, &(struct bytes){0}, true);
        if (has_text && state->section == SECTION_EVENTS)
            report(importer, PROBLEM_MALFORMED, "it has no line break, so it may be cut short");
        bundler_flush(&importer->bundler);
    }
    return !state->is_page || state->has_events ||
           FAIL(error, ERROR_NOT_A_TRACE, "this is not a trace: it is HTML with no ftrace text");
}
