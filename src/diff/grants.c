/*
 * Changes to privileges, of any kind of subject.
 *
 * What counts is what a role holds, whoever granted it.  A change names the role, and only the
 * privileges that it gained or lost.
 */
#include "postgres.h"

#include "diff/properties.h"
#include "miscadmin.h"
#include "model/map.h"
#include "model/property_privileges.h"
#include "nodes/parsenodes.h"

#define READING (ACL_SELECT | ACL_EXECUTE | ACL_USAGE)

typedef struct Rights
{
	uint32 privileges;
	uint32 options;		/* the privileges that have the grant option */
	const char *except; /* what an ALL lacks */
} Rights;

/* What one role holds on one thing, from all grantors. */
typedef struct Holding
{
	const EtlProperty *sample; /* one of its properties; a new one, if there is any */
	const EtlField *old_field;
	const EtlField *new_field;
	Rights before;
	Rights after;
} Holding;

static void
add_rights(Rights *rights, const EtlProperty *grant)
{
	rights->privileges |= etl_privileges_from_text(etl_property_get(grant, "privileges"));
	rights->options |= etl_privileges_from_text(etl_property_get(grant, "grantable"));
	if (etl_property_get(grant, "except") != NULL)
		rights->except = etl_property_get(grant, "except");
}

/* Returns the privileges of "a" that "b" lacks.  ALL does not say whether it has MAINTAIN. */
static uint32
lacking(uint32 a, uint32 b)
{
	return a & ~b & ((b & ETL_ALL_ON_TABLE) == ETL_ALL_ON_TABLE ? ~ETL_MAINTAIN : ~0U);
}

static Rights
difference(Rights a, Rights b)
{
	return (Rights){lacking(a.privileges, b.privileges), lacking(a.options, b.options)};
}

static bool
is_about_rights(const char *key)
{
	return strcmp(key, "privileges") == 0 || strcmp(key, "grantable") == 0 ||
		   strcmp(key, "except") == 0 || strcmp(key, "grantor") == 0;
}

/*
 * Returns the key of a grant's holding: who has it, and on what.  Roles have the names that they
 * have in "current", which is the grant itself or its counterpart in the new shape.
 */
static const char *
holding_key(const EtlProperty *grant, const EtlProperty *current, const EtlField *new_field)
{
	const EtlAttribute *attributes = grant->kind->attributes;
	List *parts =
		list_make1(psprintf("%s %d", grant->kind->word, new_field != NULL ? new_field->index : -1));

	for (int i = 0; attributes[i].key != NULL; i++)
	{
		const char *value = (attributes[i].flags & ETL_ROLES ? current : grant)->values[i];

		if (!is_about_rights(attributes[i].key))
			parts = lappend(parts, etl_literal(value != NULL ? value : ""));
	}
	return etl_join(parts, " ");
}

/* Returns the holding that a grant belongs to, and adds it to the list if it is a new one. */
static Holding *
holding_of(EtlMap *map, List **holdings, const EtlProperty *grant, const EtlProperty *current,
		   const EtlField *new_field)
{
	void **slot = etl_map_slot(map, holding_key(grant, current, new_field));

	if (*slot == NULL)
	{
		Holding *holding = palloc(sizeof(Holding));

		*holding = (Holding){.sample = grant, .new_field = new_field};
		*holdings = lappend(*holdings, holding);
		*slot = holding;
	}
	return *slot;
}

/* Returns the holdings of both shapes, from the pairs of their grants. */
static List *
collect_holdings(const EtlMatch *match, const List *pairs)
{
	EtlMap *map = etl_map_create(list_length(pairs));
	List *holdings = NIL;
	ListCell *cell;

	foreach(cell, pairs)
	{
		const EtlProperty *a = ((EtlPropertyPair *) lfirst(cell))->before;
		const EtlProperty *b = ((EtlPropertyPair *) lfirst(cell))->after;
		Holding *holding;

		CHECK_FOR_INTERRUPTS();
		if (a != NULL)
		{
			holding = holding_of(map, &holdings, a, b != NULL ? b : a,
								 a->field != NULL ? etl_successor(match, a->field) : NULL);
			holding->old_field = a->field;
			add_rights(&holding->before, a);
		}
		if (b != NULL)
		{
			holding = holding_of(map, &holdings, b, b, b->field);
			holding->sample = b;
			add_rights(&holding->after, b);
		}
	}
	return holdings;
}

/* Returns what the role of a holding has on a whole subject, by name or as one of PUBLIC. */
static uint32
held_on_subject(const EtlShape *shape, const Holding *holding)
{
	const char *role = etl_property_get(holding->sample, "grantee");
	Rights rights = {0};
	ListCell *cell;

	if (holding->sample->kind != &etl_privilege_property)
		return 0;
	foreach(cell, etl_shape_properties(shape, &etl_privilege_property))
	{
		const EtlProperty *grant = lfirst(cell);
		const char *grantee = etl_property_get(grant, "grantee");

		if (grant->field == NULL &&
			(etl_same_text(grantee, role) || etl_same_text(grantee, ETL_PUBLIC)))
			add_rights(&rights, grant);
	}
	return rights.privileges;
}

/* Reports that the role of a holding gained or lost some rights, unless those are none. */
static void
report(EtlDiffState *state, EtlChangeKind kind, const Holding *holding, Rights rights)
{
	const EtlProperty *sample = holding->sample;
	const EtlField *field = holding->old_field != NULL ? holding->old_field : sample->field;
	bool gained = kind == ETL_PRIVILEGE_GRANTED;
	EtlProperty *shown;
	EtlChange *change;
	EtlGrantChange grant;

	if (rights.privileges == 0 && rights.options == 0)
		return;
	shown = etl_property_create(sample->kind, unconstify(EtlField *, field),
								etl_property_get(sample, "grantee"));
	memcpy(shown->values, sample->values, sizeof(char *) * etl_attribute_count(sample->kind));
	etl_property_set(shown, "privileges", etl_privileges_text(rights.privileges));
	etl_property_set(shown, "grantable", etl_privileges_text(rights.options));
	etl_property_set(shown, "except", NULL);
	etl_property_set(shown, "grantor", NULL);
	change = etl_diff_report(
		state,
		etl_property_change(kind, &(EtlPropertyPair){gained ? NULL : shown, gained ? shown : NULL},
							ETL_ALL_ATTRIBUTES));
	if (!gained)
	{
		change->breaks_readers = (rights.privileges & READING) != 0;
		change->breaks_writers = (rights.privileges & ~ACL_SELECT) != 0;
	}
	else if (field != NULL && rights.options == 0 &&
			 lacking(rights.privileges, held_on_subject(state->match->before, holding)) == 0)
		change->note = "It had this privilege on the whole table.";
	else if (etl_change_of_grant(change, &grant) && grant.role == NULL)
	{
		etl_change_set_impact(change, ETL_CONDITIONAL);
		change->risks |= ETL_RISK_ACCESS_WIDENED;
	}
}

/* Returns whether a loss is an accident of making the object or the column again, or a REVOKE. */
static EtlChangeKind
kind_of_loss(const EtlMatch *match, const Holding *holding, Rights lost)
{
	bool made_again = etl_object_was_made_again(match) ||
					  (holding->old_field != NULL &&
					   etl_field_replaced(match, holding->old_field, holding->new_field));

	if (!made_again || (lost.options == 0 &&
						lacking(lost.privileges, held_on_subject(match->after, holding)) == 0))
		return ETL_PRIVILEGE_REVOKED;
	return ETL_PRIVILEGE_LOST;
}

static const char *
owner_of(const EtlShape *shape)
{
	return etl_property_get(etl_shape_property(shape, &etl_owner_property), "role");
}

/*
 * Reports that a role with ALL gained or lost MAINTAIN.  That is informational, because an upgrade
 * of the server to version 17 looks the same.
 */
static void
diff_exceptions(EtlDiffState *state, const Holding *holding)
{
	const char *role = etl_property_get(holding->sample, "grantee");
	const char *sides[] = {holding->before.except, holding->after.except};

	if (etl_same_text(sides[0], sides[1]))
		return;
	for (size_t i = 0; i < lengthof(sides); i++)
		sides[i] = sides[i] != NULL ? psprintf("ALL but %s for %s", sides[i], role)
									: psprintf("ALL for %s", role);
	etl_diff_report(state, etl_subject_change(ETL_OPTION_CHANGED, sides[0], sides[1]));
}

static void
diff_holding(EtlDiffState *state, const Holding *holding)
{
	const EtlMatch *match = state->match;
	const char *role = etl_property_get(holding->sample, "grantee");
	Rights lost = difference(holding->before, holding->after);
	Rights gained = difference(holding->after, holding->before);

	if ((lost.privileges | lost.options | gained.privileges | gained.options) == 0)
	{
		diff_exceptions(state, holding);
		return;
	}

	/* A new owner takes over the old one's entries, and its own merge with those. */
	if (strcmp(holding->sample->kind->word, ETL_DEFAULT_PRIVILEGE_WORD) != 0 &&
		!etl_same_text(owner_of(match->before), owner_of(match->after)))
	{
		if (etl_same_text(role, owner_of(match->after)))
			return;
		if (etl_same_text(role, owner_of(match->before)))
			lost = (Rights){0};
	}

	/* What default privileges give named roles on a new serial column's sequence is part of it. */
	if (holding->sample->kind == &etl_sequence_privilege_property && holding->new_field != NULL &&
		etl_predecessor(match, holding->new_field) == NULL && !etl_same_text(role, ETL_PUBLIC))
		return;
	report(state, kind_of_loss(match, holding, lost), holding, lost);
	report(state, ETL_PRIVILEGE_GRANTED, holding, gained);
}

/* Reports what roles gained and lost, given the EtlPropertyPairs of all grants. */
void
etl_diff_grants(EtlDiffState *state, const List *pairs)
{
	ListCell *cell;

	foreach(cell, collect_holdings(state->match, pairs))
		diff_holding(state, lfirst(cell));
	foreach(cell, pairs)
	{
		const EtlPropertyPair *pair = lfirst(cell);

		if (pair->before == NULL || pair->after == NULL ||
			!etl_same_text(pair->before->name, pair->after->name))
		{
			etl_offer_echo(
				state, etl_property_change(ETL_REPRESENTATION_CHANGED, pair, ETL_ALL_ATTRIBUTES),
				"The privileges are the same, but a role has another name or grantor.");
			break;
		}
	}
}

/*
 * Reports what the owner gave up or took back, given the two owner or owned sequence properties.
 * Their attribute "revoked" says what it lacks.
 */
void
etl_diff_owners_privileges(EtlDiffState *state, const EtlPropertyPair *pair)
{
	uint32 before = etl_privileges_from_text(etl_property_get(pair->before, "revoked"));
	uint32 after = etl_privileges_from_text(etl_property_get(pair->after, "revoked"));
	EtlProperty *sample = etl_property_create(
		pair->before->field != NULL ? &etl_sequence_privilege_property : &etl_privilege_property,
		pair->before->field, NULL);
	Holding holding = {sample};

	etl_property_set(sample, "grantee", owner_of(state->match->after));
	report(state, ETL_PRIVILEGE_REVOKED, &holding, (Rights){lacking(after, before)});
	report(state, ETL_PRIVILEGE_GRANTED, &holding, (Rights){lacking(before, after)});
}
