/*
 * Turns an object that depends on a relation or function into a use of it.
 *
 * There is a function KIND_use() for each kind of object.  It names the consumer and works
 * out which fields it reads, or returns NULL if the object does not count as a consumer.
 * Temporary objects never count, since they end with their session.
 */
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

/* A target and one of its dependents, with the dependent's catalog row. */
typedef struct Dependency
{
	const EtlReadObject *target;
	const EtlDependent *dependent;
	EtlCatalogRow row;
	Snapshot snapshot;
} Dependency;

/* Returns a use of the target that has no flows yet, and follows renames. */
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

/* Describes a relation, or returns NULL if it is temporary or does not exist. */
static const EtlRelation *
non_temporary_relation(Oid relid, Snapshot snapshot)
{
	const EtlRelation *relation = etl_relation_describe(relid, snapshot);

	return relation != NULL && relation->persistence != RELPERSISTENCE_TEMP ? relation : NULL;
}

/*
 * Returns a use by an object of table "relid", with the consumer named "NAME on TABLE".
 * Returns NULL if the table is temporary.
 */
static EtlUse *
create_use_on(const Dependency *dependency, const char *kind, const NameData *name, Oid relid)
{
	const EtlRelation *table = non_temporary_relation(relid, dependency->snapshot);
	EtlUse *use;

	if (table == NULL)
		return NULL;
	use = create_use(dependency->target, kind,
					 psprintf("%s on %s", etl_path_of_name(NameStr(*name)), table->subject),
					 table->owner);
	use->is_part = relid == dependency->target->traced.relid;
	return use;
}

/*
 * Adds a flow into "output" from each field that the tree reads, and from the target's set
 * of rows.  It also adds the columns that pg_depend names: that misses whole rows and
 * members, but knows of columns that stand in no expression, such as a key's or an
 * INSERT's.
 */
static void
add_fields(EtlUse *use, const Dependency *dependency, Node *tree, Oid relid, const char *output)
{
	const EtlTraced *traced = &dependency->target->traced;
	const Bitmapset *numbers = dependency->dependent->numbers;
	List *fields = etl_trace_fields(traced, tree, relid);
	ListCell *cell;

	for (int i = bms_next_member(numbers, -1); i >= 0; i = bms_next_member(numbers, i))
	{
		if (etl_column_path(traced->columns, i) != NULL)
			fields = etl_append_text(fields, etl_column_path(traced->columns, i));
	}
	if (dependency->dependent->uses_row_type)
		fields = lappend(fields, ETL_EVERY);
	foreach(cell, etl_sorted_set(fields))
		etl_use_add_flow(use, lfirst(cell), output);
	etl_use_add_flow(use, ETL_NONE, output);
}

/*
 * Adds a flow into no output for each column that pg_depend names and the view's flows
 * lack.  A column that only an unused WITH query names still ties the view to it.
 */
static void
add_unused_columns(EtlUse *use, const Dependency *dependency)
{
	const Bitmapset *numbers = dependency->dependent->numbers;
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
		const char *path = etl_column_path(dependency->target->traced.columns, i);

		if (path != NULL && etl_map_get(traced, path) == NULL)
			etl_use_add_flow(use, path, ETL_NONE);
	}
}

/*
 * Returns true if another relation now has the target's name, while the view's rule is
 * unchanged and so still reads the old one.
 */
static bool
is_stranded(const Dependency *dependency)
{
	Oid successor = etl_relation_by_subject(dependency->target->dataset);
	EtlCatalogRow now;

	if (dependency->target->is_child || !OidIsValid(successor) ||
		successor == dependency->target->traced.relid)
		return false;
	now = etl_lookup(RewriteRelationId, dependency->dependent->oid, NULL);
	return now.form != NULL &&
		   ItemPointerEquals(&now.tuple->t_self, &dependency->row.tuple->t_self);
}

/* Returns the use by a view or materialized view, with the flows into each of its columns. */
static EtlUse *
view_use(const Dependency *dependency, Oid relid)
{
	const EtlRelation *view = non_temporary_relation(relid, dependency->snapshot);
	EtlUse *use;

	/* A view's own rule depends on it. */
	if (view == NULL || relid == dependency->target->traced.relid)
		return NULL;
	use =
		create_use(dependency->target, view->kind == RELKIND_MATVIEW ? "materialized_view" : "view",
				   view->subject, view->owner);
	use->writes = view->subject;
	use->columns = etl_lookup_columns(relid, dependency->snapshot);
	use->is_gone = !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) &&
				   !OidIsValid(etl_relation_by_subject(view->subject));
	use->is_stranded = OidIsValid(dependency->target->traced.relid) && is_stranded(dependency);
	etl_trace_view(
		&dependency->target->traced,
		linitial_node(Query, (List *) etl_lookup_tree(&dependency->row, Anum_pg_rewrite_ev_action)),
		use);
	if (dependency->dependent->uses_row_type || dependency->target->untraced != NULL)
		etl_use_add_flow(use, ETL_EVERY, ETL_EVERY);
	add_unused_columns(use, dependency);
	if (use->flows == NIL)
	{
		use->basis = ETL_OPAQUE;
		use->note = "Its query names it without selecting from it, as a regclass does.";
	}
	return use;
}

/* Returns the use by a rewrite rule.  A rule ON SELECT counts as its view. */
static EtlUse *
rule_use(const Dependency *dependency)
{
	Form_pg_rewrite rule = dependency->row.form;
	EtlUse *use;

	if (rule->ev_type - '0' == CMD_SELECT)
		return view_use(dependency, rule->ev_class);
	use = create_use_on(dependency, "rule", &rule->rulename, rule->ev_class);
	if (use != NULL)
		add_fields(
			use, dependency,
			(Node *) list_make2(etl_lookup_tree(&dependency->row, Anum_pg_rewrite_ev_qual),
								etl_lookup_tree(&dependency->row, Anum_pg_rewrite_ev_action)),
			rule->ev_class, ETL_EVERY);
	return use;
}

/*
 * Returns the use by a function outside the system schemas.  Its fields are known for an
 * aggregate and for a body that is stored as a tree; a body of text is opaque.
 */
static EtlUse *
function_use(const Dependency *dependency)
{
	Form_pg_proc function = dependency->row.form;
	Node *body = etl_lookup_tree(&dependency->row, Anum_pg_proc_prosqlbody);
	EtlUse *use;

	if (IsReservedName(etl_lookup_schema(function->pronamespace, dependency->snapshot)))
		return NULL;
	use = create_use(dependency->target, "function",
					 etl_lookup_signature(&dependency->row, dependency->snapshot),
					 function->proowner);
	use->writes = psprintf("%c%u", ETL_FUNCTION_KEY, function->oid);
	use->is_gone = !SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function->oid)) &&
				   !SearchSysCacheExists3(PROCNAMEARGSNSP, NameGetDatum(&function->proname),
										  PointerGetDatum(&function->proargtypes),
										  ObjectIdGetDatum(function->pronamespace));
	if (body != NULL || function->prokind == PROKIND_AGGREGATE)
		add_fields(use, dependency, body, InvalidOid, ETL_EVERY);
	else
	{
		use->basis = ETL_OPAQUE;
		use->follows_renames = false;
		use->note = dependency->dependent->in_text
						? "Its body is opaque, and mentions that name."
						: "Its body is opaque, and its declaration refers to it.";
	}
	return use;
}

/* Returns the use by a generated column or a default.  Those of partitions do not count. */
static EtlUse *
generated_column_use(const Dependency *dependency)
{
	Form_pg_attrdef definition = dependency->row.form;
	const EtlRelation *table = non_temporary_relation(definition->adrelid, dependency->snapshot);
	bool is_part = definition->adrelid == dependency->target->traced.relid;
	bool is_generated = false;
	const char *column = NULL;
	Form_pg_attribute attribute;
	Dependency inputs = *dependency;
	EtlDependent dependent = *dependency->dependent;
	EtlScan scan;
	EtlUse *use;

	/* Its dependency on its own column is no input, and a plain default has no other. */
	if (is_part)
		dependent.numbers = bms_del_member(bms_copy(dependent.numbers), definition->adnum);
	if (table == NULL || table->is_partition || (is_part && bms_is_empty(dependent.numbers)))
		return NULL;
	scan = etl_scan_begin(AttributeRelationId, AttributeRelidNumIndexId, dependency->snapshot,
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
	use = create_use(dependency->target, is_generated ? "generated_column" : "default",
					 psprintf("%s.%s", table->subject, column), table->owner);
	use->writes = is_generated ? table->subject : NULL;
	use->is_part = is_part;
	inputs.dependent = &dependent;
	add_fields(use, &inputs, etl_lookup_tree(&dependency->row, Anum_pg_attrdef_adbin), table->relid,
			   column);
	return use;
}

/*
 * Returns the use by a foreign key, whose table or referenced table is the target.  Each
 * column on the target's side flows into the referencing column.
 */
static EtlUse *
foreign_key_use(const Dependency *dependency)
{
	Form_pg_constraint key = dependency->row.form;
	EtlUse *use = create_use_on(dependency, "foreign_key", &key->conname, key->conrelid);
	List *columns = etl_lookup_columns(key->conrelid, dependency->snapshot);
	const EtlTraced *traced = &dependency->target->traced;
	ListCell *own;
	ListCell *referenced;

	if (use == NULL)
		return NULL;
	forboth(own, etl_lookup_numbers(&dependency->row, Anum_pg_constraint_conkey), referenced,
			etl_lookup_numbers(&dependency->row, Anum_pg_constraint_confkey))
	{
		const char *column = etl_column_path(columns, lfirst_int(own));

		if (key->confrelid == traced->relid)
			etl_use_add_flow(use, etl_column_path(traced->columns, lfirst_int(referenced)), column);
		if (key->conrelid == traced->relid)
			etl_use_add_flow(use, column, column);
	}
	return use;
}

/* Returns the use by a table's constraint. */
static EtlUse *
constraint_use(const Dependency *dependency)
{
	Form_pg_constraint constraint = dependency->row.form;
	EtlUse *use;

	/* Skip the copies on child tables, and NOT NULL ('n'), which only version 18 lists. */
	if (!OidIsValid(constraint->conrelid) || OidIsValid(constraint->conparentid) ||
		(dependency->target->is_child && constraint->coninhcount > 0) ||
		constraint->contype == 'n' || constraint->contype == CONSTRAINT_TRIGGER)
		return NULL;
	if (constraint->contype == CONSTRAINT_FOREIGN)
		return foreign_key_use(dependency);
	use = create_use_on(dependency, "constraint", &constraint->conname, constraint->conrelid);
	if (use != NULL)
		add_fields(use, dependency, etl_lookup_tree(&dependency->row, Anum_pg_constraint_conbin),
				   constraint->conrelid, ETL_EVERY);
	return use;
}

/*
 * Returns the use by a row-level security policy.  While it is enforced, a policy for
 * reading filters the rows of all who read its table, so it counts as writing that table.
 */
static EtlUse *
policy_use(const Dependency *dependency)
{
	Form_pg_policy policy = dependency->row.form;
	Form_pg_class table =
		etl_lookup(RelationRelationId, policy->polrelid, dependency->snapshot).form;
	EtlUse *use = create_use_on(dependency, "policy", &policy->polname, policy->polrelid);

	if (use == NULL)
		return NULL;
	if (table->relrowsecurity && (policy->polcmd == '*' || policy->polcmd == ACL_SELECT_CHR))
		use->writes = etl_relation_describe(policy->polrelid, dependency->snapshot)->subject;
	add_fields(use, dependency,
			   (Node *) list_make2(etl_lookup_tree(&dependency->row, Anum_pg_policy_polqual),
								   etl_lookup_tree(&dependency->row, Anum_pg_policy_polwithcheck)),
			   policy->polrelid, ETL_EVERY);
	return use;
}

/* Returns the use by a trigger.  Internal ones and the copies on partitions do not count. */
static EtlUse *
trigger_use(const Dependency *dependency)
{
	Form_pg_trigger trigger = dependency->row.form;
	EtlCatalogRow function;
	EtlUse *use;

	if (trigger->tgisinternal || OidIsValid(trigger->tgparentid) ||
		(use = create_use_on(dependency, "trigger", &trigger->tgname, trigger->tgrelid)) == NULL)
		return NULL;
	add_fields(use, dependency, etl_lookup_tree(&dependency->row, Anum_pg_trigger_tgqual),
			   trigger->tgrelid, ETL_EVERY);

	/* A trigger that gets rows, singly or as a transition table, may read any column. */
	if (use->is_part &&
		(TRIGGER_FOR_ROW(trigger->tgtype) ||
		 etl_lookup_datum(&dependency->row, Anum_pg_trigger_tgoldtable) != (Datum) 0 ||
		 etl_lookup_datum(&dependency->row, Anum_pg_trigger_tgnewtable) != (Datum) 0))
	{
		function = etl_lookup(ProcedureRelationId, trigger->tgfoid, dependency->snapshot);
		use->basis = ETL_OPAQUE;
		use->note = psprintf("It passes rows to %s, whose body is opaque.",
							 etl_lookup_signature(&function, dependency->snapshot));
	}
	return use;
}

/*
 * Returns a use by a publication, with no flows yet.  It does not follow renames, because
 * a subscriber matches tables and columns by name.
 */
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

/* Returns the use by a publication that takes every column of the target. */
EtlUse *
etl_publication_use(const EtlReadObject *target, Oid publication)
{
	EtlUse *use = create_publication_use(target, publication);

	etl_use_add_flow(use, ETL_EVERY, ETL_EVERY);
	return use;
}

/* Returns the use by a publication that lists the target, with or without a column list. */
static EtlUse *
published_table_use(const Dependency *dependency)
{
	Form_pg_publication_rel member = dependency->row.form;
	EtlUse *use;

	if (etl_lookup_datum(&dependency->row, Anum_pg_publication_rel_prattrs) == (Datum) 0)
		return etl_publication_use(dependency->target, member->prpubid);
	use = create_publication_use(dependency->target, member->prpubid);
	add_fields(use, dependency, NULL, member->prrelid, ETL_EVERY);
	return use;
}

/*
 * Returns a use, with no flows yet, by a table that is the target's parent or has a column
 * of its row type.  Returns NULL for a view or a temporary table, and for a partition that
 * is not the parent.
 */
static EtlUse *
create_table_use(const EtlReadObject *target, Oid relid, bool is_parent)
{
	const EtlRelation *table = non_temporary_relation(relid, target->traced.snapshot);
	EtlUse *use;

	if (table == NULL || (table->is_partition && !is_parent) ||
		!etl_relation_kind_has_shape(table->kind) || table->kind == RELKIND_VIEW ||
		table->kind == RELKIND_MATVIEW)
		return NULL;
	use = create_use(target, "table", table->subject, table->owner);
	use->writes = table->subject;
	use->is_parent = is_parent;
	if (!is_parent)
		use->note = target->untraced != NULL ? "It has a column of that type."
											 : "It has a column of that row type.";
	else
		use->note = table->kind == RELKIND_PARTITIONED_TABLE
						? "Its rows are those of its partitions."
						: "Its rows include those of its heirs.";
	return use;
}

/* Returns the use by a table that has a column of the target's row type. */
static EtlUse *
row_type_use(const Dependency *dependency)
{
	const char *column =
		etl_column_path(etl_lookup_columns(dependency->dependent->oid, dependency->snapshot),
						dependency->dependent->column);
	EtlUse *use = column == NULL
					  ? NULL
					  : create_table_use(dependency->target, dependency->dependent->oid, false);

	if (use != NULL)
		etl_use_add_flow(use, ETL_EVERY, column);
	return use;
}

/*
 * Returns the use by a table that the target inherits from or is a partition of, whose
 * readers also get the target's rows.  Returns NULL if that table is temporary.
 */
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

/* Returns a dependent's use of the target, or NULL if the object does not count as a consumer. */
EtlUse *
etl_dependent_use(const EtlReadObject *target, const EtlDependent *dependent)
{
	static const struct
	{
		Oid catalog;
		EtlUse *(*describe)(const Dependency *dependency);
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
	Dependency dependency = {target, dependent, .snapshot = target->traced.snapshot};
	EtlUse *use;

	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		if (kinds[i].catalog != dependent->catalog)
			continue;
		dependency.row = etl_lookup(dependent->catalog, dependent->oid, dependency.snapshot);
		if (dependency.row.form == NULL || (use = kinds[i].describe(&dependency)) == NULL)
			return NULL;
		use->written = etl_write_order(HeapTupleHeaderGetRawXmin(dependency.row.tuple->t_data));
		return use;
	}
	return NULL;
}
