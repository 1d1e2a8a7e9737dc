/*
 * What a new column holds in the rows that a sink already has.
 *
 * Adding a column changes no row of the source, so no job would ever deliver
 * those values.  The recorded default does not tell them either: it may have
 * been set or dropped after the column was added, in the same transaction.
 */
#include "postgres.h"

#include "sink/naming.h"
#include "sink/writer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#define ICEBERG_INITIAL_DEFAULT "iceberg.initial_default"

/* The sink's rows are found by a key that both tables still have, with the same values. */
static const char *
key_obstacle(EtlWriter *writer)
{
	const List *key = writer->step->after->key;
	const List *live_key = etl_shape_key(writer->source->shape);
	ListCell *cell;

	if (key == NIL)
		return "there is no primary key to find the rows by";
	foreach(cell, key)
	{
		const EtlField *column = lfirst(cell);
		const EtlField *live = etl_live_column(writer, column);
		EtlColumnType type = etl_wanted_type(writer, column);
		const char *obstacle;

		if (live == NULL || !list_member_ptr(live_key, live) ||
			list_length(live_key) != list_length(key) ||
			etl_wanted_type(writer, live).element.kind != type.element.kind)
			return "the source has another primary key by now";
		if (etl_map_get(writer->columns, column->name) == NULL)
			return "the sink lacks a column of the primary key";
		if ((obstacle = etl_source_obstacle(writer->source, live)) != NULL)
			return obstacle;
	}
	return NULL;
}

const char *
etl_write_backfill(EtlWriter *writer, const EtlField *column, const char *type_sql)
{
	const EtlField *live = etl_live_column(writer, column);
	EtlColumnType wanted = etl_wanted_type(writer, column);
	EtlColumnType present;
	const char *obstacle;

	if (live == NULL)
		return writer->step->after->is_local ? "the source no longer has the column"
											 : "the source is outside this database";
	present = etl_wanted_type(writer, live);
	if (!etl_column_type_holds(&present, &wanted) && !etl_column_type_holds(&wanted, &present))
		return "the column has another type by now";
	if ((obstacle = key_obstacle(writer)) != NULL ||
		(obstacle = etl_source_obstacle(writer->source, live)) != NULL)
		return obstacle;
	etl_write(writer, ETL_PHASE_BACKFILL, "%s = %s", quote_identifier(column->name),
			  etl_source_value(writer->source, live, type_sql));
	writer->result.reads_source = true;
	return NULL;
}

const char *
etl_backfill_statement(EtlWriter *writer)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, writer->step->after->key)
	{
		const EtlField *column = lfirst(cell);
		const EtlField *present = etl_map_get(writer->columns, column->name);
		Oid type = get_atttype(writer->table->relation->relid, (AttrNumber) present->source_id);

		conditions = lappend(
			conditions, psprintf("t.%s = %s", quote_identifier(column->name),
								 etl_source_value(writer->source, etl_live_column(writer, column),
												  format_type_be_qualified(type))));
	}
	return psprintf("UPDATE %s t SET %s FROM %s s WHERE %s", writer->table_sql,
					etl_join(writer->phases[ETL_PHASE_BACKFILL], ", "),
					etl_table_sql(writer->sink->subject), etl_join(conditions, " AND "));
}

/* It did not exist under any name when the sink last followed this same relation. */
static bool
is_new_in_source(const EtlWriter *writer, const EtlField *column)
{
	return writer->match != NULL && writer->match->basis == ETL_BY_HISTORY_ID &&
		   column->history_id > writer->step->before->shape->last_history_id;
}

/* Iceberg keeps the old rows' value apart from the default for new ones. */
static const char *
declared_constant(const EtlWriter *writer, const EtlField *column, const EtlColumnType *type)
{
	const EtlProjection *after = writer->step->after;
	const char *initial = etl_field_detail(etl_origin(after, column), ICEBERG_INITIAL_DEFAULT);

	if (!etl_same_text(etl_observation_provenance(after->observation).inspector, "iceberg"))
		return etl_default_sql(type, column);
	if (initial == NULL || initial[0] != '\'')
		return etl_column_constant(type, initial);
	return etl_column_constant(type, etl_constant_value(etl_expression(initial, initial)));
}

static EtlOldRows
announced_value(const EtlWriter *writer, const EtlField *column)
{
	const EtlAnnouncement *announced = writer->step->announced;
	ListCell *name;
	ListCell *value;

	forboth(name, announced->defaulted, value, announced->values)
	{
		if (strcmp(lfirst(name), etl_origin(writer->step->after, column)->name) == 0)
			return (EtlOldRows){etl_literal(lfirst(value))};
	}
	return (EtlOldRows){NULL};
}

EtlOldRows
etl_fill_old_rows(EtlWriter *writer, const EtlField *column, const EtlColumnType *type,
				  const char *type_sql)
{
	const EtlField *origin = etl_origin(writer->step->after, column);
	const EtlField *live = etl_live_column(writer, column);
	bool varies = origin->generation != ETL_NOT_GENERATED ||
				  (origin->expression != NULL && etl_constant_value(origin->expression) == NULL);
	const char *obstacle;

	if (writer->step->announced != NULL)
		return announced_value(writer, column);
	if (live != NULL && is_new_in_source(writer, column))
	{
		const char *value;
		bool defaulted = etl_source_has_missing_value(writer->source, live, &value);
		const char *constant = type->converted && type->element.kind == ETL_TYPE_JSON
								   ? NULL
								   : etl_column_constant(type, value);

		if (constant != NULL)
			return (EtlOldRows){constant};
		if (!defaulted && !varies && column->nullability == ETL_NULLABLE &&
			writer->sink->storage != 0 &&
			writer->sink->storage == etl_source_storage(writer->sink->subject))
			return (EtlOldRows){NULL};
	}
	if ((obstacle = etl_write_backfill(writer, column, type_sql)) == NULL)
		return (EtlOldRows){.backfilled = true};
	if (varies && (live != NULL || !writer->step->after->is_local) && writer->match != NULL)
		etl_doubt(writer, "old rows would be null in column %s, because %s",
				  quote_identifier(column->name), obstacle);
	return (EtlOldRows){declared_constant(writer, column, type)};
}
