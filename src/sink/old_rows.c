/*
 * What a new column holds in the rows that a sink already has.
 *
 * Adding a column changes no row of the source, so no job would ever deliver
 * those values.  The recorded default does not tell them either: it may have
 * been set or dropped after the column was added, in the same transaction.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "diff/lattice.h"
#include "sink/naming.h"
#include "sink/writer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#define ICEBERG_INITIAL_DEFAULT "iceberg.initial_default"

/*
 * Returns why a backfill cannot match rows, or NULL if it can.  The sink's rows are found by a
 * key that both tables still have, with the same values.
 */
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

/* Has the column copied from the source by primary key.  Returns NULL, or why it cannot be. */
const char *
etl_write_backfill(EtlWriter *writer, const EtlField *column, const EtlColumnType *type)
{
	const EtlField *live = etl_live_column(writer, column);
	EtlColumnType wanted = etl_wanted_type(writer, column);
	EtlColumnType present;
	const char *obstacle;

	if (etl_sink_is_outside(writer->sink))
		return "the sink is outside this database";
	if (live == NULL)
		return writer->step->after->is_local ? "the source no longer has the column"
											 : "the source is outside this database";
	present = etl_wanted_type(writer, live);
	if (!etl_column_type_holds(&present, &wanted) && !etl_column_type_holds(&wanted, &present))
		return "the column has another type by now";
	if ((obstacle = key_obstacle(writer)) != NULL ||
		(obstacle = etl_source_obstacle(writer->source, live)) != NULL)
		return obstacle;
	etl_write_sql(writer, ETL_PHASE_BACKFILL, "%s = %s", quote_identifier(column->name),
				  etl_source_value(writer->source, live, etl_sink_type_sql(type)));
	writer->result.reads_source = true;
	return NULL;
}

/*
 * Returns the type's equality operator as SQL.  An extension's operator is not on the pinned
 * search path.
 */
static const char *
equality_of(Oid type)
{
	HeapTuple tuple = SearchSysCache1(
		OPEROID, ObjectIdGetDatum(lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr));
	const char *sql = "=";
	Form_pg_operator form;

	if (!HeapTupleIsValid(tuple))
		return sql;
	form = (Form_pg_operator) GETSTRUCT(tuple);
	if (form->oprnamespace != PG_CATALOG_NAMESPACE)
		sql = psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(form->oprnamespace)),
					   NameStr(form->oprname));
	ReleaseSysCache(tuple);
	return sql;
}

/* Returns the one UPDATE that copies all the columns that etl_write_backfill() accepted. */
const char *
etl_backfill_statement(EtlWriter *writer)
{
	List *conditions = NIL;
	ListCell *cell;

	Assert(writer->step->after->key != NIL && writer->source != NULL);
	foreach(cell, writer->step->after->key)
	{
		const EtlField *column = lfirst(cell);
		const EtlField *present = etl_map_get(writer->columns, column->name);
		Oid type = get_atttype(writer->table->relation->relid, (AttrNumber) present->source_id);
		EtlColumnType wanted = etl_wanted_type(writer, column);

		/* Operators elsewhere are named only for the source's own type, which they fit exactly. */
		conditions = lappend(
			conditions, psprintf("t.%s %s %s", quote_identifier(column->name),
								 type == etl_column_type_oid(&wanted) ? equality_of(type) : "=",
								 etl_source_value(writer->source, etl_live_column(writer, column),
												  format_type_be_qualified(type))));
	}
	return psprintf("UPDATE %s t SET %s FROM %s s WHERE %s", writer->table_sql,
					etl_join(writer->phases[ETL_PHASE_BACKFILL], ", "),
					etl_table_sql(writer->sink->subject), etl_join(conditions, " AND "));
}

/*
 * Returns whether the column did not exist, under any name, when the sink last followed this
 * same relation.
 */
static bool
is_new_in_source(const EtlWriter *writer, const EtlField *column)
{
	return writer->match != NULL && writer->match->basis == ETL_BY_HISTORY_ID &&
		   column->history_id > writer->step->before->shape->last_history_id;
}

/*
 * Returns the value that the schema itself gives for old rows, or NULL.  Iceberg keeps the
 * old rows' value apart from the default for new ones.
 */
static const char *
declared_constant(const EtlWriter *writer, const EtlField *column, const EtlColumnType *type)
{
	const EtlProjection *after = writer->step->after;
	const char *initial = etl_field_detail(etl_origin(after, column), ICEBERG_INITIAL_DEFAULT);

	if (!etl_same_text(etl_observation_provenance(after->observation).inspector, "iceberg"))
		return etl_sink_default(writer, column, type);
	if (initial == NULL || initial[0] != '\'')
		return etl_column_constant(type, initial);
	return etl_column_constant(type, etl_constant_value(etl_expression(initial, initial)));
}

/* Returns the value that the replication source announced for the column's old rows, if any. */
static EtlOldRows
announced_value(const EtlWriter *writer, const EtlField *column)
{
	const EtlAnnouncement *announced = writer->step->announced;
	ListCell *name;
	ListCell *value;

	forboth(name, announced->defaulted, value, announced->values)
	{
		if (strcmp(lfirst(name), etl_origin(writer->step->after, column)->name) == 0)
			return (EtlOldRows){lfirst(value)};
	}
	return (EtlOldRows){NULL};
}

/*
 * Returns whether the source has not been rewritten since the sink's version.  A rewrite erases
 * what the server knew of old rows' values.
 */
static bool
source_rows_are_untouched(const EtlWriter *writer)
{
	const EtlSink *sink = writer->sink;

	return sink->storage != 0 && sink->storage == etl_source_storage(sink->subject);
}

/* Returns whether a default that has since been dropped may have filled the source's old rows. */
static bool
was_filled_unseen(const EtlWriter *writer, const EtlField *column)
{
	return column->nullability == ETL_NOT_NULL && !source_rows_are_untouched(writer) &&
		   etl_source_has_rows(writer->source);
}

/*
 * Returns what the sink's old rows get in a new column, and writes the backfill if that is one.
 * It asks for a decision if they would be null where the source's are not.
 */
EtlOldRows
etl_fill_old_rows(EtlWriter *writer, const EtlField *column, const EtlColumnType *type)
{
	const EtlField *origin = etl_origin(writer->step->after, column);
	const EtlField *live = etl_live_column(writer, column);
	bool is_new = live != NULL && is_new_in_source(writer, column);
	bool varies = origin->generation != ETL_NOT_GENERATED ||
				  (origin->expression != NULL && etl_constant_value(origin->expression) == NULL);
	EtlMissing missing = is_new ? etl_source_missing(writer->source, live) : (EtlMissing){false};
	const char *constant = etl_sink_value(writer, column, type, missing.value);
	bool were_null = is_new && !missing.exists && !varies && column->nullability == ETL_NULLABLE &&
					 source_rows_are_untouched(writer);
	const char *obstacle;

	if (writer->step->announced != NULL)
		return announced_value(writer, column);
	if (constant != NULL && missing.is_everywhere)
		return (EtlOldRows){constant};

	/* A source that is a sink may have backfilled the column itself, which leaves no trace. */
	if (were_null && etl_sink_find(writer->sink->subject) == NULL)
		return (EtlOldRows){NULL};
	if ((obstacle = etl_write_backfill(writer, column, type)) == NULL)
		return (EtlOldRows){.backfilled = true};
	if (!missing.exists && !were_null)
		constant = declared_constant(writer, column, type);
	if (constant == NULL && writer->match != NULL &&
		(live != NULL || !writer->step->after->is_local) &&
		(varies || missing.exists || (is_new && was_filled_unseen(writer, column))))
		etl_require_decision(writer, "old rows would be null in column %s, because %s",
							 quote_identifier(column->name), obstacle);
	return (EtlOldRows){constant};
}

/* Returns whether both columns have the same constant default or generation expression. */
static bool
is_filled_alike(const EtlField *column, const EtlField *present)
{
	return column->expression != NULL && present->expression != NULL &&
		   (etl_is_computed(column) || etl_constant_value(column->expression) != NULL) &&
		   etl_is_computed(column) == etl_is_computed(present) &&
		   strcmp(column->expression->logical, present->expression->logical) == 0;
}

/* Returns false only if the sink's column is known to be null in every row. */
static bool
may_have_values(const EtlWriter *writer, const EtlField *present)
{
	return present->generation != ETL_NOT_GENERATED || etl_sink_is_outside(writer->sink) ||
		   check_enable_rls(writer->table->relation->relid, InvalidOid, true) == RLS_ENABLED ||
		   etl_query_texts(psprintf("SELECT 1 FROM %s WHERE num_nulls(%s) = 0 LIMIT 1",
									writer->table_sql, quote_identifier(present->name)),
						   NIL) != NIL;
}

/*
 * Takes a column that the sink's owner added for the source's new one of the same name.  An
 * empty one is filled as a new one would be, and one with other values needs a decision.
 */
void
etl_adopt_namesake(EtlWriter *writer, const EtlField *column, const EtlField *present)
{
	EtlColumnType wanted = etl_wanted_type(writer, column);
	EtlColumnType has = etl_column_type(present, false);
	const char *name = quote_identifier(column->name);
	const char *constant;

	if (is_filled_alike(column, present))
		return;
	if (may_have_values(writer, present))
		etl_require_decision(writer, "the sink has a column %s already, with values of its own",
							 name);
	else if (etl_column_type_holds(&has, &wanted) ||
			 (has.is_array == wanted.is_array &&
			  etl_type_relation(&has.element, &wanted.element) == ETL_TYPES_WIDER))
	{
		if (etl_column_type_is_enum(&wanted))
			wanted = has;
		if (etl_column_type_is_enum(&wanted))
			wanted.name = format_type_be_qualified(
				etl_element_type_of(writer->table->relation->relid, present->name));
		if ((constant = etl_fill_old_rows(writer, column, &wanted).constant) != NULL)
			etl_write_sql(writer, ETL_PHASE_FILL, "%s = %s", name,
						  etl_postgresql_literal(constant));
	}
}
