/* What ftrace text becomes, wherever it is split, saved or restored. */
#include "protocol/base/message.h"
#include "protocol/events/bundles.h"
#include "protocol/import/ftrace/importer.h"
#include "protocol/output/json_args.h"
#include "protocol/wire/perfetto.h"
#include "tests/support/random.h"
#include "tests/support/scope.h"

#include <inttypes.h>
#define ZLIB_CONST
#include <zlib.h>

struct collector {
    struct record_sink sink;
    struct directory directory;
    struct bundle_queue bundles;
    MAP(struct interval) intervals;
    uint64_t arrivals;
    struct buffer *rejected;
};

static void collect(struct record_sink *sink, const struct record *record)
{
    struct collector *self = CONTAINER_OF(sink, struct collector, sink);
    if (record->kind == RECORD_BUNDLE)
        bundle_queue_push(&self->bundles, record, self->arrivals++, 0);
    else if (record->kind == RECORD_REJECTED)
        buffer_append(self->rejected, record->body);
    else if (record_stream(record->kind) == STREAM_DEFINITIONS)
        interval_add(MAP_AT(self->intervals, KEY(0, record->interval)), record);
    else if (record_stream(record->kind) == STREAM_CONTEXT)
        directory_add(&self->directory, record);
    else if (record->kind == RECORD_PAYLOAD)
        event_read(&(struct event){0}, &(struct moment){.record = record}, NULL, &self->directory);
}

/* A line for each: time, CPU, process and thread, type, name and arguments. */
static void list_events(struct collector *self, struct buffer *out)
{
    struct event event = {0};
    for (struct bundle *bundle; (bundle = bundle_queue_top(&self->bundles)) != NULL;
         bundle_queue_advance(&self->bundles)) {
        const struct moment moment = bundle_moment(bundle);
        assert_true(event_read(&event, &moment,
                               MAP_FIND(self->intervals, KEY(0, moment.record->interval)),
                               &self->directory));
        buffer_printf(out, "%" PRId64 " [%" PRIu32 "] %" PRId64 ":%s/%" PRId64 ":%s %s %s{",
                      event.time, event.cpu, event.pid, text_of(event.process), event.tid,
                      text_of(event.thread), text_of(event_type_name(&event)), text_of(event.name));
        json_write_args(&event, out);
        json_close(out, '}');
        buffer_append_byte(out, '\n');
    }
    event_free(&event);
}

/* Saves and restores after every `step` bytes. Lists the events, then whatever went wrong. */
static const char *import_in_steps(struct bytes text, size_t step)
{
    struct collector self = {.sink = {collect}, .rejected = scope_buffer()};
    TraceFacts *facts = facts_new();
    struct resolver *resolver = resolver_new(NULL, facts, &self.sink);
    struct buffer *saved = scope_buffer();
    struct error error = {0};
    for (bool goes_on = true; goes_on;) {
        struct ftrace_importer *importer =
            ftrace_importer_new(buffer_bytes(saved), resolver, facts);
        assert_non_null(importer);
        goes_on = text.size > 0 && ftrace_importer_feed(importer, bytes_take(&text, step), &error);
        if (!goes_on && error.code == ERROR_NONE)
            ftrace_importer_finish(importer, &error);
        saved->size = 0;
        ftrace_importer_save(importer, saved);
        ftrace_importer_free(importer);
    }
    struct buffer *out = scope_buffer();
    list_events(&self, out);
    for (size_t i = 0; i < facts->n_problems; i++)
        buffer_printf(out, "%" PRIu64 " %s, %s\n", facts->problems[i]->count,
                      facts->problems[i]->kind, facts->problems[i]->example);
    if (self.rejected->size > 0)
        buffer_printf(out, "rejected %.20s\n", text_of(buffer_bytes(self.rejected)));
    if (error.code != ERROR_NONE)
        buffer_printf(out, "%s\n", error.message);
    MAP_EACH (interval, self.intervals)
        interval_free(interval);
    MAP_FREE(self.intervals);
    bundle_queue_free(&self.bundles);
    directory_free(&self.directory);
    resolver_free(resolver);
    MESSAGE_FREE(facts);
    return buffer_string(out);
}

static void assert_imports(struct bytes text, const char *expected)
{
    assert_true(ftrace_text_recognise(text));
    assert_same_lines(import_in_steps(text, SIZE_MAX), expected);
    assert_same_lines(import_in_steps(text, 1), expected);
}

/* Of a line by task a-1 on CPU 0 at one second. */
static void assert_event(const char *text, const char *expected)
{
    assert_imports(bytes_of(format(" a-1 [000] 1.0: %s\n", text)),
                   format("1000000000 [0] 0:/1:a %s\n", expected));
}

DEFINE_TEST(every_arrangement_of_columns_is_read)
{
    assert_imports(BYTES("\xef\xbb\xbf# tracer: nop\r\n#\r\n\r\n"
                         "   plain-5     [001]     1.000001: e: \r\n"
                         "Jit thread-pool-6 (    4) [002] d..2 1.000002: e:\n"
                         "a-[1] (b)-7  (-------) [003] dNh2.b..  1.000000003123: e:\n"
                         " <...>-8 (8) [1023] ....316.5: e:\n"
                         " bare-9 12 [004] 1700000000.123456789: e:\n"),
                   "1000000003 [3] 0:/7:a-[1] (b) e {}\n"
                   "1000001000 [1] 0:/5:plain e {}\n"
                   "1000002000 [2] 4:/6:Jit thread-pool e {}\n"
                   "316500000000 [1023] 8:/8: e {}\n"
                   "1700000000123456789 [4] 12:/9:bare e {}\n");
}

DEFINE_TEST(scheduling_and_power_become_native_events)
{
    const char *const switched =
        "sched_switch {\"prev_comm\":\"a b:2\",\"prev_pid\":1,\"prev_prio\":120,"
        "\"prev_state\":130,\"next_comm\":\"k/0:1\",\"next_pid\":9,\"next_prio\":-1}";
    assert_event("sched_switch: prev_comm=a b:2 prev_pid=1 prev_prio=120 prev_state=D|K ==> "
                 "next_comm=k/0:1 next_pid=9 next_prio=-1",
                 switched);
    assert_event("sched_switch:    a b:2:1 [120] D|K ==> k/0:1:9 [-1]", switched);
    assert_event("sched_waking: comm=x y pid=3 prio=98 target_cpu=002",
                 "sched_waking {\"comm\":\"x y\",\"pid\":3,\"prio\":98,\"target_cpu\":2}");
    assert_event("cpu_idle: state=4294967295 cpu_id=3",
                 "cpu_idle {\"state\":4294967295,\"cpu_id\":3}");
    assert_event("cpu_frequency: state=300000 vendor=a b cpu_id=3 load=7",
                 "cpu_frequency {\"state\":300000,\"cpu_id\":3,\"vendor\":\"a b\",\"load\":7}");
    assert_event("sched_blocked_reason: pid=4 iowait=1 caller=worker+0x5/0x8",
                 "sched_blocked_reason {\"pid\":4,\"caller\":\"worker+0x5/0x8\",\"io_wait\":1}");
}

DEFINE_TEST(a_packed_priority_is_taken_apart)
{
    assert_event("sched_switch: prev_comm=a prev_pid=1 prev_prio=000255001047110 prev_state=R+ ==> "
                 "next_comm=b next_pid=2 next_prio=120",
                 "sched_switch {\"prev_comm\":\"a\",\"prev_pid\":1,\"prev_prio\":110,"
                 "\"prev_state\":2048,\"next_comm\":\"b\",\"next_pid\":2,\"next_prio\":120,"
                 "\"prev_cpuset\":255,\"prev_prio_digits\":\"000255001047110\"}");
}

DEFINE_TEST(other_events_keep_their_fields)
{
    assert_event("ext4_sync: dev 8,13 ino 58 ret -5",
                 "ext4_sync {\"dev\":\"8,13\",\"ino\":58,\"ret\":-5}");
    assert_event("f2fs_sync: dev = (253,3), ino = 7, mode = 0644",
                 "f2fs_sync {\"dev\":\"(253,3)\",\"ino\":7,\"mode\":\"0644\"}");
    assert_event("bprint: get: none= load=91",
                 "bprint {\"text\":\"get:\",\"none\":\"\",\"load\":91}");
    assert_event("vfs_read <-ksys_read", "print {\"buf\":\"vfs_read <-ksys_read\\n\"}");
}

DEFINE_TEST(markers_are_read_under_each_name)
{
    assert_imports(BYTES("cpus=2\n"
                         "ui-7 [000] 1.0: tracing_mark_write: B|5|draw: all\n"
                         "ui-7 [001] 2.0: print:   tracing_mark_write: I|5|tick\n"
                         "ui-7 [000] 3.0: 0: E\n"),
                   "1000000000 [0] 5:/7:ui begin draw: all{}\n"
                   "2000000000 [1] 5:/7:ui instant tick{}\n"
                   "3000000000 [0] 5:/7:ui end {}\n");
}

DEFINE_TEST(a_bad_line_costs_only_itself)
{
    assert_imports(bytes_of(format("a-1 [000] 1.0: e:\na-1 [000] 15: e:\nCPU:0 [LOST 41 EVENTS]\n"
                                   "%70000d\na-1 [000] 2.0: cpu_idle: state=x\na-1 [000] 3.0: e:",
                                   1)),
                   "1000000000 [0] 0:/1:a e {}\n"
                   "2000000000 [0] 0:/1:a cpu_idle {\"state\":\"x\"}\n"
                   "3000000000 [0] 0:/1:a e {}\n"
                   "3 malformed_packet, line 2: the time is not in seconds: record with a "
                   "trace_clock such as local or boot\n"
                   "41 dropped_on_device, line 3: the kernel's buffer overflowed\n"
                   "1 over_limit, line 4: max_line_bytes: it is longer than 64 KiB\n"
                   "rejected a-1 [000] 15: e:\n   \n");
}

DEFINE_TEST(pages_of_both_ages_are_read)
{
    assert_imports(BYTES("<!DOCTYPE html>\n<script>a-1 [000] 9.0: no:\n</script>\n"
                         "  <script class=\"trace-data\" type=\"application/text\">\n"
                         "PROCESS DUMP\nUSER PID PPID VSZ RSS WCHAN PC S NAME COMM\n"
                         "root 5 1 9 9 poll 0 S com.app app\nUSER PID TID CMD\nroot 5 7 Ui thread\n"
                         "  </script>\n  <script class=\"trace-data\" type=\"application/text\">\n"
                         "# tracer: nop\n<...>-7 [000] 1.0: e:\n  </script>\n</html>"),
                   "1000000000 [0] 5:com.app/7:Ui thread e {}\n");
    assert_imports(BYTES("<html>\n  var linuxPerfData = \"\\\n# tracer: nop\\n\\\n"
                         " a-1 [000] 1.0: e: n=1\\n\\\n"
                         " dummy-0000 [000] 0.0: 0: trace_event_clock_sync: parent_ts=0.0\\n\";\n"
                         "</html>\n"),
                   "1000000000 [0] 0:/1:a e {\"n\":1}\n");
    assert_imports(BYTES("<html>Hello</html>\n"),
                   "this is not a trace: it is HTML with no ftrace text\n");
}

DEFINE_TEST(other_formats_are_not_claimed)
{
    assert_false(ftrace_text_recognise(BYTES("{\"systemTraceEvents\":\"a-1 [000] 1.0: e:\\n\"}")));
    assert_false(ftrace_text_recognise(BYTES("\n\x20\x08\x01 a-1 [000] 1.0: e:\n")));
    assert_false(ftrace_text_recognise(BYTES("Some notes\non nothing\n")));
}

/* As `atrace -z` writes it, through a terminal that sends `line_break` for every line feed. */
static struct buffer *compressed(struct bytes text, const char *line_break)
{
    struct buffer *packed = scope_buffer();
    buffer_append(packed, BYTES("capturing trace... done\nTRACE:\n"));
    uLongf size = compressBound(text.size);
    assert_int_equal(compress(buffer_reserve(packed, size), &size, text.data, text.size), Z_OK);
    packed->size += size;
    struct buffer *out = scope_buffer();
    for (size_t i = 0; i < packed->size; i++)
        buffer_append(out, packed->data[i] == '\n' ? bytes_of(line_break)
                                                   : (struct bytes){&packed->data[i], 1});
    return out;
}

DEFINE_TEST(compressed_text_may_have_stray_bytes_but_not_damage)
{
    struct buffer *file = compressed(BYTES("a-1 [000] 1.0: e:\n"), "\n");
    const struct bytes cut = {file->data, file->size - 12};
    assert_contains(import_in_steps(cut, 1), "the compressed text is cut off");
    buffer_append(file, BYTES("\x78\x9c stray\n"));
    assert_imports(buffer_bytes(file), "1000000000 [0] 0:/1:a e {}\n");
    file->data[cut.size + 11] ^= 1;
    assert_contains(import_in_steps(buffer_bytes(file), 1), "wrong checksum");
}

/* Enough text for the mark to move several times. */
static void check_compressed(uint64_t seed)
{
    static const char *const line_breaks[] = {"\n", "\r\n", "\r\r\n"};
    struct random random = {seed};
    struct buffer *text = scope_buffer();
    for (int i = 0; i < 12000; i++)
        buffer_printf(text, "a-1 [%03d] 1.%06d: e: n=%" PRIu32 "\n", i % 3, i,
                      random_below(&random, UINT32_MAX));
    assert_same_lines(
        import_in_steps(buffer_bytes(compressed(buffer_bytes(text), line_breaks[seed % 3])),
                        200 + random_below(&random, 9000)),
        import_in_steps(buffer_bytes(text), SIZE_MAX));
}

DEFINE_TEST(compressed_text_is_restored_anywhere)
{
    for_each_seed(12, check_compressed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_arrangement_of_columns_is_read),
        TEST(scheduling_and_power_become_native_events),
        TEST(a_packed_priority_is_taken_apart),
        TEST(other_events_keep_their_fields),
        TEST(markers_are_read_under_each_name),
        TEST(a_bad_line_costs_only_itself),
        TEST(pages_of_both_ages_are_read),
        TEST(other_formats_are_not_claimed),
        TEST(compressed_text_may_have_stray_bytes_but_not_damage),
        TEST(compressed_text_is_restored_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
