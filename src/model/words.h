/* The names that a piece of code mentions, where it cannot be parsed. */
#ifndef ETL_WORDS_H
#define ETL_WORDS_H

#include "model/bytes.h"

/* The next run of identifier characters, which *text moves past; its length is 0 at the end. */
extern EtlBytes etl_next_word(const char **text);

/* Every word and double-quoted name, as the path of a field. */
extern List *etl_words_as_paths(const char *sql);

/* A copy in which SQL's comments are blank.  Strings stay, as they may be executed. */
extern char *etl_without_comments(const char *sql);

/* Whether the name stands in the text, in any case, unless another schema qualifies it. */
extern bool etl_mentions(const char *text, const char *schema, const char *name);

#endif
