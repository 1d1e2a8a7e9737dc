/* What each kind of dependent object reads, and what it is called. */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "lineage/dependents.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/syscache.h"

/* One dependent, with its catalog row. */
typedef struct Reader
{
	const EtlReadObject *target;
	const EtlDependent *dependent;
	EtlCatalogRow row;
	Snapshot snapshot;
} Reader;

static EtlUse *
create_use(const EtlReadObject *target, const char *kind, const char *consumer, Oid owner)
{
	EtlUse *use = palloc(sizeof(EtlUse));

	*use = (EtlUse){.dataset = target->dataset,
					.consumer = consumer,
					.kind = kind,
					.owner = GetUserNameFromId(owner, true),
					.reads_child = target->is_child,
					.follows_renames = true};
	return use;
}

/* What is temporary ends with its session, and is nobody's consumer. */
static const EtlRelation *
lasting_relation(Oid relid, Snapshot snapshot)
{
	const EtlRelation *relation = etl_relation_describe(relid, snapshot);

	return relation != NULL && relation->persistence != RELPERSISTENCE_TEMP ? relation : NULL;
}

/* For an object that is named after its table; NULL if that is temporary. */
static EtlUse *
create_use_on(const Reader *reader, const char *kind, const NameData *name, Oid relid)
{
	const EtlRelation *table = lasting_relation(relid, reader->snapshot);
	EtlUse *use;

	if (table == NULL)
		return NULL;
	use = create_use(reader->target, kind,
					 psprintf("%s on %s", etl_path_of_name(NameStr(*name)), table->subject),
					 table->owner);
	use->is_part = relid == reader->target->traced.relid;
	return use;
}

/*
 * Adds what the tree reads.  pg_depend misses whole rows and members, but knows
 * of columns that stand in no expression, such as a key's or an INSERT's.
 */
static void
add_fields(EtlUse *use, const Reader *reader, Node *tree, Oid relid, const char *output)
{
	const EtlTraced *traced = &reader->target->traced;
	const Bitmapset *numbers = reader->dependent->numbers;
	List *fields = etl_trace_fields(traced, tree, relid);
	ListCell *cell;

	for (int i = bms_next_member(numbers, -1); i >= 0; i = bms_next_member(numbers, i))
	{
		if (etl_column_path(traced->columns, i) != NULL)
			fields = etl_append_text(fields, etl_column_path(traced->columns, i));
	}
	if (reader->dependent->uses_row_type)
		fields = lappend(fields, ETL_EVERY);
	foreach(cell, etl_sorted_set(fields))
		etl_use_add_flow(use, lfirst(cell), output);
	etl_use_add_flow(use, ETL_NONE, output);
}

/* A column that only an unused WITH query names still ties the view to it. */
static void
add_unused_columns(EtlUse *use, const Reader *reader)
{
	const Bitmapset *numbers = reader->dependent->numbers;
	EtlMap *traced = etl_map_create(list_length(use->flows));
	ListCell *cell;

	foreach(cell, use->flows)
	{
		const char *field = ((EtlFlow *) lfirst(cell))->field;
		const char *dot = field[0] != '"' ? strchr(field, '.') : NULL;

		*etl_map_slot(traced, dot != NULL ? pnstrdup(field, dot - field) : field) = use;
	}
	for (int i = bms_next_member(numbers, -1); i >= 0; i = bms_next_member(numbers, i))
	{
		const char *path = etl_column_path(reader->target->traced.columns, i);

		if (path != NULL && etl_map_get(traced, path) == NULL)
			etl_use_add_flow(use, path, ETL_NONE);
	}
}

static bool
is_stranded(const Reader *reader)
{
	Oid successor = etl_relation_by_subject(reader->target->dataset);
	EtlCatalogRow now;

	if (reader->target->is_child || !OidIsValid(successor) ||
		successor == reader->target->traced.relid)
		return false;
	now = etl_lookup(RewriteRelationId, reader->dependent->oid, NULL);
	return now.form != NULL && ItemPointerEquals(&now.tuple->t_self, &reader->row.tuple->t_self);
}

static EtlUse *
view_use(const Reader *reader, Oid relid)
{
	const EtlRelation *view = lasting_relation(relid, reader->snapshot);
	EtlUse *use;

	/* A view's own rule depends on it. */
	if (view == NULL || relid == reader->target->traced.relid)
		return NULL;
	use = create_use(reader->target, view->kind == RELKIND_MATVIEW ? "materialized_view" : "view",
					 view->subject, view->owner);
	use->writes = view->subject;
	use->columns = etl_lookup_columns(relid, reader->snapshot);
	use->is_gone = !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) &&
				   !OidIsValid(etl_relation_by_subject(view->subject));
	use->is_stranded = OidIsValid(reader->target->traced.relid) && is_stranded(reader);
	etl_trace_view(
		&reader->target->traced,
		linitial_node(Query, (List *) etl_lookup_tree(&reader->row, Anum_pg_rewrite_ev_action)),
		use);
	if (reader->dependent->uses_row_type)
		etl_use_add_flow(use, ETL_EVERY, ETL_EVERY);
	add_unused_columns(use, reader);
	if (use->flows == NIL)
	{
		use->basis = ETL_OPAQUE;
		use->note = "Its query names it without selecting from it, as a regclass does.";
	}
	return use;
}

static EtlUse *
rule_use(const Reader *reader)
{
	Form_pg_rewrite rule = reader->row.form;
	EtlUse *use;

	if (rule->ev_type - '0' == CMD_SELECT)
		return view_use(reader, rule->ev_class);
	use = create_use_on(reader, "rule", &rule->rulename, rule->ev_class);
	if (use != NULL)
		add_fields(use, reader,
				   (Node *) list_make2(etl_lookup_tree(&reader->row, Anum_pg_rewrite_ev_qual),
									   etl_lookup_tree(&reader->row, Anum_pg_rewrite_ev_action)),
				   rule->ev_class, ETL_EVERY);
	return use;
}

static EtlUse *
function_use(const Reader *reader)
{
	Form_pg_proc function = reader->row.form;
	Node *body = etl_lookup_tree(&reader->row, Anum_pg_proc_prosqlbody);
	EtlUse *use;

	if (IsReservedName(etl_lookup_schema(function->pronamespace, reader->snapshot)))
		return NULL;
	use = create_use(reader->target, "function",
					 etl_lookup_signature(&reader->row, reader->snapshot), function->proowner);
	use->writes = psprintf("%c%u", ETL_FUNCTION_KEY, function->oid);
	use->is_gone = !SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function->oid)) &&
				   !SearchSysCacheExists3(PROCNAMEARGSNSP, NameGetDatum(&function->proname),
										  PointerGetDatum(&function->proargtypes),
										  ObjectIdGetDatum(function->pronamespace));
	if (body != NULL || function->prokind == PROKIND_AGGREGATE)
		add_fields(use, reader, body, InvalidOid, ETL_EVERY);
	else
	{
		use->basis = ETL_OPAQUE;
		use->follows_renames = false;
		use->note = reader->dependent->in_text
						? "Its body is opaque, and mentions that name."
						: "Its body is opaque, and its declaration refers to it.";
	}
	return use;
}

static EtlUse *
generated_column_use(const Reader *reader)
{
	Form_pg_attrdef definition = reader->row.form;
	const EtlRelation *table = lasting_relation(definition->adrelid, reader->snapshot);
	bool is_part = definition->adrelid == reader->target->traced.relid;
	bool is_generated = false;
	const char *column = NULL;
	Form_pg_attribute attribute;
	Reader inputs = *reader;
	EtlDependent dependent = *reader->dependent;
	EtlScan scan;
	EtlUse *use;

	/* Its dependency on its own column is no input, and a plain default has no other. */
	if (is_part)
		dependent.numbers = bms_del_member(bms_copy(dependent.numbers), definition->adnum);
	if (table == NULL || table->is_partition || (is_part && bms_is_empty(dependent.numbers)))
		return NULL;
	scan = etl_scan_begin(AttributeRelationId, AttributeRelidNumIndexId, reader->snapshot,
						  (EtlOidKey){Anum_pg_attribute_attrelid, table->relid}, (EtlOidKey){0});
	while ((attribute = etl_scan_next(&scan)) != NULL)
	{
		if (attribute->attnum != definition->adnum)
			continue;
		column = etl_path_of_name(NameStr(attribute->attname));
		is_generated = attribute->attgenerated != '\0';
	}
	if (column == NULL)
		return NULL;
	use = create_use(reader->target, is_generated ? "generated_column" : "default",
					 psprintf("%s.%s", table->subject, column), table->owner);
	use->writes = is_generated ? table->subject : NULL;
	use->is_part = is_part;
	inputs.dependent = &dependent;
	add_fields(use, &inputs, etl_lookup_tree(&reader->row, Anum_pg_attrdef_adbin), table->relid,
			   column);
	return use;
}

static EtlUse *
foreign_key_use(const Reader *reader)
{
	Form_pg_constraint key = reader->row.form;
	EtlUse *use = create_use_on(reader, "foreign_key", &key->conname, key->conrelid);
	List *columns = etl_lookup_columns(key->conrelid, reader->snapshot);
	const EtlTraced *traced = &reader->target->traced;
	ListCell *own;
	ListCell *referenced;

	if (use == NULL)
		return NULL;
	forboth(own, etl_lookup_numbers(&reader->row, Anum_pg_constraint_conkey), referenced,
			etl_lookup_numbers(&reader->row, Anum_pg_constraint_confkey))
	{
		const char *column = etl_column_path(columns, lfirst_int(own));

		if (key->confrelid == traced->relid)
			etl_use_add_flow(use, etl_column_path(traced->columns, lfirst_int(referenced)), column);
		if (key->conrelid == traced->relid)
			etl_use_add_flow(use, column, column);
	}
	return use;
}

static EtlUse *
constraint_use(const Reader *reader)
{
	Form_pg_constraint constraint = reader->row.form;
	EtlUse *use;

	/* Copies on partitions and heirs say nothing new.  'n' is NOT NULL, which only 18 lists. */
	if (!OidIsValid(constraint->conrelid) || OidIsValid(constraint->conparentid) ||
		(reader->target->is_child && constraint->coninhcount > 0) || constraint->contype == 'n' ||
		constraint->contype == CONSTRAINT_TRIGGER)
		return NULL;
	if (constraint->contype == CONSTRAINT_FOREIGN)
		return foreign_key_use(reader);
	use = create_use_on(reader, "constraint", &constraint->conname, constraint->conrelid);
	if (use != NULL)
		add_fields(use, reader, etl_lookup_tree(&reader->row, Anum_pg_constraint_conbin),
				   constraint->conrelid, ETL_EVERY);
	return use;
}

/* While it is enforced, a policy for reading is a filter on all who read its table. */
static EtlUse *
policy_use(const Reader *reader)
{
	Form_pg_policy policy = reader->row.form;
	Form_pg_class table = etl_lookup(RelationRelationId, policy->polrelid, reader->snapshot).form;
	EtlUse *use = create_use_on(reader, "policy", &policy->polname, policy->polrelid);

	if (use == NULL)
		return NULL;
	if (table->relrowsecurity && (policy->polcmd == '*' || policy->polcmd == ACL_SELECT_CHR))
		use->writes = etl_relation_describe(policy->polrelid, reader->snapshot)->subject;
	add_fields(use, reader,
			   (Node *) list_make2(etl_lookup_tree(&reader->row, Anum_pg_policy_polqual),
								   etl_lookup_tree(&reader->row, Anum_pg_policy_polwithcheck)),
			   policy->polrelid, ETL_EVERY);
	return use;
}

static EtlUse *
trigger_use(const Reader *reader)
{
	Form_pg_trigger trigger = reader->row.form;
	EtlCatalogRow function;
	EtlUse *use;

	if (trigger->tgisinternal || OidIsValid(trigger->tgparentid) ||
		(use = create_use_on(reader, "trigger", &trigger->tgname, trigger->tgrelid)) == NULL)
		return NULL;
	add_fields(use, reader, etl_lookup_tree(&reader->row, Anum_pg_trigger_tgqual), trigger->tgrelid,
			   ETL_EVERY);

	/* Without a row or a transition table it can only select, as any function can. */
	if (use->is_part && (TRIGGER_FOR_ROW(trigger->tgtype) ||
						 etl_lookup_datum(&reader->row, Anum_pg_trigger_tgoldtable) != (Datum) 0 ||
						 etl_lookup_datum(&reader->row, Anum_pg_trigger_tgnewtable) != (Datum) 0))
	{
		function = etl_lookup(ProcedureRelationId, trigger->tgfoid, reader->snapshot);
		use->basis = ETL_OPAQUE;
		use->note = psprintf("It passes rows to %s, whose body is opaque.",
							 etl_lookup_signature(&function, reader->snapshot));
	}
	return use;
}

/* A subscriber matches tables and columns by name. */
static EtlUse *
create_publication_use(const EtlReadObject *target, Oid oid)
{
	Form_pg_publication publication =
		etl_lookup(PublicationRelationId, oid, target->traced.snapshot).form;
	EtlUse *use = create_use(target, "publication", etl_path_of_name(NameStr(publication->pubname)),
							 publication->pubowner);

	use->follows_renames = false;
	return use;
}

EtlUse *
etl_publication_use(const EtlReadObject *target, Oid publication)
{
	EtlUse *use = create_publication_use(target, publication);

	etl_use_add_flow(use, ETL_EVERY, ETL_EVERY);
	return use;
}

static EtlUse *
published_table_use(const Reader *reader)
{
	Form_pg_publication_rel member = reader->row.form;
	EtlUse *use;

	if (etl_lookup_datum(&reader->row, Anum_pg_publication_rel_prattrs) == (Datum) 0)
		return etl_publication_use(reader->target, member->prpubid);
	use = create_publication_use(reader->target, member->prpubid);
	add_fields(use, reader, NULL, member->prrelid, ETL_EVERY);
	return use;
}

static EtlUse *
create_table_use(const EtlReadObject *target, Oid relid, bool is_parent)
{
	const EtlRelation *table = lasting_relation(relid, target->traced.snapshot);
	EtlUse *use;

	if (table == NULL || (table->is_partition && !is_parent) ||
		!etl_relation_kind_has_shape(table->kind) || table->kind == RELKIND_VIEW ||
		table->kind == RELKIND_MATVIEW)
		return NULL;
	use = create_use(target, "table", table->subject, table->owner);
	use->writes = table->subject;
	use->is_parent = is_parent;
	use->note = !is_parent								   ? "It has a column of that row type."
				: table->kind == RELKIND_PARTITIONED_TABLE ? "Its rows are those of its partitions."
														   : "Its rows include those of its heirs.";
	return use;
}

static EtlUse *
row_type_use(const Reader *reader)
{
	const char *column = etl_column_path(
		etl_lookup_columns(reader->dependent->oid, reader->snapshot), reader->dependent->column);
	EtlUse *use =
		column == NULL ? NULL : create_table_use(reader->target, reader->dependent->oid, false);

	if (use != NULL)
		etl_use_add_flow(use, ETL_EVERY, column);
	return use;
}

EtlUse *
etl_parent_use(const EtlReadObject *target, Oid parent)
{
	EtlUse *use = create_table_use(target, parent, true);
	ListCell *cell;

	if (use == NULL)
		return NULL;
	foreach(cell, etl_lookup_columns(parent, target->traced.snapshot))
	{
		if (lfirst(cell) != NULL)
			etl_use_add_flow(use, lfirst(cell), lfirst(cell));
	}
	etl_use_add_flow(use, ETL_NONE, ETL_EVERY);
	return use;
}

EtlUse *
etl_dependent_use(const EtlReadObject *target, const EtlDependent *dependent)
{
	static const struct
	{
		Oid catalog;
		EtlUse *(*describe)(const Reader *reader);
	} kinds[] = {
		{RewriteRelationId, rule_use},
		{ProcedureRelationId, function_use},
		{AttrDefaultRelationId, generated_column_use},
		{ConstraintRelationId, constraint_use},
		{PolicyRelationId, policy_use},
		{TriggerRelationId, trigger_use},
		{PublicationRelRelationId, published_table_use},
		{RelationRelationId, row_type_use},
	};
	Reader reader = {target, dependent, .snapshot = target->traced.snapshot};
	EtlUse *use;

	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		if (kinds[i].catalog != dependent->catalog)
			continue;
		reader.row = etl_lookup(dependent->catalog, dependent->oid, reader.snapshot);
		if (reader.row.form == NULL || (use = kinds[i].describe(&reader)) == NULL)
			return NULL;
		use->written = etl_write_order(HeapTupleHeaderGetRawXmin(reader.row.tuple->t_data));
		return use;
	}
	return NULL;
}
