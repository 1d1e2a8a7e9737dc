/*
 * Which relation, and which of its columns, a shape came from.
 *
 * OIDs and attribute numbers mean something only in one database, so a scope
 * pairs the relation's OID with a mark of the database.  A restore, or a
 * rebuild in the same shape, leaves recorded ids that no longer apply.  They
 * are then found again by name, in the catalogs as they were before the
 * transaction, and a rename within it is still seen as one.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "inspect/inspection.h"
#include "miscadmin.h"
#include "model/map.h"

/* While the catalogs are those of a source, this is its identity. */
const uint32 *etl_source_identity;

/*
 * Returns a hash of the cluster's system identifier and this database's OID.  It differs
 * in a restored dump and in a copy made by CREATE DATABASE, but not on a standby or other
 * physical copy.
 */
uint32
etl_database_identity(void)
{
	uint64 key[] = {GetSystemIdentifier(), MyDatabaseId};

	if (etl_source_identity != NULL)
		return *etl_source_identity;
	return hash_bytes((const unsigned char *) key, sizeof(key));
}

/* Returns the source scope of a relation's shapes: the database's identity and the OID. */
uint64
etl_scope_of_relation(Oid relid)
{
	return (uint64) etl_database_identity() << 32 | relid;
}

/* Returns the relation of a source scope, or InvalidOid if the scope is another database's. */
Oid
etl_relation_of_scope(uint64 scope)
{
	return scope >> 32 == etl_database_identity() ? (Oid) scope : InvalidOid;
}

/* Descends through arrays and ranges, and returns the field that describes their elements. */
static EtlField *
innermost_element(EtlField *field)
{
	while (etl_type_nesting(&field->type) == ETL_HAS_ELEMENT && field->children != NIL)
		field = linitial(field->children);
	return field;
}

/*
 * Gives each member of "parent", to any depth, the ids of the attribute of "relid" that
 * has its name under the snapshot "before".
 */
static void
rebind_members(EtlField *parent, Oid relid, Snapshot before)
{
	EtlMap *members;
	Form_pg_attribute attribute;
	ListCell *cell;
	EtlScan scan;

	check_stack_depth();
	parent = innermost_element(parent);
	if (parent->type.kind != ETL_TYPE_STRUCT || !OidIsValid(relid))
		return;

	members = etl_map_create(list_length(parent->children));
	foreach(cell, parent->children)
		*etl_map_slot(members, ((EtlField *) lfirst(cell))->name) = lfirst(cell);
	scan = etl_scan_attributes(relid, before);
	while ((attribute = etl_scan_next(&scan)) != NULL)
	{
		EtlField *field = etl_map_get(members, NameStr(attribute->attname));

		if (field == NULL)
			continue;
		field->source_container = field->depth > 1 ? relid : 0;
		field->source_id = attribute->attnum;
		innermost_element(field)->collation_id = etl_collation_id(attribute->attcollation);
		if (field->children != NIL)
			rebind_members(field, etl_members_relation(attribute->atttypid), before);
	}
}

/*
 * Replaces the ids in "recorded", a shape from before a restore or a rebuild of the
 * relation, with those that its fields had when this transaction began.  "live" is the
 * relation's shape now.  The definition ids of expressions are cleared;
 * etl_rebind_expressions() sets them.
 */
void
etl_rebind_fields(EtlShape *recorded, const EtlShape *live, Snapshot before)
{
	ListCell *cell;

	foreach(cell, recorded->fields)
	{
		EtlField *field = lfirst(cell);

		field->source_container = field->source_id = field->collation_id = 0;
		if (field->expression != NULL)
			field->expression->definition_id = 0;
	}
	foreach(cell, recorded->constraints)
		((EtlConstraint *) lfirst(cell))->body.definition_id = 0;
	if (recorded->query != NULL)
		recorded->query->definition_id = 0;

	recorded->source_scope = live->source_scope;
	rebind_members(&recorded->root, etl_relation_of_scope(live->source_scope), before);
}

/* Gives "recorded" the id of "live", if both exist and this transaction did not write "live". */
static void
copy_definition_id(EtlExpression *recorded, const EtlExpression *live)
{
	if (recorded != NULL && live != NULL && live->predates_transaction)
		recorded->definition_id = live->definition_id;
}

/*
 * Returns a key that matches a constraint between two shapes: its kind, its name and, for
 * a domain's check, its field.
 */
const char *
etl_constraint_key(const EtlConstraint *constraint)
{
	const List *fields = constraint->of_type ? constraint->body.fields : NIL;

	return psprintf("%d %s %s", constraint->kind,
					fields != NIL ? etl_field_path(linitial(fields)) : "",
					constraint->name ? constraint->name : "");
}

/*
 * Gives the defaults, constraints and query of "recorded" the definition ids of their
 * counterparts in "live" that are older than this transaction.  A difference in their text
 * is then known to come from a rename.  Call it after etl_rebind_fields(), because
 * defaults are matched by attribute number.
 */
void
etl_rebind_expressions(EtlShape *recorded, const EtlShape *live)
{
	EtlMap *definitions = etl_map_create(list_length(live->constraints));
	ListCell *cell;

	foreach(cell, live->root.children)
		*etl_map_slot(definitions, psprintf("%u", ((EtlField *) lfirst(cell))->source_id)) =
			((EtlField *) lfirst(cell))->expression;
	foreach(cell, live->constraints)
		*etl_map_slot(definitions, etl_constraint_key(lfirst(cell))) =
			&((EtlConstraint *) lfirst(cell))->body;

	foreach(cell, recorded->root.children)
	{
		EtlField *field = lfirst(cell);

		copy_definition_id(field->expression,
						   etl_map_get(definitions, psprintf("%u", field->source_id)));
	}
	foreach(cell, recorded->constraints)
		copy_definition_id(&((EtlConstraint *) lfirst(cell))->body,
						   etl_map_get(definitions, etl_constraint_key(lfirst(cell))));
	copy_definition_id(recorded->query, live->query);
}
