/*
 * Types and domains.  One that cannot be altered is made again, and the columns that have it are
 * converted while the old one has a spare name.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "diff/properties.h"
#include "miscadmin.h"
#include "utils/builtins.h"

/* A label or an attribute on both sides. */
typedef struct Member
{
	const EtlProperty *old;
	const EtlProperty *wanted;
	int old_position;
} Member;

/* The members of a type: first those that go, and then the others in their new order. */
typedef struct Members
{
	List *gone;
	List *wanted;
	bool is_reordered;
	bool grows_inside; /* a new member comes before an old one */
} Members;

/* Returns the positions of a type's members, from 1, by their names as SQL. */
static EtlMap *
positions_of(const EtlItem *type)
{
	EtlMap *positions = etl_map_create(8);
	ListCell *cell;

	foreach(cell, etl_sql_split(etl_item_get(type, "order"), ","))
		*etl_map_slot(positions, lfirst(cell)) =
			(void *) (intptr_t) (foreach_current_index(cell) + 1);
	return positions;
}

/* Returns a member's name as SQL, which is the first attribute of either kind. */
static const char *
member_sql(const EtlProperty *member)
{
	return member->values[0] != NULL ? member->values[0] : "";
}

/* "old" is NULL for a type that has no counterpart. */
static Members
members_of(const EtlItem *old, const EtlItem *wanted, const EtlPropertyKind *kind)
{
	EtlMap *old_positions = positions_of(old);
	EtlMap *by_name = etl_map_create(8);
	Members members = {0};
	bool has_new = false;
	int last = 0;
	ListCell *cell;

	foreach(cell, etl_shape_properties(wanted->source->table.shape, kind))
	{
		Member *member = palloc0(sizeof(Member));

		member->wanted = lfirst(cell);
		*etl_map_slot(by_name, member_sql(member->wanted)) = member;
	}
	foreach(cell, old != NULL ? etl_pair_properties(wanted->source->change->match) : NIL)
	{
		const EtlPropertyPair *pair = lfirst(cell);
		Member *member;

		if (pair->before == NULL || pair->before->kind != kind)
			continue;
		member = pair->after != NULL ? etl_map_get(by_name, member_sql(pair->after))
									 : palloc0(sizeof(Member));
		member->old = pair->before;
		member->old_position = (int) (intptr_t) etl_map_get(old_positions, member_sql(member->old));
		if (pair->after == NULL)
			members.gone = lappend(members.gone, member);
	}
	foreach(cell, etl_sql_split(etl_item_get(wanted, "order"), ","))
	{
		Member *member = etl_map_get(by_name, lfirst(cell));

		if (member == NULL || member->wanted->name == NULL)
			etl_cannot_plan(wanted, "Its observation lists a member that it does not describe.");
		members.wanted = lappend(members.wanted, member);
		members.is_reordered |= member->old != NULL && member->old_position < last;
		members.grows_inside |= member->old != NULL && has_new;
		has_new |= member->old == NULL;
		last = Max(last, member->old_position);
	}
	return members;
}

/*
 * Gives the members of an old type their new names.  One that has a name which another is to take
 * first gets a spare one.  "template" takes the two names.
 */
static void
rename_members(EtlPlanner *planner, const EtlItem *type, const Members *members,
			   const char *sql_template, const char *(*quote)(const char *) )
{
	List *all = list_concat_copy(members->gone, members->wanted);
	EtlMap *taken = etl_map_create(8);
	List *renames = NIL;
	ListCell *cell;

	foreach(cell, members->wanted)
	{
		const Member *member = lfirst(cell);

		etl_map_add(taken, member_sql(member->wanted));
	}
	foreach(cell, all)
	{
		const Member *member = lfirst(cell);
		const char *name = member->old != NULL ? member_sql(member->old) : NULL;

		if (name == NULL ||
			(member->wanted != NULL && strcmp(name, member_sql(member->wanted)) == 0))
			continue;
		if (etl_map_get(taken, name) != NULL)
		{
			const char *spare = quote(etl_spare_name(planner, "renaming"));

			etl_write(planner, type, sql_template, psprintf("%s TO %s", name, spare));
			name = spare;
		}
		if (member->wanted != NULL)
			renames = lappend(renames, psprintf("%s TO %s", name, member_sql(member->wanted)));
	}
	foreach(cell, renames)
		etl_write(planner, type, sql_template, lfirst(cell));
}

/* Returns the old type if its values are to be converted to those of the new one, or else NULL. */
static EtlItem *
predecessor_in_use(const EtlItem *wanted)
{
	return wanted->other != NULL && wanted->other->drops_late &&
				   wanted->other->item_class == wanted->item_class
			   ? wanted->other
			   : NULL;
}

/* Returns whether a text of the new side that uses the type, or a column of it, has a string. */
static bool
is_mentioned_with(const EtlItem *item, const char *literal)
{
	ListCell *cell;

	foreach(cell, item->dependents)
	{
		const EtlItem *user = ((EtlNeed *) lfirst(cell))->item;
		const EtlExpression *expression = user->constraint != NULL ? &user->constraint->body
										  : user->field != NULL	   ? user->field->expression
																: user->source->table.shape->query;

		if (expression != NULL && strstr(expression->printed, literal) != NULL)
			return true;
		for (int i = 0; user->property != NULL && i < etl_attribute_count(user->property->kind);
			 i++)
		{
			if (user->property->values[i] != NULL && strstr(user->property->values[i], literal))
				return true;
		}
	}
	return false;
}

/* A new label cannot be used before it commits, unless the type is as new. */
static EtlFate
compare_enums(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	Members members = members_of(old, wanted, &etl_enum_label_property);
	ListCell *cell;

	if (members.gone != NIL || members.is_reordered)
		return ETL_MADE_AGAIN;
	foreach(cell, members.wanted)
	{
		const Member *member = lfirst(cell);

		if (planner->request->single_transaction && member->old == NULL &&
			is_mentioned_with(wanted, etl_sql_tokens(member_sql(member->wanted))->text))
			return ETL_MADE_AGAIN;
	}
	return ETL_KEPT;
}

static void
write_enum(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	EtlItem *renamed = old != NULL ? old : predecessor_in_use(wanted);
	Members members = members_of(renamed, wanted, &etl_enum_label_property);
	List *present = NIL;
	List *wanted_labels = NIL;
	ListCell *cell;

	if (renamed != NULL)
		rename_members(planner, renamed, &members, "ALTER {@object} RENAME VALUE {@value}",
					   etl_postgresql_literal);
	if (old == NULL)
	{
		if (members.gone != NIL)
			etl_ddl_note(&planner->writer,
						 "Converting a column fails if a row has a label that this type lacks.");
		etl_write(planner, wanted, "CREATE {@object} AS ENUM ([{order}])", NULL);
		return;
	}
	foreach(cell, members.wanted)
	{
		const Member *member = lfirst(cell);

		wanted_labels = etl_append_text(wanted_labels, member->wanted->name);
		if (member->old != NULL)
			present = etl_append_text(present, member->wanted->name);
	}
	foreach(cell, etl_postgresql_add_labels(etl_item_qualified(wanted), present, wanted_labels))
		etl_ddl_emit(&planner->writer, "%s", (char *) lfirst(cell))->transactional =
			planner->request->single_transaction;
}

const EtlItemClass etl_enum_class = {ETL_ITEM_TYPE, "TYPE", .space = ETL_AMONG_RELATIONS,
									 .compare = compare_enums, .write = write_enum};

/* Returns whether a table has a column of the type, or with "as_row" is of that type itself. */
static bool
is_stored(const EtlItem *type, bool as_row)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, type->dependents)
	{
		const EtlItem *user = ((EtlNeed *) lfirst(cell))->item;

		if (as_row ? etl_item_is(user, ETL_ITEM_PARENT)
				   : etl_item_is(user, ETL_ITEM_COLUMN) ||
						 (etl_item_is(user, ETL_ITEM_TYPE) && is_stored(user, false)))
			return true;
	}
	return false;
}

static bool
is_retyped(const EtlItem *old, const Member *member)
{
	return member->old != NULL &&
		   (etl_attribute_differs(old, member->old, member->wanted, "type") ||
			etl_attribute_differs(old, member->old, member->wanted, "collation"));
}

/* A type that tables hold keeps the order of its attributes, as they keep that of their columns. */
static EtlFate
compare_composites(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	Members members = members_of(old, wanted, &etl_type_attribute_property);
	bool in_columns = is_stored(old, false);
	ListCell *cell;

	foreach(cell, members.wanted)
		old->is_retyped |= is_retyped(old, lfirst(cell));
	if (in_columns ? old->is_retyped
				   : (members.is_reordered || members.grows_inside) && !is_stored(old, true))
		return ETL_MADE_AGAIN;
	old->is_retyped |= members.gone != NIL;
	return ETL_KEPT;
}

static const char *
attribute_type(EtlPlanner *planner, const EtlItem *type, const EtlProperty *attribute)
{
	EtlItem member = *type;

	member.property = attribute;
	return etl_expand(planner, &member, "{type}[ COLLATE {collation}]", NULL);
}

static void
alter_composite(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted, Members *members)
{
	ListCell *cell;

	foreach(cell, members->gone)
		etl_write(planner, wanted, "ALTER {@object} DROP ATTRIBUTE {@value} CASCADE",
				  member_sql(((Member *) lfirst(cell))->old))
			->destroys_data = is_stored(old, false) || is_stored(old, true);
	members->gone = NIL;
	rename_members(planner, wanted, members, "ALTER {@object} RENAME ATTRIBUTE {@value} CASCADE",
				   quote_identifier);
	foreach(cell, members->wanted)
	{
		const Member *member = lfirst(cell);
		const char *type = attribute_type(planner, wanted, member->wanted);

		if (member->old == NULL)
			etl_write(planner, wanted, "ALTER {@object} ADD ATTRIBUTE {@value} CASCADE",
					  psprintf("%s %s", member_sql(member->wanted), type));
		else if (is_retyped(old, member))
			etl_write(planner, wanted, "ALTER {@object} ALTER ATTRIBUTE {@value} CASCADE",
					  psprintf("%s TYPE %s", member_sql(member->wanted), type))
				->destroys_data = is_stored(old, true);
	}
}

static void
write_composite(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	EtlItem *renamed = old != NULL ? old : predecessor_in_use(wanted);
	Members members = members_of(renamed, wanted, &etl_type_attribute_property);
	List *attributes = NIL;
	ListCell *cell;

	if (old != NULL)
		alter_composite(planner, old, wanted, &members);
	else
	{
		if (renamed != NULL)
			rename_members(planner, renamed, &members, "ALTER {@object} RENAME ATTRIBUTE {@value}",
						   quote_identifier);
		foreach(cell, members.wanted)
		{
			const EtlProperty *attribute = ((Member *) lfirst(cell))->wanted;

			attributes = lappend(attributes, psprintf("%s %s", member_sql(attribute),
													  attribute_type(planner, wanted, attribute)));
		}
		etl_write(planner, wanted, "CREATE {@object} AS ({@value})", etl_join(attributes, ", "));
	}
	foreach(cell, members.wanted)
	{
		const Member *member = lfirst(cell);
		const char *comment = etl_property_get(member->wanted, "comment");

		if (!etl_same_text(old != NULL ? etl_property_get(member->old, "comment") : NULL, comment))
			etl_ddl_emit(&planner->writer, "COMMENT ON COLUMN %s.%s IS %s",
						 etl_item_qualified(wanted), member_sql(member->wanted),
						 etl_expand(planner, wanted, "{@literal}", comment));
	}
}

const EtlItemClass etl_composite_class = {ETL_ITEM_TYPE, "TYPE", .space = ETL_AMONG_RELATIONS,
										  .compare = compare_composites, .write = write_composite};

/* The id of the definition also covers the default, so a renamed base type is told by its item. */
static EtlFate
compare_domains(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const char *before = etl_expand(planner, old, "{base_type}[ COLLATE {collation}]", NULL);
	const char *after = etl_expand(planner, wanted, "{base_type}[ COLLATE {collation}]", NULL);

	if (etl_mentions_same_objects(old, old->property, wanted->property))
		return ETL_KEPT;
	if (old->source->table.shape->source_scope != 0 &&
		old->source->table.shape->source_scope == wanted->source->table.shape->source_scope)
		return ETL_KEPT;
	return strcmp(before, after) != 0 || etl_item_is_rebound(old) ? ETL_MADE_AGAIN : ETL_KEPT;
}

/*
 * From version 17, a domain's NOT NULL is a constraint with a name.  CREATE DOMAIN states it,
 * because a domain that was put aside may still have the usual one.  Earlier versions ignore it.
 */
static void
write_domain(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	bool is_not_null = etl_item_get(wanted, "not_null") != NULL;
	bool was_not_null = etl_item_get(old, "not_null") != NULL;
	const char *comment = etl_item_get(wanted, "not_null_comment");
	const char *name = etl_item_get(wanted, "not_null_name");
	bool is_renamed = !etl_same_text(etl_item_get(old, "not_null_name"), name);

	if (name == NULL)
		name = quote_identifier(makeObjectName(wanted->name, NULL, "not_null"));
	if (old == NULL)
		etl_write(planner, wanted, "CREATE {@object} AS {base_type}[ COLLATE {collation}]{@value}",
				  is_not_null ? psprintf(" CONSTRAINT %s NOT NULL", name) : "");
	if (was_not_null && (!is_not_null || is_renamed))
		etl_write(planner, wanted, "ALTER {@object} DROP NOT NULL", NULL);
	if (old != NULL && is_not_null && (!was_not_null || is_renamed))
		etl_write(planner, wanted,
				  "ALTER {@object} [ADD CONSTRAINT {not_null_name}][{!not_null_name}SET] NOT NULL",
				  NULL);
	if (is_not_null &&
		!etl_same_text(is_renamed ? NULL : etl_item_get(old, "not_null_comment"), comment))
		etl_ddl_emit(&planner->writer, "COMMENT ON CONSTRAINT %s ON %s", name,
					 etl_expand(planner, wanted, "{@object} IS {@literal}", comment));
}

const EtlItemClass etl_domain_class = {ETL_ITEM_TYPE, "DOMAIN", .space = ETL_AMONG_RELATIONS,
									   .compare = compare_domains, .write = write_domain};

static EtlFate
compare_domain_defaults(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	return etl_attribute_differs(old, old->property, wanted->property, "default") ? ETL_REPLACED
																				  : ETL_KEPT;
}

const EtlItemClass etl_domain_default_class = {
	ETL_ITEM_DOMAIN_PART,
	"DEFAULT",
	.create = "ALTER DOMAIN {@parent} SET DEFAULT {default}",
	.replace = "ALTER DOMAIN {@parent} SET DEFAULT {default}",
	.drop = "ALTER DOMAIN {@parent} DROP DEFAULT",
	.compare = compare_domain_defaults};

static EtlFate
compare_domain_checks(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	return etl_attribute_differs(old, old->property, wanted->property, "check") ||
				   (etl_item_get(old, "not_valid") == NULL &&
					etl_item_get(wanted, "not_valid") != NULL)
			   ? ETL_MADE_AGAIN
			   : ETL_KEPT;
}

static void
write_domain_check(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old == NULL)
		etl_write(
			planner, wanted,
			"ALTER DOMAIN {@parent} ADD CONSTRAINT {@name} CHECK ({check})[{?not_valid} NOT VALID]",
			NULL);
	else if (etl_item_get(old, "not_valid") != NULL && etl_item_get(wanted, "not_valid") == NULL)
		etl_write(planner, wanted, "ALTER DOMAIN {@parent} VALIDATE CONSTRAINT {@name}", NULL);
}

const EtlItemClass etl_domain_check_class = {
	ETL_ITEM_DOMAIN_PART,
	"CONSTRAINT",
	"{@name} ON DOMAIN {@parent}",
	ETL_IN_PARENT,
	.drop = "ALTER DOMAIN {@parent} DROP CONSTRAINT {@name}",
	.rename = "ALTER DOMAIN {@parent} RENAME CONSTRAINT {@name} TO {@value}",
	.compare = compare_domain_checks,
	.write = write_domain_check};

static void
write_shell_type(EtlPlanner *planner, EtlItem *wanted)
{
	etl_write(planner, wanted, "CREATE {@object}", NULL);
}

/* Returns the tokens of the qualified name of a range's multirange, or NULL for another type. */
const EtlSqlToken *
etl_multirange_name(const EtlItem *type)
{
	const char *options =
		type->item_class == &etl_other_type_class ? etl_item_get(type, "options") : NULL;
	const EtlSqlToken *token;

	if (options == NULL)
		return NULL;
	token = etl_sql_tokens(etl_sql_find(options, "MULTIRANGE_TYPE_NAME"));
	return token[1].kind != ETL_SQL_END && token[2].kind != ETL_SQL_END &&
				   etl_sql_is(token + 3, ".")
			   ? token + 2
			   : NULL;
}

/* Returns a range's options with the name of its multirange left out, as that can be changed. */
static const char *
options_without_multirange(const EtlItem *type)
{
	const char *options = etl_item_get(type, "options");
	const EtlSqlToken *name = etl_multirange_name(type);

	return psprintf("%.*s%s", (int) (name[2].start - options), options, name[2].end);
}

static EtlFate
compare_other_types(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (etl_multirange_name(old) != NULL && etl_multirange_name(wanted) != NULL &&
		!etl_item_is_rebound(old) &&
		strcmp(options_without_multirange(old), options_without_multirange(wanted)) == 0)
		return ETL_KEPT;
	return etl_compare_property(planner, old, wanted);
}

static void
rename_multirange(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	const EtlSqlToken *before = etl_multirange_name(old);
	const EtlSqlToken *after = etl_multirange_name(wanted);

	if (before != NULL && after != NULL && strcmp(before[2].text, after[2].text) != 0)
		etl_ddl_emit(&planner->writer, "ALTER TYPE %s RENAME TO %s",
					 quote_qualified_identifier(after->text, before[2].text),
					 quote_identifier(after[2].text));
}

static void
write_other_type(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const char *form = etl_expand(planner, wanted, "{form}", NULL);

	if (old != NULL)
	{
		rename_multirange(planner, old, wanted);
		return;
	}
	if (predecessor_in_use(wanted) != NULL)
		etl_cannot_plan(wanted, "A %s type cannot be made again while a table uses it.", form);
	if (strcmp(form, "shell") == 0)
		write_shell_type(planner, wanted);
	else
		etl_write(planner, wanted, "CREATE {@object} {@value}({options})",
				  strcmp(form, "range") == 0 ? "AS RANGE " : "");
}

/* A range, a base type or a shell. */
const EtlItemClass etl_other_type_class = {ETL_ITEM_TYPE,
										   "TYPE",
										   .space = ETL_AMONG_RELATIONS,
										   .compare = compare_other_types,
										   .write = write_other_type,
										   .write_stub = write_shell_type};
