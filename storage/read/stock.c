#include "storage/read/stock.h"

#define MOST_STEPS 1024

struct piece_head {
    int64_t time;
    size_t size;
};

void stock_fill(struct stock *stock, struct source *source, size_t size)
{
    struct buffer *pieces = &stock->pieces;
    if (pieces->capacity > 4 * size) /* one large packet must not cost memory for good */
        buffer_free(pieces);
    pieces->size = stock->taken = 0;
    struct piece_head head = {0};
    for (size_t steps = 0;
         steps < MOST_STEPS && pieces->size < size && source_peek(source, &head.time); steps++) {
        const size_t start = pieces->size;
        buffer_append(pieces, (struct bytes){(const uint8_t *)&head, sizeof head});
        source_step(source, pieces);
        head.size = pieces->size - start - sizeof head;
        memcpy(pieces->data + start, &head, sizeof head);
        if (head.size == 0)
            pieces->size = start;
    }
}

static struct piece_head first_head(const struct stock *stock)
{
    struct piece_head head;
    memcpy(&head, stock->pieces.data + stock->taken, sizeof head);
    return head;
}

bool stock_peek(const struct stock *stock, int64_t *time)
{
    if (stock->taken == stock->pieces.size)
        return false;
    *time = first_head(stock).time;
    return true;
}

void stock_take(struct stock *stock, struct buffer *out)
{
    const struct bytes piece = {stock->pieces.data + stock->taken + sizeof(struct piece_head),
                                first_head(stock).size};
    buffer_append(out, piece);
    stock->taken += sizeof(struct piece_head) + piece.size;
}
