/* Switching to the role that owns a table, and running SQL as that role. */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "ddl/postgresql.h"
#include "executor/spi.h"
#include "inspect/scan.h"
#include "inspect/subject_kind.h"
#include "miscadmin.h"
#include "sink/owner.h"
#include "store/installation.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

static void
pin(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/*
 * Begins a security-restricted operation as "owner", with a pinned search path and the options'
 * lock timeout.  Returns what etl_restore_role() needs to end it.  An abort ends it too.
 */
EtlSavedRole
etl_switch_role(Oid owner, const EtlSinkOptions *options)
{
	EtlSavedRole outer;

	GetUserIdAndSecContext(&outer.outer_user, &outer.outer_context);
	SetUserIdAndSecContext(owner, outer.outer_context | SECURITY_LOCAL_USERID_CHANGE |
									  SECURITY_RESTRICTED_OPERATION);
	outer.guc_level = NewGUCNestLevel();
	etl_pin_printing_settings();
	pin("lock_timeout", psprintf("%d", options->lock_timeout));

	/* So that a policy gives an error, and never a partial backfill. */
	pin("row_security", "off");
	pin("array_nulls", "on");
	return outer;
}

/* Returns to the role and the settings from before the matching switch. */
void
etl_restore_role(EtlSavedRole saved_role)
{
	Assert(InSecurityRestrictedOperation());
	AtEOXact_GUC(false, saved_role.guc_level);
	SetUserIdAndSecContext(saved_role.outer_user, saved_role.outer_context);
}

/* Returns the plain or partitioned table of this name, without locking it; or NULL. */
static const EtlRelation *
describe_table(const char *name)
{
	const EtlRelation *table = etl_relation_describe(etl_relation_by_subject(name), NULL);

	if (table == NULL ||
		(table->kind != RELKIND_RELATION && table->kind != RELKIND_PARTITIONED_TABLE))
		return NULL;
	return table;
}

/* Returns why the sink's table or its shadow cannot be worked on, or NULL if they can. */
const char *
etl_sink_table_problem(const EtlSink *sink)
{
	const EtlRelation *table = describe_table(sink->name);
	const EtlRelation *shadow;

	if (etl_sink_is_outside(sink))
		return NULL;
	if (table == NULL)
		return psprintf("table %s does not exist", sink->name);
	if (etl_scope_of_relation(table->relid) != sink->relation && table->owner != sink->owner.oid)
		return psprintf("another role's table has taken the name %s", sink->name);
	if (sink->shadow == NULL)
		return NULL;
	if ((shadow = describe_table(sink->shadow)) == NULL)
		return psprintf("shadow table %s does not exist", sink->shadow);
	if (shadow->owner != table->owner)
		return psprintf("shadow table %s has another owner than the sink", sink->shadow);
	return NULL;
}

/*
 * Switches to the owner of the sink's table, and notes that table and owner in the sink.
 * Raises any problem that etl_sink_table_problem() finds.  Nothing is run on an outside sink,
 * so there the role stays.
 */
EtlSavedRole
etl_switch_to_sink_owner(EtlSink *sink)
{
	const EtlRelation *table = describe_table(sink->name);
	const char *problem = etl_sink_table_problem(sink);

	if (etl_sink_is_outside(sink))
		return etl_switch_role(GetUserId(), &sink->options);
	if (problem != NULL || table == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s", problem != NULL ? problem : "the sink's table was just replaced"));
	sink->relation = etl_scope_of_relation(table->relid);
	sink->owner = etl_role(table->owner);
	return etl_switch_role(table->owner, &sink->options);
}

static void
require_ownership(const EtlRelation *relation, const char *name)
{
	if (relation == NULL || strcmp(relation->subject, name) != 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%s is not a table", name));
	if (!has_privs_of_role(GetUserId(), relation->owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, name);
}

/*
 * Locks the named table against other DDL, and returns its shape.  Raises an error unless the
 * current role owns it.  The lock is weak, because a stronger one would wait for the job or a
 * vacuum even where no DDL turns out to be due.
 */
EtlTable *
etl_table_open(const char *name)
{
	EtlTable *table = palloc(sizeof(EtlTable));
	const EtlRelation *relation = describe_table(name);
	const EtlObject *object;

	Assert(InSecurityRestrictedOperation());
	require_ownership(relation, name);
	table->relation = etl_relation_open(relation->relid);
	require_ownership(table->relation, name);
	table->observation =
		etl_observe_relation(table->relation, etl_inspect_shape(table->relation, true));
	table->shape = etl_observation_shape(table->observation);
	object = etl_object_describe(RelationRelationId, relation->relid, NULL);
	table->digest = etl_object_observe(object, etl_object_inspect(object, true))->digest;
	return table;
}

/* Does the same for the sink's working table.  Of an outside one it returns the stored shape. */
EtlTable *
etl_working_table_open(const EtlSink *sink)
{
	EtlTable *table;

	if (!etl_sink_is_outside(sink))
		return etl_table_open(etl_sink_working_table(sink));
	table = palloc(sizeof(EtlTable));
	*table = (EtlTable){NULL, sink->outside_table, etl_observation_shape(sink->outside_table)};
	return table;
}

/*
 * Returns whether a table that the caller has locked has any row.  It uses no SQL, because row
 * security can be forced on the owner.
 */
bool
etl_has_rows(Oid relid)
{
	Relation relation = table_open(relid, NoLock);
	TableScanDesc scan = table_beginscan_strat(relation, SnapshotSelf, 0, NULL, true, false);
	TupleTableSlot *slot = table_slot_create(relation, NULL);
	bool found = table_scan_getnextslot(scan, ForwardScanDirection, slot);

	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	table_close(relation, NoLock);
	return found;
}

/*
 * Runs a query whose parameters are texts, and returns the first column of each row as a
 * string, in the caller's memory.
 */
List *
etl_query_texts(const char *query, const List *parameters)
{
	MemoryContext outer = CurrentMemoryContext;
	int count = list_length(parameters);
	Datum *values = palloc(sizeof(Datum) * count);
	Oid *types = palloc(sizeof(Oid) * count);
	List *texts = NIL;
	int result;

	for (int i = 0; i < count; i++)
	{
		values[i] = CStringGetTextDatum(list_nth(parameters, i));
		types[i] = TEXTOID;
	}
	SPI_connect();
	result = SPI_execute_with_args(query, count, types, values, NULL, false, 0);
	if (result < 0)
		elog(ERROR, "could not run a sink's statement: %s", SPI_result_code_string(result));
	MemoryContextSwitchTo(outer);
	for (uint64 row = 0; SPI_tuptable != NULL && row < SPI_processed; row++)
		texts = lappend(texts, SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1));
	SPI_finish();
	return texts;
}

/* Runs the statements as the current role, and makes their effects visible. */
void
etl_execute(const List *statements)
{
	ListCell *cell;

	foreach(cell, statements)
		etl_query_texts(lfirst(cell), NIL);
	CommandCounterIncrement();
}

/* Returns whether a sink made this enum, and the current role may change it. */
bool
etl_is_own_enum(Oid type)
{
	return type_is_enum(type) && etl_type_ownercheck(type, GetUserId()) &&
		   etl_same_text(GetComment(type, TypeRelationId, 0), ETL_SINK_TYPE_COMMENT);
}

/* Returns the OIDs of the enums that a sink made for the table's columns. */
List *
etl_own_enums(const EtlTable *table)
{
	List *types = NIL;
	ListCell *cell;

	foreach(cell, table->shape->root.children)
	{
		Oid type = etl_element_type_of(table->relation->relid, ((EtlField *) lfirst(cell))->name);

		if (etl_is_own_enum(type))
			types = list_append_unique_oid(types, type);
	}
	return types;
}

/* Returns whether anything but the type's own array depends on it. */
static bool
is_used(Oid type)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
								  (EtlOidKey){Anum_pg_depend_refclassid, TypeRelationId},
								  (EtlOidKey){Anum_pg_depend_refobjid, type});
	Form_pg_depend dependency;
	bool used = false;

	while ((dependency = etl_scan_next(&scan)) != NULL)
		used |= dependency->deptype != 'i';
	return used;
}

/* Drops those of the enums that nothing uses any more. */
void
etl_drop_unused_enums(const List *enums)
{
	ListCell *cell;

	foreach(cell, enums)
	{
		Oid type = lfirst_oid(cell);

		if (!is_used(type) && !is_used(get_array_type(type)))
			etl_execute(
				etl_append_text(NIL, etl_postgresql_drop_type(format_type_be_qualified(type))));
	}
}

/* Returns the statements as one script, or NULL if there are none. */
const char *
etl_script(const List *statements)
{
	return statements != NIL ? psprintf("%s;", etl_join(statements, ";\n")) : NULL;
}

/* Returns a column's type without its domains; for an array, that of its elements. */
Oid
etl_element_type_of(Oid relid, const char *column)
{
	Oid type = getBaseType(get_atttype(relid, get_attnum(relid, column)));
	Oid element = get_element_type(type);

	return OidIsValid(element) ? getBaseType(element) : type;
}

/* Switches to the superuser who owns the extension, with a lock timeout in milliseconds. */
EtlSavedRole
etl_switch_to_extension_owner(int lock_timeout)
{
	return etl_switch_role(etl_store_owner(), &(EtlSinkOptions){.lock_timeout = lock_timeout});
}
