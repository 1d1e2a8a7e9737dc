/* Tables, partitions and views, and the links between tables. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"

#define ALTER_IT "ALTER {@object} "

/* clang-format off */
#define STORAGE_SETTINGS \
	{&etl_storage_property, "access_method", ALTER_IT "SET ACCESS METHOD {@value}", \
	 ALTER_IT "SET ACCESS METHOD heap"}, \
	{&etl_storage_property, "options", ALTER_IT "SET ({@value})", ALTER_IT "RESET ({@value})", \
	 ETL_OPTION_LIST}, \
	{&etl_storage_property, "tablespace", ALTER_IT "SET TABLESPACE {@value}", \
	 ALTER_IT "SET TABLESPACE pg_default"}

#define TABLE_SETTINGS ETL_SETTINGS(STORAGE_SETTINGS, \
	{&etl_foreign_options_property, "options", ALTER_IT "OPTIONS ({@value})", NULL, \
	 ETL_FOREIGN_OPTIONS, true})

#define VIEW_OPTION(key) \
	{&etl_view_property, key, ALTER_IT "SET (" key " = {@literal})", ALTER_IT "RESET (" key ")", \
	 ETL_ONE_VALUE, true}
/* clang-format on */

static const char *
detail(const EtlItem *relation, const char *key)
{
	return etl_field_detail(&relation->source->table.shape->root, key);
}

static List *
columns_of(const EtlItem *relation)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, relation->parts)
	{
		if (etl_item_is(lfirst(cell), ETL_ITEM_COLUMN))
			columns = lappend(columns, lfirst(cell));
	}
	return columns;
}

/* No statement changes how a table is partitioned, or the server of a foreign one. */
static EtlFate
compare_tables(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const EtlConstraint *a = etl_shape_constraint(old->source->table.shape, ETL_PARTITION_KEY);
	const EtlConstraint *b = etl_shape_constraint(wanted->source->table.shape, ETL_PARTITION_KEY);
	List *before = etl_shape_properties(old->source->table.shape, &etl_partition_key_property);
	List *after = etl_shape_properties(wanted->source->table.shape, &etl_partition_key_property);
	ListCell *x;
	ListCell *y;

	if (old->target != NULL && wanted->target != NULL
			? old->target->other != wanted->target
			: !etl_same_text(detail(old, "postgresql.server"), detail(wanted, "postgresql.server")))
		return ETL_MADE_AGAIN;
	if (etl_expression_differs(old, a != NULL ? &a->body : NULL, b != NULL ? &b->body : NULL) ||
		list_length(before) != list_length(after))
		return ETL_MADE_AGAIN;
	forboth(x, before, y, after)
	{
		if (etl_attribute_differs(old, lfirst(x), lfirst(y), "collation") ||
			etl_attribute_differs(old, lfirst(x), lfirst(y), "operator_class"))
			return ETL_MADE_AGAIN;
	}
	return ETL_KEPT;
}

/* Two equal keys in one CREATE TABLE would become one, so it has only the primary key. */
static bool
is_created_with_table(const EtlItem *part, const EtlItem *table)
{
	if (part->constraint == NULL || !etl_can_be_inline(part, table) ||
		etl_item_value(part, &etl_constraint_property, "inherited") != NULL)
		return false;
	return part->constraint->kind == ETL_PRIMARY_KEY ||
		   (part->constraint->kind == ETL_CHECK && etl_is_created_with_table(part->constraint));
}

/* Returns the columns and constraints of CREATE TABLE in their brackets, after a blank. */
static const char *
table_elements(EtlPlanner *planner, EtlItem *table, bool may_be_empty)
{
	List *elements = NIL;
	ListCell *cell;

	foreach(cell, table->parts)
	{
		EtlItem *part = lfirst(cell);

		if (etl_item_is(part, ETL_ITEM_COLUMN) && !etl_column_is_inherited(part))
			elements = etl_append_text(elements, etl_define_column_item(planner, part, table));
		else if (is_created_with_table(part, table))
		{
			elements =
				etl_append_text(elements, etl_expand(planner, part, "CONSTRAINT {@name} {@value}",
													 etl_constraint_definition(planner, part)));
			part->is_inline = true;
		}
	}
	if (elements == NIL)
		return may_be_empty ? " ()" : "";
	return psprintf(" (\n    %s\n)", etl_join(elements, ",\n    "));
}

/* Returns what CREATE TABLE says between the name and the partition key. */
static const char *
table_body(EtlPlanner *planner, EtlItem *table)
{
	List *parents = NIL;
	ListCell *cell;

	foreach(cell, table->parts)
	{
		EtlItem *link = lfirst(cell);

		if (!etl_item_is(link, ETL_ITEM_PARENT))
			continue;
		link->is_inline = true;
		if (link->item_class == &etl_attachment_class)
			return etl_expand(planner, link, " PARTITION OF {@target} {@value}",
							  table->source->bound);
		if (link->item_class == &etl_of_type_class)
			return etl_expand(planner, link, " OF {@target}{@value}",
							  table_elements(planner, table, false));
		parents = etl_append_text(parents, etl_expand(planner, link, "{@target}", NULL));
	}
	if (parents == NIL)
		return table_elements(planner, table, true);
	return psprintf("%s INHERITS (%s)", table_elements(planner, table, true),
					etl_join(parents, ", "));
}

static void
create_table(EtlPlanner *planner, EtlItem *table)
{
	const char *server = detail(table, "postgresql.server");
	const char *options = etl_item_value(table, &etl_foreign_options_property, "options");
	const char *body;
	const char *key;
	ListCell *cell;

	foreach(cell, columns_of(table))
		etl_prepare_column(planner, lfirst(cell));
	body = table_body(planner, table);
	key = etl_partition_key_sql(planner, table);
	etl_ddl_emit(&planner->writer, "CREATE %s%s %s%s%s%s%s",
				 etl_item_is_unlogged(table) ? "UNLOGGED " : "", table->noun,
				 etl_item_qualified(table), body, key,
				 server != NULL ? psprintf(" SERVER %s", quote_identifier(server)) : "",
				 options != NULL ? psprintf(" OPTIONS (%s)", options) : "");
}

/* Makes a table like a schema from outside, which states no more than columns and keys. */
static void
write_translation(EtlPlanner *planner, const EtlItem *table)
{
	ListCell *cell;

	foreach(cell, etl_table_operations(table->source->translation))
	{
		const EtlOperation *operation = lfirst(cell);

		if (operation->kind == ETL_OP_SET_NULLABILITY &&
			operation->column->nullability == ETL_NOT_NULL)
			etl_write_not_null(planner, table, operation->column->name);
		else
			planner->writer.steps =
				list_concat(planner->writer.steps, etl_operation_steps(operation));
	}
}

/* Returns whether one of a table's indexes is the one that it is clustered on. */
static bool
is_clustered(const EtlItem *table, bool must_survive)
{
	ListCell *cell;

	foreach(cell, table->parts)
	{
		if (etl_item_value(lfirst(cell), &etl_index_property, "clustered") != NULL &&
			(!must_survive || etl_survivor(lfirst(cell)) != NULL))
			return true;
	}
	return false;
}

static void
end_clustering(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	if (old != NULL && is_clustered(old, true) && !is_clustered(wanted, false))
		etl_write(planner, wanted, ALTER_IT "SET WITHOUT CLUSTER", NULL);
}

static void
write_table(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (wanted->source->translation != NULL)
		write_translation(planner, wanted);
	else if (old == NULL)
		create_table(planner, wanted);
	else if (etl_persistence_changes(wanted))
		etl_write(planner, wanted, ALTER_IT "SET {@value}",
				  etl_item_is_unlogged(wanted) ? "UNLOGGED" : "LOGGED");
	end_clustering(planner, old, wanted);
}

const EtlItemClass etl_table_class = {ETL_ITEM_TABLE,
									  "TABLE",
									  .space = ETL_AMONG_RELATIONS,
									  .settings = TABLE_SETTINGS,
									  .compare = compare_tables,
									  .write = write_table};

const EtlItemClass etl_partition_class = {ETL_ITEM_PARTITION,			"TABLE",
										  .space = ETL_AMONG_RELATIONS, .settings = TABLE_SETTINGS,
										  .compare = compare_tables,	.write = write_table};

/* The rows of a foreign partition stay on their server, so a copy would add them there again. */
static void
refuse_foreign_partitions(const EtlItem *table, const EtlSource *level)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, level->partitions)
	{
		const EtlSource *partition = lfirst(cell);

		if (partition->kind == ETL_FOREIGN_TABLE_SUBJECT && !partition->is_whole)
			etl_cannot_plan(table, "It has to be made again, and its partition %s is foreign.",
							partition->table.subject);
		refuse_foreign_partitions(table, partition);
	}
}

/* Fills a table that is made again from the old one, which has a spare name by now. */
static void
write_rows(EtlPlanner *planner, EtlItem *old_rows, EtlItem *rows)
{
	const EtlItem *table = rows->parent;
	List *names = NIL;
	List *values = NIL;
	ListCell *cell;

	if (table->fate != ETL_MADE_AGAIN || !etl_item_holds_data(table))
		return;
	refuse_foreign_partitions(table, table->other->source);
	foreach(cell, columns_of(table))
	{
		const EtlItem *column = lfirst(cell);
		const char *value;

		if (column->other == NULL || etl_is_computed(column->field))
			continue;
		value = etl_column_conversion(planner, column->other);
		names = etl_append_text(names, quote_identifier(column->name));
		values = etl_append_text(values, value ? value : quote_identifier(column->other->name));
	}
	if (names == NIL)
		return;

	/* The policies would hide rows from the copy. */
	if (etl_item_get(etl_item_part(table->other, ETL_ITEM_ROW_SECURITY), "forced") != NULL)
		etl_write(planner, table->other, ALTER_IT "NO FORCE ROW LEVEL SECURITY", NULL);
	etl_ddl_note(&planner->writer, "The table is made again, as no ALTER can do this to it.");
	etl_ddl_emit(&planner->writer,
				 "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s%s",
				 etl_item_qualified(table), etl_join(names, ", "), etl_join(values, ", "),
				 table->other->has_heirs ? "ONLY " : "", etl_item_qualified(table->other));
	foreach(cell, columns_of(table))
	{
		const EtlItem *identity = etl_item_part(lfirst(cell), ETL_ITEM_IDENTITY);

		if (identity != NULL)
			etl_continue_sequence(planner, identity, lfirst(cell));
	}
}

const EtlItemClass etl_rows_class = {ETL_ITEM_ROWS, "ROWS", .drop = "", .write = write_rows};

/* Parents have an order, so one that comes after a new one has to be inherited from again. */
static EtlFate
compare_parents(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	ListCell *cell;

	foreach(cell, wanted->parent->parts)
	{
		const EtlItem *earlier = lfirst(cell);

		if (earlier == wanted)
			break;
		if (etl_item_is(earlier, ETL_ITEM_PARENT) &&
			(etl_survivor(earlier) == NULL || earlier->other->position > old->position))
			return ETL_MADE_AGAIN;
	}
	return ETL_KEPT;
}

const EtlItemClass etl_parent_class = {
	ETL_ITEM_PARENT, "PARENT", .create = "ALTER TABLE {@subject} INHERIT {@target}",
	.drop = "ALTER TABLE {@subject} NO INHERIT {@target}", .compare = compare_parents};

const EtlItemClass etl_of_type_class = {ETL_ITEM_PARENT, "ROW TYPE",
										.create = "ALTER TABLE {@subject} OF {@target}",
										.drop = "ALTER TABLE {@subject} NOT OF"};

static EtlFate
compare_attachments(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	return wanted->source->is_whole ? ETL_MADE_AGAIN : ETL_KEPT;
}

static void
write_attachment(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old == NULL && !wanted->is_inline)
		etl_write(planner, wanted, "ALTER TABLE {@target} ATTACH PARTITION {@subject} {@value}",
				  wanted->source->bound);
}

const EtlItemClass etl_attachment_class = {
	ETL_ITEM_PARENT, "BOUND", .drop = "ALTER TABLE {@target} DETACH PARTITION {@subject}",
	.compare = compare_attachments, .write = write_attachment};

/* Returns whether a view's old columns are its first new ones, so that it can be replaced. */
static bool
keeps_columns(const EtlItem *old, const EtlItem *wanted, bool may_grow)
{
	List *before = columns_of(old);
	List *after = columns_of(wanted);
	ListCell *x;
	ListCell *y;

	forboth(x, before, y, after)
	{
		if (((EtlItem *) lfirst(x))->other != lfirst(y) ||
			etl_column_type_differs(lfirst(x), lfirst(y)))
			return false;
	}
	return list_length(before) == list_length(after) ||
		   (may_grow && list_length(before) < list_length(after));
}

static EtlFate
compare_views(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	bool is_plain = wanted->item_class == &etl_view_class;

	if (!keeps_columns(old, wanted, is_plain))
		return ETL_MADE_AGAIN;
	if (!etl_expression_differs(old, old->source->table.shape->query,
								wanted->source->table.shape->query))
		return ETL_KEPT;
	return is_plain ? ETL_REPLACED : ETL_MADE_AGAIN;
}

static const char *
query_of(const EtlItem *view)
{
	const EtlExpression *query = view->source->table.shape->query;

	if (query == NULL || *query->printed == '\0' || strstr(query->printed, ETL_UNPRINTED) != NULL)
		etl_cannot_plan(view, "Its query was not recorded.");
	return query->printed;
}

/* CREATE OR REPLACE VIEW clears the options that it does not repeat. */
static void
create_view(EtlPlanner *planner, const EtlItem *view, bool replaces, const char *query)
{
	const EtlProperty *property = etl_item_property(view, &etl_view_property);
	List *options = NIL;

	for (int i = 0; property != NULL && i < etl_attribute_count(property->kind); i++)
	{
		if (property->values[i] != NULL)
			options = lappend(options, psprintf("%s = %s", property->kind->attributes[i].key,
												etl_postgresql_literal(property->values[i])));
	}
	etl_ddl_emit(&planner->writer, "CREATE %sVIEW %s%s AS\n%s", replaces ? "OR REPLACE " : "",
				 etl_item_qualified(view),
				 options != NIL ? psprintf(" WITH (%s)", etl_join(options, ", ")) : "", query);
}

static void
write_view(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old == NULL || wanted->fate == ETL_REPLACED)
		create_view(planner, wanted, old != NULL || wanted->has_stub, query_of(wanted));
}

static void
write_view_stub(EtlPlanner *planner, EtlItem *wanted)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, columns_of(wanted))
	{
		const EtlItem *column = lfirst(cell);

		columns =
			lappend(columns, psprintf("NULL::%s%s AS %s", etl_column_type_sql(planner, column),
									  etl_postgresql_collation(&planner->writer, column->field),
									  quote_identifier(column->name)));
	}
	etl_write(planner, wanted, "CREATE {@object} AS SELECT {@value}", etl_join(columns, ", "));
}

const EtlItemClass etl_view_class = {ETL_ITEM_VIEW,
									 "VIEW",
									 .space = ETL_AMONG_RELATIONS,
									 .settings = ETL_SETTINGS(VIEW_OPTION("security_invoker"),
															  VIEW_OPTION("security_barrier"),
															  VIEW_OPTION("check_option")),
									 .blocks_retyping = true,
									 .compare = compare_views,
									 .write = write_view,
									 .write_stub = write_view_stub};

/* Its query runs as its owner, so it is filled only when all privileges are there. */
static void
write_materialized_view(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old == NULL)
		etl_write(planner, wanted, "CREATE {@object} AS\n{@value}\nWITH NO DATA", query_of(wanted));
	end_clustering(planner, old, wanted);
}

const EtlItemClass etl_materialized_view_class = {
	ETL_ITEM_VIEW,
	"MATERIALIZED VIEW",
	.space = ETL_AMONG_RELATIONS,
	.settings = ETL_SETTINGS(STORAGE_SETTINGS,
							 {&etl_extension_dependence_property, "depends_on",
							  ALTER_IT "DEPENDS ON EXTENSION {@value}",
							  ALTER_IT "NO DEPENDS ON EXTENSION {@value}", ETL_NAME_LIST}),
	.blocks_retyping = true,
	.compare = compare_views,
	.write = write_materialized_view};

/* Returns whether a materialized view is known to have been without its rows. */
static bool
was_left_empty(const EtlItem *view)
{
	const EtlProperty *operations = etl_item_property(view, &etl_operations_property);

	return operations != NULL && (operations->definition_id & ETL_OPERATIONS_KNOWN) != 0 &&
		   (operations->definition_id & ACL_SELECT) == 0;
}

static void
write_refresh(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const EtlItem *view = wanted->parent;

	if (old == NULL && !was_left_empty(view))
		etl_write(planner, wanted, "REFRESH MATERIALIZED VIEW {@subject}", NULL);
}

const EtlItemClass etl_refresh_class = {ETL_ITEM_REFRESH, "ROWS", .drop = "",
										.write = write_refresh};
