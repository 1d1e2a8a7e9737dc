/* What a stream cannot deliver, and what it needs of a sink's table. */
#include "postgres.h"

#include "catalog/pg_attribute.h"
#include "catalog/pg_constraint.h"
#include "inspect/scan.h"
#include "sink/column_type.h"
#include "sink/follow.h"
#include "sink/naming.h"
#include "sink/rejection.h"
#include "sink/replication.h"
#include "sink_replication/fit.h"
#include "store/announcements.h"
#include "utils/builtins.h"
#include "utils/typcache.h"

/* Returns the first of the columns that the sink does not exclude, quoted; or NULL. */
static const char *
first_included(const EtlStep *step, const List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (!etl_lists_name(step->options.exclude, lfirst(cell)) &&
			!etl_lists_name(step->options.uncomputed, lfirst(cell)))
			return quote_identifier(lfirst(cell));
	}
	return NULL;
}

/* Returns why the stream would not find the sink's rows after the step, or NULL if it would. */
const char *
etl_key_problem(const EtlStep *step)
{
	if (step->after == NULL || step->after->key != NIL || step->announced->sends_whole_rows)
		return NULL;
	return "a column of its key is excluded, which needs REPLICA IDENTITY FULL at the source";
}

/*
 * Returns why the step needs a resync, if it does.  Rows that left the source may stay here, if
 * a person says so.
 */
static EtlResyncNeed
need_of(const EtlStep *step, bool is_rejected)
{
	const EtlAnnouncement *announced = step->announced;
	const char *column;

	if (announced->resync != NULL && announced->schema == NULL)
		return (EtlResyncNeed){psprintf(ETL_REASON_OBSTACLE "%s", announced->resync)};
	if (announced->resync != NULL)
		return (EtlResyncNeed){announced->resync};
	if (etl_key_problem(step) != NULL)
		return (EtlResyncNeed){etl_key_problem(step)};
	if ((column = first_included(step, announced->rewritten)) != NULL)
		return (EtlResyncNeed){psprintf("the values of column %s were rewritten", column)};
	if (announced->lost_rows && !is_rejected && step->options.on_partition_drop != ETL_ON_DROP_KEEP)
		return (EtlResyncNeed){ETL_REASON_LOST_PARTITION,
							   step->options.on_partition_drop == ETL_ON_DROP_FOLLOW};
	if ((column = first_included(step, announced->filled)) != NULL ||
		(column = first_included(step, step->became_ordinary)) != NULL)
		return (EtlResyncNeed){psprintf("old rows have values in new column %s", column), true};
	return (EtlResyncNeed){NULL};
}

/*
 * Returns why applying an announced step would leave the sink with wrong rows.  The reason is
 * NULL if it would not.
 */
EtlResyncNeed
etl_resync_need(const EtlStep *step)
{
	return need_of(step, false);
}

/*
 * Returns whether the sink excludes or renames a column that the stream carries.  The source
 * sends no generated column, so those need no mapping.
 */
static bool
needs_mapping(const EtlProjection *projection)
{
	int unmapped = 0;
	ListCell *cell;

	foreach(cell, projection->source->root.children)
		unmapped += !etl_is_computed(lfirst(cell));
	foreach(cell, projection->shape->root.children)
	{
		const EtlField *column = lfirst(cell);
		const EtlField *origin = etl_origin(projection, column);

		unmapped -= !etl_is_computed(origin) && strcmp(origin->name, column->name) == 0;
	}
	return unmapped > 0;
}

static bool
has_change(const EtlStep *step, EtlChangeKind kind)
{
	ListCell *cell;

	foreach(cell, step->changes)
	{
		if (((EtlChange *) lfirst(cell))->kind == kind)
			return true;
	}
	return false;
}

/*
 * Does what etl_keep_old_shape() does for an announced step, and checks that the stream can go
 * on filling the old shape.  Returns NULL, or a sentence on why it cannot.
 */
const char *
etl_reject_step(EtlSink *sink, EtlStep *step, const EtlTable *table)
{
	const char *obstacle;

	if (step->after == NULL)
		return "The source no longer publishes the table.";
	if (step->after->key == NIL &&
		(has_change(step, ETL_FIELD_REMOVED) || has_change(step, ETL_FIELD_REPLACED)))
		return ETL_OBJECTION_KEYLESS;
	if (step->after->key == NIL && has_change(step, ETL_TYPE_NARROWED))
		return "Without a key, rows are found by their values, which the source may have rounded.";
	if ((obstacle = etl_keep_old_shape(sink, step, table)) != NULL)
		return obstacle;
	step->after = etl_project(step->announced->schema, &step->options);
	if ((obstacle = need_of(step, true).reason) != NULL)
		return psprintf("It needs a resync: %s.", obstacle);
	return !etl_is_preloaded() && needs_mapping(step->after) ? ETL_OBJECTION_PRELOAD : NULL;
}

/*
 * Returns why rows could not be found by all their values in a table without a key, or NULL.
 * PostgreSQL skips an update or a delete whose row it does not find, and says nothing.
 */
static const char *
keyless_problem(Oid relid, const EtlShape *shape)
{
	EtlScan scan = etl_scan_attributes(relid, NULL);
	const char *problem = NULL;
	Form_pg_attribute column;

	while ((column = etl_scan_next(&scan)) != NULL)
	{
		const char *name = quote_identifier(NameStr(column->attname));

		if (column->attisdropped || column->attgenerated != '\0' || problem != NULL)
			continue;
		if (etl_field_child(&shape->root, NameStr(column->attname)) == NULL)
			problem = psprintf("the source does not fill column %s", name);
		else if (!OidIsValid(lookup_type_cache(column->atttypid, TYPECACHE_EQ_OPR)->eq_opr))
			problem = psprintf("the type of column %s has no equality", name);
	}
	return problem != NULL
			   ? psprintf("without a key, rows are found by all their values, and %s", problem)
			   : NULL;
}

/* Returns whether the stream's messages have to be rewritten for a sink with this projection. */
bool
etl_replica_needs_mapping(const EtlSink *sink, const EtlProjection *projection)
{
	return strcmp(sink->name, sink->subject) != 0 || needs_mapping(projection);
}

/*
 * Returns why the stream could not apply the projection's rows to the sink's table, or its shadow,
 * as it is now; or NULL if it could.
 */
const char *
etl_replica_table_problem(const EtlSink *sink, const EtlProjection *projection)
{
	Oid relid = etl_relation_by_subject(etl_sink_working_table(sink));
	Oid key;

	if (!etl_is_preloaded() && etl_replica_needs_mapping(sink, projection))
		return "it leaves out a column or has other names, which needs etlantic in "
			   "shared_preload_libraries";
	if (projection->key != NIL || get_primary_key_attnos(relid, false, &key) != NULL)
		return NULL;
	return keyless_problem(relid, projection->shape);
}
