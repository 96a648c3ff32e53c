// The baseline for sizes, and the set-up of a tracer that needs none.
#ifndef INSTANT
#define INSTANT(category, n) (void)(n)
#define SLICE(category, n) (void)(n)
#endif

static void start(const char *)
{
}

static bool finish(unsigned)
{
    return true;
}
