/* Whether a table can be replicated, and whether DDL changed its rows without sending them. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "diff/lattice.h"
#include "miscadmin.h"
#include "model/bytes.h"
#include "parser/parse_type.h"
#include "sink/locale.h"
#include "sink/projection.h"
#include "sink/source.h"
#include "sink_replication/describe.h"
#include "sink_replication/partitions.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

static bool
any_is_computed(const List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (etl_is_computed(lfirst(cell)))
			return true;
	}
	return false;
}

/*
 * The columns that identify a row in the stream; NIL if it takes them all, or none will do. Periods
 * that do not overlap are never equal, so a temporal key does as a plain one.
 */
static List *
identifying_columns(const EtlRelation *table, const EtlShape *shape)
{
	const EtlConstraint *key = etl_shape_constraint(shape, ETL_PRIMARY_KEY);

	if (table->replica_identity == REPLICA_IDENTITY_INDEX ||
		table->replica_identity == REPLICA_IDENTITY_NOTHING)
		key = etl_shape_constraint(shape, ETL_REPLICA_IDENTITY);
	if (key == NULL || strstr(key->body.logical, " DEFERRABLE") != NULL)
		return NIL;
	return key->body.fields;
}

/*
 * Returns whether every partition has the table's primary key.  A partitioned table's index is
 * valid once every partition has it.
 */
static bool
partitions_share_key(const EtlRelation *table)
{
	Oid key = InvalidOid;

	return table->replica_identity != REPLICA_IDENTITY_INDEX &&
		   get_primary_key_attnos(table->relid, false, &key) != NULL &&
		   get_index_isvalid(get_constraint_index(key));
}

/*
 * Returns what keeps a table or partition from being published, as the end of a sentence; or
 * NULL.  Publishing such a table would make its own updates fail, or miss some of its changes.
 */
static const char *
leaf_obstacle(Form_pg_class leaf, bool has_key, bool has_computed)
{
	if (leaf->relkind != RELKIND_RELATION)
		return "is a foreign table";
	if (leaf->relpersistence != RELPERSISTENCE_PERMANENT)
		return "is unlogged";
	if (leaf->relreplident == REPLICA_IDENTITY_FULL)
		return has_computed ? "has a generated column in its replica identity" : NULL;
	if (!leaf->relispartition || (has_key && leaf->relreplident == REPLICA_IDENTITY_DEFAULT))
		return NULL;
	return "needs REPLICA IDENTITY FULL";
}

/*
 * Sets whether the stream sends whole rows.  Returns why the table's rows cannot be identified
 * in it, or NULL if they can.
 */
static const char *
describe_identity(EtlAnnouncement *announcement, const EtlRelation *table, const EtlShape *shape,
				  const List *key)
{
	bool has_key =
		key != NIL && table->kind == RELKIND_PARTITIONED_TABLE && partitions_share_key(table);
	bool has_computed = any_is_computed(shape->root.children);
	ListCell *cell;

	announcement->sends_whole_rows = table->replica_identity == REPLICA_IDENTITY_FULL;
	if (key == NIL && !announcement->sends_whole_rows)
		return "it needs a primary key that is not deferrable, or REPLICA IDENTITY FULL or USING "
			   "INDEX";
	if (any_is_computed(key))
		return "it has a generated column in its replica identity";
	foreach(cell, etl_leaf_partitions(table))
	{
		HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));
		const char *obstacle;
		Form_pg_class leaf;

		if (!HeapTupleIsValid(tuple))
			continue;
		leaf = (Form_pg_class) GETSTRUCT(tuple);
		if ((obstacle = leaf_obstacle(leaf, has_key, has_computed)) != NULL)
			return leaf->relispartition
					   ? psprintf("partition %s %s", quote_identifier(NameStr(leaf->relname)),
								  obstacle)
					   : psprintf("it %s", obstacle);
		announcement->sends_whole_rows &= leaf->relreplident == REPLICA_IDENTITY_FULL;
	}
	return NULL;
}

/*
 * Returns a new announcement with the table's subject, and its schema or the obstacle to
 * replicating it.  A NULL table is one that is gone.
 */
EtlAnnouncement *
etl_describe_table(const char *subject, const EtlRelation *table)
{
	EtlAnnouncement *announcement = palloc0(sizeof(EtlAnnouncement));
	EtlSinkOptions options = {NIL};
	const EtlProjection *projection;
	EtlProvenance provenance;
	EtlShape *shape;
	List *key;
	ListCell *cell;

	announcement->subject = subject;
	if (table == NULL)
	{
		announcement->obstacle = "it is gone, or no longer published";
		return announcement;
	}
	shape = etl_inspect_shape(table, true);
	key = identifying_columns(table, shape);
	if ((announcement->obstacle = describe_identity(announcement, table, shape, key)) != NULL)
		return announcement;
	shape->constraints = NIL;
	if (key != NIL)
		etl_shape_add_key(shape, ETL_PRIMARY_KEY, NULL, key);
	foreach(cell, shape->root.children)
	{
		const EtlField *column = lfirst(cell);

		if (etl_is_computed(column) && !etl_sink_can_compute(table->relid, column, false))
			etl_sink_exclude(&options, column->name);
	}
	announcement->omitted = options.exclude;
	projection = etl_project(etl_observe_relation(table, shape), &options);
	foreach(cell, projection->shape->root.children)
	{
		if (etl_is_computed(lfirst(cell)))
			etl_note_locale(lfirst(cell), table->relid);
	}
	provenance = etl_observation_provenance(projection->observation);
	announcement->schema = etl_observe(projection->observation->subject,
									   unconstify(EtlShape *, projection->shape), &provenance);
	return announcement;
}

static bool
same_bytes(EtlBytes a, EtlBytes b)
{
	return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

/* Returns whether two announcements describe the same schema, or the same obstacle. */
bool
etl_announcements_agree(const EtlAnnouncement *a, const EtlAnnouncement *b)
{
	if (a->schema == NULL || b->schema == NULL)
		return etl_same_text(a->obstacle, b->obstacle);
	return etl_hash_equal(&a->schema->digest, &b->schema->digest) &&
		   a->sends_whole_rows == b->sends_whole_rows &&
		   same_bytes(a->schema->identity, b->schema->identity) &&
		   strcmp(etl_join(a->omitted, ","), etl_join(b->omitted, ",")) == 0;
}

/* Whether a destination's own cast gives what the source's did.  Text has no such cast. */
static bool
converts_alike(const EtlField *a, const EtlField *b, bool kept_as_text)
{
	EtlTypeRelation relation = etl_type_relation(&a->type, &b->type);
	ListCell *x;
	ListCell *y;

	check_stack_depth();
	if (relation != ETL_TYPES_SAME && relation != ETL_TYPES_LABELS_ADDED &&
		(kept_as_text || (relation == ETL_TYPES_NARROWER && a->type.kind == ETL_TYPE_INTERVAL) ||
		 (relation != ETL_TYPES_WIDER && relation != ETL_TYPES_NARROWER &&
		  relation != ETL_TYPES_LABELS_CHANGED)))
		return false;
	forboth(x, a->children, y, b->children)
	{
		if (((EtlField *) lfirst(x))->source_id != ((EtlField *) lfirst(y))->source_id ||
			!converts_alike(lfirst(x), lfirst(y), kept_as_text))
			return false;
	}
	return list_length(a->children) == list_length(b->children);
}

static bool
has_pages(const List *leaves)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, leaves)
	{
		Relation relation = table_open(lfirst_oid(cell), NoLock);

		found |= RelationGetNumberOfBlocks(relation) > 0;
		table_close(relation, NoLock);
	}
	return found;
}

/* What all rows that are older than the column hold; NULL if that is not one known value. */
static const char *
common_missing_value(const List *leaves, const char *column)
{
	const char *value = leaves != NIL ? etl_missing_value(linitial_oid(leaves), column) : NULL;
	ListCell *cell;

	foreach(cell, leaves)
	{
		if (!etl_same_text(value, etl_missing_value(lfirst_oid(cell), column)))
			return NULL;
	}
	return value;
}

static bool
has_default(const EtlRelation *table, const EtlField *column)
{
	return column->expression != NULL || column->generation != ETL_NOT_GENERATED ||
		   get_typdefault(get_atttype(table->relid, (AttrNumber) column->source_id)) != NULL;
}

static const EtlField *
column_numbered(const EtlShape *shape, uint32 number)
{
	ListCell *cell;

	foreach(cell, shape->root.children)
	{
		if (((EtlField *) lfirst(cell))->source_id == number)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Adds to "next" which columns the statement that just ended has rewritten or filled.  Both
 * announcements have a schema, and the statement has the table locked.
 */
void
etl_describe_rows(EtlAnnouncement *next, const EtlAnnouncement *last, const EtlRelation *table)
{
	const EtlShape *before = etl_observation_shape(last->schema);
	const List *leaves = etl_leaf_partitions(table);
	ListCell *cell;

	Assert(last->schema != NULL && next->schema != NULL);
	foreach(cell, etl_observation_shape(next->schema)->root.children)
	{
		const EtlField *column = lfirst(cell);
		const EtlField *old = column_numbered(before, column->source_id);
		const char *value;

		if (old != NULL && !converts_alike(old, column, etl_column_type(old, false).converted))
			next->rewritten = etl_append_text(list_copy(next->rewritten), column->name);
		if (old != NULL || etl_is_computed(column))
			continue;
		if ((value = common_missing_value(leaves, column->name)) != NULL)
		{
			next->defaulted = etl_append_text(next->defaulted, column->name);
			next->values = etl_append_text(next->values, value);
		}
		else if (has_default(table, column) && has_pages(leaves))
			next->filled = etl_append_text(next->filled, column->name);
	}
}

/* Returns whether a cast is to the column's new type, or to text. */
static bool
is_harmless(const TypeCast *cast, Oid relid, const char *column)
{
	Oid type, wanted_type, collation;
	int32 modifier, wanted_modifier;

	typenameTypeIdAndMod(NULL, cast->typeName, &type, &modifier);
	get_atttypetypmodcoll(relid, get_attnum(relid, column), &wanted_type, &wanted_modifier,
						  &collation);
	return type == TEXTOID ||
		   (type == wanted_type && (modifier == -1 || modifier == wanted_modifier));
}

/* Returns whether a USING clause is the column itself, under harmless casts and collations only. */
static bool
keeps_values(const Node *using, Oid relid, const char *column)
{
	const Node *name;

	while (IsA(using, CollateClause) ||
		   (IsA(using, TypeCast) && is_harmless((const TypeCast *) using, relid, column)))
		using = IsA(using, TypeCast) ? ((TypeCast *) using)->arg : ((CollateClause *) using)->arg;
	name = IsA(using, ColumnRef) ? llast(((ColumnRef *) using)->fields) : using;
	return IsA(name, String) && strcmp(((const String *) name)->sval, column) == 0;
}

/*
 * Returns the columns whose values an ALTER TABLE has replaced with USING, and the tables that
 * have them.  Call it when the statement has just ended, with its search path.
 *
 * A destination casts a column straight to its new type, so any other USING clause can leave it
 * with other values.  That is stricter than the history, to which even price::int::numeric is
 * only a cast.
 */
EtlRewrite
etl_rewrite_of(const Node *statement)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) statement;
	Oid relid = IsA(statement, AlterTableStmt) ? RangeVarGetRelid(alter->relation, NoLock, true)
											   : InvalidOid;
	EtlRewrite rewrite = {NIL};
	ListCell *cell;

	if (!OidIsValid(relid))
		return rewrite;
	foreach(cell, alter->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);
		const Node *using = command->subtype == AT_AlterColumnType
								? ((ColumnDef *) command->def)->raw_default
								: NULL;

		if (using != NULL && get_attnum(relid, command->name) != InvalidAttrNumber &&
			!keeps_values(using, relid, command->name))
			rewrite.columns = etl_append_text(rewrite.columns, command->name);
	}
	if (rewrite.columns != NIL)
		rewrite.tables = find_all_inheritors(relid, NoLock, NULL);
	return rewrite;
}
