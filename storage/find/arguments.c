#include "storage/find/arguments.h"

/* A name may itself hold dots, so at each level the whole of what is left is tried first. */
struct bytes argument_value(const struct token *arguments, const char *key)
{
    while (arguments) {
        const struct token *value = token_member(arguments, key);
        if (value)
            return value->text.data ? value->text : BYTES("");
        const struct bytes path = bytes_of(key);
        const struct token *outer = NULL;
        EACH_MEMBER (name, arguments)
            if (bytes_start_with(path, name->text) && key[name->text.size] == '.')
                outer = name;
        key += outer ? outer->text.size + 1 : 0;
        arguments = outer ? outer + 1 : NULL;
    }
    return (struct bytes){0};
}

bool arguments_pass(const struct search_options *options, const struct token *arguments)
{
    ARRAY_EACH (argument, options->arguments) {
        const struct bytes value = argument_value(arguments, argument->key);
        if (!value.data || !globs_pass(&argument->values, value))
            return false;
    }
    return true;
}
