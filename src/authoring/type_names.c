/* The names of types that contracts are written with. */
#include "postgres.h"

#include "authoring/writing.h"
#include "ddl/postgresql.h"
#include "diff/lattice.h"
#include "formats/sql_types.h"
#include "miscadmin.h"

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
				   : etl_postgresql_type_name(&field->type, ETL_STANDARD_TYPE_NAME);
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
