/* Picks the reader of a lineage format, and what all of them share. */
#include "postgres.h"

#include "lineage/evidence.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/formatting.h"

#define MAX_WARNINGS 1000

static const char *const format_words[] = {"dbt", "openlineage", "manual"};
static const EtlVocabulary formats = ETL_VOCABULARY("lineage format", format_words);

void
etl_evidence_read(EtlEvidence *evidence)
{
	static void (*const readers[lengthof(format_words)])(EtlEvidence *) = {
		etl_lineage_read_dbt, etl_lineage_read_openlineage, etl_lineage_read_manual};
	const char *word = evidence->reading.format;
	int format = etl_word_require(&formats, asc_tolower(word, strlen(word)));

	evidence->reading.format = format_words[format];
	evidence->warned = etl_map_create(16);
	etl_reading_require_text(&evidence->reading);
	readers[format](evidence);
}

EtlUse *
etl_evidence_add(EtlEvidence *evidence, const EtlUse *consumer, const char *dataset)
{
	EtlUse *use = palloc(sizeof(EtlUse));

	CHECK_FOR_INTERRUPTS();
	if (list_length(evidence->uses) == ETL_MAX_USES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s document has more than %d dependencies", evidence->reading.format,
					   ETL_MAX_USES),
				errhint("Load it in parts, as several sources."));
	*use = *consumer;
	use->dataset = dataset;
	use->source = evidence->source;
	use->basis = ETL_BY_DATASET;
	evidence->uses = lappend(evidence->uses, use);
	return use;
}

void
etl_use_set_fields(EtlUse *use, const List *paths)
{
	ListCell *cell;

	use->basis = ETL_BY_COLUMN;
	foreach(cell, paths)
		etl_use_add_flow(use, lfirst(cell), ETL_EVERY);
}

void
etl_evidence_warn(EtlEvidence *evidence, const char *code, const char *format, ...)
{
	EtlWarning *warning;
	va_list arguments;
	char message[2 * ETL_MAX_SUBJECT_BYTES];

	if (list_length(evidence->warnings) > MAX_WARNINGS)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	message[pg_mbcliplen(message, (int) strlen(message),
						 sizeof(message) - MAX_MULTIBYTE_CHAR_LEN)] = '\0';
	if (etl_map_get(evidence->warned, message) != NULL)
		return;

	warning = palloc(sizeof(EtlWarning));
	*warning = list_length(evidence->warnings) < MAX_WARNINGS
				   ? (EtlWarning){code, pstrdup(message)}
				   : (EtlWarning){"more_warnings",
								  "Only the first " CppAsString2(MAX_WARNINGS) " are shown."};
	*etl_map_slot(evidence->warned, warning->message) = warning;
	evidence->warnings = lappend(evidence->warnings, warning);
}

const char *
etl_bounded_key(const char *key)
{
	size_t length = strlen(key);
	EtlHash hash;

	if (length <= ETL_MAX_SUBJECT_BYTES)
		return key;
	hash = etl_hash((EtlBytes){key, length});
	return psprintf("%.*s...%s", pg_mbcliplen(key, (int) length, ETL_MAX_SUBJECT_BYTES / 2), key,
					etl_hex(hash.bytes, ETL_HASH_LENGTH));
}

const char *
etl_private_key(const EtlEvidence *evidence, const char *name)
{
	return etl_bounded_key(
		psprintf("%c%s.%s", ETL_PRIVATE_KEY, etl_path_of_name(evidence->source), name));
}

static char *
as_identifier(const char *name)
{
	return pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN - 1));
}

const char *
etl_local_key(const char *schema, const char *relation)
{
	return etl_subject_name(as_identifier(schema), as_identifier(relation));
}
