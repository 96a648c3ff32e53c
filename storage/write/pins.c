/* Which packs readers may still be using. */
#include "storage/write/core.h"

void pin_packs(struct store *store, struct reader_pin *pin)
{
    list_init(&pin->link);
    pthread_mutex_lock(&store->pin_lock);
    pin->view = store->view;
    list_append(&store->pins, &pin->link);
    pthread_mutex_unlock(&store->pin_lock);
}

void unpin_packs(struct store *store, struct reader_pin *pin)
{
    pthread_mutex_lock(&store->pin_lock);
    list_remove(&pin->link);
    pthread_mutex_unlock(&store->pin_lock);
}

void pins_note_view(struct store *store, uint64_t view)
{
    pthread_mutex_lock(&store->pin_lock);
    store->view = view;
    pthread_mutex_unlock(&store->pin_lock);
}

uint64_t pins_oldest_view(struct store *store)
{
    pthread_mutex_lock(&store->pin_lock);
    const uint64_t view = list_is_empty(&store->pins)
                              ? store->view
                              : CONTAINER_OF(store->pins.next, struct reader_pin, link)->view;
    pthread_mutex_unlock(&store->pin_lock);
    return view;
}
