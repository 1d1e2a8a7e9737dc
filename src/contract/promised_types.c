/*
 * Whether a type keeps a promise.  The lattice decides between two stated types;
 * this adds what contracts leave open, such as ODCS's "number".
 */
#include "postgres.h"

#include "contract/promises.h"
#include "diff/diff.h"
#include "diff/lattice.h"
#include "formats/odcs.h"
#include "formats/sql_types.h"

#define KIND(name) (UINT64CONST(1) << ETL_TYPE_##name)
#define TEXTS (KIND(STRING) | KIND(CHAR))
#define TIMES (KIND(TIME) | KIND(TIMETZ))
#define STAMPS (KIND(TIMESTAMP) | KIND(TIMESTAMPTZ) | KIND(DATETIME))
#define BYTES (KIND(BINARY) | KIND(FIXED_BINARY) | KIND(BITS) | KIND(FIXED_BITS))
#define RANGES (KIND(RANGE) | KIND(MULTIRANGE))

/* The standard has few logical types, so each stands for several kinds of ours. */
static const struct
{
	const char *name;
	uint64 kinds;
} families[] = {
	{"string", TEXTS | BYTES | TIMES | RANGES | KIND(UUID) | KIND(ENUM) | KIND(INTERVAL) |
				   KIND(JSON) | KIND(OPAQUE)},
	{"number", KIND(INT) | KIND(UINT) | KIND(FLOAT) | KIND(DECIMAL)},
	{"integer", KIND(INT) | KIND(UINT)},
	{"object", RANGES | KIND(STRUCT) | KIND(MAP) | KIND(JSON) | KIND(UNION) | KIND(REFERENCE)},
	{"time", TIMES},
	{ETL_ODCS_ANY_DATE, KIND(DATE) | STAMPS | TIMES},
};

static bool
is_among(const EtlType *type, uint64 kinds)
{
	return (kinds & (UINT64CONST(1) << type->kind)) != 0;
}

static bool
is_word(const char *text, const char *word)
{
	return text != NULL && word != NULL && pg_strcasecmp(text, word) == 0;
}

static uint64
family_named(const char *name)
{
	for (size_t i = 0; i < lengthof(families); i++)
	{
		if (is_word(name, families[i].name))
			return families[i].kinds;
	}
	return 0;
}

/* The inspector leaves a table's own schema off a type's name, and a contract may not. */
static const char *
bare_name(const char *name)
{
	const char *dot = name != NULL ? strrchr(name, '.') : NULL;

	return dot != NULL ? dot + 1 : name;
}

static bool
keeps_family(const EtlField *promised, const EtlType *actual, const char *family)
{
	const EtlType *type = &promised->type;

	if (is_word(family, "integer") && type->size == ETL_UNSTATED &&
		actual->kind == ETL_TYPE_DECIMAL)
		return actual->size > 0 && actual->scale <= 0;
	if (!is_among(actual, family_named(family)))
		return false;

	/* A length, a format or a time zone in the options promises more than the family. */
	if (type->kind == ETL_TYPE_STRING && type->size >= 0)
		return !is_among(actual, TEXTS) || actual->size == type->size;
	if (type->kind == ETL_TYPE_UUID)
		return is_among(actual, TEXTS);
	return type->size < 0 && !is_among(type, STAMPS | KIND(TIMETZ));
}

/* The contract names no type that is known here: none at all, or one such as a domain. */
static EtlTypeOutcome
judge_untyped(const EtlField *promised, const EtlField *actual, const char *family)
{
	const char *physical = promised->physical_type;

	if (physical == NULL && family == NULL)
		return ETL_TYPE_KEPT;
	if (is_word(bare_name(physical), bare_name(actual->physical_type)) ||
		(is_word(physical, "enum") && actual->type.kind == ETL_TYPE_ENUM))
		return ETL_TYPE_KEPT;
	if (family_named(family) == 0 || actual->type.kind == ETL_TYPE_ANY ||
		actual->type.kind == ETL_TYPE_NULL)
		return ETL_TYPE_UNSEEN;
	if (is_among(&actual->type, family_named(family)))
		return physical == NULL || is_word(physical, family) || is_word(physical, "struct")
				   ? ETL_TYPE_KEPT
				   : ETL_TYPE_UNSEEN;
	return actual->type.kind == ETL_TYPE_OPAQUE ? ETL_TYPE_UNSEEN : ETL_TYPE_BROKEN;
}

/* Members that the contract describes inside a value that the source sees as a whole. */
static bool
hides_members(const EtlField *promised, const EtlType *actual, bool promises_sql)
{
	const char *physical = promises_sql ? promised->physical_type : NULL;
	bool is_open = actual->kind == ETL_TYPE_JSON ||
				   (actual->kind == ETL_TYPE_MAP && promised->type.kind == ETL_TYPE_STRUCT);
	EtlShape *scratch;
	EtlField *named;

	if (actual->kind == ETL_TYPE_ANY)
		return true;
	if (physical == NULL || is_word(physical, "object") || is_word(physical, "array"))
		return is_open;
	scratch = etl_shape_create();
	named = etl_shape_add_field(scratch, &scratch->root, "");
	return etl_sql_type_resolve(scratch, named, physical, ETL_ANY_DIALECT, ETL_AS_PROMISED) &&
		   named->type.kind == actual->kind;
}

/* A list of values may be kept in text, unless the contract names a type for it. */
static bool
can_hold_labels(const EtlField *promised, const EtlField *actual, bool promises_sql)
{
	return actual->type.kind == ETL_TYPE_ENUM ||
		   (is_among(&actual->type, TEXTS | KIND(OPAQUE)) &&
			(!promises_sql || promised->physical_type == NULL ||
			 is_word(bare_name(promised->physical_type), bare_name(actual->physical_type))));
}

/* A format that cannot limit a length promises nothing by having no limit. */
static EtlType
as_promised(const EtlField *field, bool promises_sql)
{
	EtlType type = field->type;

	if (type.size == ETL_UNBOUNDED &&
		(type.kind == ETL_TYPE_LIST ||
		 (!promises_sql && is_among(&type, KIND(STRING) | KIND(BINARY)))))
		type.size = ETL_UNSTATED;
	return type;
}

static const char *
family_of(const EtlField *field, bool promises_sql)
{
	/* JSON Schema's "number" and bare "object". */
	if (!promises_sql && (is_word(field->physical_type, "number") ||
						  (is_word(field->physical_type, "object") && field->children == NIL)))
		return field->physical_type;
	return etl_field_detail(field, ETL_ODCS_LOGICAL_TYPE);
}

/*
 * Returns whether a field's own type, apart from its labels and members, keeps the promised one.
 * "promises_sql" says that the contract's physical types are SQL's.
 */
EtlTypeOutcome
etl_judge_type(const EtlField *promised, const EtlField *actual, bool promises_sql)
{
	EtlType type = as_promised(promised, promises_sql);
	const EtlType *found = &actual->type;
	const char *family = family_of(promised, promises_sql);

	if (type.kind == ETL_TYPE_ANY)
		return promises_sql ? judge_untyped(promised, actual, family) : ETL_TYPE_KEPT;
	if (promised->children != NIL && !etl_types_nest_alike(&type, found) &&
		hides_members(promised, found, promises_sql))
		return ETL_TYPE_HIDES_MEMBERS;
	if (found->kind == ETL_TYPE_ANY ||
		(etl_inferred_type_fits(actual, &type) && (found->kind == ETL_TYPE_NULL || type.size > 0)))
		return ETL_TYPE_UNSEEN;
	if (type.kind == ETL_TYPE_ENUM)
		return can_hold_labels(promised, actual, promises_sql) ? ETL_TYPE_KEPT : ETL_TYPE_BROKEN;
	if (etl_type_relation(&type, found) <= ETL_TYPES_UNSTATED)
		return (found->size == ETL_UNSTATED && type.size != ETL_UNSTATED) ||
					   (found->kind == ETL_TYPE_DATETIME && type.kind != ETL_TYPE_DATETIME)
				   ? ETL_TYPE_UNSEEN
				   : ETL_TYPE_KEPT;
	return keeps_family(promised, found, family) ? ETL_TYPE_KEPT : ETL_TYPE_BROKEN;
}

/* Returns whether a physical type is the named one, or an array of it. */
static bool
is_made_of(const char *physical, const char *name)
{
	const char *bare = bare_name(physical);

	return bare != NULL && pg_strncasecmp(bare, name, strlen(name)) == 0 &&
		   (bare[strlen(name)] == '\0' || bare[strlen(name)] == '[');
}

/*
 * Returns whether a field in PostgreSQL is json where jsonb is promised, or the reverse.  They are
 * one logical type, but have different operators.  Other engines have a "json" too, which either
 * keeps.
 */
bool
etl_swaps_json_type(const EtlField *promised, const EtlField *actual)
{
	if (is_made_of(promised->physical_type, "jsonb"))
		return is_made_of(actual->physical_type, "json");
	return etl_field_detail(promised, ETL_ODCS_POSTGRESQL_TYPE) != NULL &&
		   is_made_of(actual->physical_type, "jsonb");
}
