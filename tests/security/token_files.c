/* Which reads of the token folder count as a change, since the server acts on no other. */
#include "server/auth/tokens.h"
#include "tests/support/scope.h"

#include <unistd.h>

struct folder {
    struct disk *disk;
    struct token_files files;
};

static void release_folder(void *object)
{
    struct folder *folder = object;
    folder->disk->destroy(folder->disk);
    ARRAY_FREE(folder->files.tokens);
    free(folder);
}

static struct folder *folder_new(void)
{
    struct error error;
    struct folder *folder = NEW(struct folder);
    folder->disk = memory_require(local_disk_share(scratch_path("data"), TOKEN_FOLDER, &error));
    return scope_keep(folder, release_folder);
}

static const char *add_token(const struct folder *folder)
{
    struct error error;
    struct token token = {.scope = SCOPE_READ};
    assert_true(token_create(folder->disk, &token, scope_buffer(), &error));
    return format("%s", token.id);
}

/* Reads twice, since the second time there is never anything new. */
static void assert_changes(struct folder *folder, bool is_readable, uint64_t changes)
{
    struct error error;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(token_files_read(folder->disk, &folder->files, &error), is_readable);
        assert_int_equal(folder->files.changes, changes);
    }
}

DEFINE_TEST(making_revoking_and_removing_are_one_change_each)
{
    struct error error;
    struct folder *folder = folder_new();
    assert_changes(folder, true, 0);
    const char *revoked = add_token(folder);
    const char *removed = add_token(folder);
    assert_changes(folder, true, 1);
    assert_true(token_revoke(folder->disk, revoked, &error));
    assert_changes(folder, true, 2);
    assert_true(token_files_find(&folder->files, revoked)->is_revoked);
    assert_int_equal(unlink(scratch_path(format("data/tokens/%s", removed))), 0);
    assert_changes(folder, true, 3);
    assert_null(token_files_find(&folder->files, removed));
}

DEFINE_TEST(a_damaged_file_is_tried_until_it_is_mended)
{
    struct folder *folder = folder_new();
    const char *id = add_token(folder);
    const char *name = format("data/tokens/%s", id);
    const struct bytes whole = read_file(scratch_path(name));
    scratch_file(name, bytes_of(format("%*s", (int)whole.size, ""))); /* the listing is the same */
    assert_changes(folder, false, 1);
    assert_true(folder->files.has_any);
    scratch_file(name, whole);
    assert_changes(folder, true, 2);
    assert_non_null(token_files_find(&folder->files, id));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(making_revoking_and_removing_are_one_change_each),
        TEST(a_damaged_file_is_tried_until_it_is_mended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
