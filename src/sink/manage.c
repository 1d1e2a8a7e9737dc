/* Adding a sink, with a new table or one that exists, and removing it. */
#include "postgres.h"

#include "capture/reference.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "sink/due.h"
#include "sink/follow.h"
#include "sink/manage.h"
#include "sink/naming.h"
#include "sink/outside_table.h"
#include "sink/own_names.h"
#include "sink/resync.h"
#include "store/settings.h"
#include "store/signing.h"

/*
 * Returns the canonical name for a new sink's table, or raises an error if that cannot be a
 * sink.  A name without a schema is a table on the search path, or else one to create on it.
 */
const char *
etl_resolve_sink_table(const char *text)
{
	const char *name = etl_subject_resolve(text);
	List *parts = etl_subject_is_uri(name) ? NIL : etl_subject_parts(name);
	const EtlRelation *table = etl_relation_describe(etl_relation_by_subject(name), NULL);

	if (etl_subject_is_uri(name))
	{
		etl_outside_dialect(name);
		return name;
	}
	if (parts == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("%s is not the name of a table", name));
	if (isAnyTempNamespace(get_namespace_oid(linitial(parts), true)) ||
		strcmp(linitial(parts), "pg_temp") == 0 ||
		(table != NULL && etl_relation_kind_has_shape(table->kind) &&
		 (!etl_relation_is_users(table) || table->is_partition)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%s cannot be a sink", name),
				errdetail("It is temporary, a partition, or part of the system or an extension."));
	return name;
}

/* Returns the subject's latest version, or raises an error if a new sink cannot start from it. */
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

/*
 * Raises an error if the table is a sink already, or would follow itself through a chain of
 * sinks.
 */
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
		if ((sink = etl_sink_find(upstream)) != NULL && sink->replica.subscription != NULL)
			break;
	}
}

/*
 * Warns of each name in an option that the subject has no column for.  It may be meant for a
 * column that is still to come, but a slip in "exclude" would leak.
 */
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

/*
 * Adds what an existing table lacks, and returns that DDL.  The caller must own the table.  It
 * runs as the table's owner, so that the owner's triggers and defaults gain no rights.
 */
static EtlSinkDdl
adopt_table(EtlSink *sink, const EtlStep *step)
{
	EtlSavedRole caller = etl_switch_role(GetUserId(), &sink->options);
	const EtlTable *table = etl_table_open(sink->name);
	EtlSavedRole owner = etl_switch_role(table->relation->owner, &sink->options);
	EtlSinkDdl ddl = etl_sink_alter_ddl(sink, step, table, ETL_KEEP_COLUMNS);

	if (ddl.pause_reason != NULL)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("table %s cannot follow %s", sink->name, sink->subject),
				errdetail("Cause: %s.", ddl.pause_reason),
				errhint("Alter the table, or exclude or rename the column."));
	etl_sink_run_ddl(sink, table, &ddl);
	etl_restore_role(owner);
	etl_restore_role(caller);
	return ddl;
}

/* Returns the DDL that creates the table, and runs it unless the sink is outside. */
static EtlSinkDdl
create_table(const EtlSink *sink, const EtlStep *step)
{
	EtlSavedRole saved_role = etl_switch_role(GetUserId(), &sink->options);
	EtlSinkDdl ddl = etl_sink_create_ddl(sink, step);

	if (!etl_sink_is_outside(sink))
		etl_execute(ddl.statements);
	etl_restore_role(saved_role);
	return ddl;
}

/*
 * Makes the named table follow the subject from its latest version on.  It creates the table as
 * the current role, or adopts one that exists.  It takes the sink's lock.
 */
void
etl_add_sink(const char *subject, const char *name, const EtlSinkOptions *options)
{
	EtlSink sink = {
		.name = name, .subject = subject, .options = *options, .requester = etl_actor(GetUserId())};
	const EtlRelation *table;
	EtlStep step = {.options = *options};
	EtlSinkDdl ddl;

	etl_sink_lock(sink.name);
	require_new_sink(sink.name, sink.subject);

	step.to = version_to_follow(sink.subject);
	step.after = etl_project(etl_version_observation(step.to), &sink.options);
	if (step.after->clash != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("option \"rename\" gives two columns the name \"%s\"", step.after->clash));
	warn_of_unknown_columns("exclude", sink.options.exclude, &sink, step.after->source);
	warn_of_unknown_columns("rename", sink.options.rename_from, &sink, step.after->source);

	etl_free_sink_name(&sink, GetUserId());
	ddl = OidIsValid(etl_relation_by_subject(sink.name)) ? adopt_table(&sink, &step)
														 : create_table(&sink, &step);
	table =
		etl_sink_is_outside(&sink) ? NULL : etl_relation_open(etl_relation_by_subject(sink.name));
	sink.relation = table != NULL ? etl_scope_of_relation(table->relid) : 0;
	sink.owner = etl_role(table != NULL ? table->owner : GetUserId());
	sink.outside_table = ddl.outside_table;
	etl_sink_finish_step(&sink, &step, NULL);
	if (table == NULL)
		etl_make_due(&sink,
					 &(EtlProposal){.sink = sink.name,
									.subject = sink.subject,
									.from_version = sink.version,
									.to_version = sink.version,
									.after = etl_projected_schema(step.after),
									.decider = sink.requester.login},
					 ddl.statements);
	etl_audit("sink_added", sink.subject, sink.version, NULL,
			  etl_detail("sink", sink.name, "ddl", etl_script(ddl.statements), NULL));
}

/* Locks and removes a sink.  Raises an error if a subscription would only add it again. */
void
etl_remove_sink_by_name(const char *name)
{
	EtlSink *sink;

	etl_sink_lock(name);
	sink = etl_sink_require(name);
	if (sink->replica.subscription != NULL && sink->replica.phase != ETL_REPLICA_NEEDS_RESYNC &&
		sink->resync == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("sink %s belongs to subscription \"%s\"", name, sink->replica.subscription),
				errhint("Stop publishing the table first, or call etl_sink_unsubscribe()."));
	etl_remove_sink(sink);
}
