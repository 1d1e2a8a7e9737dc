/*
 * Closed sets of public words, each of which names the values of an enum.  A set of such words is
 * kept as a mask.
 */
#ifndef ETL_VOCABULARY_H
#define ETL_VOCABULARY_H

#include "nodes/pg_list.h"

/* A closed set of words.  The position of a word is its enum value. */
typedef struct EtlVocabulary
{
	const char *noun;
	const char *const *words;
	int nwords;
} EtlVocabulary;

/* A mask has a bit for each word of a vocabulary, which limits their number. */
#define ETL_MAX_WORDS 64
#define ETL_WORD_BIT(position) (UINT64CONST(1) << (position))

#define ETL_VOCABULARY(noun, words)                                                                \
	{                                                                                              \
		(noun), (words), lengthof(words)                                                           \
	}

extern int etl_word_index(const EtlVocabulary *vocabulary, const char *word);
extern int etl_word_require(const EtlVocabulary *vocabulary, const char *word);
extern char *etl_word_choices(const EtlVocabulary *vocabulary);
extern List *etl_words_of_mask(const EtlVocabulary *vocabulary, uint64 mask);

#endif
