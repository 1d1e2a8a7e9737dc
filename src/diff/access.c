/* Whether a change lets roles see or do more, or less, and whether the subject still works. */
#include "postgres.h"

#include "diff/properties.h"
#include "model/object_properties.h"
#include "model/property_privileges.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"

#define ALL_WRITES (ACL_INSERT | ACL_UPDATE | ACL_DELETE)

/* The flags that bear on access, with the risk of setting each.  Clearing it has the other. */
static const struct
{
	const char *key;
	bool widens;
} switches[] = {
	{"enabled", false},			 {"forced", false},			 {"security_invoker", false},
	{"security_barrier", false}, {"security_definer", true},
};

static bool
is_true(const char *value)
{
	bool result;

	return value != NULL && parse_bool(value, &result) && result;
}

static bool
hides_rows(const EtlShape *shape)
{
	return is_true(
		etl_property_get(etl_shape_property(shape, &etl_row_security_property), "enabled"));
}

static bool
is_restrictive(const EtlProperty *policy)
{
	return etl_same_text(etl_property_get(policy, "as"), "RESTRICTIVE");
}

/* Adds the risks of the switches in a change.  One that is only spelled differently has none. */
static void
classify_switches(EtlChange *change)
{
	bool has_switch = false;

	for (size_t i = 0; i < lengthof(switches); i++)
	{
		const char *before = etl_value_attribute(change->before, switches[i].key);
		const char *after = etl_value_attribute(change->after, switches[i].key);

		has_switch |= before != NULL || after != NULL;
		if (is_true(before) != is_true(after))
			change->risks |= is_true(after) == switches[i].widens ? ETL_RISK_ACCESS_WIDENED
																  : ETL_RISK_ACCESS_NARROWED;
	}
	if (has_switch && change->risks == 0)
		etl_change_set_impact(change, ETL_INFORMATIONAL);
}

/* Adds the risks of a change to a pair of properties, which depend on which way it goes. */
void
etl_classify_access(const EtlMatch *match, const EtlPropertyPair *pair, EtlChange *change)
{
	if (pair->before == NULL && pair->after->kind == &etl_member_revocation_property)
		change->risks |= ETL_RISK_ACCESS_NARROWED;
	else if (pair->after == NULL && pair->before->kind == &etl_member_revocation_property &&
			 etl_same_text(etl_property_get(pair->before, "grantee"), ETL_PUBLIC))
		change->risks |= ETL_RISK_ACCESS_WIDENED;
	switch (change->kind)
	{
		case ETL_ROW_SECURITY_CHANGED:
		case ETL_SECURITY_CHANGED:
			classify_switches(change);
			break;
		case ETL_POLICY_ADDED:
			if (is_restrictive(pair->after))
				change->risks |= hides_rows(match->after) ? ETL_RISK_ACCESS_NARROWED : 0;
			else if (hides_rows(match->before))
				change->risks |= ETL_RISK_ACCESS_WIDENED;
			break;
		case ETL_POLICY_REMOVED:
			if (is_restrictive(pair->before))
				change->risks |= ETL_RISK_ACCESS_WIDENED;
			else if (hides_rows(match->after))
				change->risks |= ETL_RISK_ACCESS_NARROWED;
			break;
		case ETL_POLICY_CHANGED:
			if (hides_rows(match->before))
				change->risks |= ETL_RISK_ACCESS_WIDENED;
			break;
		default:
			break;
	}
}

/* Returns the operations that a relation's own definition allows, as a set of privileges. */
static uint32
own_operations(const EtlProperty *operations)
{
	if (operations == NULL)
		return ACL_SELECT | ALL_WRITES;
	return ACL_SELECT | etl_privileges_from_text(etl_property_get(operations, "writes"));
}

/* Returns the operations that worked when a relation was inspected, as far as that is known. */
static uint32
working_operations(const EtlProperty *operations)
{
	if (operations == NULL || (operations->definition_id & ETL_OPERATIONS_KNOWN) == 0)
		return own_operations(operations);
	return (uint32) operations->definition_id & (ACL_SELECT | ALL_WRITES);
}

/* Returns a text such as "view (SELECT, DELETE)". */
static const EtlValue *
kind_value(const EtlShape *shape, uint32 operations)
{
	const char *word = etl_subject_kinds.words[shape->kind];

	if (shape->kind == ETL_TABLE_SUBJECT || shape->kind > ETL_FOREIGN_TABLE_SUBJECT)
		return etl_value_of_text(word);
	return etl_value_of_text(psprintf(
		"%s (%s)", word, operations != 0 ? etl_privileges_text(operations) : "cannot be read"));
}

static bool
has_another_query(const EtlMatch *match)
{
	const EtlExpression *a = match->before->query;
	const EtlExpression *b = match->after->query;

	return a != NULL && b != NULL && strcmp(a->printed, b->printed) != 0 &&
		   !etl_same_definition(match, a, b);
}

/* Returns false for a view that takes writes only because its query happens to be simple. */
static bool
is_meant_for_writes(const EtlShape *shape)
{
	ListCell *cell;

	if (shape->kind != ETL_VIEW_SUBJECT)
		return true;
	foreach(cell, shape->properties)
	{
		const EtlProperty *property = lfirst(cell);
		const EtlPropertyKind *kind = property->kind;

		if (kind == &etl_trigger_property || kind == &etl_rule_property ||
			(kind == &etl_view_property && etl_property_get(property, "check_option") != NULL) ||
			(kind == &etl_privilege_property &&
			 (etl_privileges_from_text(etl_property_get(property, "privileges")) & ALL_WRITES) !=
				 0))
			return true;
	}
	return false;
}

/*
 * Reports that the subject is of another kind, or takes other operations.  That is breaking if one
 * that worked, and was meant to, no longer does.
 */
void
etl_diff_kind(EtlDiffState *state)
{
	const EtlMatch *match = state->match;
	const EtlProperty *a = etl_shape_property(match->before, &etl_operations_property);
	const EtlProperty *b = etl_shape_property(match->after, &etl_operations_property);
	bool same_kind = match->before->kind == match->after->kind;
	uint32 before = working_operations(a);
	uint32 after = working_operations(b);
	uint32 lost = before & ~after;
	EtlChange *change;

	/* What a view loses through the views below it is a change of those, unless it was redefined.
	 */
	if (same_kind && own_operations(a) == own_operations(b) &&
		((lost & ALL_WRITES) == 0 || !has_another_query(match)))
		return;
	if (same_kind && before == after)
	{
		before = own_operations(a);
		after = own_operations(b);
	}
	change = etl_diff_report(state, etl_change_create(ETL_KIND_CHANGED, NULL,
													  kind_value(match->before, before),
													  kind_value(match->after, after)));
	change->breaks_readers = (lost & ACL_SELECT) != 0;
	change->breaks_writers = (lost & ALL_WRITES) != 0;
	if (lost != 0)
	{
		if (change->breaks_readers || is_meant_for_writes(match->before))
			etl_change_set_impact(change, ETL_BREAKING);
		change->note = psprintf("It no longer takes %s.", etl_privileges_text(lost));
	}
	else if (same_kind)
		etl_change_set_impact(change, ETL_COMPATIBLE);
	else if ((before & ALL_WRITES) != 0 && b != NULL && (b->definition_id & ETL_WRITES_IN_DOUBT))
	{
		etl_change_set_impact(change, ETL_UNKNOWN_IMPACT);
		change->breaks_writers = true;
		change->note = "Whether it can still be written depends on its foreign-data wrapper.";
	}
}
