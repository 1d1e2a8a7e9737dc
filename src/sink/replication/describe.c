/* Whether a table can be replicated, and whether DDL changed its rows without sending them. */
#include "postgres.h"

#include "access/table.h"
#include "diff/lattice.h"
#include "miscadmin.h"
#include "sink/projection.h"
#include "sink/replication/describe.h"
#include "sink/source.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"

/* Publishing such a table would make its own updates fail, or miss some of its changes. */
static const char *
obstacle_of(const EtlRelation *table, const EtlShape *shape)
{
	const EtlConstraint *key = etl_shape_constraint(shape, ETL_PRIMARY_KEY);
	bool is_full = table->replica_identity == REPLICA_IDENTITY_FULL;
	ListCell *cell;

	if (table->kind == RELKIND_PARTITIONED_TABLE)
		return "it is partitioned";
	if (table->persistence != RELPERSISTENCE_PERMANENT)
		return "it is unlogged";
	if (key == NULL)
		return "it has no primary key";
	if (strstr(key->body.logical, " DEFERRABLE") != NULL ||
		strstr(key->body.logical, " PERIOD") != NULL)
		return "its primary key is deferrable or temporal";
	if (!is_full && table->replica_identity != REPLICA_IDENTITY_DEFAULT)
		return "its replica identity is neither DEFAULT nor FULL";
	foreach(cell, is_full ? shape->root.children : key->body.fields)
	{
		if (etl_is_computed(lfirst(cell)))
			return "its replica identity has a generated column";
	}
	return NULL;
}

EtlAnnouncement *
etl_describe_table(const char *subject, const EtlRelation *table)
{
	EtlAnnouncement *announcement = palloc0(sizeof(EtlAnnouncement));
	EtlSinkOptions options = {NIL};
	EtlShape *shape;
	ListCell *cell;

	announcement->subject = subject;
	if (table == NULL)
	{
		announcement->obstacle = "it is gone, or no longer published";
		return announcement;
	}
	shape = etl_inspect_shape(table, true);
	if ((announcement->obstacle = obstacle_of(table, shape)) != NULL)
		return announcement;
	foreach(cell, shape->root.children)
	{
		const EtlField *column = lfirst(cell);

		if (etl_is_computed(column) && !etl_can_compute(table->relid, column, false))
			etl_sink_exclude(&options, column->name);
	}
	announcement->omitted = options.exclude;
	announcement->schema = etl_project(etl_observe_relation(table, shape), &options)->observation;
	return announcement;
}

static bool
same_bytes(EtlBytes a, EtlBytes b)
{
	return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

bool
etl_announcements_agree(const EtlAnnouncement *a, const EtlAnnouncement *b)
{
	if (a->schema == NULL || b->schema == NULL)
		return etl_same_text(a->obstacle, b->obstacle);
	return etl_hash_equal(&a->schema->digest, &b->schema->digest) &&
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
has_pages(const EtlRelation *table)
{
	Relation relation = table_open(table->relid, NoLock);
	bool found = RelationGetNumberOfBlocks(relation) > 0;

	table_close(relation, NoLock);
	return found;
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

void
etl_describe_rows(EtlAnnouncement *next, const EtlAnnouncement *last, const EtlRelation *table)
{
	const EtlShape *before = etl_observation_shape(last->schema);
	ListCell *cell;

	foreach(cell, etl_observation_shape(next->schema)->root.children)
	{
		const EtlField *column = lfirst(cell);
		const EtlField *old = column_numbered(before, column->source_id);
		const char *name = quote_identifier(column->name);
		const char *value;

		if (old != NULL && !converts_alike(old, column, etl_column_type(old, false).converted))
		{
			next->resync = psprintf("the values of column %s were converted", name);
			next->only_adds = false;
			return;
		}
		if (old != NULL || etl_is_computed(column))
			continue;
		if ((value = etl_missing_value(table->relid, column->name)) != NULL)
		{
			next->defaulted = etl_append_text(next->defaulted, column->name);
			next->values = etl_append_text(next->values, value);
		}
		else if ((column->expression != NULL || column->generation != ETL_NOT_GENERATED ||
				  list_length(last->omitted) > list_length(next->omitted)) &&
				 has_pages(table))
		{
			next->resync = psprintf("old rows have values in new column %s", name);
			next->only_adds = true;
		}
	}
}
