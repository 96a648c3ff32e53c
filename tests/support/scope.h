/* cmocka, and the lifetime of one test. Whatever a helper in this folder returns belongs to the
 * running test and is released when it ends, also when it fails. Helpers fail the test rather than
 * return errors. They are for one thread. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/memory.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* An entry in the array that cmocka_run_group_tests() takes. */
#define TEST(function) cmocka_unit_test_teardown(function, scope_end)
#define DEFINE_TEST(name) static void name(void **state __attribute__((unused)))

/* Unlike with fail_msg(), static analysis sees that the test ends here. */
#define STOP(...) (print_error(__VA_ARGS__), print_error("\n"), fail(), abort())

/* No wait is meant to come near this: it only turns a hang into a failure. */
#define PATIENCE_MS 60000

int scope_end(void **state);
/* Calls `release(object)` when the test ends, in reverse order. Returns `object`. */
void *scope_keep(void *object, void (*release)(void *object));

RETURNS_MEMORY struct buffer *scope_buffer(void);
RETURNS_MEMORY const char *text_of(struct bytes bytes);
RETURNS_MEMORY __attribute__((format(printf, 1, 2))) const char *format(const char *pattern, ...);

/* A path in the test's own temporary folder. */
RETURNS_MEMORY const char *scratch_path(const char *name);
/* Writes a file there and returns its path. */
const char *scratch_file(const char *name, struct bytes contents);
struct bytes read_file(const char *path);

void assert_contains(const char *text, const char *part);
void assert_same_bytes(struct bytes actual, struct bytes expected);
/* Names the first line that differs. */
void assert_same_lines(const char *actual, const char *expected);

/* For `for (int tries = 0; !condition; ) pause_or_fail(&tries, "the condition");` */
void pause_or_fail(int *tries, const char *awaited);

/* Runs a property for the seeds from 1 to `usual`, or to $TRACEWELL_SEEDS, each in a scope of its
 * own. A failure names its seed. */
void for_each_seed(uint64_t usual, void (*property)(uint64_t seed));
