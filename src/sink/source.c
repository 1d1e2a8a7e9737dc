/*
 * Reading a local subject for a sink.
 *
 * This runs as the sink's owner, who may have more rights than the subject's.
 * So it must call nothing that the subject's owner wrote: no view's query, no
 * policy and no cast.
 */
#include "postgres.h"

#include "access/transam.h"
#include "capture/reference.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "sink/owner.h"
#include "sink/source.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

/*
 * Locks the subject for reading, and returns it matched against a recorded shape.  Returns NULL
 * for an outside subject, and for one that is gone.
 */
EtlSource *
etl_source_open(const char *subject, const EtlShape *recorded)
{
	Oid relid = etl_relation_by_subject(subject);
	const EtlRelation *relation;
	EtlObservation *live;
	EtlSource *source;

	if (!OidIsValid(relid) || !etl_relation_kind_has_shape(get_rel_relkind(relid)))
		return NULL;
	relation = etl_relation_open(relid);

	/* Another table may have taken the name while we waited. */
	if (strcmp(relation->subject, subject) != 0)
		return etl_source_open(subject, recorded);
	if ((live = etl_observe_live(subject)) == NULL)
		return NULL;
	source = palloc(sizeof(EtlSource));
	source->relation = relation;
	source->shape = etl_observation_shape(live);
	source->match = etl_match_shapes(recorded, source->shape);
	source->trusted = has_privs_of_role(relation->owner, GetUserId()) &&
					  (superuser_arg(relation->owner) || !superuser());
	return source;
}

/*
 * Returns the column that a recorded one has become; or NULL if it is gone or holds other
 * values, or the source is NULL.
 */
const EtlField *
etl_source_column(const EtlSource *source, const EtlField *recorded)
{
	const EtlField *column = source != NULL ? etl_successor(source->match, recorded) : NULL;

	return column != NULL && !etl_field_replaced(source->match, recorded, column) ? column : NULL;
}

/*
 * Returns, as text, the value that the catalog keeps for a table's rows that are older than the
 * column; or NULL if it keeps none.
 */
const char *
etl_missing_value(Oid relid, const char *column)
{
	HeapTuple tuple = SearchSysCacheAttName(relid, column);
	const char *text = NULL;
	Form_pg_attribute attribute;
	bool isnull;
	Datum value;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	attribute = (Form_pg_attribute) GETSTRUCT(tuple);
	value = SysCacheGetAttr(ATTNAME, tuple, Anum_pg_attribute_attmissingval, &isnull);
	if (attribute->atthasmissing && !isnull)
	{
		int first = 1;
		bool is_varlena;
		Oid output;

		value = array_get_element(value, 1, &first, -1, attribute->attlen, attribute->attbyval,
								  attribute->attalign, &isnull);
		getTypeOutputInfo(attribute->atttypid, &output, &is_varlena);
		text = isnull ? NULL : OidOutputFunctionCall(output, value);
	}
	ReleaseSysCache(tuple);
	return text;
}

/*
 * Returns what the catalog knows of the column's value in the source's older rows.  Partitions
 * and children each keep a value of their own.
 */
EtlMissing
etl_source_missing(const EtlSource *source, const EtlField *column)
{
	EtlMissing missing = {.is_everywhere = true};
	ListCell *cell;

	foreach(cell, find_all_inheritors(source->relation->relid, NoLock, NULL))
	{
		const char *text = etl_missing_value(lfirst_oid(cell), column->name);

		if (text == NULL)
			missing.is_everywhere &= get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE;
		else
			missing.value = !missing.exists || etl_same_text(missing.value, text) ? text : NULL;
		missing.exists |= text != NULL;
	}
	return missing;
}

/*
 * Returns whether the source, or any partition or child of it, has a row.  It locks them all
 * for reading.
 */
bool
etl_source_has_rows(const EtlSource *source)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(source->relation->relid, AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION && etl_has_rows(lfirst_oid(cell)))
			return true;
	}
	return false;
}

/*
 * Returns a hash of the files that hold the subject's rows, which changes whenever they are
 * rewritten; or 0 if it is not a table of this database.
 */
int64
etl_source_storage(const char *subject)
{
	Oid relid = etl_relation_by_subject(subject);
	char kind = OidIsValid(relid) ? get_rel_relkind(relid) : '\0';
	uint64 mark = etl_database_identity();
	ListCell *cell;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		return 0;
	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
		mark = hash_combine64(mark, GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode,
													ObjectIdGetDatum(lfirst_oid(cell))));
	return (int64) mark;
}

static bool
becomes_json(const EtlField *column)
{
	EtlColumnType type = etl_column_type(column, false);

	return etl_becomes_json(&type);
}

/* Returns whether reading the relation involves no view and no foreign table. */
static bool
stores_all_rows(const EtlRelation *relation)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(relation->relid, NoLock, NULL))
	{
		char kind = get_rel_relkind(lfirst_oid(cell));

		if (kind == RELKIND_VIEW || kind == RELKIND_FOREIGN_TABLE)
			return false;
	}
	return true;
}

/* Returns why the current role cannot safely read all of a column's values, or NULL if it can. */
const char *
etl_source_obstacle(const EtlSource *source, const EtlField *column)
{
	const EtlRelation *relation = source->relation;
	Oid role = GetUserId();

	if (etl_schema_aclcheck(relation->namespace, role, ACL_USAGE) != ACLCHECK_OK ||
		(pg_class_aclcheck(relation->relid, role, ACL_SELECT) != ACLCHECK_OK &&
		 pg_attribute_aclcheck(relation->relid, get_attnum(relation->relid, column->name), role,
							   ACL_SELECT) != ACLCHECK_OK))
		return "the sink's owner may not read the source";
	if (check_enable_rls(relation->relid, InvalidOid, true) == RLS_ENABLED)
		return "row security filters the source for the sink's owner";

	/* to_jsonb() looks for casts. */
	if (!source->trusted && (!stores_all_rows(relation) || becomes_json(column)))
		return "reading the source could run another role's code";
	return NULL;
}

/*
 * Returns SQL for the source's column under the alias "s", as a value for a sink's column of
 * that type.  concat() uses the type's output function, where a cast to text could be anyone's.
 */
const char *
etl_source_value(const EtlSource *source, const EtlField *column, const char *type_sql)
{
	Oid type = etl_element_type_of(source->relation->relid, column->name);
	const char *value = psprintf("s.%s", quote_identifier(column->name));

	if (becomes_json(column))
		return psprintf("to_jsonb(%s)", value);
	if (type < FirstNormalObjectId || get_typtype(type) == TYPTYPE_BASE)
		return value;
	return psprintf("CASE WHEN num_nulls(%s) = 0 THEN concat(%s) END::%s", value, value, type_sql);
}

/*
 * Returns whether a column's expression uses only built-in objects and the table's own columns.
 * Nothing is recorded as depending on a built-in object.
 */
static bool
expression_is_builtin(Oid relid, const EtlField *column)
{
	Oid definition = GetAttrDefaultOid(relid, get_attnum(relid, column->name));
	bool builtin = OidIsValid(definition);
	Form_pg_depend dependency;
	EtlScan scan;

	scan = etl_scan_begin(DependRelationId, DependDependerIndexId, NULL,
						  (EtlOidKey){Anum_pg_depend_classid, AttrDefaultRelationId},
						  (EtlOidKey){Anum_pg_depend_objid, definition});
	while ((dependency = etl_scan_next(&scan)) != NULL)
		builtin &= dependency->refclassid == RelationRelationId && dependency->refobjid == relid &&
				   dependency->refobjsubid > 0;
	return builtin;
}

/*
 * Returns whether a sink would get the same values for a generated column: it uses only
 * built-in functions, and columns that a sink keeps in the same type.
 */
bool
etl_sink_can_compute(Oid relid, const EtlField *column, bool enums_as_text)
{
	ListCell *cell;

	if (column->expression == NULL || strstr(column->expression->printed, "'tableoid'") != NULL)
		return false;
	foreach(cell, lappend(list_copy(column->expression->fields), unconstify(EtlField *, column)))
	{
		const EtlField *field = lfirst(cell);
		EtlColumnType type = etl_column_type(field, enums_as_text);
		const EtlField *element = type.is_array ? linitial(field->children) : field;

		/* A sink has no collations, and they decide what upper() or < gives. */
		if (type.converted || etl_column_type_is_enum(&type) ||
			(field != column && (field->collation != NULL || element->collation != NULL)))
			return false;
	}
	return expression_is_builtin(relid, column);
}

/*
 * Returns whether a column of the source has this type, or an array or domain of it.  The
 * source may be NULL.
 */
bool
etl_source_uses_type(const EtlSource *source, Oid type)
{
	ListCell *cell;

	if (source == NULL)
		return false;
	foreach(cell, source->shape->root.children)
	{
		if (etl_element_type_of(source->relation->relid, ((EtlField *) lfirst(cell))->name) == type)
			return true;
	}
	return false;
}
