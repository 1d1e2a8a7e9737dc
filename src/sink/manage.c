/* etl_sink_add() and etl_sink_remove(). */
#include "postgres.h"

#include "capture/reference.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "server/call.h"
#include "model/errcodes.h"
#include "sink/follow.h"
#include "sink/naming.h"
#include "sink/resync.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

/* A name without a schema is a table on the search path, or else one to create on it. */
static const char *
resolve_table(const char *text)
{
	const char *name = etl_subject_resolve(text);
	List *parts = etl_subject_is_uri(name) ? NIL : etl_subject_parts(name);
	const EtlRelation *table = etl_relation_describe(etl_relation_by_subject(name), NULL);

	if (parts == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("a sink must be a table in this database, and %s is not", name));
	if (isAnyTempNamespace(get_namespace_oid(linitial(parts), true)) ||
		strcmp(linitial(parts), "pg_temp") == 0 ||
		(table != NULL && etl_relation_kind_has_shape(table->kind) &&
		 (!etl_relation_is_users(table) || table->is_partition)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%s cannot be a sink", name),
				errdetail("It is temporary, a partition, or part of the system or an extension."));
	return name;
}

static const EtlVersion *
version_to_follow(const char *subject)
{
	const EtlVersion *head = etl_version_latest(subject);
	const EtlSettings *settings = etl_settings();

	if (!etl_subject_is_uri(subject) && OidIsValid(etl_relation_by_subject(subject)) &&
		(!settings->watching || !etl_name_is_watched(settings, subject)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s is not being watched", subject),
				errhint("Have a superuser call etl_watch()."));
	if (!etl_version_is_present(head))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s has no recorded schema", subject),
				errhint("%s", etl_subject_is_uri(subject)
								  ? "Record one with etl_schema_record()."
								  : "A table is recorded when the transaction that creates it "
									"commits."));
	if (etl_followable_version(head) != head->version)
		ereport(ERROR, errcode(ERRCODE_ETL_GATE_CLOSED),
				errmsg("the gate of %s is closed", subject),
				errhint("Correct the source, or have a reviewer run etl_schema_acknowledge()."));
	return head;
}

static void
require_new_sink(const char *name, const char *subject)
{
	const EtlSink *sink = etl_sink_find(name);

	if (sink != NULL || etl_sink_of_shadow(name) != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("%s is a sink already", name),
				errhint("To change its subject or options, remove it with etl_sink_remove() and "
						"add it again. Its table stays."));
	for (const char *upstream = subject; upstream != NULL; upstream = sink ? sink->subject : NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (strcmp(upstream, name) == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("sink %s would follow itself", name));
		if ((sink = etl_sink_find(upstream)) != NULL && sink->replica.feed != NULL)
			break;
	}
}

/* It may be meant for a column that is still to come, but a slip in "exclude" would leak. */
static void
warn_of_unknown_columns(const char *option, const List *names, const EtlSink *sink,
						const EtlShape *source)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (etl_field_child(&source->root, lfirst(cell)) == NULL)
			ereport(WARNING, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("option \"%s\" names column \"%s\", which %s does not have", option,
						   (char *) lfirst(cell), sink->subject),
					errhint("Options name top-level columns, in their exact letter case."));
	}
}

/* It runs as the table's owner, so that the owner's triggers and defaults gain no rights. */
static EtlSinkDdl
adopt_table(EtlSink *sink, const EtlStep *step)
{
	EtlImpersonation caller = etl_become(GetUserId(), &sink->options);
	const EtlTable *table = etl_table_open(sink->name);
	EtlImpersonation owner = etl_become(table->relation->owner, &sink->options);
	EtlSinkDdl ddl = etl_ddl_alter(sink, step, table, ETL_KEEP_COLUMNS);

	if (ddl.doubt != NULL)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("table %s cannot follow %s", sink->name, sink->subject),
				errdetail("Cause: %s.", ddl.doubt),
				errhint("Alter the table, or exclude or rename the column."));
	etl_sink_run(sink, table, &ddl);
	etl_unbecome(owner);
	etl_unbecome(caller);
	return ddl;
}

static EtlSinkDdl
create_table(const EtlSink *sink, const EtlStep *step)
{
	EtlImpersonation impersonation = etl_become(GetUserId(), &sink->options);
	EtlSinkDdl ddl = etl_ddl_create(sink, step);

	etl_execute(ddl.statements);
	etl_unbecome(impersonation);
	return ddl;
}

PG_FUNCTION_INFO_V1(etl_sink_add);
Datum
etl_sink_add(PG_FUNCTION_ARGS)
{
	EtlSink sink = {.subject = etl_subject_resolve(etl_text_arg(fcinfo, 0, "subject")),
					.name = resolve_table(etl_text_arg(fcinfo, 1, "sink")),
					.sponsor = etl_actor(GetUserId())};
	const EtlRelation *table;
	EtlStep step = {NULL};
	EtlSinkDdl ddl;

	etl_require_arg(fcinfo, 2, "options");
	sink.options = step.options =
		etl_sink_options_parse(DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(2))));
	etl_require_right(ETL_RIGHT_ADMIN, sink.subject);
	etl_prepare_to_write("etl_sink_add");
	etl_sink_lock(sink.name);
	require_new_sink(sink.name, sink.subject);

	step.to = version_to_follow(sink.subject);
	step.after = etl_project(etl_version_observation(step.to), &sink.options);
	if (step.after->clash != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("option \"rename\" gives two columns the name \"%s\"", step.after->clash));
	warn_of_unknown_columns("exclude", sink.options.exclude, &sink, step.after->source);
	warn_of_unknown_columns("rename", sink.options.rename_from, &sink, step.after->source);

	ddl = OidIsValid(etl_relation_by_subject(sink.name)) ? adopt_table(&sink, &step)
														 : create_table(&sink, &step);
	table = etl_relation_open(etl_relation_by_subject(sink.name));
	sink.relation = etl_scope_of_relation(table->relid);
	sink.owner = etl_role(table->owner);
	etl_sink_settle(&sink, &step, NULL);
	etl_audit("sink_added", sink.subject, sink.version, NULL,
			  etl_detail("sink", sink.name, "ddl", etl_script(ddl.statements), NULL));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_sink_remove);
Datum
etl_sink_remove(PG_FUNCTION_ARGS)
{
	const char *name = etl_subject_resolve(etl_text_arg(fcinfo, 0, "sink"));
	EtlSink *sink = etl_sink_require(name);

	if (!etl_has_right(GetUserId(), ETL_RIGHT_ADMIN, name))
		etl_require_right_discreetly(ETL_RIGHT_ADMIN, sink->subject);
	etl_prepare_to_write("etl_sink_remove");
	etl_sink_lock(name);
	sink = etl_sink_require(name);
	if (sink->replica.feed != NULL && sink->replica.phase != ETL_REPLICA_STRANDED &&
		sink->resync == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("sink %s belongs to subscription \"%s\"", name, sink->replica.feed),
				errhint("Stop publishing the table first, or call etl_sink_unsubscribe()."));
	etl_sink_retire(sink);
	PG_RETURN_VOID();
}
