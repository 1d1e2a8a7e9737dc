/* The words for hazards. */
#include "postgres.h"

#include "model/hazard.h"

static const char *const hazard_words[] = {"table_rewrite", "validation_scan", "index_build",
										   "work_under_lock", "lock_without_timeout"};

const EtlVocabulary etl_hazard_kinds = ETL_VOCABULARY("hazard", hazard_words);

/* Returns what happens to a table, as the words that follow its name in a sentence. */
const char *
etl_hazard_phrase(EtlHazardKind kind)
{
	static const char *const phrases[] = {
		"is written anew", "is read whole for a check", "gets an index built",
		"stays locked while rows are changed", "was locked with no lock_timeout"};

	StaticAssertStmt(lengthof(phrases) == lengthof(hazard_words), "each hazard has a phrase");
	Assert(kind < lengthof(phrases));
	return phrases[kind];
}

/* Returns the EtlHazardKind that a change of the kind "hazard" names, or -1 if it names none. */
int
etl_hazard_of_change(const EtlChange *change)
{
	Assert(change->kind == ETL_HAZARD);
	if (change->after == NULL || change->after->kind != ETL_VALUE_TEXT)
		return -1;
	return etl_word_index(&etl_hazard_kinds, change->after->text);
}
