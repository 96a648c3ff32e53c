/* A circular doubly linked list whose links sit inside their owners. */
#pragma once

#include "protocol/base/bytes.h"

/* Both the head of a list and a link in one. */
struct list {
    struct list *previous;
    struct list *next;
};

static inline void list_init(struct list *list)
{
    list->previous = list->next = list;
}

/* For a head: the list is empty. For a link: it is in no list. */
static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Moves `link` from wherever it is to the end of `list`. */
static inline void list_append(struct list *list, struct list *link)
{
    list_remove(link);
    link->previous = list->previous;
    link->next = list;
    list->previous->next = link;
    list->previous = link;
}

/* The body may remove the current link, but no other.
 * NOLINTBEGIN(bugprone-macro-parentheses): `link` is being declared */
#define LIST_EACH(link, head)                                                                      \
    for (struct list *link = (head)->next, *link##_next = link->next; link != (head);              \
         link = link##_next, link##_next = link->next)
/* NOLINTEND(bugprone-macro-parentheses) */
