/* Attributes and their types, to any depth, as fields. */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "inspect/inspection.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#define DEFAULT_SECOND_DIGITS 6

/* The longest is "timestamp(2147483647) without time zone". */
#define MAX_BUILTIN_NAME 64

/* A shape that grows past this many fields has them all counted before more are read. */
#define UNCOUNTED_FIELDS 2000

/* What the typmod of a built-in type means. */
typedef enum Modifier
{
	NO_MODIFIER,
	CHARACTERS, /* the typmod includes a varlena header */
	BITS,
	SECOND_DIGITS,
	PRECISION_AND_SCALE,
	INTERVAL_UNITS
} Modifier;

/* The physical name is "name", the typmod in parentheses, then "suffix". */
typedef struct BuiltinType
{
	Oid oid;
	const char *name;
	EtlTypeKind kind;
	int32 size;
	Modifier modifier;
	const char *suffix;
} BuiltinType;

static const BuiltinType builtin_types[] = {
	{INT4OID, "integer", ETL_TYPE_INT, 32},
	{TEXTOID, "text", ETL_TYPE_STRING, ETL_UNBOUNDED},
	{INT8OID, "bigint", ETL_TYPE_INT, 64},
	{TIMESTAMPTZOID, "timestamp", ETL_TYPE_TIMESTAMPTZ, DEFAULT_SECOND_DIGITS, SECOND_DIGITS,
	 " with time zone"},
	{VARCHAROID, "character varying", ETL_TYPE_STRING, ETL_UNBOUNDED, CHARACTERS},
	{BOOLOID, "boolean", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
	{NUMERICOID, "numeric", ETL_TYPE_DECIMAL, ETL_UNBOUNDED, PRECISION_AND_SCALE},
	{TIMESTAMPOID, "timestamp", ETL_TYPE_TIMESTAMP, DEFAULT_SECOND_DIGITS, SECOND_DIGITS,
	 " without time zone"},
	{DATEOID, "date", ETL_TYPE_DATE, ETL_UNBOUNDED},
	{UUIDOID, "uuid", ETL_TYPE_UUID, ETL_UNBOUNDED},
	{JSONBOID, "jsonb", ETL_TYPE_JSON, ETL_UNBOUNDED},
	{JSONOID, "json", ETL_TYPE_JSON, ETL_UNBOUNDED},
	{INT2OID, "smallint", ETL_TYPE_INT, 16},
	{FLOAT8OID, "double precision", ETL_TYPE_FLOAT, 64},
	{FLOAT4OID, "real", ETL_TYPE_FLOAT, 32},
	{BPCHAROID, "character", ETL_TYPE_CHAR, ETL_UNBOUNDED, CHARACTERS},
	{BYTEAOID, "bytea", ETL_TYPE_BINARY, ETL_UNBOUNDED},
	{TIMEOID, "time", ETL_TYPE_TIME, DEFAULT_SECOND_DIGITS, SECOND_DIGITS, " without time zone"},
	{TIMETZOID, "time", ETL_TYPE_TIMETZ, DEFAULT_SECOND_DIGITS, SECOND_DIGITS, " with time zone"},
	{INTERVALOID, "interval", ETL_TYPE_INTERVAL, DEFAULT_SECOND_DIGITS, INTERVAL_UNITS},
	{BITOID, "bit", ETL_TYPE_FIXED_BITS, ETL_UNBOUNDED, BITS},
	{VARBITOID, "bit varying", ETL_TYPE_BITS, ETL_UNBOUNDED, BITS},
};

static void inspect_type(EtlInspection *inspection, EtlField *field, Oid type, int32 typmod,
						 Oid collation);

static const BuiltinType *
find_builtin(Oid type)
{
	for (size_t i = 0; i < lengthof(builtin_types); i++)
	{
		if (builtin_types[i].oid == type)
			return &builtin_types[i];
	}
	return NULL;
}

/* Returns an interval's typmod as SQL, such as " day to second(3)", "(3)" or " year". */
static char *
interval_modifier(int32 typmod)
{
	return DatumGetCString(DirectFunctionCall1(intervaltypmodout, Int32GetDatum(typmod)));
}

/*
 * Stores what a typmod says in "type", and writes it to "out" as SQL.  Returns the end of
 * the text that it wrote.
 */
static char *
apply_modifier(EtlType *type, Modifier modifier, int32 typmod, char *out)
{
	if (modifier == INTERVAL_UNITS)
	{
		const char *text = interval_modifier(typmod);

		if (INTERVAL_PRECISION(typmod) != INTERVAL_FULL_PRECISION)
			type->size = INTERVAL_PRECISION(typmod);
		if (text[0] == ' ')
			type->name = pnstrdup(text + 1, strcspn(text + 1, "("));
		return stpcpy(out, text);
	}
	type->size = modifier == CHARACTERS ? typmod - VARHDRSZ : typmod;
	if (modifier == PRECISION_AND_SCALE)
	{
		type->size = ((typmod - VARHDRSZ) >> 16) & 0xFFFF;
		type->scale = etl_numeric_scale(typmod);
	}
	*out++ = '(';
	out += pg_ltoa(type->size, out);
	if (modifier == PRECISION_AND_SCALE)
	{
		*out++ = ',';
		out += pg_ltoa(type->scale, out);
	}
	return stpcpy(out, ")");
}

/*
 * Sets a field's type and physical type from builtin_types.  The name is put together here
 * because the text of format_type() depends on the session's settings.
 */
static void
inspect_builtin(EtlField *field, const BuiltinType *builtin, int32 typmod)
{
	bool modified = typmod >= 0 && builtin->modifier != NO_MODIFIER;
	char *end;

	field->type = etl_type_sized(builtin->kind, builtin->size);

	/* Without a length, the SQL names of these two would mean a length of 1. */
	if (typmod < 0 && (builtin->oid == BPCHAROID || builtin->oid == BITOID))
		field->physical_type = builtin->oid == BITOID ? "\"bit\"" : "bpchar";
	else if (!modified && builtin->suffix == NULL)
		field->physical_type = builtin->name;
	else
	{
		field->physical_type = end = palloc(MAX_BUILTIN_NAME);
		end = stpcpy(end, builtin->name);
		if (modified)
			end = apply_modifier(&field->type, builtin->modifier, typmod, end);
		if (builtin->suffix != NULL)
			stpcpy(end, builtin->suffix);
		Assert(strlen(field->physical_type) < MAX_BUILTIN_NAME);
	}
}

static int
compare_labels(const ListCell *a, const ListCell *b)
{
	float4 first = ((Form_pg_enum) lfirst(a))->enumsortorder;
	float4 second = ((Form_pg_enum) lfirst(b))->enumsortorder;

	return (first > second) - (first < second);
}

/* Returns the labels of an enum type in their sort order. */
static List *
enum_labels(Oid type)
{
	CatCList *rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	List *labels = NIL;
	ListCell *cell;

	for (int i = 0; i < rows->n_members; i++)
		labels = lappend(labels, GETSTRUCT(&rows->members[i]->tuple));
	list_sort(labels, compare_labels);
	foreach(cell, labels)
		lfirst(cell) = pstrdup(NameStr(((Form_pg_enum) lfirst(cell))->enumlabel));
	ReleaseSysCacheList(rows);
	return labels;
}

/* Is like enum_labels(), but gives all fields of one type the same list. */
static List *
shared_enum_labels(EtlInspection *inspection, Oid type)
{
	void **slot;

	if (inspection->labels == NULL)
		inspection->labels = etl_id_map_create();
	slot = etl_id_map_slot(inspection->labels, type);
	if (*slot == NULL)
		*slot = enum_labels(type);
	return *slot;
}

/* Makes "field" an array or range, as "kind" says, and returns its new element of type "type". */
static EtlField *
inspect_element(EtlInspection *inspection, EtlField *field, EtlTypeKind kind, Oid type,
				int32 typmod, Oid collation)
{
	EtlField *element = etl_shape_add_field(inspection->shape, field, NULL);

	field->type = etl_type(kind);
	inspect_type(inspection, element, type, typmod, collation);
	return element;
}

/* Makes "field" a range or multirange, with an element of the subtype of "range". */
static void
inspect_range(EtlInspection *inspection, EtlField *field, EtlTypeKind kind, Oid range)
{
	inspect_element(inspection, field, kind, get_range_subtype(range), -1,
					get_range_collation(range));
}

/*
 * Describes a field by its domain's base type, and adds the domain's NOT NULL, checks and
 * default.
 */
static void
inspect_domain(EtlInspection *inspection, EtlField *field, HeapTuple tuple, Oid collation)
{
	Form_pg_type domain = (Form_pg_type) GETSTRUCT(tuple);
	bool no_default;
	Datum tree = SysCacheGetAttr(TYPEOID, tuple, Anum_pg_type_typdefaultbin, &no_default);

	inspect_type(inspection, field, domain->typbasetype, domain->typtypmod, collation);
	if (domain->typnotnull)
		field->nullability = ETL_NOT_NULL;
	etl_inspect_domain_checks(inspection, domain->oid, field);

	/* Only the outermost domain's default counts, and only for a column. */
	field->expression = NULL;
	if (!no_default && field->depth == 1)
	{
		const char *source = TextDatumGetCString(tree);

		field->expression = etl_inspect_default(
			inspection, source, etl_definition_id_of_tree(etl_tree_identity(source)), tuple);
	}
}

/* Returns a typmod as the type's own function prints it, or "" if there is none. */
static const char *
typmod_text(Form_pg_type type, int32 typmod)
{
	if (typmod < 0)
		return "";
	if (!OidIsValid(type->typmodout))
		return psprintf("(%d)", typmod);
	return DatumGetCString(OidFunctionCall1(type->typmodout, Int32GetDatum(typmod)));
}

/*
 * Describes a field whose type is not in builtin_types, from its pg_type row.  A type that
 * is no domain, enum, composite, range or array is opaque: only its name is known.
 */
static void
inspect_catalog_type(EtlInspection *inspection, EtlField *field, HeapTuple tuple, int32 typmod,
					 Oid collation)
{
	Form_pg_type type = (Form_pg_type) GETSTRUCT(tuple);
	const char *name = etl_printed_name(inspection, type->typnamespace, NameStr(type->typname));

	switch (type->typtype)
	{
		case TYPTYPE_DOMAIN:
			inspect_domain(inspection, field, tuple, collation);
			break;
		case TYPTYPE_ENUM:
			field->type = etl_type(ETL_TYPE_ENUM);
			field->type.labels = shared_enum_labels(inspection, type->oid);
			break;
		case TYPTYPE_COMPOSITE:
			field->type = etl_type(ETL_TYPE_STRUCT);
			etl_inspect_attributes(inspection, type->typrelid, field);
			break;
		case TYPTYPE_RANGE:
			inspect_range(inspection, field, ETL_TYPE_RANGE, type->oid);
			break;
		case TYPTYPE_MULTIRANGE:
			inspect_range(inspection, field, ETL_TYPE_MULTIRANGE, get_multirange_range(type->oid));
			break;
		default:
			if (IsTrueArrayType(type) && type->typstorage != TYPSTORAGE_PLAIN)
			{
				name = psprintf("%s[]", inspect_element(inspection, field, ETL_TYPE_LIST,
														type->typelem, typmod, collation)
											->physical_type);
				break;
			}
			field->type = etl_type_named(ETL_TYPE_OPAQUE, psprintf("%s%s", NameStr(type->typname),
																   typmod_text(type, typmod)));
			name = psprintf("%s%s", type->oid == CHAROID ? "\"char\"" : name,
							typmod_text(type, typmod));
	}
	field->physical_type = name;
}

/* Sets a field's type, physical type and collation, and adds the fields nested in it. */
static void
inspect_type(EtlInspection *inspection, EtlField *field, Oid type, int32 typmod, Oid collation)
{
	const BuiltinType *builtin = find_builtin(type);

	check_stack_depth();
	if (builtin != NULL)
		inspect_builtin(field, builtin, typmod);
	else
	{
		HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for type %u", type);
		inspect_catalog_type(inspection, field, tuple, typmod, collation);
		ReleaseSysCache(tuple);
	}
	if (field->children == NIL && OidIsValid(collation) && collation != DEFAULT_COLLATION_OID)
	{
		field->collation = etl_collation_name(inspection, collation);
		field->collation_id = etl_collation_id(collation);
	}
}

/* Sets the nullability and generation of a top-level field, and lists it by attribute number. */
static void
inspect_column_rules(EtlInspection *inspection, EtlField *field, Form_pg_attribute attribute)
{
	char kind = inspection->relation->kind;

	if (kind == RELKIND_VIEW || kind == RELKIND_MATVIEW)
		field->nullability = ETL_NULLABILITY_UNSTATED;
	else if (attribute->attnotnull)
		field->nullability = ETL_NOT_NULL;

	inspection->has_defaults |= attribute->atthasdef || attribute->attidentity != '\0';
	if (attribute->attidentity != '\0')
		field->generation = attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS
								? ETL_IDENTITY_ALWAYS
								: ETL_IDENTITY_BY_DEFAULT;
	else if (attribute->attgenerated != '\0')
		field->generation = attribute->attgenerated == ATTRIBUTE_GENERATED_STORED
								? ETL_GENERATED_STORED
								: ETL_GENERATED_VIRTUAL;

	Assert(list_length(inspection->columns) < attribute->attnum);
	while (list_length(inspection->columns) < attribute->attnum - 1)
		inspection->columns = lappend(inspection->columns, NULL);
	inspection->columns = lappend(inspection->columns, field);
}

/*
 * Returns the number of a relation's attributes and of their members at all depths, or one more
 * than the limit.  "counts" remembers the results, so that each type is read once although types
 * that share members can stand for exponentially many fields.
 */
static int
count_members(EtlIdMap *counts, Oid relid)
{
	int *count = etl_id_map_get(counts, relid);
	Form_pg_attribute attribute;
	EtlScan scan;

	if (count != NULL)
		return *count;
	check_stack_depth();
	*etl_id_map_slot(counts, relid) = count = palloc0(sizeof(int));
	scan = etl_scan_attributes(relid, NULL);
	while ((attribute = etl_scan_next(&scan)) != NULL)
	{
		Oid members;
		int nested;

		if (attribute->attisdropped)
			continue;
		members = etl_members_relation(attribute->atttypid);
		nested = OidIsValid(members) ? count_members(counts, members) : 0;
		*count = Min(*count + 1 + nested, ETL_MAX_FIELDS + 1);
	}
	return *count;
}

/* Raises the error for too many fields early, if the shape is large and "relid" alone has them. */
static void
check_field_count(EtlInspection *inspection, Oid relid)
{
	if (inspection->fields_are_counted || list_length(inspection->shape->fields) < UNCOUNTED_FIELDS)
		return;
	inspection->fields_are_counted = true;
	if (count_members(etl_id_map_create(), relid) > ETL_MAX_FIELDS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("schema has more than %d fields", ETL_MAX_FIELDS),
				errdetail("The members of nested types count as fields."));
}

/* Returns the number after which to read attributes.  System columns can have privileges. */
static AttrNumber
last_known_attribute(const EtlInspection *inspection, const EtlField *parent)
{
	if (parent->depth > 0)
		return 0;
	return (AttrNumber) (inspection->nknown > 0 ? inspection->nknown
												: FirstLowInvalidHeapAttributeNumber);
}

/*
 * Adds a field under "parent" for each attribute of "relid".  That is the inspected
 * relation if "parent" is the shape's root, and otherwise the relation of a composite
 * type.
 */
void
etl_inspect_attributes(EtlInspection *inspection, Oid relid, EtlField *parent)
{
	EtlScan scan = etl_scan_attributes_after(relid, last_known_attribute(inspection, parent), NULL);
	bool parent_altered = inspection->in_altered_attribute;
	Form_pg_attribute attribute;

	if (parent->depth == 0)
	{
		inspection->top_relid = relid;
		inspection->shape->has_plain_columns = true;
	}
	check_field_count(inspection, inspection->top_relid);
	while ((attribute = etl_scan_next(&scan)) != NULL)
	{
		EtlField *field;

		if (attribute->attisdropped)
			continue;
		if (parent->depth == 0 && !etl_column_is_plain(inspection, &scan))
			inspection->shape->has_plain_columns = false;
		if (attribute->attnum < 0)
			continue;
		field =
			etl_shape_add_field(inspection->shape, parent, pstrdup(NameStr(attribute->attname)));
		field->source_container = field->depth > 1 ? relid : 0;
		field->source_id = attribute->attnum;
		inspection->in_altered_attribute = parent_altered || etl_written_by_us(scan.tuple);
		inspect_type(inspection, field, attribute->atttypid, attribute->atttypmod,
					 attribute->attcollation);
		if (field->depth == 1)
			inspect_column_rules(inspection, field, attribute);
	}
	inspection->in_altered_attribute = parent_altered;
}
