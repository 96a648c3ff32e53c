/* Each rule of resolving and ordering, with the values that Perfetto gives. */
#include "tests/support/decoder.h"
#include "tests/support/trace.h"

#include <signal.h>

#define THREAD "seq:9 track{uuid:1 thread{pid:1 tid:2 name:'main'}}"

struct stored {
    struct server *server;
    const char *id;
};

static struct stored store(struct bytes trace)
{
    struct server *server = server_start(NULL);
    return (struct stored){server, upload(server, "", trace)};
}

/* The events must be the same inline, from blocks of one packet, and after a restart. */
static struct stored expect(struct bytes trace, const char *paths, const char *expected)
{
    const struct stored usual = store(trace);
    assert_events(usual.server, usual.id, "", paths, expected);
    assert_events(usual.server, usual.id, "intern=0", paths, expected);
    const json_t *inlined = decode_events(download(usual.server, usual.id, "intern=0"));
    assert_null(strstr(json_table(inlined, "interned"), "true"));

    struct server *tiny = server_start(LIST("--block-bytes", "1"));
    const char *id = upload(tiny, "", trace);
    server_restart(tiny, SIGTERM);
    assert_events(tiny, id, "", paths, expected);
    return usual;
}

static struct bytes download_of(struct stored stored)
{
    return download(stored.server, stored.id, "");
}

static void assert_problems(struct stored stored, const char *expected)
{
    const json_t *problems = json_object_get(describe(stored.server, stored.id), "problems");
    assert_same_lines(json_table(problems, "kind count"), expected);
}

DEFINE_TEST(interned_strings_of_every_kind_are_looked_up)
{
    expect(TRACE(THREAD,
                 "seq:1 flags:1 interned{name{iid:1 text:'load'} cat{iid:1 text:'io'}"
                 " arg{iid:1 text:'path'} arg{iid:2 text:'file'} string{iid:1 text:'/a'}}",
                 "seq:1 flags:2 ts:10 event{type:3 track:1 name_iid:1 cat:'disk' cat_iid:1"
                 " arg{name_iid:2 entry{name_iid:1 string_iid:1} entry{name:'size' int:-3}}}"),
           "ts type name categories pid tid args",
           "10 instant load [\"io\",\"disk\"] 1 2 {\"file\":{\"path\":\"/a\",\"size\":-3}}\n");
}

DEFINE_TEST(an_id_means_one_thing_in_one_interval_of_one_sequence)
{
    expect(TRACE("seq:1 flags:1 interned{name{iid:1 text:'first'}}",
                 "seq:2 cleared:1 interned{name{iid:1 text:'other'}}",
                 "seq:1 flags:2 ts:10 event{type:3 name_iid:1}",
                 "seq:1 flags:2 ts:40 event{type:3 name_iid:1}",
                 "seq:1 flags:3 ts:20 interned{name{iid:1 text:'second'}} event{type:3 name_iid:1}",
                 "seq:2 flags:2 ts:30 event{type:3 name_iid:1}",
                 "seq:1 flags:2 ts:50 event{type:3 name_iid:1}"),
           "ts name", "10 first\n20 second\n30 other\n40 first\n50 second\n");
}

DEFINE_TEST(a_definition_may_follow_its_use_or_ride_on_a_later_event)
{
    expect(TRACE("seq:1 flags:3 ts:10 event{type:3 name_iid:1}",
                 "seq:1 flags:2 ts:90 interned{name{iid:1 text:'a'} name{iid:2 text:'b'}}"
                 " event{type:3 name_iid:2}",
                 "seq:1 flags:2 ts:20 event{type:3 name_iid:2}"),
           "ts name", "10 a\n20 b\n90 b\n");
}

DEFINE_TEST(a_loss_costs_the_packets_that_need_state_until_the_next_clear)
{
    const struct bytes orphan = TRACE("seq:1 flags:2 ts:5 event{type:3 name:'wrapped over'}");
    const struct bytes kept = TRACE("seq:1 flags:3 ts:10 event{type:3 name:'before'}");
    const struct bytes lost = TRACE("seq:1 flags:2 dropped:1 ts:20 event{type:3 name:'lost'}");
    const struct bytes rest = TRACE("seq:1 ts:30 event{type:3 name:'alone'}",
                                    "seq:1 flags:3 ts:40 event{type:3 name:'after'}");
    const struct stored stored = expect(joined(joined(orphan, kept), joined(lost, rest)), "ts name",
                                        "10 before\n30 alone\n40 after\n");
    assert_problems(stored, "missing_state 2\npacket_loss 1\n");
    assert_same_bytes(http_get(stored.server, format("/v1/traces/%s/rejected", stored.id)),
                      joined(orphan, lost));
}

DEFINE_TEST(a_default_track_lasts_until_it_is_replaced_or_cleared)
{
    expect(TRACE(THREAD, "seq:9 track{uuid:3 thread{pid:1 tid:4}}",
                 "seq:1 flags:1 defaults{event{track:1}} ts:10 event{type:3}",
                 "seq:1 ts:20 event{type:3 track:3}", "seq:1 ts:30 event{type:3}",
                 "seq:1 defaults{event{track:3}}", "seq:1 ts:40 event{type:3}",
                 "seq:1 flags:1 ts:50 event{type:3}"),
           "ts tid", "10 2\n20 4\n30 2\n40 4\n50 -\n");
}

DEFINE_TEST(a_builtin_clock_is_converted_by_the_last_snapshot_before_its_reading)
{
    expect(TRACE("seq:1 snapshot{clock{id:6 ts:1000} clock{id:3 ts:100}}",
                 "seq:1 snapshot{clock{id:6 ts:5000} clock{id:3 ts:200}}",
                 "seq:2 clock:3 ts:250 event{type:3 name:'after the sleep'}",
                 "seq:2 clock:3 ts:150 event{type:3 name:'before it'}",
                 "seq:2 clock:3 ts:50 event{type:3 name:'before both'}",
                 "seq:2 ts:2000 event{type:3 name:'boot'}",
                 "seq:2 defaults{clock:3} ts:160 event{type:3 name:'by default'}"),
           "ts name",
           "950 before both\n1050 before it\n1060 by default\n2000 boot\n5050 after the sleep\n");
}

DEFINE_TEST(the_primary_clock_is_trace_time)
{
    expect(TRACE("seq:1 snapshot{primary:3 clock{id:6 ts:1000} clock{id:3 ts:100}}",
                 "seq:2 clock:6 ts:1020 event{type:3}", "seq:2 ts:110 event{type:3}"),
           "ts", "110\n120\n");
}

DEFINE_TEST(an_incremental_clock_counts_every_timed_packet_in_its_units)
{
    expect(TRACE("seq:1 flags:1 defaults{clock:64}"
                 " snapshot{clock{id:6 ts:7000} clock{id:64 ts:3 incremental:1 unit:1000}}",
                 "seq:2 flags:1 defaults{clock:64}"
                 " snapshot{clock{id:6 ts:7000} clock{id:64 ts:0 incremental:1}}",
                 "seq:1 ts:2 event{type:3 name:'a'}", "seq:2 ts:2 event{type:3 name:'own clock'}",
                 "seq:1 ts:1 track{uuid:5 name:'descriptor'}", "seq:1 ts:1",
                 "seq:1 clock:6 ts:8000 event{type:3 name:'absolute'}",
                 "seq:1 ts:1 event{type:3 name:'b'}"),
           "ts name", "7002 own clock\n8000 absolute\n9000 a\n12000 b\n");
}

DEFINE_TEST(a_clock_is_followed_over_several_hops)
{
    expect(TRACE("seq:1 snapshot{clock{id:6 ts:10000} clock{id:3 ts:2000}}",
                 "seq:1 snapshot{clock{id:3 ts:2500} clock{id:200 ts:40}}",
                 "seq:2 snapshot{clock{id:200 ts:50} clock{id:65 ts:7 unit:10}}",
                 "seq:2 clock:65 ts:9 event{type:3}"),
           "ts", "10530\n");
}

DEFINE_TEST(a_packet_waits_for_its_clock_and_is_set_aside_if_none_comes)
{
    const struct stored stored =
        expect(TRACE("seq:1 snapshot{clock{id:6 ts:1000}}",
                     "seq:2 clock:200 ts:15 event{type:3 name:'waited'}",
                     "seq:2 clock:201 ts:15 event{type:3 name:'never'}",
                     "seq:2 ts:3000 event{type:3 name:'boot'}",
                     "seq:1 snapshot{clock{id:6 ts:2000} clock{id:200 ts:10}}"),
               "ts name", "2005 waited\n3000 boot\n");
    assert_problems(stored, "no_clock_path 1\n");
}

DEFINE_TEST(legacy_deltas_add_to_the_thread_descriptor)
{
    const struct stored stored =
        expect(TRACE("seq:1 snapshot{clock{id:6 ts:500} clock{id:3 ts:0}}",
                     "seq:2 flags:1 thread{pid:7 tid:8 time_us:100 cpu_us:50}",
                     "seq:2 event{type:3 delta_us:10 cpu_delta_us:1}",
                     "seq:2 event{type:3 time_us:105 cpu_us:9}",
                     "seq:2 event{type:3 delta_us:10 cpu_delta_us:2}",
                     "seq:2 flags:1 event{type:3 delta_us:10}"),
               "ts pid tid", "105500 7 8\n110500 7 8\n120500 7 8\n");
    assert_same_lines(json_table(decode_events(download_of(stored)), "cpu_us"), "9\n51\n53\n");
    assert_problems(stored, "missing_state 1\n");
}

DEFINE_TEST(an_incremental_counter_adds_up_by_sequence_until_a_clear)
{
    expect(TRACE("seq:9 track{uuid:5 name:'bytes' counter{incremental:1 multiplier:10}}",
                 "seq:9 track{uuid:6 name:'load' counter{}}",
                 "seq:1 flags:1 ts:30 event{type:4 track:5 value:1}",
                 "seq:1 ts:10 event{type:4 track:5 value:2}",
                 "seq:2 flags:1 ts:40 event{type:4 track:5 value:-4}",
                 "seq:1 flags:1 ts:50 event{type:4 track:5 value:7}",
                 "seq:1 ts:60 event{type:4 track:6 real:0.25}"),
           "ts track value", "10 bytes 30\n30 bytes 10\n40 bytes -40\n50 bytes 70\n60 load 0.25\n");
}

DEFINE_TEST(extra_counters_get_their_default_track_and_their_totals)
{
    const struct bytes served = download_of(
        store(TRACE("seq:1 flags:1 track{uuid:5 counter{incremental:1 multiplier:1000}}",
                    "seq:1 defaults{event{extra_track:5}} ts:10 event{type:3 extra:2}",
                    "seq:1 ts:20 event{type:3 extra:3 name:'last'}")));
    assert_same_lines(json_table(decode_events(served), "extra"), "2000\n5000\n");
    assert_int_equal(
        field_at(packet_with(served, "packet.event.name"), "packet.event.extra_track").value, 5);
}

DEFINE_TEST(machines_share_neither_sequences_nor_tracks)
{
    const struct stored stored =
        expect(TRACE(THREAD, "machine:7 seq:9 track{uuid:1 thread{pid:5 tid:6}}",
                     "seq:1 flags:1 interned{name{iid:1 text:'host'}}",
                     "machine:7 seq:1 flags:1 interned{name{iid:1 text:'guest'}}",
                     "seq:1 flags:2 ts:20 event{type:3 track:1 name_iid:1}",
                     "machine:7 seq:1 flags:2 ts:10 event{type:3 track:1 name_iid:1}"),
               "ts name tid", "10 guest 6\n20 host 2\n");
    assert_same_lines(json_table(decode_events(download_of(stored)), "machine"), "7\n0\n");
}

DEFINE_TEST(ties_keep_their_order_of_arrival_across_sequences)
{
    expect(TRACE(THREAD, "seq:3 ts:10 event{type:1 track:1 name:'outer'}",
                 "seq:1 ts:10 event{type:1 track:1 name:'inner'}",
                 "seq:2 ts:10 event{type:3 track:1 name:'mark'}",
                 "seq:3 ts:10 event{type:2 track:1 name:'inner'}",
                 "seq:2 ts:5 event{type:3 track:1 name:'late'}"),
           "type name", "instant late\nbegin outer\nbegin inner\ninstant mark\nend inner\n");
}

DEFINE_TEST(ndjson_merges_bundles_by_their_inner_times)
{
    const struct stored stored =
        store(TRACE("seq:1 snapshot{clock{id:6 ts:0} clock{id:1 ts:1000000}}",
                    "seq:2 ftrace{cpu:0 event{ts:10 tid:2 print{text:'B|1|draw\n'}}"
                    " event{ts:50 tid:2 print{text:'E|1\n'}}}",
                    "seq:2 ftrace{cpu:1 event{ts:20 tid:3 switch{prev:3 next:4 next_name:'x'}}}",
                    "seq:3 ts:900 log{entry{pid:1 tid:2 ts:1000040 tag:'t' priority:4 text:'hi'}}",
                    "seq:4 ts:30 event{type:3}"));
    assert_same_lines(ndjson_table(download(stored.server, stored.id, "format=ndjson"), "ts type"),
                      "10 begin\n20 sched_switch\n30 instant\n40 log\n50 end\n");
    assert_string_equal(json_at(describe(stored.server, stored.id), "start_ns"), "10");
    assert_string_equal(json_at(describe(stored.server, stored.id), "end_ns"), "50");
}

DEFINE_TEST(payloads_and_extensions_that_are_not_interpreted_come_back_whole)
{
    static const char *const paths[] = {
        "packet.1999",   "packet.event.1234",      "packet.interned.1500",
        "packet.sample", "packet.defaults.sample", "packet.ftrace",
        "packet.log"};
    const struct bytes trace = TRACE(
        "seq:1 snapshot{clock{id:6 ts:0} clock{id:1 ts:1000}}",
        "seq:2 flags:1 ts:30 1999{1:-7 2:'text' 3{4:[1 2 3]}} interned{1500{1:1 2:'kept'}}",
        "seq:2 ts:20 event{type:3 1234{1:1}}", "seq:3 flags:1 defaults{sample{1{2:99}}}",
        "seq:3 ts:10 sample{cpu:1 pid:2 tid:3}",
        "seq:4 ftrace{cpu:2 event{ts:5 tid:1 9999{1:'new kind'}}"
        " compact{ts:[6 1] prev_state:[0 1] next:[4 5] priority:[9 9] name:'a' name_index:[0 0]}}",
        "seq:5 log{entry{pid:1 ts:1001 text:'hi' 77:1}}");
    const struct bytes served = download_of(store(trace));
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_same_bytes(field_at(packet_with(served, paths[i]), paths[i]).bytes,
                          field_at(packet_with(trace, paths[i]), paths[i]).bytes);
    assert_int_equal(field_at(packet_with(served, "packet.1999"), "packet.ts").value, 30);
    assert_int_equal(field_at(packet_with(served, "packet.sample"), "packet.seq").value, 3);
}

DEFINE_TEST(only_the_service_event_that_windows_the_sort_is_dropped)
{
    const struct bytes served =
        download_of(store(TRACE("seq:1 ts:1 service{started:1}", "seq:2 ts:5 event{type:3}",
                                "seq:1 ts:6 service{flushed:1}", "seq:1 ts:7 service{read:1}")));
    assert_int_equal(count_packets_with(served, "packet.service.started"), 1);
    assert_int_equal(count_packets_with(served, "packet.service.flushed"), 1);
    assert_int_equal(count_packets_with(served, "packet.service.read"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(interned_strings_of_every_kind_are_looked_up),
        TEST(an_id_means_one_thing_in_one_interval_of_one_sequence),
        TEST(a_definition_may_follow_its_use_or_ride_on_a_later_event),
        TEST(a_loss_costs_the_packets_that_need_state_until_the_next_clear),
        TEST(a_default_track_lasts_until_it_is_replaced_or_cleared),
        TEST(a_builtin_clock_is_converted_by_the_last_snapshot_before_its_reading),
        TEST(the_primary_clock_is_trace_time),
        TEST(an_incremental_clock_counts_every_timed_packet_in_its_units),
        TEST(a_clock_is_followed_over_several_hops),
        TEST(a_packet_waits_for_its_clock_and_is_set_aside_if_none_comes),
        TEST(legacy_deltas_add_to_the_thread_descriptor),
        TEST(an_incremental_counter_adds_up_by_sequence_until_a_clear),
        TEST(extra_counters_get_their_default_track_and_their_totals),
        TEST(machines_share_neither_sequences_nor_tracks),
        TEST(ties_keep_their_order_of_arrival_across_sequences),
        TEST(ndjson_merges_bundles_by_their_inner_times),
        TEST(payloads_and_extensions_that_are_not_interpreted_come_back_whole),
        TEST(only_the_service_event_that_windows_the_sort_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
