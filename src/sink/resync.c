/*
 * Making a shadow table, and swapping it in.
 *
 * The shadow starts as a copy of the sink's definition, and then takes the source's changes.
 * So it keeps what the owner added: columns, indexes, grants, policies and triggers.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "ddl/dialect.h"
#include "miscadmin.h"
#include "sink/ddl.h"
#include "sink/due.h"
#include "sink/local_writes.h"
#include "sink/naming.h"
#include "sink/outside_table.h"
#include "sink/properties.h"
#include "sink/resync.h"
#include "sink/views.h"
#include "store/announcements.h"
#include "store/signing.h"
#include "store/unverified_sinks.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

static const char *
scratch_name(const EtlTable *table)
{
	Oid namespace = table->relation->namespace;

	return etl_derive_name(llast(etl_subject_parts(table->relation->subject)), ETL_SHADOW_SUFFIX,
						   etl_object_name_is_taken, &namespace);
}

static void
require_swappable(const EtlTable *table)
{
	Oid relid = table->relation->relid;

	if (table->relation->kind == RELKIND_PARTITIONED_TABLE || has_superclass(relid) ||
		find_inheritance_children(relid, NoLock) != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot resync sink %s, which has partitions, children or a parent",
					   table->relation->subject),
				errhint("Remove the sink with etl_sink_remove(), rebuild the table, and add it "
						"again."));

	/* Its subscribers would get none of the new rows. */
	if (GetRelationPublications(relid) != NIL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot resync sink %s, which is in a publication", table->relation->subject),
			errhint("Take it out of the publication, and add it again after the swap."));
}

/*
 * Drops the named table, if it exists, as the current role, along with the sink's enums that
 * only it used.
 */
void
etl_drop_table(const char *name)
{
	EtlOperation drop = {ETL_OP_DROP_TABLE, etl_change_of_table(name, NULL)};
	List *enums;

	if (!OidIsValid(etl_relation_by_subject(name)))
		return;
	enums = etl_own_enums(etl_table_open(name));
	etl_execute(etl_combined_statements(list_make1(&drop)));
	etl_drop_unused_enums(enums);
}

/*
 * Sets the sink in memory back to its state before the resync.  A second resync starts from the
 * sink's table again, which is still at the first one's version.
 */
static void
abandon_resync(EtlSink *sink)
{
	const EtlSink abandoned = *sink;
	const EtlShape *followed;
	ListCell *cell;

	etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
	*sink = *etl_sink_before_resync(sink->name);
	sink->requester = abandoned.requester;

	/* A new column that was rejected meanwhile stays out. */
	followed = etl_observation_shape(etl_followed_schema(sink));
	foreach(cell, abandoned.options.exclude)
	{
		if (etl_field_child(&followed->root, lfirst(cell)) == NULL)
			etl_sink_exclude(&sink->options, lfirst(cell));
	}
}

/* Drops a shadow table, unless another role's table has taken its name. */
static void
drop_shadow(const char *name)
{
	const EtlRelation *table = etl_relation_describe(etl_relation_by_subject(name), NULL);

	if (table != NULL && table->owner == GetUserId())
		etl_drop_table(name);
}

/*
 * Returns whether the sink has a shadow table that may have rows.  One that is empty stays so until
 * the transaction ends.
 */
bool
etl_shadow_is_in_use(EtlSink *sink)
{
	EtlSavedRole saved_role;
	bool has_rows;

	if (sink->shadow == NULL || etl_sink_is_outside(sink))
		return sink->shadow != NULL;
	saved_role = etl_switch_to_sink_owner(sink);
	etl_execute(list_make1(psprintf("LOCK TABLE %s IN SHARE MODE", etl_table_sql(sink->shadow))));
	has_rows = etl_has_rows(etl_table_open(sink->shadow)->relation->relid);
	etl_restore_role(saved_role);
	return has_rows;
}

/*
 * Returns what only the sink's table holds, and a resync through the step would lose; or NULL if
 * there is nothing.  Such a resync is for a person to start.
 */
const char *
etl_resync_loss(const EtlSink *sink, const EtlStep *step)
{
	const EtlRelation *table = etl_relation_describe(etl_relation_by_subject(sink->name), NULL);
	const EtlMatch *match;
	const EtlShape *shape;
	ListCell *cell;

	if ((table == NULL && sink->outside_table == NULL) || step->before == NULL ||
		step->after == NULL)
		return NULL;
	if (step->announced != NULL && step->announced->lost_rows &&
		step->options.on_partition_drop != ETL_ON_DROP_FOLLOW)
		return "the rows of a partition that the source has lost";
	if (step->announced != NULL && etl_sink_keeps_rows(sink->name))
		return "the rows that were kept when the source lost a partition";
	if (step->announced != NULL && etl_sink_may_have_own_rows(sink->name))
		return ETL_LOSS_OF_OWN_ROWS;
	match = etl_match_shapes(step->before->shape, step->after->shape);
	shape =
		table != NULL ? etl_inspect_shape(table, true) : etl_observation_shape(sink->outside_table);
	foreach(cell, shape->root.children)
	{
		const EtlField *present = lfirst(cell);
		const EtlField *old = etl_field_child(&step->before->shape->root, present->name);

		if (!etl_is_computed(present) &&
			(old == NULL || (etl_successor(match, old) == NULL &&
							 step->options.on_column_drop != ETL_ON_DROP_FOLLOW)))
			return psprintf("the values of column %s", quote_identifier(present->name));
	}
	return NULL;
}

/*
 * Makes an empty shadow table in the step's new shape, after dropping the "earlier" one unless
 * that is NULL.  It notes the table in the sink without storing that, and returns the SQL that
 * it executed.
 */
List *
etl_shadow_build(EtlSink *sink, const EtlStep *step, const char *earlier)
{
	EtlSavedRole saved_role;
	const EtlTable *table;
	List *statements;
	EtlSinkDdl ddl;

	sink->shadow = NULL;
	sink->kept = list_copy(sink->kept);
	saved_role = etl_switch_to_sink_owner(sink);
	if (earlier != NULL)
		drop_shadow(earlier);
	table = etl_table_open(sink->name);
	require_swappable(table);
	sink->shadow = etl_subject_name(table->relation->schema, scratch_name(table));
	statements = list_make1(
		psprintf("CREATE %sTABLE %s (LIKE %s INCLUDING ALL)",
				 table->relation->persistence == RELPERSISTENCE_UNLOGGED ? "UNLOGGED " : "",
				 etl_table_sql(sink->shadow), etl_table_sql(sink->name)));
	etl_execute(statements);
	statements = list_concat(statements, etl_shadow_initialize(sink));

	table = etl_table_open(sink->shadow);
	sink->built = table->observation->fingerprint;
	ddl = etl_sink_alter_ddl(sink, step, table, ETL_RESHAPE_EMPTY);
	etl_sink_run_ddl(sink, table, &ddl);
	etl_restore_role(saved_role);
	return list_concat(statements, ddl.statements);
}

/* Does the same for an outside sink, and returns the SQL that is due. */
static List *
build_outside_shadow(EtlSink *sink, const EtlStep *step, const char *earlier)
{
	List *drop = earlier != NULL ? etl_outside_steps(earlier, sink->outside_table, NULL) : NIL;
	EtlSavedRole saved_role = etl_switch_to_sink_owner(sink);
	EtlSinkDdl ddl;

	sink->shadow = psprintf("%s" ETL_SHADOW_SUFFIX, sink->name);
	sink->kept = NIL;
	ddl = etl_sink_create_ddl(sink, step);
	sink->outside_table = ddl.outside_table;
	etl_restore_role(saved_role);
	return list_concat(etl_outside_statements(drop), ddl.statements);
}

/*
 * Makes an empty shadow table in the subject's latest shape, in place of any earlier one, and
 * stores the sink.  Its pending proposal becomes the resync's.  "decider" is NULL if nobody asked.
 */
void
etl_resync_begin(EtlSink *sink, const EtlRole *decider)
{
	const EtlVersion *head = etl_version_latest(sink->subject);
	const EtlVersion *target = etl_version_get(sink->subject, etl_followable_version(head));
	const char *earlier = sink->shadow;
	EtlProposal *proposal;
	List *statements;
	EtlStep *step;

	Assert(sink->replica.subscription == NULL);
	etl_require_read_committed("a resync");
	if (!etl_version_is_present(target) || target->version != head->version)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot resync sink %s", sink->name),
				etl_version_is_present(head)
					? errdetail("The gate of %s is closed.", sink->subject)
					: errdetail("Its subject, %s, does not exist.", sink->subject));
	if (earlier != NULL)
		abandon_resync(sink);
	step = etl_step_to(sink, target);

	statements = etl_sink_is_outside(sink) ? build_outside_shadow(sink, step, earlier)
										   : etl_shadow_build(sink, step, earlier);

	proposal = etl_proposal_find(sink->resync = sink->pending);
	proposal->reason = psprintf("shadow table %s waits to be filled and swapped in", sink->shadow);
	proposal->error = NULL;
	proposal->decider = decider != NULL ? *decider : (EtlRole){0};
	proposal->ddl = etl_script(statements);
	etl_proposal_store(proposal);
	etl_sink_finish_step(sink, step, NULL);
	if (etl_sink_is_outside(sink))
		etl_make_due(sink, proposal, statements);
	etl_audit("sink_resync_started", sink->subject, target->version, NULL,
			  etl_detail("sink", sink->name, "proposal", psprintf(INT64_FORMAT, proposal->id),
						 "shadow", sink->shadow, NULL));
}

static void
rename_table(const char *table, const char *name)
{
	EtlTableChange *change = etl_change_of_table(table, NULL);
	EtlOperation rename = {ETL_OP_RENAME_TABLE, change};

	change->after = etl_change_of_table(name, NULL)->after;
	etl_execute(etl_combined_statements(list_make1(&rename)));
}

/*
 * Gives the old table's columns the names that they have in the shadow, so that its views take
 * them on.
 */
static void
rename_old_columns(const EtlSink *sink, const EtlTable *old)
{
	const EtlSink *earlier = etl_sink_before_resync(sink->name);
	const EtlProjection *before = etl_project(etl_followed_schema(earlier), &earlier->options);
	const EtlTableChange *change = etl_change_of_table(sink->name, old->shape);
	List *renames = NIL;
	const EtlMatch *match;
	ListCell *cell;

	if (before == NULL)
		return;
	match = etl_match_shapes(before->shape,
							 etl_project(etl_followed_schema(sink), &sink->options)->shape);
	foreach(cell, before->shape->root.children)
	{
		const EtlField *column = etl_successor(match, lfirst(cell));
		const EtlField *present =
			etl_field_child(&old->shape->root, ((EtlField *) lfirst(cell))->name);
		EtlOperation *rename = palloc(sizeof(EtlOperation));

		*rename = (EtlOperation){ETL_OP_RENAME_COLUMN, change, present, column};
		if (column != NULL && present != NULL &&
			etl_field_child(&old->shape->root, column->name) == NULL)
			renames = lappend(renames, rename);
	}
	etl_execute(etl_combined_statements(renames));
}

/* Returns the old table's columns that have another type in the shadow. */
static List *
retyped_columns(const EtlTable *old, Oid shadow)
{
	Oid relids[] = {old->relation->relid, shadow};
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, old->shape->root.children)
	{
		AttrNumber numbers[2] = {(AttrNumber) ((EtlField *) lfirst(cell))->source_id};
		Oid types[2];
		int32 modifiers[2];
		Oid collations[2];

		numbers[1] = get_attnum(shadow, get_attname(relids[0], numbers[0], false));
		if (numbers[1] == InvalidAttrNumber)
			continue;
		for (int i = 0; i < 2; i++)
			get_atttypetypmodcoll(relids[i], numbers[i], &types[i], &modifiers[i], &collations[i]);
		if (types[0] != types[1] || modifiers[0] != modifiers[1] || collations[0] != collations[1])
			columns = lappend(columns, lfirst(cell));
	}
	return columns;
}

/*
 * Gives the shadow the sink's name, and drops the old table.  Views follow a renamed table, so
 * they are read before the renames and defined again after: in place, unless their types change.
 */
static void
exchange(const EtlSink *sink, const EtlTable *old, Oid shadow)
{
	const char *aside = etl_subject_name(old->relation->schema, scratch_name(old));
	EtlSwapPlan plan;
	List *views;

	rename_old_columns(sink, old);
	views = etl_drop_views(sink, old->relation->relid, retyped_columns(old, shadow), true);
	plan = etl_plan_swap(sink);
	rename_table(sink->name, aside);
	rename_table(sink->shadow, sink->name);
	etl_redefine_dependents(sink, &plan);
	etl_make_views_again(sink, views);
	etl_drop_table(aside);
	etl_restore_names(&plan);
}

static void
require_complete_shadow(const EtlSink *sink)
{
	const List *parts = etl_shadow_missing_parts(sink);

	if (parts != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s has gained what shadow table %s lacks", sink->name, sink->shadow),
				errdetail("The swap would lose %s.", etl_join(parts, ", ")),
				errhint("Add the same to the shadow table, or start the resync again."));
}

/*
 * Puts the shadow table in the sink's place, drops the old table, and stores the sink.  An
 * empty shadow replaces a table that has rows only with "allow_empty".
 */
void
etl_resync_swap(EtlSink *sink, bool allow_empty)
{
	EtlSavedRole saved_role;
	EtlSinkDecision decision;
	const EtlTable *old;
	const EtlTable *shadow;
	const EtlTable *table;
	bool as_built;

	Assert(sink->shadow != NULL);
	etl_require_read_committed("a swap");
	saved_role = etl_switch_to_sink_owner(sink);
	etl_execute(list_make1(
		psprintf("LOCK TABLE %s, %s", etl_table_sql(sink->shadow), etl_table_sql(sink->name))));
	old = etl_table_open(sink->name);
	require_swappable(old);
	shadow = etl_table_open(sink->shadow);
	as_built = etl_hash_equal(&shadow->observation->fingerprint, &sink->built);

	if (!allow_empty && !etl_has_rows(shadow->relation->relid) &&
		etl_has_rows(old->relation->relid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("shadow table %s is empty, and sink %s is not", sink->shadow, sink->name),
				errhint("Fill it first, or pass allow_empty => true."));
	if (sink->replica.subscription == NULL)
		require_complete_shadow(sink);
	etl_shadow_copy_properties(sink);
	exchange(sink, old, shadow->relation->relid);
	table = etl_table_open(sink->name);
	etl_restore_role(saved_role);

	decision = (EtlSinkDecision){
		old->digest, table->digest,
		sink->replica.subscription == NULL ? etl_proposal_find(sink->resync)->to_version : 0,
		sink->requester};
	etl_proposal_close(sink->resync, ETL_PROPOSAL_RESYNCED);
	etl_audit(
		"sink_resynced", sink->subject, 0, NULL,
		etl_detail("sink", sink->name, "proposal", psprintf(INT64_FORMAT, sink->resync), NULL));
	sink->relation = etl_scope_of_relation(table->relation->relid);
	sink->requester = etl_standing_decider(etl_sink_before_resync(sink->name));
	sink->shadow = NULL;
	sink->resync = 0;
	sink->built = (EtlHash){0};
	etl_sink_store(sink, as_built ? &decision : NULL);
}

/*
 * Makes the DDL due that puts an outside sink's shadow table in its place.  The old table is
 * dropped last, so no statement that is run again can drop the new one.
 */
void
etl_outside_swap(EtlSink *sink)
{
	const char *aside = psprintf("%s__etl_old", sink->name);
	EtlObservation *table = sink->outside_table;
	List *steps = etl_outside_rename_steps(sink->name, aside, table);

	steps = list_concat(steps, etl_outside_rename_steps(sink->shadow, sink->name, table));
	steps = list_concat(steps, etl_outside_steps(aside, table, NULL));
	sink->shadow = NULL;
	etl_make_due(sink, etl_proposal_find(sink->resync), etl_outside_statements(steps));
	etl_audit(
		"sink_resynced", sink->subject, 0, NULL,
		etl_detail("sink", sink->name, "proposal", psprintf(INT64_FORMAT, sink->resync), NULL));
}

/*
 * Stores the sink as removed, closes its proposals and drops its shadow table.  Its own table
 * stays.
 */
void
etl_remove_sink(EtlSink *sink)
{
	if (sink->shadow != NULL && !etl_sink_is_outside(sink) && etl_sink_table_problem(sink) == NULL)
	{
		EtlSavedRole saved_role = etl_switch_to_sink_owner(sink);

		etl_drop_table(sink->shadow);
		etl_restore_role(saved_role);
	}
	etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
	etl_proposal_close(sink->resync, ETL_PROPOSAL_SUPERSEDED);
	if (sink->replica.subscription != NULL)
		etl_ignore_local_writes(sink);
	sink->removed = true;
	etl_sink_store(sink, NULL);
	etl_audit("sink_removed", sink->subject, 0, NULL, etl_detail("sink", sink->name, NULL));
}
