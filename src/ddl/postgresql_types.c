/* From logical types to PostgreSQL's built-in ones, and the SQL of casts and enums. */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "ddl/postgresql.h"
#include "diff/lattice.h"
#include "model/map.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#define MAX_SECOND_DIGITS 6
#define MODIFIER_CHARACTERS "0123456789, ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

static EtlType
decimal(int32 precision, int32 scale)
{
	if (precision < 1 || precision > NUMERIC_MAX_PRECISION || abs(scale) > NUMERIC_MAX_SCALE)
		return etl_type(ETL_TYPE_DECIMAL);
	return etl_type_decimal(precision, scale);
}

static EtlType
integer(const EtlType *type)
{
	int magnitude = (type->size > 0 ? type->size : 64) - (type->kind == ETL_TYPE_INT);

	for (int bits = 16; bits <= 64; bits *= 2)
	{
		if (magnitude < bits)
			return etl_type_sized(ETL_TYPE_INT, bits);
	}
	return decimal((int32) (magnitude * log10(2.0)) + 1, 0);
}

/* Returns the type with its length, or the unlimited kind if PostgreSQL cannot have that length. */
static EtlType
limited(const EtlType *type, EtlTypeKind unlimited)
{
	return type->size < 1 || type->size > MaxAttrSize ? etl_type(unlimited)
													  : etl_type_sized(type->kind, type->size);
}

static EtlType
timed(EtlTypeKind kind, int32 digits)
{
	return etl_type_sized(kind, digits < 0 ? MAX_SECOND_DIGITS : Min(digits, MAX_SECOND_DIGITS));
}

/* Units come from documents too, so only those that PostgreSQL knows may pass. */
static EtlType
interval(const EtlType *type)
{
	static const char *const units[] = {"year",
										"month",
										"day",
										"hour",
										"minute",
										"second",
										"year to month",
										"day to hour",
										"day to minute",
										"day to second",
										"hour to minute",
										"hour to second",
										"minute to second"};
	EtlType holder = timed(ETL_TYPE_INTERVAL, type->size);

	for (size_t i = 0; i < lengthof(units); i++)
	{
		if (etl_same_text(type->name, units[i]))
			holder.name = units[i];
	}
	if (holder.name != NULL && strstr(holder.name, "second") == NULL)
		holder.size = MAX_SECOND_DIGITS;
	return holder;
}

/*
 * Sets *holder to the logical type of the smallest built-in type that holds a type's values, as
 * the inspector would give it.  It can lose only digits of a second.  Returns false if there is no
 * such type: for an enum, an opaque type, a type with fields inside it, and an unstated one.
 */
bool
etl_postgresql_holder(const EtlType *type, EtlType *holder)
{
	switch (type->kind)
	{
		case ETL_TYPE_BOOLEAN:
		case ETL_TYPE_DATE:
		case ETL_TYPE_UUID:
		case ETL_TYPE_JSON:
			*holder = *type;
			return true;
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			*holder = integer(type);
			return true;
		case ETL_TYPE_FLOAT:
			*holder =
				type->size > 64
					? etl_type(ETL_TYPE_DECIMAL)
					: etl_type_sized(type->kind, type->size > 0 && type->size <= 32 ? 32 : 64);
			return true;
		case ETL_TYPE_DECIMAL:
			*holder = decimal(type->size, type->scale);
			return true;
		case ETL_TYPE_STRING:
		case ETL_TYPE_CHAR:
			*holder = limited(type, type->kind);
			return true;
		case ETL_TYPE_BINARY:
		case ETL_TYPE_FIXED_BINARY:
			*holder = etl_type(ETL_TYPE_BINARY);
			return true;
		case ETL_TYPE_BITS:
		case ETL_TYPE_FIXED_BITS:
			*holder = limited(type, ETL_TYPE_BITS);
			return true;
		case ETL_TYPE_TIME:
		case ETL_TYPE_TIMETZ:
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
			*holder = timed(type->kind, type->size);
			return true;
		case ETL_TYPE_DATETIME: /* a timestamp would silently drop an offset */
			*holder = timed(ETL_TYPE_TIMESTAMPTZ, type->size);
			return true;
		case ETL_TYPE_INTERVAL:
			*holder = interval(type);
			return true;
		default:
			return false;
	}
}

/*
 * Returns what stands in for a type that has no holder: ETL_TYPE_LIST for an array of its
 * elements, ETL_TYPE_STRING for text, or ETL_TYPE_JSON for jsonb.
 */
EtlTypeKind
etl_postgresql_stand_in(const EtlField *field)
{
	EtlTypeKind kind = field->type.kind;

	if (kind == ETL_TYPE_LIST || kind == ETL_TYPE_FIXED_LIST)
	{
		const EtlField *element = linitial(field->children);
		bool is_list =
			element->type.kind == ETL_TYPE_LIST || element->type.kind == ETL_TYPE_FIXED_LIST;

		return is_list || etl_postgresql_stand_in(element) == ETL_TYPE_JSON ? ETL_TYPE_JSON
																			: ETL_TYPE_LIST;
	}
	return kind == ETL_TYPE_RANGE || kind == ETL_TYPE_MULTIRANGE ||
				   (etl_type_nesting(&field->type) == ETL_SCALAR && kind != ETL_TYPE_REFERENCE)
			   ? ETL_TYPE_STRING
			   : ETL_TYPE_JSON;
}

/* Returns the name of a type that has digits of a second.  Only the standard style shows six. */
static const char *
timed_name(const EtlType *type, const EtlType *holder, EtlTypeNameStyle style)
{
	bool has_zone = holder->kind == ETL_TYPE_TIMETZ || holder->kind == ETL_TYPE_TIMESTAMPTZ;
	bool is_standard = style == ETL_STANDARD_TYPE_NAME;
	const char *digits = holder->size < MAX_SECOND_DIGITS || (is_standard && type->size >= 0)
							 ? psprintf("(%d)", holder->size)
							 : "";
	const char *name = holder->kind <= ETL_TYPE_TIMETZ ? "time" : "timestamp";

	if (holder->kind == ETL_TYPE_INTERVAL && holder->name == NULL)
		return psprintf("interval%s", digits);
	if (holder->kind == ETL_TYPE_INTERVAL)
		return psprintf("interval %s%s", holder->name,
						strstr(holder->name, "second") ? digits : "");
	if (is_standard)
		return psprintf("%s%s %s time zone", name, digits, has_zone ? "with" : "without");
	return psprintf("%s%s%s", name, has_zone ? "tz" : "", digits);
}

static const char *
with_length(const EtlType *holder, const char *name, const char *unlimited)
{
	return holder->size > 0 ? psprintf("%s(%d)", name, holder->size) : unlimited;
}

/* Returns the name of the type that etl_postgresql_holder() chooses, or NULL if there is none. */
const char *
etl_postgresql_type_name(const EtlType *type, EtlTypeNameStyle style)
{
	bool is_short = style == ETL_SHORT_TYPE_NAME;
	const char *bits = is_short ? "varbit" : "bit varying";
	EtlType holder;

	if (!etl_postgresql_holder(type, &holder))
		return NULL;
	switch (holder.kind)
	{
		case ETL_TYPE_INT:
			return holder.size == 16 ? "smallint" : holder.size == 32 ? "integer" : "bigint";
		case ETL_TYPE_FLOAT:
			return holder.size == 32 ? "real" : "double precision";
		case ETL_TYPE_DECIMAL:
			return holder.size > 0 ? psprintf("numeric(%d,%d)", holder.size, holder.scale)
								   : "numeric";
		case ETL_TYPE_STRING:
			return with_length(&holder, is_short ? "varchar" : "character varying", "text");
		case ETL_TYPE_CHAR:
			return with_length(&holder, is_short ? "char" : "character", "bpchar");
		case ETL_TYPE_BINARY:
			return "bytea";
		case ETL_TYPE_BITS:
			return with_length(&holder, bits, bits);
		case ETL_TYPE_FIXED_BITS:
			return with_length(&holder, "bit", NULL);
		case ETL_TYPE_JSON:
			return "jsonb";
		case ETL_TYPE_BOOLEAN:
		case ETL_TYPE_DATE:
		case ETL_TYPE_UUID:
			return etl_type_text(&holder);
		default:
			return timed_name(type, &holder, style);
	}
}

/* Does the same for a field, which stays json if its source says so. */
const char *
etl_postgresql_builtin(const EtlField *field, EtlTypeNameStyle style)
{
	if (field->type.kind == ETL_TYPE_JSON && etl_same_text(field->physical_type, "json"))
		return "json";
	return etl_postgresql_type_name(&field->type, style);
}

/* Returns whether the text is empty, or a modifier such as (Point,4326) that is safe in SQL. */
bool
etl_is_type_modifier(const char *text)
{
	return *text == '\0' ||
		   (*text == '(' && strcmp(text + 1 + strspn(text + 1, MODIFIER_CHARACTERS), ")") == 0);
}

/* Kinds of one family have casts and comparisons between them. */
static EtlTypeKind
family_of(const EtlType *type)
{
	switch (type->kind)
	{
		case ETL_TYPE_UINT:
		case ETL_TYPE_FLOAT:
		case ETL_TYPE_DECIMAL:
			return ETL_TYPE_INT;
		case ETL_TYPE_CHAR:
			return ETL_TYPE_STRING;
		case ETL_TYPE_FIXED_BITS:
			return ETL_TYPE_BITS;
		case ETL_TYPE_TIMETZ:
			return ETL_TYPE_TIME;
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			return ETL_TYPE_DATE;
		default:
			return type->kind;
	}
}

/* Returns whether PostgreSQL has assignment casts and comparisons between two types. */
bool
etl_types_are_akin(const EtlType *a, const EtlType *b)
{
	EtlTypeKind family = family_of(a);

	return family == family_of(b) && (family == ETL_TYPE_INT || family == ETL_TYPE_STRING ||
									  (family >= ETL_TYPE_BITS && family <= ETL_TYPE_INTERVAL));
}

/*
 * Returns an expression that converts a value, or with "of_arrays" an array of them, from one type
 * to another.  "type_sql" names the new type, without brackets.  Where PostgreSQL has no cast, it
 * goes by way of text or integer.  Like any explicit cast, it cuts a long string short.
 */
const char *
etl_postgresql_cast(const char *value, const EtlType *from, const EtlType *to, const char *type_sql,
					bool of_arrays)
{
	const char *brackets = of_arrays ? "[]" : "";
	EtlTypeKind a = family_of(from);
	EtlTypeKind b = family_of(to);
	const char *by_way_of = "text";

	if (!of_arrays && b == ETL_TYPE_JSON && a != ETL_TYPE_STRING && a != ETL_TYPE_JSON)
		return psprintf("to_jsonb(%s)::%s", value, type_sql);
	if (!of_arrays && a == ETL_TYPE_JSON && b == ETL_TYPE_STRUCT)
		return psprintf("jsonb_populate_record(NULL::%s, %s::jsonb)", type_sql, value);
	if (!of_arrays && a == ETL_TYPE_JSON && b != ETL_TYPE_JSON &&
		etl_type_nesting(to) == ETL_SCALAR)
		return psprintf("(%s #>> '{}')::%s", value, type_sql);
	if (etl_types_are_akin(from, to) || a == ETL_TYPE_STRING || b == ETL_TYPE_STRING)
		return psprintf("%s::%s%s", value, type_sql, brackets);
	if ((a == ETL_TYPE_BOOLEAN && b == ETL_TYPE_INT) ||
		(a == ETL_TYPE_INT && b == ETL_TYPE_BOOLEAN))
		by_way_of = "integer";
	return psprintf("%s::%s%s::%s%s", value, by_way_of, brackets, type_sql, brackets);
}

/* Returns a string as a constant that reads the same whatever standard_conforming_strings is. */
const char *
etl_postgresql_literal(const char *value)
{
	return quote_literal_cstr(value);
}

/* Returns the statement that creates an enum. */
const char *
etl_postgresql_create_enum(const char *type_sql, const List *labels)
{
	List *literals = NIL;
	ListCell *cell;

	foreach(cell, labels)
		literals = etl_append_text(literals, etl_postgresql_literal(lfirst(cell)));
	return psprintf("CREATE TYPE %s AS ENUM (%s)", type_sql, etl_join(literals, ", "));
}

/* Returns the statement that creates a composite type.  Each member is a name and a type, as SQL.
 */
const char *
etl_postgresql_create_composite(const char *type_sql, const List *members)
{
	return psprintf("CREATE TYPE %s AS (%s)", type_sql, etl_join(members, ", "));
}

/* Returns the statement that gives a type another name in its schema. */
const char *
etl_postgresql_rename_type(const char *type_sql, const char *name)
{
	return psprintf("ALTER TYPE %s RENAME TO %s", type_sql, quote_identifier(name));
}

/* Returns the statement that gives a type a comment. */
const char *
etl_postgresql_comment_type(const char *type_sql, const char *comment)
{
	return psprintf("COMMENT ON TYPE %s IS %s", type_sql, etl_postgresql_literal(comment));
}

/* Returns the statement that drops a type. */
const char *
etl_postgresql_drop_type(const char *type_sql)
{
	return psprintf("DROP TYPE %s", type_sql);
}

/* Returns the statement that renames a label of an enum. */
const char *
etl_postgresql_rename_label(const char *type_sql, const char *from, const char *to)
{
	return psprintf("ALTER TYPE %s RENAME VALUE %s TO %s", type_sql, etl_postgresql_literal(from),
					etl_postgresql_literal(to));
}

/*
 * Returns a statement for each wanted label that an enum's "labels" lack, which puts it in its
 * place.  They may run twice, as another column may have the same type.
 */
List *
etl_postgresql_add_labels(const char *type_sql, const List *labels, const List *wanted)
{
	EtlMap *present = etl_map_create(list_length(labels));
	List *statements = NIL;
	ListCell *cell;

	foreach(cell, labels)
		etl_map_add(present, lfirst(cell));
	foreach(cell, wanted)
	{
		int index = foreach_current_index(cell);
		const char *place = "";

		if (etl_map_get(present, lfirst(cell)) != NULL)
			continue;
		if (index > 0)
			place = psprintf(" AFTER %s", etl_postgresql_literal(list_nth(wanted, index - 1)));
		else if (labels != NIL)
			place = psprintf(" BEFORE %s", etl_postgresql_literal(linitial(labels)));
		statements =
			lappend(statements, psprintf("ALTER TYPE %s ADD VALUE IF NOT EXISTS %s%s", type_sql,
										 etl_postgresql_literal(lfirst(cell)), place));
	}
	return statements;
}
