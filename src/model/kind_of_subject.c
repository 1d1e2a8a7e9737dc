/* Telling the kind of a subject from its shape, or from its name alone. */
#include "postgres.h"

#include "model/kind_of_subject.h"

/* Returns the kind of the subjects that have a word, which is followed by a colon. */
static EtlSubjectKind
kind_of_word(const char *word)
{
	static const EtlSubjectKind kinds[] = {ETL_TYPE_SUBJECT, ETL_SCHEMA_SUBJECT,
										   ETL_EXTENSION_SUBJECT, ETL_PUBLICATION_SUBJECT};

	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		if (strcmp(etl_subject_kinds.words[kinds[i]], word) == 0)
			return kinds[i];
	}
	return ETL_OTHER_SUBJECT;
}

/*
 * Returns the kind that the form of a canonical name implies, or ETL_NO_SUBJECT.  It sets
 * "is_shared" for the form that relations, sequences and types share.  Any text may be given.
 */
EtlSubjectKind
etl_kind_by_name(const char *subject, bool *is_shared)
{
	const char *part = subject;
	bool in_quotes = false;
	int dots = 0;

	*is_shared = false;
	if (etl_subject_is_uri(subject))
		return ETL_OUTSIDE_SUBJECT;
	for (const char *c = subject; *c != '\0'; c++)
	{
		if (*c == '"')
			in_quotes = !in_quotes;
		else if (in_quotes || isalnum((unsigned char) *c) || *c == '_' || *c == '$' ||
				 IS_HIGHBIT_SET(*c))
			continue;
		else if (*c == '(')
			return ETL_FUNCTION_SUBJECT;
		else if (*c == ':')
			return kind_of_word(pnstrdup(part, c - part));
		else if (*c != '.' || c == part || ++dots > 1)
			return ETL_NO_SUBJECT;
		else
			part = c + 1;
	}
	if (in_quotes || *part == '\0')
		return ETL_NO_SUBJECT;
	*is_shared = dots == 1;
	return *is_shared ? ETL_NO_SUBJECT : ETL_SCHEMA_SUBJECT;
}

/* Returns the kind of a local subject's shape.  Release 0.1.0 kept it in a detail. */
EtlSubjectKind
etl_kind_by_shape(const EtlShape *shape)
{
	const char *detail = etl_field_detail(&shape->root, "postgresql.kind");

	if (shape->revision > 0)
		return shape->kind;
	if (etl_same_text(detail, "view"))
		return ETL_VIEW_SUBJECT;
	if (etl_same_text(detail, "materialized view"))
		return ETL_MATERIALIZED_VIEW_SUBJECT;
	return etl_same_text(detail, "foreign table") ? ETL_FOREIGN_TABLE_SUBJECT : ETL_TABLE_SUBJECT;
}
