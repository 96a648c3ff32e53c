#include "client/library/threads.h"

#include "protocol/base/memory.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

TRACEWELL_THREAD_LOCAL_ struct thread *this_thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list threads = {&threads, &threads}; /* those that have a ring */
static size_t capacity;
static bool is_open;
static pthread_key_t own_thread; /* unlike `this_thread`, also of one that has only a name */

struct name name_of(const char *text)
{
    struct name name = {0};
    size_t size = strnlen(text, sizeof name.text - 1);
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    memcpy(name.text, text, size);
    return name;
}

static void release(struct thread *thread)
{
    list_remove(&thread->link);
    free(thread->ring);
    free(thread);
}

static void on_thread_exit(void *value)
{
    struct thread *thread = value;
    this_thread = NULL;
    pthread_mutex_lock(&lock);
    if (is_open && thread->ring)
        atomic_store(&thread->has_exited, true);
    else
        release(thread);
    pthread_mutex_unlock(&lock);
}

static void create_key(void)
{
    if (pthread_key_create(&own_thread, on_thread_exit) != 0)
        abort();
}

static struct thread *find_own(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    struct thread *thread = pthread_getspecific(own_thread);
    if (!thread) {
        thread = NEW(struct thread);
        list_init(&thread->link);
        pthread_setspecific(own_thread, thread);
    }
    return thread;
}

struct thread *thread_attach(void)
{
    struct thread *thread = find_own();
    pthread_mutex_lock(&lock);
    thread->tid = gettid();
    if (thread->name.text[0] == 0)
        prctl(PR_GET_NAME, thread->name.text);
    thread->capacity = capacity;
    thread->ring = memory_resize(NULL, capacity + MIN(capacity, MAX_ENTRY_BYTES), 1);
    list_append(&threads, &thread->link);
    pthread_mutex_unlock(&lock);
    this_thread = thread;
    return thread;
}

void tracewell_name_thread(const char *name)
{
    struct thread *thread = find_own();
    pthread_mutex_lock(&lock);
    thread->name = name_of(name);
    atomic_store(&thread->is_renamed, true);
    pthread_mutex_unlock(&lock);
}

void threads_open(size_t ring_bytes)
{
    pthread_mutex_lock(&lock);
    is_open = true;
    for (capacity = 1; capacity < ring_bytes;)
        capacity *= 2;
    LIST_EACH (link, &threads) {
        struct thread *thread = CONTAINER_OF(link, struct thread, link);
        atomic_store(&thread->tail, atomic_load(&thread->head));
        atomic_store(&thread->dropped, 0);
    }
    pthread_mutex_unlock(&lock);
}

void threads_close(void)
{
    pthread_mutex_lock(&lock);
    is_open = false;
    LIST_EACH (link, &threads) {
        struct thread *thread = CONTAINER_OF(link, struct thread, link);
        if (atomic_load(&thread->has_exited))
            release(thread);
    }
    pthread_mutex_unlock(&lock);
}

struct thread *threads_next(const struct thread *thread)
{
    pthread_mutex_lock(&lock);
    struct list *link = thread ? thread->link.next : threads.next;
    pthread_mutex_unlock(&lock);
    return link == &threads ? NULL : CONTAINER_OF(link, struct thread, link);
}

struct name thread_take_name(struct thread *thread)
{
    pthread_mutex_lock(&lock);
    const struct name name = thread->name;
    atomic_store(&thread->is_renamed, false);
    pthread_mutex_unlock(&lock);
    return name;
}

void thread_free(struct thread *thread)
{
    pthread_mutex_lock(&lock);
    release(thread);
    pthread_mutex_unlock(&lock);
}

/* Nothing is freed: another thread may have been changing the list. */
void threads_forget(void)
{
    pthread_mutex_init(&lock, NULL);
    list_init(&threads);
    is_open = false;
    if (this_thread)
        pthread_setspecific(own_thread, NULL);
    this_thread = NULL;
}
