/* Settings from a file, the environment and flags. */
#include "tests/support/server.h"

static struct outcome config_of(struct bytes file)
{
    return RUN("env", "-i", TRACEWELLD, "config", "--config", scratch_file("t.conf", file));
}

/* Without the comments that say where each comes from. */
static const char *values_of(struct outcome outcome)
{
    struct buffer *values = scope_buffer();
    for (struct bytes text = output_of(outcome); text.size > 0;) {
        const char *line = text_of(bytes_split(&text, '\n'));
        const char *comment = strstr(line, " # ");
        int size = (int)(comment ? (size_t)(comment - line) : strlen(line));
        while (line[size - 1] == ' ')
            size--;
        buffer_printf(values, "%.*s\n", size, line);
    }
    return buffer_string(values);
}

DEFINE_TEST(a_flag_wins_over_a_variable_and_that_over_the_file)
{
    const char *file =
        scratch_file("t.conf", BYTES("memory = 20MiB\nretain-age = 1d\nretain-bytes = 1GiB\n"));
    const struct outcome outcome =
        RUN("env", "-i", format("TRACEWELLD_CONFIG=%s", file), "TRACEWELLD_RETAIN_AGE=2d",
            "TRACEWELLD_MEMORY=30MiB", TRACEWELLD, "config", "--allow-plaintext", "--memory=40MiB");
    assert_contains(values_of(outcome), "\nmemory = 40MiB\n");
    assert_contains(values_of(outcome), "\nretain-age = 2d\nretain-bytes = 1GiB\n");
    assert_contains(values_of(outcome), "\nallow-plaintext = true\n");
    assert_contains(outcome.text, "# --memory\n");
    assert_contains(outcome.text, "# TRACEWELLD_RETAIN_AGE\n");
    assert_contains(outcome.text, "t.conf:3\n");
}

DEFINE_TEST(what_config_prints_is_a_file_that_gives_the_same)
{
    const struct outcome first =
        config_of(BYTES("data = '/srv/my traces#1'\nbare-networks = 10.0.0.0/8, ::1\nlog-format = "
                        "json\nsource-connections = off\n"));
    assert_contains(first.text, "data = \"/srv/my traces#1\"");
    assert_same_lines(values_of(config_of(first.output)), values_of(first));
}

DEFINE_TEST(a_file_reads_the_same_however_it_was_saved)
{
    const char *clean = values_of(config_of(BYTES("data = /a#b\nmemory = 20MiB\n")));
    assert_contains(clean, "data = \"/a#b\"\n");
    const char *const forms[] = {
        "\xef\xbb\xbf"
        "data = /a#b\r\nmemory = 20MiB\r\n",
        "data=/a#b\rmemory=20MiB",
        "# ours\n\n\tdata\t=\t\"/a#b\"  # here\n  memory = 20MiB # enough\n\n"};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_same_lines(values_of(config_of(bytes_of(forms[i]))), clean);
}

DEFINE_TEST(a_bad_setting_is_named_with_its_line)
{
    const struct {
        struct bytes file;
        const char *error;
    } cases[] = {
        {BYTES("\n# one\nmemroy = 1GiB\n"), "t.conf:3: unknown setting \"memroy\""},
        {BYTES("data = a\nmemory = lots\n"), "t.conf:2: memory: \"lots\" is not a size"},
        {BYTES("memory = 1MiB"), "t.conf:1: memory: it must be at least 16MiB"},
        {BYTES("memory = off"), "t.conf:1: memory: \"off\" is not a size"},
        {BYTES("memory ="), "t.conf:1: memory: a value is missing"},
        {BYTES("memory 1GiB"), "t.conf:1: expected NAME = VALUE"},
        {BYTES("data = \"a"), "t.conf:1: expected NAME = VALUE"},
        {BYTES("data = a\ndata = b"), "t.conf:2: data is set twice"},
        {BYTES("listen = 7740"), "t.conf:1: listen: \"7740\" is not HOST:PORT"},
        {BYTES("allow-plaintext = yes"), "t.conf:1: allow-plaintext: \"yes\" is not true or false"},
        {BYTES("bare-networks = 10.0.0.0/33"), "t.conf:1: bare-networks: \"10.0.0.0/33\" is not"},
        {BYTES("source-connections = -1"), "t.conf:1: source-connections: it must be at least 0"},
        {BYTES("perfetto-ui = javascript:1"), "t.conf:1: perfetto-ui: \"javascript:1\" is not"},
        {BYTES("\xff\xfe#\0 \0a\0"), "t.conf:1: this is not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct outcome outcome = config_of(cases[i].file);
        assert_int_equal(outcome.status, 2);
        assert_contains(outcome.errors, cases[i].error);
    }
    assert_contains(RUN("env", "TRACEWELLD_MEMROY=1", TRACEWELLD, "config").errors,
                    "TRACEWELLD_MEMROY: unknown setting");
    assert_contains(RUN(TRACEWELLD, "config", "--config", scratch_path("none")).errors,
                    "cannot read");
    assert_contains(RUN(TRACEWELLD, "config", "--config", scratch_path("")).errors, "directory");
}

DEFINE_TEST(the_help_and_the_manual_have_every_setting)
{
    const char *help = RUN(TRACEWELLD, "--help").text;
    const char *manual = text_of(read_file(MANUAL));
    for (struct bytes text = output_of(config_of(BYTES(""))); text.size > 0;
         bytes_split(&text, '\n')) {
        const char *name = text_of(bytes_split(&text, ' '));
        assert_contains(help, format("  --%s ", name));
        assert_contains(manual, format("`--%s", name));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_flag_wins_over_a_variable_and_that_over_the_file),
        TEST(what_config_prints_is_a_file_that_gives_the_same),
        TEST(a_file_reads_the_same_however_it_was_saved),
        TEST(a_bad_setting_is_named_with_its_line),
        TEST(the_help_and_the_manual_have_every_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
