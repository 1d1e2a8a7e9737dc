/* Recording a source whose schemas are documents, as those of a registry or a folder are. */
#include "postgres_fe.h"

#include "client/database.h"
#include "client/source.h"

/*
 * The names that the source has ($2) or had, and that the patterns ($3) match.  It had those that
 * were last recorded in its mode ($4) and with a revision.  A pipeline may use the same prefix.
 */
#define CHOSEN_DOCUMENTS                                                                           \
	"SELECT name, $1 || name AS subject, h.version, h.revision"                                    \
	" FROM (SELECT pg_catalog.json_object_keys($2) COLLATE \"C\") n (name) FULL JOIN"              \
	"  (SELECT DISTINCT ON (subject) substr(subject, length($1) + 1), version,"                    \
	"    CASE WHEN mode = $4 THEN context::jsonb #> '{source_revision, monitor}' END"              \
	"   FROM etlantic.version_log WHERE pg_catalog.starts_with(subject, $1)"                       \
	"   ORDER BY subject, version DESC) h (name, version, revision) USING (name)"                  \
	" WHERE (n.name IS NOT NULL OR h.revision IS NOT NULL) AND etlantic.matches($1 || name,"       \
	"  (SELECT etlantic.patterns(array_agg($1 || p)) FROM pg_catalog.unnest($3::text[]) p))"       \
	" ORDER BY name"

#define RECORD_DOCUMENT                                                                            \
	"SELECT $1::text AS subject, version FROM @ext@.etl_schema_record($1,"                         \
	" @ext@.etl_schema_parse($2::pg_catalog.bytea, $3, $4), pg_catalog.jsonb_build_object("        \
	" 'mode', $5::text, 'source_revision', pg_catalog.jsonb_build_object('monitor', $6::jsonb)))"  \
	" WHERE version > coalesce($7, 0)"

/*
 * Returns a row for each name to look at, or NULL.  The keys of "names" are those that the source
 * lists.  A row has the "name" and its "subject", and the "version" and "revision" last recorded.
 */
json_object *
choose_documents(const char *prefix, json_object *names, const char *mode)
{
	json_object *chosen;

	if (try_query(&chosen, ROWS(CHOSEN_DOCUMENTS),
				  PARAMS(prefix, json_text(names), subjects_parameter(), mode)) &&
		length_of(chosen) == 0)
		warn_of_source("%s has no subject to observe", prefix);
	return chosen;
}

/* Records the document for one of those rows, whose "version" it keeps up to date. */
bool
record_document(json_object *row, const SourceDocument *document, json_object *changes)
{
	char *contents = bytea_parameter(document->contents);
	json_object *versions;
	bool ok =
		try_query(&versions, ROWS(RECORD_DOCUMENT),
				  PARAMS(text_of(row, "subject"), contents, document->format, document->object,
						 document->mode, json_text(document->revision), text_of(row, "version"))) &&
		append_changes(changes, versions);

	foreach_item(recorded, versions)
		put(row, "version", json_object_get(member(recorded, "version")));
	json_object_put(versions);
	free(contents);
	return ok;
}

/* Records that the source no longer has the subject of one of those rows. */
bool
record_removal(const char *prefix, json_object *row, json_object *changes)
{
	json_object *versions;
	bool ok =
		try_query(&versions,
				  ROWS("SELECT * FROM etlantic.record_source($1, ARRAY[$2::text], '{NULL}', '{}')"),
				  PARAMS(prefix, text_of(row, "name"))) &&
		append_changes(changes, versions);

	json_object_put(versions);
	return ok;
}
