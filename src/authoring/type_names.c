/* From logical types back to names in SQL. */
#include "postgres.h"

#include "authoring/writing.h"
#include "diff/lattice.h"
#include "formats/sql_types.h"
#include "miscadmin.h"

static const char *
sized(const char *name, const EtlType *type, const char *suffix)
{
	return type->size >= 0 ? psprintf("%s(%d)%s", name, type->size, suffix)
						   : psprintf("%s%s", name, suffix);
}

static const char *
integer_name(const EtlType *type)
{
	int bits = type->size == ETL_UNSTATED ? 64 : type->size + (type->kind == ETL_TYPE_UINT);

	return bits <= 16 ? "smallint" : bits <= 32 ? "integer" : bits <= 64 ? "bigint" : "numeric";
}

/* Units come from documents too, so only their words may pass. */
static const char *
interval_name(const EtlType *type)
{
	const char *units = type->name;

	if (units == NULL || units[strspn(units, "acdehimnorstuy ")] != '\0')
		return sized("interval", type, "");
	return strstr(units, "second") != NULL ? sized(psprintf("interval %s", units), type, "")
										   : psprintf("interval %s", units);
}

/*
 * Returns PostgreSQL's name for a scalar type, or for the nearest that holds it; NULL if there is
 * none.
 */
const char *
etl_postgresql_type(const EtlType *type)
{
	switch (type->kind)
	{
		case ETL_TYPE_BOOLEAN:
			return "boolean";
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			return integer_name(type);
		case ETL_TYPE_FLOAT:
			return type->size > 0 && type->size <= 32 ? "real" : "double precision";
		case ETL_TYPE_DECIMAL:
			return type->size > 0 ? psprintf("numeric(%d,%d)", type->size, type->scale) : "numeric";
		case ETL_TYPE_STRING:
			return type->size > 0 ? sized("character varying", type, "") : "text";
		case ETL_TYPE_CHAR:
			return type->size > 0 ? sized("character", type, "") : "bpchar";
		case ETL_TYPE_BINARY:
		case ETL_TYPE_FIXED_BINARY:
			return "bytea";
		case ETL_TYPE_BITS:
			return sized("bit varying", type, "");
		case ETL_TYPE_FIXED_BITS:
			return type->size > 0 ? sized("bit", type, "") : "\"bit\"";
		case ETL_TYPE_DATE:
			return "date";
		case ETL_TYPE_TIME:
			return sized("time", type, " without time zone");
		case ETL_TYPE_TIMETZ:
			return sized("time", type, " with time zone");
		case ETL_TYPE_TIMESTAMP:
			return sized("timestamp", type, " without time zone");
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			return sized("timestamp", type, " with time zone");
		case ETL_TYPE_INTERVAL:
			return interval_name(type);
		case ETL_TYPE_UUID:
			return "uuid";
		case ETL_TYPE_JSON:
			return "jsonb";
		default:
			return NULL;
	}
}

/* In the syntax of the warehouses, for what PostgreSQL has no name for.  May be NULL. */
static const char *
portable_name(const EtlField *field)
{
	EtlTypeKind kind = field->type.kind;
	StringInfoData out;
	ListCell *cell;

	check_stack_depth();
	if (field->children == NIL)
		return kind == ETL_TYPE_OPAQUE ? field->type.name
			   : kind == ETL_TYPE_NULL ? "void"
			   : kind == ETL_TYPE_UINT || (kind == ETL_TYPE_INT && field->type.size == 8)
				   ? (kind == ETL_TYPE_INT ? "tinyint" : etl_type_text(&field->type))
				   : etl_postgresql_type(&field->type);
	initStringInfo(&out);
	appendStringInfo(&out, "%s<", kind == ETL_TYPE_LIST ? "array" : etl_type_text(&field->type));
	foreach(cell, field->children)
	{
		const EtlField *child = lfirst(cell);
		const char *name = portable_name(child);

		if (name == NULL)
			return NULL;
		appendStringInfoString(&out, child->position > 1 ? ", " : "");
		if (child->name != NULL)
			etl_append_name_part(&out, child->name);
		appendStringInfo(&out, "%s%s", child->name != NULL ? ": " : "", name);
	}
	appendStringInfoChar(&out, '>');
	return out.data;
}

/* The furthest that any two of their parts are apart. */
static EtlTypeRelation
deep_relation(const EtlField *a, const EtlField *b)
{
	EtlTypeRelation worst = etl_type_relation(&a->type, &b->type);
	ListCell *x;
	ListCell *y;

	if (list_length(a->children) != list_length(b->children))
		return ETL_TYPES_RESTRUCTURED;
	forboth(x, a->children, y, b->children)
	{
		EtlTypeRelation relation =
			etl_same_text(((EtlField *) lfirst(x))->name, ((EtlField *) lfirst(y))->name)
				? deep_relation(lfirst(x), lfirst(y))
				: ETL_TYPES_DIFFERENT;

		worst = Max(worst, relation);
	}
	return worst;
}

/* How a name reads back, against the field.  ETL_TYPES_UNKNOWN is a name that says nothing. */
static EtlTypeRelation
read_back(const char *name, const EtlField *field)
{
	EtlShape *scratch = etl_shape_create();
	EtlField *read = etl_shape_add_field(scratch, &scratch->root, "");

	if (name == NULL)
		return ETL_TYPES_DIFFERENT;
	if (!etl_sql_type_resolve(scratch, read, name, ETL_ANY_DIALECT, ETL_AS_PROMISED))
		return ETL_TYPES_UNKNOWN;

	/* It must not promise what the field leaves open. */
	if (read->type.kind != field->type.kind ||
		(field->type.size == ETL_UNSTATED && read->type.size != ETL_UNSTATED))
		return ETL_TYPES_DIFFERENT;
	return deep_relation(read, field);
}

/*
 * Returns a name that the ODCS reader takes for this field's type, or NULL if there is none.
 * *is_exact says whether it reads back as the very same type.
 */
const char *
etl_physical_type(const EtlField *field, bool *is_exact)
{
	const char *own = field->physical_type;
	EtlTypeRelation of_own = read_back(own, field);
	EtlTypeRelation of_portable;
	const char *portable;

	*is_exact = true;
	if (of_own == ETL_TYPES_SAME)
		return own;
	portable = portable_name(field);
	if ((of_portable = read_back(portable, field)) == ETL_TYPES_SAME)
		return portable;
	*is_exact = false;
	if (of_portable == ETL_TYPES_UNSTATED)
		return portable;
	return of_own == ETL_TYPES_UNKNOWN || of_own == ETL_TYPES_UNSTATED ? own : NULL;
}
