/* The names that a piece of code mentions, where it cannot be parsed. */
#ifndef ETL_WORDS_H
#define ETL_WORDS_H

#include "model/bytes.h"

/* What a name stands for, which limits where code can have it. */
typedef enum EtlNameUse
{
	ETL_NAME_OF_ANYTHING,
	ETL_NAME_OF_RELATION,
	ETL_NAME_OF_FUNCTION
} EtlNameUse;

extern EtlBytes etl_next_word(const char **text);
extern List *etl_names_in_code(const char *sql);
extern List *etl_words_as_paths(const char *sql);
extern char *etl_without_comments(const char *sql);
extern bool etl_mentions(const char *text, const char *schema, const char *name, EtlNameUse use);

#endif
