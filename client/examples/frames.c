/* A frame loop whose GPU work overlaps, and is known only afterwards: named tracks, explicit times
 * and async slices.
 * usage: TRACEWELL_FILE=frames.pftrace frames */
#include <stdio.h>
#include <time.h>
#include <tracewell.h>

enum {
    FRAMES = 30,
    FRAMES_IN_FLIGHT = 2,
    CPU_NS = 1000000,
    GPU_NS = 1500000
};

static int64_t submitted_ns[FRAMES];

static void draw(unsigned frame)
{
    TRACEWELL_ASYNC_BEGIN("frames", frame, "frame", tracewell_uint("number", frame));
    TRACEWELL_BEGIN("cpu", "record commands");
    nanosleep(&(struct timespec){.tv_nsec = CPU_NS}, NULL);
    TRACEWELL_END_WITH(tracewell_uint("draw calls", 100 + frame % 7));
    TRACEWELL_INSTANT("cpu", "submit", tracewell_flow(frame + 1));
    submitted_ns[frame] = tracewell_now();
}

/* A real program would read the times from the GPU's timestamp queries. */
static void retire(unsigned frame)
{
    const int64_t end_ns = submitted_ns[frame] + GPU_NS;
    TRACEWELL_COMPLETE("gpu", end_ns, GPU_NS, "render", tracewell_on_track("GPU queue"),
                       tracewell_flow_end(frame + 1));
    TRACEWELL_ASYNC_END("frames", frame, "frame", tracewell_at(end_ns));
}

int main(void)
{
    if (!tracewell_start(NULL))
        fprintf(stderr, "not tracing: %s\n", tracewell_get_status().error);
    for (unsigned frame = 0; frame < FRAMES + FRAMES_IN_FLIGHT; frame++) {
        if (frame < FRAMES)
            draw(frame);
        if (frame >= FRAMES_IN_FLIGHT)
            retire(frame - FRAMES_IN_FLIGHT);
    }
    return 0;
}
