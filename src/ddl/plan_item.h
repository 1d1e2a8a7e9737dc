/*
 * What the files of PostgreSQL's planner share.  It is private to this folder.
 *
 * Each side is taken apart into items, which are about what the server's catalogs call objects: a
 * table, a column, a default, a trigger.  Items are paired, and each learns what it needs.  An old
 * item without a counterpart is dropped, and a new one is created.  A pair is altered in place or,
 * failing that, made again.
 *
 * A plan has four stages:
 * 1. What is in the way is dropped, with all that depends on it.
 * 2. Things take their new names.  What has to go but cannot yet is renamed out of the way.
 * 3. Things are created and altered.
 * 4. The rest is dropped.  All that holds data goes here, so a plan also runs without these steps.
 *
 * Texts of the new side are therefore used only when all names in them are right.  An old item
 * always has the name that it has at that point of the plan.
 */
#ifndef ETL_DDL_PLAN_ITEM_H
#define ETL_DDL_PLAN_ITEM_H

#include "ddl/planner.h"
#include "ddl/sql_text.h"
#include "model/map.h"
#include "model/object_properties.h"
#include "model/partition.h"
#include "model/relation_properties.h"

typedef struct EtlItem EtlItem;
typedef struct EtlPlanner EtlPlanner;

/* A subject or a partition, as one side has it. */
typedef struct EtlSource
{
	EtlDdlTable table; /* its schema is the one that names in the shape are relative to */
	EtlName name;
	EtlSubjectKind kind;
	bool states_partitions;
	bool lacks_properties; /* they are left out, as its counterpart states none */

	/* Of a partition.  A whole one lists all that it inherits, as it is attached or detached. */
	struct EtlSource *partitioned;
	const char *bound;
	bool is_whole;
	List *partitions;
	List *copies; /* those of a whole one's constraints that are its parent's indexes */

	struct EtlSource *other;
	EtlTableChange *change;		 /* shared with the counterpart */
	EtlTableChange *translation; /* to a schema from outside, which the table is made like */
	bool is_context;			 /* it is not to change */
	EtlItem *item;
} EtlSource;

/* In the order in which they are made, where their needs leave a choice. */
typedef enum EtlItemKind
{
	ETL_ITEM_SCHEMA,
	ETL_ITEM_EXTENSION,
	ETL_ITEM_OTHER,
	ETL_ITEM_TYPE,
	ETL_ITEM_DOMAIN_PART,
	ETL_ITEM_SEQUENCE,
	ETL_ITEM_FUNCTION,
	ETL_ITEM_TABLE,
	ETL_ITEM_COLUMN,
	ETL_ITEM_GENERATION,
	ETL_ITEM_DEFAULT,
	ETL_ITEM_IDENTITY,
	ETL_ITEM_OWNERSHIP, /* of a sequence by a column */
	ETL_ITEM_PARTITION,
	ETL_ITEM_VIEW,
	ETL_ITEM_ROWS, /* of a table that is made again */
	ETL_ITEM_INDEX,
	ETL_ITEM_CHECK,
	ETL_ITEM_PARENT, /* also the type of a typed table, and what a partition is attached to */
	ETL_ITEM_INHERITED_INDEX,
	ETL_ITEM_FOREIGN_KEY,
	ETL_ITEM_REPLICA_IDENTITY,
	ETL_ITEM_TRIGGER,
	ETL_ITEM_RULE,
	ETL_ITEM_POLICY,
	ETL_ITEM_ROW_SECURITY,
	ETL_ITEM_STATISTICS,
	ETL_ITEM_PUBLICATION,
	ETL_ITEM_PUBLISHED,
	ETL_ITEM_REFRESH,
	ETL_ITEM_DEFAULT_PRIVILEGES,
	ETL_ITEM_CATALOG_PRIVILEGES,
	ETL_ITEM_EVENT_TRIGGER
} EtlItemKind;

#define ETL_ITEM_KINDS (ETL_ITEM_EVENT_TRIGGER + 1)

/* What becomes of a pair's definition.  Its name, settings and privileges can always change. */
typedef enum EtlFate
{
	ETL_KEPT,
	ETL_REPLACED, /* in place */
	ETL_MADE_AGAIN
} EtlFate;

/* Which other items a name must differ from. */
typedef enum EtlNameSpace
{
	ETL_NAMELESS,
	ETL_AMONG_RELATIONS, /* and types, in its schema */
	ETL_AMONG_ITS_KIND,	 /* in its schema, or in the database if it has none */
	ETL_IN_PARENT
} EtlNameSpace;

typedef enum EtlSettingForm
{
	ETL_ONE_VALUE,
	ETL_OPTION_LIST, /* "set" gets the options that are new, and "reset" the names that are gone */
	ETL_FOREIGN_OPTIONS, /* "set" gets a list of ADD, SET and DROP */
	ETL_NAME_LIST		 /* one statement for each name that comes or goes */
} EtlSettingForm;

/* An attribute that a statement of its own can change.  The statements are templates. */
typedef struct EtlSetting
{
	const EtlPropertyKind *kind;
	const char *key;
	const char *set;
	const char *reset; /* NULL if there is nothing to do */
	EtlSettingForm form;
	bool is_in_definition; /* the statement that creates or replaces the item sets it too */
} EtlSetting;

#define ETL_SETTINGS(...) ((const EtlSetting[]){__VA_ARGS__, {NULL}})

/* How one sort of item is compared and written.  For templates, see etl_expand(). */
typedef struct EtlItemClass
{
	EtlItemKind kind;
	const char *noun;
	const char *identity; /* what follows the noun; the qualified name by default */
	EtlNameSpace space;

	const char *create;
	const char *replace; /* NULL if another definition means that it is made again */
	const char *drop;	 /* DROP and its identity by default; "" if there is nothing to do */
	const char *rename;	 /* ALTER ... RENAME TO by default */
	const EtlSetting *settings;

	bool is_relative;	  /* its definition has names that are relative to the table's schema */
	bool blocks_retyping; /* the server will not change the type of a column that it uses */

	/* By default, the attributes of its property that are no settings are compared. */
	EtlFate (*compare)(EtlPlanner *planner, EtlItem *old, EtlItem *wanted);

	/* These stand in for the templates.  "old" is NULL if the item is created. */
	void (*write)(EtlPlanner *planner, EtlItem *old, EtlItem *wanted);
	void (*write_drop)(EtlPlanner *planner, EtlItem *old);

	/* Makes a placeholder that has none of the ETL_NEED_OF_BODY, to break a circle. */
	void (*write_stub)(EtlPlanner *planner, EtlItem *wanted);
} EtlItemClass;

typedef enum EtlNeedFlag
{
	ETL_NEED_OF_BODY = 1 << 0,
	ETL_NEED_IS_GUESS = 1 << 1, /* the name is ambiguous, so it gives way in a circle */
	ETL_NEED_OF_ORDER = 1 << 2	/* the server knows no such dependency */
} EtlNeedFlag;

/* One end of a dependency. */
typedef struct EtlNeed
{
	EtlItem *item;
	int flags;
} EtlNeed;

typedef struct EtlSide
{
	bool is_new;
	struct EtlSide *counterpart;
	bool is_of_this_release; /* release 0.1.0 recorded nothing but relations */
	bool states_objects;	 /* it has the types and sequences that its columns use */
	List *sources;
	List *items;	   /* a parent comes before its parts */
	EtlMap *subjects;  /* items by subject, partitions included */
	EtlMap *mentioned; /* lists of items, by the qualified name that SQL has for them */
} EtlSide;

struct EtlItem
{
	const EtlItemClass *item_class;
	const char *noun;
	const char *identity;
	EtlSide *side;
	EtlSource *source; /* NULL for a schema that is known only by what is in it */
	EtlItem *parent;   /* it is dropped with this one */
	List *parts;
	EtlMap *columns; /* of a relation, by name; made on demand */

	EtlItem *schema; /* NULL if it is in none, or in its parent's */
	const char *name;
	const EtlField *field;
	const EtlConstraint *constraint;
	const EtlProperty *property; /* the one that defines it */
	List *properties;			 /* all that describe it */
	const char *comment;

	/* What it links its parent to, and that one's name in case this side does not have it. */
	EtlItem *target;
	const char *target_sql;

	/* Of a column: the one that it is inherited from, and the ETL_ITEM_PARENT by which. */
	EtlItem *origin;
	EtlItem *link;
	EtlItem *collation;
	bool is_multirange; /* of a column whose target is the range type */
	bool is_copy;		/* of an index of a whole partition: its parent's, under a guessed name */
	bool has_heirs;		/* of a table that others inherit from */

	const char *owner;	 /* NULL if that is unstated */
	const char *revoked; /* what the owner has given up */
	List *grants;		 /* properties */
	bool states_grants;

	List *needs;
	List *dependents;

	EtlItem *other;
	EtlFate fate;

	/* Of an old item. */
	bool is_retyped;   /* a column or a composite type */
	bool is_converted; /* its type is made again under the same name */
	bool is_displaced; /* it cannot simply stay until the last stage */
	bool blocks;	   /* for more than its name */
	bool cannot_wait;  /* it goes in the first stage, even if that destroys data */
	bool gives_up_name;
	bool drops_late;
	bool loses_data;
	bool cascades;
	const char *guard; /* of a policy: the name of one that hides all rows in its stead */

	/* Of a new item. */
	bool is_inline; /* its parent's statement has made it */
	bool has_stub;
	bool is_searched; /* for the materialized views that it reads */

	int state; /* for whichever walk is under way */
	int position;
};

struct EtlPlanner
{
	const EtlPlanRequest *request;
	EtlSide old;
	EtlSide wanted;
	EtlMap *excluded;

	EtlDdlWriter writer;
	EtlOperation operation; /* the writer's */
	List *role_defaults;	/* the baseline's default privileges for the whole database */
	EtlMap *role_names;		/* what the candidate's roles are called when the plan runs */
	EtlMap *reserved_names; /* those of either side that look like spare ones */
	List *late_grants;		/* they wait for the row security of their tables */
	List *guarded_policies; /* old ones that have a guard */
	int spare_names;
	bool makes_functions;
	bool has_cascaded;
};

/* Returns the counterpart of an item if that is the same object, and else NULL. */
static inline EtlItem *
etl_survivor(const EtlItem *item)
{
	return item != NULL && item->fate != ETL_MADE_AGAIN ? item->other : NULL;
}

/* Returns whether an item, which may be NULL, is of a kind. */
static inline bool
etl_item_is(const EtlItem *item, EtlItemKind kind)
{
	return item != NULL && item->item_class->kind == kind;
}

/* Returns whether an item is the candidate's own, and no copy of what stays as it is. */
static inline bool
etl_item_is_candidate(const EtlItem *item)
{
	return item->side->is_new && (item->source == NULL || !item->source->is_context);
}

/* Returns whether an item is a table, a foreign table or a partition. */
static inline bool
etl_item_is_table(const EtlItem *item)
{
	return etl_item_is(item, ETL_ITEM_TABLE) || etl_item_is(item, ETL_ITEM_PARTITION);
}

/* Returns whether an item, which may be NULL, is a table or a view of any sort. */
static inline bool
etl_item_is_relation(const EtlItem *item)
{
	return etl_item_is_table(item) || etl_item_is(item, ETL_ITEM_VIEW);
}

/* Returns whether a source is a partition that lists only what it does not inherit. */
static inline bool
etl_source_is_partial(const EtlSource *source)
{
	return source != NULL && source->partitioned != NULL && !source->is_whole;
}

/* Returns an attribute of the property that defines an item; NULL if either is NULL. */
static inline const char *
etl_item_get(const EtlItem *item, const char *key)
{
	return item != NULL ? etl_property_get(item->property, key) : NULL;
}

/* plan_item.c */
extern void etl_cannot_plan(const EtlItem *item, const char *format, ...) pg_attribute_printf(2, 3)
	pg_attribute_noreturn();
extern const char *etl_item_label(const EtlItem *item);
extern const EtlProperty *etl_item_property(const EtlItem *item, const EtlPropertyKind *kind);
extern const char *etl_item_value(const EtlItem *item, const EtlPropertyKind *kind,
								  const char *key);
extern EtlItem *etl_item_part(const EtlItem *item, EtlItemKind kind);
extern EtlItem *etl_item_column(EtlItem *relation, const char *name);
extern EtlItem *etl_item_schema(const EtlItem *item);
extern bool etl_item_is_within(const EtlItem *item, const EtlItem *whole);
extern bool etl_item_is_partitioned(const EtlItem *item);
extern bool etl_item_holds_data(const EtlItem *item);
extern bool etl_column_follows(const EtlItem *column);
extern bool etl_item_is_renamed(const EtlItem *item);
extern bool etl_item_is_rebound(const EtlItem *old);
extern bool etl_mentions_same_objects(const EtlItem *old, const EtlProperty *a,
									  const EtlProperty *b);
extern bool etl_attribute_differs(const EtlItem *old, const EtlProperty *a, const EtlProperty *b,
								  const char *key);
extern bool etl_expression_differs(const EtlItem *old, const EtlExpression *a,
								   const EtlExpression *b);
extern const char *etl_item_qualified(const EtlItem *item);
extern const char *etl_item_arguments(const EtlItem *item, bool are_final);
extern const char *etl_item_key(const EtlItem *item);
extern bool etl_item_is_unlogged(const EtlItem *table);
extern bool etl_persistence_changes(const EtlItem *table);
extern void etl_add_need(EtlItem *item, EtlItem *used, int flags);
extern void etl_need_column(EtlItem *item, EtlItem *relation, const char *name, int flags);
extern void etl_need_parts(EtlItem *item, const EtlItem *whole, EtlItemKind kind, int flags);

/* plan_template.c */
extern void etl_begin_item(EtlPlanner *planner, const EtlItem *item);
extern const char *etl_expand(EtlPlanner *planner, const EtlItem *item, const char *sql_template,
							  const char *value);
extern EtlDdlStep *etl_write(EtlPlanner *planner, const EtlItem *item, const char *sql_template,
							 const char *value);
extern void etl_use_search_path(EtlPlanner *planner, const EtlItem *item);
extern bool etl_is_online(const EtlPlanner *planner, const EtlItem *item);
extern const char *etl_spare_name(EtlPlanner *planner, const char *purpose);
extern EtlFate etl_compare_property(EtlPlanner *planner, EtlItem *old, EtlItem *wanted);
extern void etl_write_definition(EtlPlanner *planner, EtlItem *old, EtlItem *wanted);
extern void etl_write_settings(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted,
							   const EtlSetting *settings);
extern void etl_write_descriptions(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted);

/* plan_access.c */
extern const EtlItemClass etl_default_privileges_class, etl_catalog_privileges_class;
extern void etl_write_access(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted);
extern void etl_write_late_grants(EtlPlanner *planner);

/* plan_roles.c */
extern void etl_find_role_names(EtlPlanner *planner);
extern const char *etl_planned_role(const EtlPlanner *planner, const char *role);
extern void etl_settle_roles(const EtlPlanner *planner, EtlItem *wanted);

/* plan_members.c */
extern const char *etl_member_target(const EtlItem *item, const EtlProperty *property,
									 const char **column);

/* plan_objects.c */
extern const EtlItemClass etl_schema_class, etl_extension_class, etl_function_class,
	etl_aggregate_class, etl_other_class, etl_event_trigger_class, etl_publication_class,
	etl_published_table_class, etl_published_schema_class;

/* plan_types.c */
extern const EtlItemClass etl_enum_class, etl_composite_class, etl_domain_class,
	etl_domain_default_class, etl_domain_check_class, etl_other_type_class;
extern const EtlSqlToken *etl_multirange_name(const EtlItem *type);

/* plan_sequences.c */
extern const EtlItemClass etl_sequence_class, etl_identity_class, etl_ownership_class;
extern EtlProperty *etl_whole_sequence(const EtlProperty *owned);
extern const char *etl_identity_clause(EtlPlanner *planner, const EtlItem *identity);
extern void etl_alter_identity(EtlPlanner *planner, const EtlItem *column);
extern void etl_continue_sequence(EtlPlanner *planner, const EtlItem *sequence,
								  const EtlItem *column);

/* plan_columns.c */
extern const EtlItemClass etl_column_class, etl_default_class, etl_generation_class;
extern bool etl_column_type_differs(const EtlItem *old, const EtlItem *wanted);
extern bool etl_column_converts_simply(const EtlItem *old);
extern bool etl_column_loses_values(const EtlItem *old);
extern bool etl_column_is_inherited(const EtlItem *column);
extern bool etl_can_be_inline(const EtlItem *part, const EtlItem *whole);
extern const char *etl_column_type_sql(EtlPlanner *planner, const EtlItem *column);
extern const char *etl_column_conversion(EtlPlanner *planner, const EtlItem *old);
extern void etl_prepare_column(EtlPlanner *planner, const EtlItem *column);
extern const char *etl_define_column_item(EtlPlanner *planner, EtlItem *column,
										  const EtlItem *whole);
extern void etl_write_not_null(EtlPlanner *planner, const EtlItem *table, const char *column);

/* plan_constraints.c */
extern const EtlItemClass etl_index_class, etl_key_class, etl_check_class, etl_foreign_key_class,
	etl_replica_identity_class, etl_inherited_index_class;
extern const char *etl_constraint_definition(EtlPlanner *planner, const EtlItem *item);
extern const char *etl_partition_key_sql(EtlPlanner *planner, const EtlItem *table);

/* plan_relations.c */
extern const EtlItemClass etl_table_class, etl_partition_class, etl_view_class,
	etl_materialized_view_class, etl_rows_class, etl_refresh_class, etl_parent_class,
	etl_of_type_class, etl_attachment_class;

/* plan_links.c */
extern List *etl_in_way_of_links(const EtlItem *old);
extern bool etl_inheritance_is_reachable(const EtlItem *wanted);

/* plan_behavior.c */
extern const EtlItemClass etl_trigger_class, etl_trigger_copy_class, etl_rule_class,
	etl_policy_class, etl_row_security_class, etl_statistics_class;
extern bool etl_policy_is_restrictive(const EtlItem *item);
extern void etl_drop_policy_guards(EtlPlanner *planner);

/* The passes, in their order: plan_sources.c, plan_items.c, plan_needs.c and so on. */
extern void etl_pair_sources(EtlPlanner *planner);
extern void etl_make_partition_whole(EtlSource *partition);
extern void etl_make_items(EtlSide *side);
extern EtlItem *etl_add_column_item(EtlItem *relation, const EtlField *field);
extern EtlItem *etl_add_default_item(EtlItem *column, const EtlField *field);
extern void etl_find_needs(EtlSide *side);
extern void etl_pair_items(EtlPlanner *planner);
extern void etl_order_after(EtlItem *item, EtlItem *earlier);
extern void etl_decide_fates(EtlPlanner *planner);
extern void etl_write_usual_drop(EtlPlanner *planner, const EtlItem *old);
extern void etl_write_drops(EtlPlanner *planner, bool late);
extern void etl_write_renames(EtlPlanner *planner, bool of_schemas);
extern void etl_write_changes(EtlPlanner *planner, bool of_schemas);

#endif
