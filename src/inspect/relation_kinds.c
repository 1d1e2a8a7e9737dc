/* Tables, views, materialized views and foreign tables, as kinds of subject. */
#include "postgres.h"

#include "access/transam.h"
#include "inspect/relation_kinds.h"
#include "inspect/relation_properties.h"
#include "inspect/scan.h"
#include "utils/lsyscache.h"

static EtlSubjectKind
kind_of(const EtlRelation *relation)
{
	switch (relation->kind)
	{
		case RELKIND_RELATION:
		case RELKIND_PARTITIONED_TABLE:
			return ETL_TABLE_SUBJECT;
		case RELKIND_VIEW:
			return ETL_VIEW_SUBJECT;
		case RELKIND_MATVIEW:
			return ETL_MATERIALIZED_VIEW_SUBJECT;
		case RELKIND_FOREIGN_TABLE:
			return ETL_FOREIGN_TABLE_SUBJECT;
		default:
			return ETL_NO_SUBJECT;
	}
}

/* Like etl_object_describe(), for a row of pg_class.  A sequence gets no kind here. */
EtlObject *
etl_describe_relation_object(Oid relid, Snapshot snapshot)
{
	const EtlRelation *relation = etl_relation_describe(relid, snapshot);
	EtlObject *object;

	if (relation == NULL)
		return NULL;
	object = palloc(sizeof(EtlObject));
	*object = (EtlObject){.kind = kind_of(relation),
						  .is_temporary = relation->persistence == RELPERSISTENCE_TEMP,
						  .class = RelationRelationId,
						  .oid = relid,
						  .owner = relation->owner,
						  .subject = relation->subject,
						  .relation = relation};
	return object;
}

/* Returns the names of all tables and views that may be subjects. */
List *
etl_relation_names(void)
{
	EtlScan scan = etl_scan(RelationRelationId, InvalidOid, 0, InvalidOid);
	List *names = NIL;
	Form_pg_class row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		const char *schema;

		if (row->oid >= FirstNormalObjectId && etl_relation_kind_has_shape(row->relkind) &&
			!row->relispartition && row->relpersistence != RELPERSISTENCE_TEMP &&
			(schema = get_namespace_name(row->relnamespace)) != NULL)
			names = lappend(names, etl_subject_name(schema, NameStr(row->relname)));
	}
	return names;
}

static bool
can_be_watched(const EtlObject *object)
{
	return !object->relation->is_partition && etl_relation_is_users(object->relation);
}

static EtlShape *
inspect(const EtlObject *object, bool may_wait)
{
	EtlShape *shape = etl_inspect_shape(object->relation, may_wait);

	shape->revision = ETL_INSPECTOR_REVISION;
	shape->kind = object->kind;
	etl_inspect_properties(object->relation, shape, may_wait);
	return shape;
}

static EtlObservation *
observe(const EtlObject *object, EtlShape *shape)
{
	return etl_observe_relation(object->relation, shape);
}

const EtlKindFunctions etl_relation_functions = {can_be_watched, inspect, observe};
