/* The names that a piece of code mentions, where it cannot be parsed. */
#ifndef ETL_WORDS_H
#define ETL_WORDS_H

#include "model/bytes.h"

extern EtlBytes etl_next_word(const char **text);
extern List *etl_words_as_paths(const char *sql);
extern char *etl_without_comments(const char *sql);
extern bool etl_mentions(const char *text, const char *schema, const char *name);

#endif
