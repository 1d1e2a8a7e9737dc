/* What the readers of lineage formats share: collecting uses and warnings, and dataset keys. */
#include "postgres.h"

#include "lineage/reader.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#define MAX_WARNINGS 1000

/*
 * Adds a use of "dataset" to the load, and returns it.  It is a copy of "consumer" with
 * the basis ETL_BY_DATASET, which the caller may refine.  It raises an error past
 * ETL_MAX_USES.
 */
EtlUse *
etl_load_add_use(EtlLineageLoad *load, const EtlUse *consumer, const char *dataset)
{
	EtlUse *use = palloc(sizeof(EtlUse));

	CHECK_FOR_INTERRUPTS();
	if (list_length(load->uses) == ETL_MAX_USES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("%s document has more than %d dependencies", load->reading.format, ETL_MAX_USES),
			errhint("Load it in parts, as several sources."));
	*use = *consumer;
	use->dataset = dataset;
	use->source = load->source;
	use->basis = ETL_BY_DATASET;
	load->uses = lappend(load->uses, use);
	return use;
}

/*
 * Adds a warning to the load, unless it has one with the same message.  After MAX_WARNINGS
 * it adds one that says so, and then no more.
 */
void
etl_load_warn(EtlLineageLoad *load, const char *code, const char *format, ...)
{
	EtlWarning *warning;
	va_list arguments;
	char message[2 * ETL_MAX_SUBJECT_BYTES];

	if (list_length(load->warnings) > MAX_WARNINGS)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	message[pg_mbcliplen(message, (int) strlen(message),
						 sizeof(message) - MAX_MULTIBYTE_CHAR_LEN)] = '\0';
	if (etl_map_get(load->warned, message) != NULL)
		return;

	warning = palloc(sizeof(EtlWarning));
	*warning = list_length(load->warnings) < MAX_WARNINGS
				   ? (EtlWarning){code, pstrdup(message)}
				   : (EtlWarning){"more_warnings",
								  "Only the first " CppAsString2(MAX_WARNINGS) " are shown."};
	*etl_map_slot(load->warned, warning->message) = warning;
	load->warnings = lappend(load->warnings, warning);
}

/* Returns the key itself or, if that is too long for an index, its start and its hash. */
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

/* Returns the key of a dataset that has a name only within the load's source. */
const char *
etl_private_key(const EtlLineageLoad *load, const char *name)
{
	return etl_bounded_key(
		psprintf("%c%s.%s", ETL_PRIVATE_KEY, etl_path_of_name(load->source), name));
}

/* Returns a name truncated as PostgreSQL truncates identifiers. */
static char *
as_identifier(const char *name)
{
	return pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN - 1));
}

/* Returns the subject of a local relation, with both names truncated as identifiers. */
const char *
etl_local_key(const char *schema, const char *relation)
{
	return etl_subject_name(as_identifier(schema), as_identifier(relation));
}
