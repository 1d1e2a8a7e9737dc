/* Reading a subject's name, whatever its form. */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "model/bytes.h"
#include "model/names.h"
#include "utils/varlena.h"

static void reject_subject(const char *subject, const char *cause) pg_attribute_noreturn();

static void
reject_subject(const char *subject, const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
			errmsg("invalid subject \"%.*s\"", pg_mbcliplen(subject, (int) strlen(subject), 200),
				   subject),
			errdetail("%s", cause),
			errhint("Write a relation as schema.name, and anything else as a URI such as "
					"kafka://orders."));
}

/*
 * Returns the parts of a local name, read as SQL would read them.  A lone name has no schema: it
 * may be a schema's own, or one for the search path.  Raises an error for any other text.
 */
EtlName
etl_name_parse(const char *subject, EtlTypeFinder find_type)
{
	List *parts = NIL;
	EtlName name;

	if (etl_object_name_parse(subject, find_type, &name))
		return name;
	if (!SplitIdentifierString(pstrdup(subject), '.', &parts) || parts == NIL)
		reject_subject(subject, "It is not a valid name.");
	if (list_length(parts) > 2)
		reject_subject(subject, "It has more than two parts.");
	return (EtlName){.schema = list_length(parts) == 2 ? linitial(parts) : NULL,
					 .name = llast(parts)};
}

/*
 * Returns two strings: the schema of a canonical local subject, and the rest of its name.  Either
 * is empty if the subject lacks it.  Raises an error for text that is no name.
 */
List *
etl_subject_parts(const char *subject)
{
	EtlName name = etl_name_parse(subject, NULL);
	const char *schema = name.schema != NULL ? name.schema : "";

	if (name.word != NULL || name.has_arguments)
	{
		name.schema = NULL;
		return etl_append_text(etl_append_text(NIL, schema), etl_name_text(&name));
	}
	if (name.schema == NULL)
		return etl_append_text(etl_append_text(NIL, name.name), "");
	return etl_append_text(etl_append_text(NIL, schema), name.name);
}

/*
 * Returns the canonical spelling of a URI or of a whole local name, where a lone name is a
 * schema's.  Raises an error for anything else.
 */
const char *
etl_subject_canonical(const char *subject)
{
	if (!etl_subject_is_uri(subject))
	{
		EtlName name = etl_name_parse(subject, NULL);

		if (name.schema == NULL && (name.word != NULL || name.has_arguments) &&
			etl_name_needs_schema(&name))
			reject_subject(subject, "It names no schema.");
		if (name.has_arguments || strlen(subject) <= ETL_MAX_SUBJECT_BYTES)
			return etl_name_text(&name);
	}
	if (strlen(subject) > ETL_MAX_SUBJECT_BYTES)
		reject_subject(subject, "It is longer than " CppAsString2(ETL_MAX_SUBJECT_BYTES) " bytes.");
	return subject;
}
