/* Choosing subjects, for the functions that take a list of names and patterns. */
#include "postgres.h"

#include "access/transam.h"
#include "capture/reference.h"
#include "catalog/pg_type.h"
#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "server/call.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/versions.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* etlantic.patterns(): returns the canonical pattern of each name or pattern that a user typed. */
PG_FUNCTION_INFO_V1(etl_patterns);
Datum
etl_patterns(PG_FUNCTION_ARGS)
{
	List *patterns = NIL;
	ListCell *cell;

	foreach(cell, etl_text_list(PG_GETARG_DATUM(0)))
		patterns = etl_append_text(patterns, etl_pattern_resolve(lfirst(cell)));
	return etl_text_array(patterns);
}

/* etlantic.matches(): returns whether one of the patterns matches the subject, at any time. */
PG_FUNCTION_INFO_V1(etl_matches);
Datum
etl_matches(PG_FUNCTION_ARGS)
{
	const char *unquoted = etl_subject_unquoted(etl_text_arg(fcinfo, 0, "subject"));
	ListCell *cell;

	foreach(cell, etl_text_list(PG_GETARG_DATUM(1)))
	{
		if (etl_pattern_matches(etl_pattern_without_time(lfirst(cell), NULL), unquoted))
			PG_RETURN_BOOL(true);
	}
	PG_RETURN_BOOL(false);
}

/*
 * Returns the ways in which a subject that matches can begin.  Any name in it may be in quotes,
 * and a dot may be inside them.
 */
static List *
beginnings_of(const char *pattern)
{
	const char *start;
	const char *schema;
	const char *rest;
	List *beginnings;

	if (etl_subject_is_uri(pattern))
		return list_make1(pnstrdup(pattern, strcspn(pattern, "*")));
	start = pnstrdup(pattern, strcspn(pattern, "*\"(:"));
	schema = pnstrdup(start, strcspn(start, "."));
	rest = start + strlen(schema);

	/* "sales.*" also matches the schema itself, which has no dot. */
	if (*rest++ == '\0' || *rest == '\0')
		return lappend(etl_append_text(NIL, schema), psprintf("\"%s", schema));
	beginnings = etl_append_text(NIL, start);
	beginnings = lappend(beginnings, psprintf("%s.\"%s", schema, rest));
	beginnings = lappend(beginnings, psprintf("\"%s.", schema));
	beginnings = lappend(beginnings, psprintf("\"%s\".%s", schema, rest));
	return lappend(beginnings, psprintf("\"%s\".\"%s", schema, rest));
}

static List *
add_matching(List *subjects, const char *beginning, const char *pattern, EtlHistoryReader *reader)
{
	ListCell *cell;

	foreach(cell, etl_ownership_starts(beginning))
	{
		const EtlOwnership *start = lfirst(cell);

		if (etl_pattern_matches(pattern, etl_subject_unquoted(start->subject)) &&
			etl_may_read(reader, start->subject, start->version, start->owner))
			subjects = etl_append_text(subjects, start->subject);
	}
	return subjects;
}

/*
 * etlantic.matching_subjects(): returns the recorded subjects that match and that the caller may
 * read, sorted.
 */
PG_FUNCTION_INFO_V1(etl_matching_subjects);
Datum
etl_matching_subjects(PG_FUNCTION_ARGS)
{
	EtlHistoryReader *reader = etl_history_reader();
	List *subjects = NIL;
	ListCell *pattern;
	ListCell *beginning;

	foreach(pattern, etl_text_list(PG_GETARG_DATUM(0)))
	{
		foreach(beginning, beginnings_of(lfirst(pattern)))
			subjects = add_matching(subjects, lfirst(beginning), lfirst(pattern), reader);
	}
	return etl_text_array(etl_sorted_set(subjects));
}

static bool
relation_matches(Form_pg_class row, const List *patterns)
{
	char *schema = get_namespace_name(row->relnamespace);

	return schema != NULL &&
		   etl_any_pattern_matches(
			   patterns, etl_subject_unquoted(etl_subject_name(schema, NameStr(row->relname))));
}

/* etlantic.watched_relations(): returns the name and OID of each watched relation that matches. */
PG_FUNCTION_INFO_V1(etl_watched_relations);
Datum
etl_watched_relations(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	EtlScan scan = etl_scan(RelationRelationId, InvalidOid, 0, InvalidOid);
	List *patterns = etl_text_list(PG_GETARG_DATUM(0));
	List *relids = NIL;
	Form_pg_class row;
	ListCell *cell;

	etl_require_unredacted(NULL);
	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->oid >= FirstNormalObjectId && etl_relation_kind_has_shape(row->relkind) &&
			!row->relispartition && relation_matches(row, patterns))
			relids = lappend_oid(relids, row->oid);
	}
	foreach(cell, relids)
	{
		const EtlRelation *relation = etl_relation_describe(lfirst_oid(cell), NULL);

		if (relation == NULL || !etl_relation_is_users(relation) ||
			!etl_name_is_watched(etl_settings(), relation->subject))
			continue;
		etl_rows_add_text(rows, relation->subject);
		etl_rows_add(rows, ObjectIdGetDatum(relation->relid), false);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
