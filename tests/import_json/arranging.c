/* The slices, flows and samples that Perfetto shows for imported JSON. */
#include "tests/import_json/files.h"
#include "tests/import_json/viewer.h"
#include "tests/support/http.h"
#include "tests/support/random.h"

/* On thread 1, unless `rest` gives another tid. */
#define EVENT(ph, name, ts, rest)                                                                  \
    "{'pid':1,'tid':1,'ph':'" #ph "','name':'" #name "','ts':" #ts rest "},"
#define X(name, ts, dur) EVENT(X, name, ts, ",'dur':" #dur)
#define B(name, ts) EVENT(B, name, ts, "")
#define E(ts) EVENT(E, , ts, "")
#define FLOW(ph, ts) EVENT(ph, flow, ts, ",'id':1,'bp':'e'")

static struct view view_with(const char *file, const char *query)
{
    const struct server *server = server_start(NULL);
    return view_of(
        download(server, upload(server, "", json_file(file)), format("intern=0%s", query)));
}

static struct view view_events(const char *events)
{
    return view_with(format("[%s", events), "");
}

static void assert_slices(const char *events, const char *expected)
{
    assert_same_lines(view_events(events).slices, expected);
}

/* clang-format off */
DEFINE_TEST(slices_that_overlap_stay_whole_on_lanes_named_as_their_thread)
{
    assert_slices(X(a, 0, 10) X(b, 5, 10) X(c, 6, 10) X(d, 20, 1)
                      EVENT(M, thread_name, 0, ",'args':{'name':'gpu'}"),
                  "a 0+10\nb 5+10 on gpu\nc 6+10 on gpu\nd 20+1\n");
    assert_slices(X(a, 0, 10) B(b, 5) E(15), "a 0+10\nb 5+10 on Overlapping\n");
    assert_slices(B(a, 0) X(b, 5, 10) E(10), "a 0+10\nb 5+10 on Overlapping\n");
    assert_slices(B(a, 0) B(b, 5) EVENT(E, a, 10, "") EVENT(E, b, 15, ""),
                  "a 0+10\nb 5+10 on Overlapping\n");
}

DEFINE_TEST(pairs_nest_in_the_complete_events_that_start_with_them)
{
    assert_slices(X(x, 0, 10) B(a, 0) E(10) X(y, 10, 10) B(b, 10) E(15),
                  "x 0+10\na 0+10 in x\ny 10+10\nb 10+5 in y\n");
    assert_slices(X(x, 0, 10) B(a, 0) E(20), "a 0+20\nx 0+10 in a\n");
}

DEFINE_TEST(a_pair_at_one_time_is_a_slice_of_no_length)
{
    assert_slices(X(x, 0, 10) B(a, 5) E(5) B(b, 6) E(7), "x 0+10\na 5+0 in x\nb 6+1 in x\n");
}

DEFINE_TEST(children_may_come_before_their_parents)
{
    assert_slices(X(c, 0, 1) X(b, 0, 5) X(d, 5, 5) X(a, 0, 10),
                  "a 0+10\nb 0+5 in a\nc 0+1 in b\nd 5+5 in a\n");
}

DEFINE_TEST(asynchronous_slices_are_told_apart_by_scope_and_process)
{
    assert_slices(EVENT(b, a, 0, ",'id':1,'scope':'x'") EVENT(b, a, 1, ",'id':1,'scope':'y'")
                  EVENT(e, a, 2, ",'id':1,'scope':'x'") EVENT(e, a, 4, ",'id':1,'scope':'y'"),
                  "a 0+2 on a\na 1+3 on a\n");
    assert_slices(EVENT(b, a, 0, ",'id2':{'local':0},'pid':0,'tid':0")
                  EVENT(b, a, 1, ",'id2':{'local':0}") EVENT(n, n, 1, ",'id2':{'local':0}")
                  EVENT(e, a, 2, ",'id2':{'local':0},'pid':0,'tid':0")
                  EVENT(e, a, 4, ",'id2':{'local':0}"),
                  "a 0+2 on a\na 1+3 on a\nn 1+0 in a\n");
    assert_slices(EVENT(b, a, 0, ",'id2':{'global':'q'}") EVENT(e, a, 2, ",'id':'q','pid':2"),
                  "a 0+2 on a\n");
}

DEFINE_TEST(old_asynchronous_events_and_objects_are_slices)
{
    assert_slices(EVENT(S, a, 0, ",'id':1") EVENT(S, b, 1, ",'id':1") EVENT(T, a, 2, ",'id':1")
                  EVENT(p, b, 3, ",'id':1") EVENT(F, a, 4, ",'id':1") EVENT(F, b, 6, ",'id':1"),
                  "a 0+4 on a\nb 1+5 on b\na 2+0 in a\nb 3+0 in b\n");
    assert_slices(EVENT(N, Base, 0, ",'id':'0x1','cat':'c'")
                  EVENT(O, Derived, 1, ",'id':'0x1','args':{'snapshot':{'base_type':'Base'}}")
                  EVENT(D, Base, 2, ",'id':'0x1'") EVENT(v, dump, 3, ""),
                  "Base 0+2 on Base\nDerived 1+0 in Base\ndump 3+0\n");
}

DEFINE_TEST(unfinished_work_is_an_open_slice)
{
    assert_slices(EVENT(b, a, 0, ",'id':1") EVENT(X, x, 1, "") X(y, 2, 1),
                  "a 0+? on a\nx 1+?\ny 2+1 in x\n");
}

DEFINE_TEST(flows_link_the_slices_that_enclose_them)
{
    assert_same_lines(view_events(FLOW(s, 0) X(a, 0, 2) X(b, 3, 4) EVENT(i, i, 4, "") FLOW(t, 5)
                                  X(c, 6, 4) FLOW(f, 8) FLOW(s, 9) EVENT(f, flow, 11, ",'id':1")
                                  X(d, 12, 1)).links,
                      "a>b\nb>c\nc>d\n");
    assert_same_lines(view_events(B(a, 0) FLOW(s, 5) E(5) B(b, 5) FLOW(f, 6) E(7)).links, "a>b\n");
    assert_same_lines(view_events(EVENT(X, a, 0, ",'dur':1,'bind_id':'0x5','flow_out':true")
                                  EVENT(i, b, 2, ",'bind_id':5,'flow_in':true,'flow_out':true")
                                  EVENT(b, c, 3, ",'bind_id':5,'flow_in':true")).links,
                      "a>b\nb>c\n");
}

DEFINE_TEST(a_flow_with_no_slice_or_no_start_links_nothing)
{
    assert_same_lines(view_events(X(a, 0, 2) FLOW(s, 1) X(b, 3, 1) FLOW(t, 5) X(c, 6, 2)
                                  FLOW(f, 7)).links, "a>c\n");
    assert_same_lines(view_events(X(a, 0, 2) EVENT(f, flow, 3, ",'id':1") X(b, 4, 2) FLOW(f, 5)
                                  EVENT(X, c, 7, ",'dur':1,'bind_id':1,'flow_in':true")).links, "");
}

DEFINE_TEST(samples_get_their_stacks_wherever_the_frames_are)
{
    assert_same_lines(
        view_with("{'samples':[{'pid':1,'tid':2,'ts':4,'sf':2},{'tid':2,'ts':'5','sf':'1'}],"
                  "'traceEvents':[" EVENT(P, s, 6, ",'sf':2")
                  EVENT(P, Profile, 9, ",'id':1,'args':{'data':{'startTime':10}}")
                  EVENT(P, ProfileChunk, 20, ",'id':1,'tid':3,'args':{'data':{'timeDeltas':[1,2],"
                        "'cpuProfile':{'samples':[2,1],'nodes':[{'id':1,'callFrame':"
                        "{'functionName':'js'}},{'id':2,'parent':1}]}}}")
                  "],'stackFrames':{'1':{'name':'main'},'2':{'name':'work','parent':1}}}", "")
            .samples,
        "4 2 main/work\n5 2 main\n6 1 main/work\n11 1 js/(anonymous)\n13 1 js\n");
}

#define RAN(tid, cpu, ts, dur)                                                                     \
    EVENT(T, Running, ts, ",'tid':" #tid ",'dur':" #dur ",'args':{'cpu':" #cpu "}")

DEFINE_TEST(running_threads_take_their_cpus_in_whatever_order_the_file_has_them)
{
    const struct view view = view_events(
        RAN(2, 0, 5, 2) RAN(1, 0, 1, 4) RAN(1, 3, 5, 1) EVENT(T, S, 6, ",'dur':3,'args':{'cpu':3}"));
    assert_same_lines(view.runs, "1 0 1\n5 0 2\n5 3 1\n6 3 0\n7 0 0\n");
    assert_contains(view.slices, "S 6+3 on Thread state\n");
}

DEFINE_TEST(a_firefox_profile_has_markers_and_samples)
{
    const struct view view = view_with(FIREFOX_JSON, "");
    assert_same_lines(view.slices, "tick 500+0\npaint 1000+1500\ntick 3000+1000\n");
    assert_same_lines(view.samples, "1000 2 main/paint\n3000 2 main\n4000 3 own\n");
}

DEFINE_TEST(a_window_has_the_objects_that_live_through_it)
{
    const char *file = "[" EVENT(N, gone, 1, ",'id':1") EVENT(N, kept, 2, ",'id':1,'pid':2")
        EVENT(N, endless, 3, ",'id':2") EVENT(D, gone, 4, ",'id':1") X(x, 5, 1)
        EVENT(D, base, 9, ",'id':1,'pid':2,'tid':3");
    assert_same_lines(view_with(file, "&from=5000&to=7000").slices,
                      "kept 2+7 on kept\nendless 3+? on endless\nx 5+1\n");
}

DEFINE_TEST(a_window_of_a_shifted_trace_has_the_whole_slices_that_cross_it)
{
    assert_same_lines(view_with("[" EVENT(X, a, -10, ",'dur':30,'args':{'k':1}")
                                X(b, -9, 1) B(c, -5) X(d, 1, 1) E(8) X(e, 9, 1),
                                "&from=10000&to=15000").slices,
                      "a 0+30\nc 5+13 in a\nd 11+1 in c\n");
}

/* clang-format on */

/* The long categories make several intervals. */
static void no_slice_is_dropped_or_cut(uint64_t seed)
{
    enum {
        COUNT = 3000
    };
    const struct server *server = server_start(LIST("--block-bytes", "20000"));
    struct random random = {seed};
    struct buffer *file = scope_buffer();
    const char *expected[COUNT];
    buffer_append_byte(file, '[');
    for (int i = 0; i < COUNT; i++) {
        const int begin = (int)random_below(&random, 5000);
        const int length = (int)random_below(&random, i % 50 == 0 ? 2000 : 30);
        if (random_below(&random, 2) == 0)
            buffer_printf(file, "{'ph':'X','name':'<%d>','ts':%d,'dur':%d,'cat':'%02000d'},", i,
                          begin, length, i);
        else
            buffer_printf(file,
                          "{'ph':'B','name':'<%d>','ts':%d},{'ph':'E','name':'<%d>','ts':%d},", i,
                          begin, i, begin + length);
        expected[i] = format("\n<%d> %d+%d", i, begin, length);
    }
    const char *id = upload(server, "", json_file(buffer_string(file)));
    const char *slices = format("\n%s", view_of(download(server, id, "intern=0")).slices);
    for (int i = 0; i < COUNT; i++) {
        const char *found = strstr(slices, expected[i]);
        if (!found || !strchr(" \n", found[strlen(expected[i])]))
            STOP("this slice is missing: %s", expected[i]);
    }
}

DEFINE_TEST(slices_in_any_order_and_overlap_come_back_whole)
{
    for_each_seed(3, no_slice_is_dropped_or_cut);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(slices_that_overlap_stay_whole_on_lanes_named_as_their_thread),
        TEST(pairs_nest_in_the_complete_events_that_start_with_them),
        TEST(a_pair_at_one_time_is_a_slice_of_no_length),
        TEST(children_may_come_before_their_parents),
        TEST(asynchronous_slices_are_told_apart_by_scope_and_process),
        TEST(old_asynchronous_events_and_objects_are_slices),
        TEST(unfinished_work_is_an_open_slice),
        TEST(flows_link_the_slices_that_enclose_them),
        TEST(a_flow_with_no_slice_or_no_start_links_nothing),
        TEST(samples_get_their_stacks_wherever_the_frames_are),
        TEST(running_threads_take_their_cpus_in_whatever_order_the_file_has_them),
        TEST(a_firefox_profile_has_markers_and_samples),
        TEST(a_window_has_the_objects_that_live_through_it),
        TEST(a_window_of_a_shifted_trace_has_the_whole_slices_that_cross_it),
        TEST(slices_in_any_order_and_overlap_come_back_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
