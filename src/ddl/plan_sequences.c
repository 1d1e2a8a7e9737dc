/*
 * Sequences.  One that a column owns is an item like any other, and its ownership is another, so
 * that it keeps its value when it gains or loses its column.
 */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "utils/builtins.h"

static const struct
{
	const char *key;
	const char *words;
} options[] = {{"increment", "INCREMENT BY"},
			   {"minimum", "MINVALUE"},
			   {"maximum", "MAXVALUE"},
			   {"start", "START WITH"},
			   {"cache", "CACHE"}};

static int64
number(const EtlProperty *sequence, const char *key)
{
	const char *text = etl_property_get(sequence, key);

	return text != NULL ? pg_strtoint64(text) : 0;
}

/* Returns what CREATE SEQUENCE chooses for an option, given the options before it. */
static const char *
usual_value(const EtlProperty *sequence, const char *key)
{
	const char *type = etl_property_get(sequence, "type");
	int64 greatest = etl_same_text(type, "smallint")  ? PG_INT16_MAX
					 : etl_same_text(type, "integer") ? PG_INT32_MAX
													  : PG_INT64_MAX;
	bool ascends = number(sequence, "increment") >= 0;

	if (strcmp(key, "minimum") == 0)
		return psprintf(INT64_FORMAT, ascends ? 1 : -greatest - 1);
	if (strcmp(key, "maximum") == 0)
		return psprintf(INT64_FORMAT, ascends ? greatest : -1);
	if (strcmp(key, "start") == 0)
		return etl_property_get(sequence, ascends ? "minimum" : "maximum");
	return "1";
}

/* Returns an owned sequence as a property of the kind that other sequences have. */
EtlProperty *
etl_whole_sequence(const EtlProperty *owned)
{
	EtlProperty *sequence = etl_property_create(&etl_sequence_property, NULL, NULL);

	for (int i = 0; i < etl_attribute_count(sequence->kind); i++)
		sequence->values[i] = etl_property_get(owned, sequence->kind->attributes[i].key);
	for (size_t i = 0; i < lengthof(options); i++)
	{
		if (etl_property_get(sequence, options[i].key) == NULL)
			etl_property_set(sequence, options[i].key, usual_value(sequence, options[i].key));
	}
	sequence->id = owned->id;
	return sequence;
}

/* Returns the options that differ from those of "old", or from the usual ones if that is NULL. */
static const char *
options_sql(const EtlProperty *old, const EtlProperty *wanted, bool with_type)
{
	const char *type = etl_property_get(wanted, "type");
	bool is_retyped = !etl_same_text(old != NULL ? etl_property_get(old, "type") : "bigint", type);
	bool cycles = etl_property_get(wanted, "cycle") != NULL;
	StringInfoData out;

	initStringInfo(&out);
	if (with_type && is_retyped && type != NULL)
		appendStringInfo(&out, " AS %s", type);
	for (size_t i = 0; i < lengthof(options); i++)
	{
		const char *key = options[i].key;
		const char *value = etl_property_get(wanted, key);

		/* Another type can move the bounds. */
		if (value != NULL && (!etl_same_text(value, old != NULL ? etl_property_get(old, key)
																: usual_value(wanted, key)) ||
							  (old != NULL && is_retyped && *key == 'm')))
			appendStringInfo(&out, " %s %s", options[i].words, value);
	}
	if (cycles != (etl_property_get(old, "cycle") != NULL))
		appendStringInfoString(&out, cycles ? " CYCLE" : " NO CYCLE");
	return out.data;
}

/*
 * The server refuses bounds that exclude the present value.  A sequence that has not reached the
 * new ones moves up to them.  One that has passed them is left to fail, as it would repeat values.
 */
static void
alter_sequence(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	const EtlProperty *a = old->property;
	const EtlProperty *b = wanted->property;
	const char *changed = options_sql(a, b, true);
	bool ascends = number(b, "increment") > 0;
	const char *first = ascends ? "minimum" : "maximum";
	bool are_apart =
		number(b, "minimum") > number(a, "maximum") || number(b, "maximum") < number(a, "minimum");

	if (*changed == '\0')
		return;
	if (!are_apart &&
		(ascends ? number(b, first) > number(a, first) : number(b, first) < number(a, first)))
		etl_ddl_emit(&planner->writer,
					 "SELECT pg_catalog.setval(%s, " INT64_FORMAT ", false) FROM %s "
					 "WHERE last_value %c " INT64_FORMAT,
					 etl_postgresql_literal(etl_item_qualified(wanted)), number(b, first),
					 etl_item_qualified(wanted), ascends ? '<' : '>', number(b, first));
	etl_write(planner, wanted,
			  are_apart ? "ALTER {@object}{@value} RESTART" : "ALTER {@object}{@value}", changed);
}

static void
write_sequence(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (wanted->property == NULL)
		etl_cannot_plan(wanted, "Its observation has no definition.");
	if (old == NULL)
		etl_write(planner, wanted, "CREATE {@object}{@value}",
				  options_sql(NULL, wanted->property, true));
	else if (old->property != NULL)
		alter_sequence(planner, old, wanted);
}

static EtlFate
always_kept(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	return ETL_KEPT;
}

#define SEQUENCE_SETTINGS                                                                          \
	ETL_SETTINGS({&etl_sequence_property, "unlogged", "ALTER {@object} SET UNLOGGED",              \
				  "ALTER {@object} SET LOGGED"})

const EtlItemClass etl_sequence_class = {ETL_ITEM_SEQUENCE,
										 "SEQUENCE",
										 .space = ETL_AMONG_RELATIONS,
										 .settings = SEQUENCE_SETTINGS,
										 .compare = always_kept,
										 .write = write_sequence};

/* Makes a new sequence go on after the values that its column already has. */
void
etl_continue_sequence(EtlPlanner *planner, const EtlItem *sequence, const EtlItem *column)
{
	bool ascends = number(sequence->property, "increment") >= 0;
	const char *table = etl_item_qualified(column->parent);
	const char *last = psprintf("%s(%s)", ascends ? "max" : "min", quote_identifier(column->name));

	if (column->field->type.kind != ETL_TYPE_INT)
		return;
	etl_ddl_emit(&planner->writer,
				 "SELECT pg_catalog.setval(%s, %s) FROM %s HAVING %s %c= " INT64_FORMAT,
				 sequence->name != NULL ? etl_postgresql_literal(etl_item_qualified(sequence))
										: psprintf("pg_catalog.pg_get_serial_sequence(%s, %s)",
												   etl_postgresql_literal(table),
												   etl_postgresql_literal(column->name)),
				 last, table, last, ascends ? '>' : '<',
				 sequence->property != NULL ? number(sequence->property, "start") : 1);
}

static const char *
identity_words(const EtlItem *identity)
{
	return identity->field->generation == ETL_IDENTITY_ALWAYS ? "GENERATED ALWAYS"
															  : "GENERATED BY DEFAULT";
}

/* Returns what makes a column an identity column. */
const char *
etl_identity_clause(EtlPlanner *planner, const EtlItem *identity)
{
	if (identity->property == NULL)
		return psprintf("%s AS IDENTITY", identity_words(identity));
	return psprintf("%s AS IDENTITY (SEQUENCE NAME %s%s)", identity_words(identity),
					etl_item_qualified(identity), options_sql(NULL, identity->property, false));
}

/* Gives an old column's identity, if it keeps one, its new type and options. */
void
etl_alter_identity(EtlPlanner *planner, const EtlItem *column)
{
	const EtlItem *old = etl_item_part(column, ETL_ITEM_IDENTITY);
	const EtlItem *wanted = etl_survivor(old);

	if (wanted != NULL && old->property != NULL && wanted->property != NULL)
		alter_sequence(planner, old, wanted);
}

static void
write_identity(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old == NULL && !wanted->is_inline)
	{
		etl_write(planner, wanted, "ALTER TABLE {@subject} ALTER COLUMN {@parent} ADD {@value}",
				  etl_identity_clause(planner, wanted));
		etl_continue_sequence(planner, wanted, wanted->parent);
	}
	if (old != NULL && old->field->generation != wanted->field->generation)
		etl_write(planner, wanted, "ALTER TABLE {@subject} ALTER COLUMN {@parent} SET {@value}",
				  identity_words(wanted));
	if (old != NULL && (!old->parent->is_retyped || etl_column_follows(wanted->parent)))
		etl_alter_identity(planner, old->parent);
}

const EtlItemClass etl_identity_class = {
	ETL_ITEM_IDENTITY,
	"SEQUENCE",
	.space = ETL_AMONG_RELATIONS,
	.drop = "ALTER TABLE {@subject} ALTER COLUMN {@parent} DROP IDENTITY",
	.settings = SEQUENCE_SETTINGS,
	.compare = always_kept,
	.write = write_identity};

static EtlFate
compare_ownerships(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	return old->target->other == wanted->target ? ETL_KEPT : ETL_MADE_AGAIN;
}

static void
write_ownership(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old != NULL)
		return;
	etl_write(planner, wanted, "ALTER SEQUENCE {@parent} OWNED BY {@target}", NULL);
	if (wanted->parent->other == NULL && etl_survivor(wanted->target) != NULL)
		etl_continue_sequence(planner, wanted->parent, wanted->target);
}

/* A sequence that goes anyway stays with its column until then. */
static void
drop_ownership(EtlPlanner *planner, EtlItem *old)
{
	if (old->parent->other != NULL || !old->drops_late)
		etl_write(planner, old, "ALTER SEQUENCE {@parent} OWNED BY NONE", NULL);
}

const EtlItemClass etl_ownership_class = {ETL_ITEM_OWNERSHIP, "OWNERSHIP",
										  .compare = compare_ownerships, .write = write_ownership,
										  .write_drop = drop_ownership};
