#include "tests/support/scope.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define PAUSE_MS 5

struct kept {
    void *object;
    void (*release)(void *object);
};

static ARRAY(struct kept) kept;
static char *folder;
static uint64_t running_seed;

int scope_end(void **state)
{
    (void)state;
    if (running_seed != 0)
        print_error("that was seed %" PRIu64 "\n", running_seed);
    running_seed = 0;
    while (kept.count > 0) {
        const struct kept last = kept.items[--kept.count];
        last.release(last.object);
    }
    ARRAY_FREE(kept);
    return 0;
}

void *scope_keep(void *object, void (*release)(void *object))
{
    ARRAY_PUSH(kept, (struct kept){object, release});
    return object;
}

static void release_buffer(void *buffer)
{
    buffer_free(buffer);
    free(buffer);
}

struct buffer *scope_buffer(void)
{
    return scope_keep(NEW(struct buffer), release_buffer);
}

const char *text_of(struct bytes bytes)
{
    return scope_keep(string_copy(bytes), free);
}

const char *format(const char *pattern, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, pattern);
    const int size = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    assert_true(size >= 0);
    return scope_keep(text, free);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void *path)
{
    const int result = nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(path);
    folder = NULL;
    assert_int_equal(result, 0);
}

const char *scratch_path(const char *name)
{
    if (!folder) {
        folder = scope_keep(string_copy(BYTES("/tmp/tracewell-test-XXXXXX")), remove_folder);
        assert_non_null(mkdtemp(folder));
    }
    return format("%s/%s", folder, name);
}

static FILE *open_file(const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);
    if (!file)
        STOP("cannot open %s", path);
    return file;
}

const char *scratch_file(const char *name, struct bytes contents)
{
    const char *path = scratch_path(name);
    FILE *file = open_file(path, "we");
    if (contents.size > 0)
        assert_int_equal(fwrite(contents.data, contents.size, 1, file), 1);
    assert_int_equal(fclose(file), 0);
    return path;
}

struct bytes read_file(const char *path)
{
    struct buffer *contents = scope_buffer();
    FILE *file = open_file(path, "re");
    for (size_t size = 1; size > 0; contents->size += size)
        size = fread(buffer_reserve(contents, BUFSIZ), 1, BUFSIZ, file);
    assert_int_equal(fclose(file), 0);
    return buffer_bytes(contents);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        STOP("\"%s\" is not in: %.600s", part, text);
}

void assert_same_bytes(struct bytes actual, struct bytes expected)
{
    if (!bytes_equal(actual, expected))
        STOP("these %zu bytes are not the %zu expected", actual.size, expected.size);
}

void assert_same_lines(const char *actual, const char *expected)
{
    struct bytes found = bytes_of(actual);
    struct bytes wanted = bytes_of(expected);
    for (size_t line = 1; found.size > 0 || wanted.size > 0; line++) {
        const char *const rest[] = {(const char *)found.data, (const char *)wanted.data};
        if (!bytes_equal(bytes_split(&found, '\n'), bytes_split(&wanted, '\n')))
            STOP("from line %zu on:\n%.400s\nbut expected:\n%.400s", line, rest[0], rest[1]);
    }
}

void pause_or_fail(int *tries, const char *awaited)
{
    if (++*tries > PATIENCE_MS / PAUSE_MS)
        STOP("gave up waiting for %s", awaited);
    usleep(PAUSE_MS * 1000);
}

void for_each_seed(uint64_t usual, void (*property)(uint64_t seed))
{
    const char *asked = getenv("TRACEWELL_SEEDS");
    const uint64_t last = asked ? strtoull(asked, NULL, 10) : usual;
    for (uint64_t seed = 1; seed <= last; seed++) {
        running_seed = seed;
        property(seed);
        running_seed = 0;
        scope_end(NULL);
    }
}
