/* Closed sets of words. */
#include "postgres.h"

#include "model/text.h"
#include "model/vocabulary.h"

/* Returns the position of a word in a vocabulary, or -1 if it is not there. */
int
etl_word_index(const EtlVocabulary *vocabulary, const char *word)
{
	for (int i = 0; i < vocabulary->nwords; i++)
	{
		if (etl_same_text(vocabulary->words[i], word))
			return i;
	}
	return -1;
}

/*
 * Returns the position of a word in a vocabulary.  Raises an error that lists the words if it is
 * not there.
 */
int
etl_word_require(const EtlVocabulary *vocabulary, const char *word)
{
	int index = etl_word_index(vocabulary, word);

	if (index < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown %s \"%s\"", vocabulary->noun, word),
				errhint("Use one of: %s.", etl_word_choices(vocabulary)));
	return index;
}

/* Returns all words of a vocabulary with commas between them, for a message. */
char *
etl_word_choices(const EtlVocabulary *vocabulary)
{
	return etl_join(etl_words_of_mask(vocabulary, PG_UINT64_MAX), ", ");
}

/* Returns the list of the words whose bits are set in the mask. */
List *
etl_words_of_mask(const EtlVocabulary *vocabulary, uint64 mask)
{
	List *words = NIL;

	Assert(vocabulary->nwords <= ETL_MAX_WORDS);
	for (int i = 0; i < vocabulary->nwords; i++)
	{
		if ((mask & ETL_WORD_BIT(i)) && vocabulary->words[i] != NULL)
			words = etl_append_text(words, vocabulary->words[i]);
	}
	return words;
}
