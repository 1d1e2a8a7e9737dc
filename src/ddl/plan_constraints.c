/* Constraints, indexes, the replica identity and the partition key. */
#include "postgres.h"

#include "ddl/expression.h"
#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "utils/builtins.h"

#define ADD_CONSTRAINT "ALTER TABLE {@subject} ADD CONSTRAINT {@name} {@value}"
#define DROP_CONSTRAINT "ALTER TABLE {@subject} DROP CONSTRAINT {@name}"
#define RENAME_CONSTRAINT "ALTER TABLE {@subject} RENAME CONSTRAINT {@name} TO {@value}"
#define CONSTRAINT_IDENTITY "{@name} ON {@subject}"

/* Returns a text up to the first of some words outside brackets.  The last word is NULL. */
static const char *
before_words(const char *text, const char *const *words)
{
	const char *end = text + strlen(text);

	for (; *words != NULL; words++)
	{
		const char *found = etl_sql_find(text, *words);

		if (*found != '\0' && found > text && found - 1 < end)
			end = found - 1;
	}
	return pnstrdup(text, end - text);
}

#define BEFORE(text, ...) before_words(text, (const char *const[]){__VA_ARGS__, NULL})

/* Returns a printed constraint without the flags at its end, such as DEFERRABLE and NOT VALID. */
static const char *
without_flags(const char *text)
{
	const EtlSqlToken *token = etl_sql_tokens(text);

	for (; token->kind != ETL_SQL_END; token++)
	{
		if (token->depth == 0 &&
			(etl_sql_is(token, "DEFERRABLE") ||
			 (etl_sql_is(token, "NOT") &&
			  (etl_sql_is(token + 1, "VALID") || etl_sql_is(token + 1, "ENFORCED")))))
			break;
	}
	return pnstrdup(text, token[-1].end - text);
}

static const char *
flags_of(const EtlItem *item)
{
	const char *text = item->constraint->body.printed;

	return text + strlen(without_flags(text));
}

static const char *
constraint_sql(EtlPlanner *planner, const EtlItem *item, const EtlConstraint *constraint)
{
	const char *sql = etl_postgresql_constraint(constraint, etl_item_qualified(item->source->item));
	const EtlToken *rest;

	if (sql == NULL)
		etl_cannot_plan(item, "Its text is not one %s.", etl_constraint_label(constraint));
	if (constraint->kind == ETL_FOREIGN_KEY || constraint->kind == ETL_EXCLUSION ||
		constraint->kind == ETL_CHECK || etl_key_columns(constraint, &rest) == NIL ||
		strstr(sql, " WHERE ") != NULL)
		etl_use_search_path(planner, item);
	return sql;
}

/* Returns the property of a kind that describes the key at a position, which starts at 1. */
static const EtlProperty *
key_property(const EtlItem *item, const EtlPropertyKind *kind, int position)
{
	ListCell *cell;

	if (item == NULL)
		return NULL;
	foreach(cell, item->properties)
	{
		const EtlProperty *property = lfirst(cell);
		const char *blank = property->name != NULL ? strrchr(property->name, ' ') : NULL;

		if (property->kind == kind && property->name != NULL &&
			strtol(blank != NULL ? blank : property->name, NULL, 10) == position)
			return property;
	}
	return NULL;
}

/* Returns one part of a key with the collation and operator class that a property adds to it. */
static const char *
with_key_property(const char *part, const EtlProperty *property)
{
	const char *head = BEFORE(part, "DESC", "NULLS", "WITH");
	const EtlSqlToken *token = etl_sql_tokens(head);
	const char *collation = etl_property_get(property, "collation");
	const char *item_class = etl_property_get(property, "operator_class");
	const char *options =
		property->kind == &etl_index_key_property ? etl_property_get(property, "options") : NULL;

	/* After the column or the brackets, and any collation, comes the class that the text has. */
	while (token[1].kind != ETL_SQL_END && (token[1].depth > 0 || etl_sql_is(token + 1, ")")))
		token++;
	if (etl_sql_is(token + 1, "COLLATE"))
		token += etl_sql_is(token + 3, ".") ? 4 : 2;
	if (item_class == NULL && token->kind != ETL_SQL_END && token[1].kind != ETL_SQL_END)
		item_class = token[1].start;
	return psprintf("%.*s%s%s%s%s%s%s", (int) (token->end - head), head,
					collation ? " COLLATE " : "", collation ? collation : "", item_class ? " " : "",
					item_class ? item_class : "", options ? psprintf(" (%s)", options) : "",
					part + strlen(head));
}

/* Returns a definition with the item's properties of a kind applied to its first list. */
static const char *
with_key_properties(EtlPlanner *planner, const EtlItem *item, const EtlPropertyKind *kind,
					const char *sql)
{
	const char *opening;
	const char *closing;
	List *parts;
	ListCell *cell;

	if (etl_item_property(item, kind) == NULL || *(opening = etl_sql_find(sql, "(")) == '\0')
		return sql;
	closing = etl_sql_find(sql, ")");
	parts = etl_sql_split(pnstrdup(opening + 1, closing - opening - 1), ",");
	foreach(cell, parts)
	{
		const EtlProperty *property = key_property(item, kind, foreach_current_index(cell) + 1);

		if (property != NULL)
			lfirst(cell) = unconstify(char *, with_key_property(lfirst(cell), property));
	}
	etl_use_search_path(planner, item);
	return psprintf("%.*s(%s%s", (int) (opening - sql), sql, etl_join(parts, ", "), closing);
}

/* Returns the PARTITION BY clause of a table, with a blank before it; or "". */
const char *
etl_partition_key_sql(EtlPlanner *planner, const EtlItem *table)
{
	const EtlConstraint *key = etl_shape_constraint(table->source->table.shape, ETL_PARTITION_KEY);

	if (key == NULL)
		return "";
	return psprintf(" %s", with_key_properties(planner, table, &etl_partition_key_property,
											   constraint_sql(planner, table, key)));
}

/* Returns the definition of an index or of its constraint, with its storage in the right place. */
static const char *
with_storage(EtlPlanner *planner, const EtlItem *item, const char *sql, const char *words)
{
	const char *options = etl_item_value(item, &etl_index_property, "options");
	const char *tablespace = etl_item_value(item, &etl_index_property, "tablespace");
	const char *head;

	sql = with_key_properties(planner, item, &etl_index_key_property, sql);
	head = BEFORE(sql, "WHERE", "DEFERRABLE");
	return psprintf("%s%s%s%s", head, options ? psprintf(" WITH (%s)", options) : "",
					tablespace ? psprintf(" %sTABLESPACE %s", words, tablespace) : "",
					sql + strlen(head));
}

/* Returns a constraint as ADD CONSTRAINT has it after the name. */
const char *
etl_constraint_definition(EtlPlanner *planner, const EtlItem *item)
{
	const char *sql = constraint_sql(planner, item, item->constraint);

	if (etl_item_is(item, ETL_ITEM_INDEX))
		return with_storage(planner, item, sql, "USING INDEX ");
	if (etl_item_value(item, &etl_constraint_property, "no_inherit") != NULL)
		return psprintf("%s NO INHERIT", sql);
	return sql;
}

/* Returns what follows the table in CREATE INDEX, for an index or a key. */
static const char *
index_definition(EtlPlanner *planner, const EtlItem *item)
{
	EtlConstraint index = *item->constraint;
	const EtlSqlToken *token = etl_sql_tokens(without_flags(index.body.printed));

	index.body.printed = psprintf("INDEX %s", token[index.kind == ETL_PRIMARY_KEY ? 2 : 1].start);
	index.kind = ETL_INDEX;
	return with_storage(planner, item, constraint_sql(planner, item, &index), "");
}

/* Builds an index on each partition that is there, so that the parent's only has to attach them. */
static void
index_partitions(EtlPlanner *planner, const EtlSource *table, const EtlItem *index,
				 const char *unique)
{
	ListCell *cell;

	foreach(cell, table->partitions)
	{
		const EtlSource *partition = lfirst(cell);

		if (partition->is_whole || etl_survivor(partition->item) == NULL ||
			partition->kind != ETL_TABLE_SUBJECT)
			continue;
		if (etl_item_is_partitioned(partition->item))
			index_partitions(planner, partition, index, unique);
		else
			etl_ddl_emit(&planner->writer, "CREATE %sINDEX CONCURRENTLY ON %s %s", unique,
						 etl_item_qualified(partition->item), index_definition(planner, index))
				->transactional = false;
	}
}

static void
create_index(EtlPlanner *planner, const EtlItem *item)
{
	const char *unique = item->constraint->kind != ETL_INDEX ? "UNIQUE " : "";
	bool is_incomplete = etl_item_value(item, &etl_index_property, "incomplete") != NULL;
	bool is_concurrent = etl_is_online(planner, item) && !etl_item_is_partitioned(item);

	if (etl_is_online(planner, item) && !is_incomplete)
		index_partitions(planner, item->source, item, unique);
	etl_ddl_emit(&planner->writer, "CREATE %sINDEX %s%s ON %s%s %s", unique,
				 is_concurrent ? "CONCURRENTLY " : "", quote_identifier(item->name),
				 is_incomplete ? "ONLY " : "", planner->writer.table_sql,
				 index_definition(planner, item))
		->transactional = !is_concurrent;
}

/* Writes the statistics targets of an index's expressions. */
static void
write_key_statistics(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	if (etl_item_property(old, &etl_index_key_property) == NULL &&
		etl_item_property(wanted, &etl_index_key_property) == NULL)
		return;
	for (int position = 1; position <= INDEX_MAX_KEYS; position++)
	{
		const char *before =
			etl_property_get(key_property(old, &etl_index_key_property, position), "statistics");
		const char *after =
			etl_property_get(key_property(wanted, &etl_index_key_property, position), "statistics");

		if (!etl_same_text(before, after))
			etl_ddl_emit(&planner->writer, "ALTER INDEX %s ALTER COLUMN %d SET STATISTICS %s",
						 etl_item_qualified(wanted), position, after != NULL ? after : "-1");
	}
}

/* Returns whether ATTACH PARTITION will make an index that is listed only as the parent's copy. */
static bool
comes_with_attachment(const EtlItem *item)
{
	return item->is_copy && item->side->is_new;
}

static void
write_index(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old == NULL && !comes_with_attachment(wanted))
		create_index(planner, wanted);
	write_key_statistics(planner, old, wanted);
}

static void
drop_index(EtlPlanner *planner, EtlItem *old)
{
	bool is_concurrent = etl_is_online(planner, old) && !etl_item_is_partitioned(old);

	etl_write(planner, old, "DROP INDEX {@value}{@qualified}", is_concurrent ? "CONCURRENTLY " : "")
		->transactional = !is_concurrent;
}

/* On a table in use the index is built first, if USING INDEX can then take it. */
static void
write_key(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const EtlConstraint *key = wanted->constraint;
	bool can_take_index = key->kind != ETL_EXCLUSION && !etl_item_is_partitioned(wanted) &&
						  *etl_sql_find(key->body.printed, "PERIOD") == '\0';
	bool has_index = old != NULL && old->item_class != wanted->item_class;

	if (old == NULL && (wanted->is_inline || comes_with_attachment(wanted)))
		return;
	if (old == NULL && can_take_index && etl_is_online(planner, wanted))
	{
		create_index(planner, wanted);
		has_index = true;
	}
	if (has_index)
		etl_write(planner, wanted, ADD_CONSTRAINT,
				  psprintf("%s USING INDEX %s%s",
						   key->kind == ETL_PRIMARY_KEY ? "PRIMARY KEY" : "UNIQUE",
						   quote_identifier(wanted->name), flags_of(wanted)));
	else if (old == NULL)
		etl_write(planner, wanted, ADD_CONSTRAINT, etl_constraint_definition(planner, wanted));
	write_key_statistics(planner, old, wanted);
}

/* Release 0.1.0 did not record whether a unique key is a constraint or an index. */
static void
drop_key(EtlPlanner *planner, EtlItem *old)
{
	if (old->constraint->kind != ETL_UNIQUE || old->source->table.shape->revision > 0)
	{
		etl_write(planner, old, DROP_CONSTRAINT, NULL);
		return;
	}
	etl_write(planner, old, "ALTER TABLE {@subject} DROP CONSTRAINT IF EXISTS {@name}", NULL);
	etl_write(planner, old, "DROP INDEX IF EXISTS {@qualified}", NULL);
}

static bool
body_differs(const EtlItem *old, const EtlItem *wanted)
{
	return old->constraint->kind != wanted->constraint->kind ||
		   etl_expression_differs(old, &old->constraint->body, &wanted->constraint->body);
}

static EtlFate
compare_indexes(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	static const char *const keys[] = {"operator_class", "options", "collation"};
	const EtlPropertyKind *kind = &etl_index_key_property;

	if (body_differs(old, wanted))
		return ETL_MADE_AGAIN;
	if (old->source->table.shape->revision == 0 || wanted->source->table.shape->revision == 0)
		return ETL_KEPT;
	if ((old->item_class != wanted->item_class &&
		 (old->item_class == &etl_key_class || etl_item_is_partitioned(wanted))) ||
		(etl_item_value(old, &etl_index_property, "incomplete") == NULL) !=
			(etl_item_value(wanted, &etl_index_property, "incomplete") == NULL))
		return ETL_MADE_AGAIN;
	if (etl_item_property(old, kind) == NULL && etl_item_property(wanted, kind) == NULL)
		return ETL_KEPT;
	for (int position = 1; position <= INDEX_MAX_KEYS; position++)
	{
		for (size_t i = 0; i < lengthof(keys); i++)
		{
			if (etl_attribute_differs(old, key_property(old, kind, position),
									  key_property(wanted, kind, position), keys[i]))
				return ETL_MADE_AGAIN;
		}
	}
	return ETL_KEPT;
}

#define ALTER_INDEX "ALTER INDEX {@qualified} "

/* clang-format off */
#define INDEX_SETTINGS(made_with_it) ETL_SETTINGS( \
	{&etl_index_property, "options", ALTER_INDEX "SET ({@value})", \
	 ALTER_INDEX "RESET ({@value})", ETL_OPTION_LIST, made_with_it}, \
	{&etl_index_property, "tablespace", ALTER_INDEX "SET TABLESPACE {@value}", \
	 ALTER_INDEX "SET TABLESPACE pg_default", ETL_ONE_VALUE, made_with_it}, \
	{&etl_index_property, "clustered", "ALTER TABLE {@subject} CLUSTER ON {@name}"}, \
	{&etl_index_property, "depends_on", ALTER_INDEX "DEPENDS ON EXTENSION {@value}", \
	 ALTER_INDEX "NO DEPENDS ON EXTENSION {@value}", ETL_NAME_LIST}, \
	{&etl_index_property, "comment", "COMMENT ON INDEX {@qualified} IS {@literal}", \
	 "COMMENT ON INDEX {@qualified} IS NULL"})
/* clang-format on */

const EtlItemClass etl_index_class = {ETL_ITEM_INDEX,
									  "INDEX",
									  .space = ETL_AMONG_RELATIONS,
									  .settings = INDEX_SETTINGS(true),
									  .compare = compare_indexes,
									  .write = write_index,
									  .write_drop = drop_index};

/* A primary key, or a unique or exclusion constraint.  Renaming its index renames it too. */
const EtlItemClass etl_key_class = {ETL_ITEM_INDEX,
									"CONSTRAINT",
									CONSTRAINT_IDENTITY,
									ETL_AMONG_RELATIONS,
									.rename = ALTER_INDEX "RENAME TO {@value}",
									.settings = INDEX_SETTINGS(true),
									.compare = compare_indexes,
									.write = write_key,
									.write_drop = drop_key};

static bool
is_valid(const EtlItem *item)
{
	return strstr(flags_of(item), " NOT ") == NULL;
}

/* A constraint can be validated in place, and a foreign key can be deferred otherwise. */
static EtlFate
compare_constraints(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	EtlExpression a = old->constraint->body;
	EtlExpression b = wanted->constraint->body;
	const char *before = flags_of(old);
	const char *after = flags_of(wanted);

	if (!etl_same_text(etl_item_value(old, &etl_constraint_property, "no_inherit"),
					   etl_item_value(wanted, &etl_constraint_property, "no_inherit")))
		return ETL_MADE_AGAIN;

	/* Two tables change one by one, and a logged one may not refer to an unlogged one meanwhile. */
	if (old->target != NULL && old->target != old->parent && etl_persistence_changes(old->target) &&
		etl_persistence_changes(old->parent))
		return ETL_MADE_AGAIN;
	if (!body_differs(old, wanted))
		return ETL_KEPT;
	a.printed = without_flags(a.printed);
	b.printed = without_flags(b.printed);
	if (etl_expression_differs(old, &a, &b) || strstr(before, "ENFORCED") != NULL ||
		strstr(after, "ENFORCED") != NULL || (is_valid(old) && !is_valid(wanted)))
		return ETL_MADE_AGAIN;
	return ETL_REPLACED;
}

/* Returns whether a check comes and goes with that of a parent. */
static bool
follows_parent(const EtlItem *check)
{
	ListCell *cell;

	if (etl_item_value(check, &etl_constraint_property, "inherited") == NULL)
		return false;
	foreach(cell, check->parent->parts)
	{
		if (etl_item_is(lfirst(cell), ETL_ITEM_PARENT) && etl_survivor(lfirst(cell)) == NULL &&
			etl_survivor(check->parent) != NULL)
			return false;
	}
	return true;
}

/* Before version 18, a partitioned table's foreign key cannot be added as NOT VALID. */
static void
write_constraint(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	bool is_foreign = etl_item_is(wanted, ETL_ITEM_FOREIGN_KEY);
	bool validates = is_valid(wanted) && old != NULL && !is_valid(old);

	if (wanted->is_inline || follows_parent(wanted))
		return;
	if (old == NULL)
	{
		validates = is_valid(wanted) && etl_is_online(planner, wanted) &&
					!(is_foreign && etl_item_is_partitioned(wanted));
		etl_write(planner, wanted, validates ? ADD_CONSTRAINT " NOT VALID" : ADD_CONSTRAINT,
				  etl_constraint_definition(planner, wanted));
	}
	else if (wanted->fate == ETL_REPLACED &&
			 strcmp(BEFORE(flags_of(old), "NOT"), BEFORE(flags_of(wanted), "NOT")) != 0)
		etl_write(planner, wanted, "ALTER TABLE {@subject} ALTER CONSTRAINT {@name}{@value}",
				  *BEFORE(flags_of(wanted), "NOT") != '\0' ? BEFORE(flags_of(wanted), "NOT")
														   : " NOT DEFERRABLE");
	if (validates)
		etl_write(planner, wanted, "ALTER TABLE {@subject} VALIDATE CONSTRAINT {@name}", NULL);
}

static void
drop_check(EtlPlanner *planner, EtlItem *old)
{
	if (!follows_parent(old))
		etl_write(planner, old, DROP_CONSTRAINT, NULL);
}

const EtlItemClass etl_check_class = {ETL_ITEM_CHECK,
									  "CONSTRAINT",
									  CONSTRAINT_IDENTITY,
									  ETL_IN_PARENT,
									  .rename = RENAME_CONSTRAINT,
									  .compare = compare_constraints,
									  .write = write_constraint,
									  .write_drop = drop_check};

const EtlItemClass etl_foreign_key_class = {ETL_ITEM_FOREIGN_KEY,
											"CONSTRAINT",
											CONSTRAINT_IDENTITY,
											ETL_IN_PARENT,
											.drop = DROP_CONSTRAINT,
											.rename = RENAME_CONSTRAINT,
											.compare = compare_constraints,
											.write = write_constraint};

static EtlFate
compare_replica_identities(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	return body_differs(old, wanted) ||
				   (old->target != NULL && old->target->other != wanted->target)
			   ? ETL_REPLACED
			   : ETL_KEPT;
}

static void
write_replica_identity(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old != NULL && wanted->fate == ETL_KEPT)
		return;
	if (wanted->constraint->body.fields == NIL)
		etl_write(planner, wanted, "ALTER TABLE {@subject} REPLICA IDENTITY {@value}",
				  strstr(wanted->constraint->body.printed, "FULL") != NULL ? "FULL" : "NOTHING");
	else if (wanted->target != NULL)
		etl_write(planner, wanted, "ALTER TABLE {@subject} REPLICA IDENTITY USING INDEX {@value}",
				  quote_identifier(wanted->target->name));
	else
		etl_cannot_plan(wanted, "No unique key has its columns.");
}

const EtlItemClass etl_replica_identity_class = {
	ETL_ITEM_REPLICA_IDENTITY, "REPLICA IDENTITY",
	.drop = "ALTER TABLE {@subject} REPLICA IDENTITY DEFAULT",
	.compare = compare_replica_identities, .write = write_replica_identity};

/* The server has chosen a name for a partition's copy of an index, so that is looked up. */
static void
write_inherited_index(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const char *name = etl_postgresql_literal(wanted->name);
	const char *parent =
		psprintf("%s.%s", quote_identifier(wanted->source->partitioned->name.schema),
				 etl_expand(planner, wanted, "{parent}", NULL));

	if (old == NULL)
		etl_ddl_emit(
			&planner->writer, "DO %s",
			etl_dollar_quote(psprintf(
				"DECLARE copy regclass; BEGIN FOR copy IN SELECT indexrelid"
				" FROM pg_catalog.pg_index JOIN pg_catalog.pg_inherits ON inhrelid = indexrelid"
				" JOIN pg_catalog.pg_class c ON c.oid = indexrelid"
				" WHERE indrelid = %s::regclass AND inhparent = %s::regclass AND relname <> %s"
				" LOOP EXECUTE format('ALTER INDEX %%s RENAME TO %%I', copy, %s); END LOOP; END",
				etl_postgresql_literal(planner->writer.table_sql), etl_postgresql_literal(parent),
				name, name)));
	write_key_statistics(planner, old, wanted);
}

static EtlFate
compare_inherited_indexes(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	return ETL_KEPT;
}

const EtlItemClass etl_inherited_index_class = {
	ETL_ITEM_INHERITED_INDEX,		   "INDEX",
	.space = ETL_AMONG_RELATIONS,	   .drop = "",
	.settings = INDEX_SETTINGS(false), .compare = compare_inherited_indexes,
	.write = write_inherited_index};
