/*
 * The type lattice.  fits() is its one ordering: a type is widened when the old
 * one fits the new one, and narrowed when the new one fits the old.
 */
#include "postgres.h"

#include <math.h>

#include "diff/lattice.h"
#include "model/bytes.h"
#include "model/format_details.h"
#include "model/map.h"

/* The kind that has the same values without the fixed size, the sign or the doubt. */
static EtlTypeKind
general_kind(EtlTypeKind kind)
{
	switch (kind)
	{
		case ETL_TYPE_UINT:
			return ETL_TYPE_INT;
		case ETL_TYPE_CHAR:
			return ETL_TYPE_STRING;
		case ETL_TYPE_FIXED_BINARY:
			return ETL_TYPE_BINARY;
		case ETL_TYPE_FIXED_BITS:
			return ETL_TYPE_BITS;
		case ETL_TYPE_FIXED_LIST:
			return ETL_TYPE_LIST;
		default:
			return kind;
	}
}

static bool
size_fits(int32 from, int32 to)
{
	return to == ETL_UNBOUNDED || (from >= 0 && from <= to);
}

/* The bits of a float's significand; 0 for a width that IEEE 754 does not have. */
static int
exact_bits(int32 width)
{
	return width == 16 ? 11 : width == 32 ? 24 : width == 64 ? 53 : width == 128 ? 113 : 0;
}

static bool
decimal_fits(int32 whole_digits, int32 scale, const EtlType *to)
{
	return to->size == ETL_UNBOUNDED ||
		   (to->size > 0 && to->scale >= scale && to->size - to->scale >= whole_digits);
}

static bool
integer_fits(const EtlType *from, const EtlType *to)
{
	int magnitude_bits = from->size - (from->kind == ETL_TYPE_INT);

	if (from->size == ETL_UNSTATED)
		return to->kind == ETL_TYPE_DECIMAL && to->size < 0;
	switch (to->kind)
	{
		case ETL_TYPE_INT:
			return magnitude_bits < to->size;
		case ETL_TYPE_UINT:
			return from->kind == ETL_TYPE_UINT && magnitude_bits <= to->size;
		case ETL_TYPE_FLOAT:
			return magnitude_bits <= exact_bits(to->size);
		case ETL_TYPE_DECIMAL:
			return decimal_fits((int32) (magnitude_bits * log10(2.0)) + 1, 0, to);
		default:
			return false;
	}
}

/* The largest and the smallest unit of an interval, as places in this list. */
static const char *const interval_units[] = {"year", "month", "day", "hour", "minute", "second"};

#define SECONDS ((int) lengthof(interval_units) - 1)

typedef struct Units
{
	int first;
	int last;
} Units;

static Units
units_of(const EtlType *type)
{
	Units units = {SECONDS + 1, -1};

	for (int i = 0; i <= SECONDS; i++)
	{
		if (type->name == NULL || strstr(type->name, interval_units[i]) != NULL)
			units = (Units){Min(units.first, i), i};
	}
	return units;
}

static bool
interval_fits(const EtlType *from, const EtlType *to)
{
	Units a = units_of(from);
	Units b = units_of(to);

	if (a.last < 0 || b.last < 0)
		return size_fits(from->size, to->size) &&
			   (to->name == NULL || etl_same_text(from->name, to->name));
	if (a.first < b.first || a.last > b.last)
		return false;
	if (a.last == SECONDS || (a.first == b.first && a.last == b.last))
		return size_fits(from->size, to->size);
	return true;
}

static bool
fits(const EtlType *from, const EtlType *to)
{
	switch (from->kind)
	{
		case ETL_TYPE_NULL:
			return true;
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			return integer_fits(from, to);
		case ETL_TYPE_DECIMAL:
			/* Never an integer, however short: a decimal can be NaN. */
			return to->kind == ETL_TYPE_DECIMAL &&
				   (from->size > 0 ? decimal_fits(from->size - from->scale, from->scale, to)
								   : to->size == ETL_UNBOUNDED);
		case ETL_TYPE_DATE:
			return to->kind == ETL_TYPE_TIMESTAMP || to->kind == ETL_TYPE_DATETIME;
		case ETL_TYPE_INTERVAL:
			return to->kind == ETL_TYPE_INTERVAL && interval_fits(from, to);
		case ETL_TYPE_FIXED_BINARY:
		case ETL_TYPE_FIXED_BITS:
		case ETL_TYPE_FIXED_LIST:
			return to->kind == general_kind(from->kind) && size_fits(from->size, to->size);
		case ETL_TYPE_CHAR:
			/* Its padding means nothing, so it also fits a longer char. */
			return general_kind(to->kind) == ETL_TYPE_STRING && size_fits(from->size, to->size);
		case ETL_TYPE_FLOAT:
		case ETL_TYPE_STRING:
		case ETL_TYPE_BINARY:
		case ETL_TYPE_BITS:
		case ETL_TYPE_TIME:
		case ETL_TYPE_TIMETZ:
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
		case ETL_TYPE_LIST:
			return to->kind == from->kind && size_fits(from->size, to->size);
		default:
			return false;
	}
}

/* Where labels are ordered, the old ones must also keep their order. */
static bool
labels_only_added(const List *before, const List *after)
{
	int kept = 0;
	ListCell *cell;

	foreach(cell, after)
	{
		if (kept < list_length(before) && strcmp(list_nth(before, kept), lfirst(cell)) == 0)
			kept++;
	}
	return kept == list_length(before);
}

/* Returns the labels that are not among the allowed ones, in their order. */
List *
etl_labels_outside(const List *labels, const List *allowed)
{
	EtlMap *known = etl_map_create(list_length(allowed));
	List *outside = NIL;
	ListCell *cell;

	foreach(cell, allowed)
		*etl_map_slot(known, lfirst(cell)) = lfirst(cell);
	foreach(cell, labels)
	{
		if (etl_map_get(known, lfirst(cell)) == NULL)
			outside = lappend(outside, lfirst(cell));
	}
	return outside;
}

/*
 * Compares two enums by their labels.  An enum whose size is ETL_UNSTATED has no order of
 * labels, so against it only which labels there are can differ.
 */
static EtlTypeRelation
enum_relation(const EtlType *before, const EtlType *after)
{
	bool is_ordered = before->size != ETL_UNSTATED && after->size != ETL_UNSTATED;

	if (is_ordered ? !labels_only_added(before->labels, after->labels)
				   : etl_labels_outside(before->labels, after->labels) != NIL)
		return ETL_TYPES_LABELS_CHANGED;
	return list_length(before->labels) < list_length(after->labels) ? ETL_TYPES_LABELS_ADDED
																	: ETL_TYPES_UNSTATED;
}

/* Returns whether both types hold fields, and in such a way that those correspond. */
bool
etl_types_nest_alike(const EtlType *a, const EtlType *b)
{
	return etl_type_nesting(a) != ETL_SCALAR && general_kind(a->kind) == general_kind(b->kind);
}

/* Gives one type the benefit of the doubt: what it leaves open is taken from the other. */
static EtlType
assume_alike(const EtlType *type, const EtlType *other)
{
	EtlType assumed = *type;

	if (type->kind == ETL_TYPE_DATETIME &&
		(other->kind == ETL_TYPE_TIMESTAMP || other->kind == ETL_TYPE_TIMESTAMPTZ))
		assumed.kind = other->kind;
	if (type->size == ETL_UNSTATED && general_kind(assumed.kind) == general_kind(other->kind))
		return *other;
	return assumed;
}

/*
 * Returns an opaque type's name in the one spelling that is compared.  Iceberg's spatial types have
 * default arguments, which writers may spell out.
 */
static const char *
plain_name(const char *name)
{
	static const char *const spellings[][2] = {{"geometry(OGC:CRS84)", "geometry"},
											   {"geography(OGC:CRS84)", "geography"},
											   {"geography(OGC:CRS84,spherical)", "geography"},
											   {"geography(OGC:CRS84, spherical)", "geography"}};

	for (size_t i = 0; i < lengthof(spellings); i++)
	{
		if (name != NULL && pg_strcasecmp(name, spellings[i][0]) == 0)
			return spellings[i][1];
	}
	return name;
}

/* Returns how the new type relates to the old one.  The fields inside them are not compared. */
EtlTypeRelation
etl_type_relation(const EtlType *before, const EtlType *after)
{
	EtlType a;
	EtlType b;

	if (etl_type_equal(before, after))
		return ETL_TYPES_SAME;
	if (before->kind == ETL_TYPE_ANY || after->kind == ETL_TYPE_ANY)
		return ETL_TYPES_UNSTATED;
	if (before->kind == ETL_TYPE_ENUM && after->kind == ETL_TYPE_ENUM)
		return enum_relation(before, after);
	if (before->kind == ETL_TYPE_OPAQUE && after->kind == ETL_TYPE_OPAQUE &&
		etl_same_text(plain_name(before->name), plain_name(after->name)))
		return ETL_TYPES_UNSTATED;

	a = assume_alike(before, after);
	b = assume_alike(after, &a);
	a = assume_alike(&a, &b);
	if (etl_type_equal(&a, &b))
		return ETL_TYPES_UNSTATED;
	if (fits(&a, &b))
		return ETL_TYPES_WIDER;
	if (fits(&b, &a))
		return ETL_TYPES_NARROWER;
	if (etl_type_nesting(&a) != ETL_SCALAR || etl_type_nesting(&b) != ETL_SCALAR)
		return etl_types_nest_alike(&a, &b) ? ETL_TYPES_DIFFERENT : ETL_TYPES_RESTRUCTURED;
	if (a.kind == b.kind && (a.kind == ETL_TYPE_OPAQUE || a.kind == ETL_TYPE_REFERENCE))
		return ETL_TYPES_UNKNOWN;
	return ETL_TYPES_DIFFERENT;
}

/*
 * Returns how a new field's type relates to an old one's, where what was inferred from values is
 * unstated.  That is the type of a column that held only nulls, and a decimal's inferred size.
 */
EtlTypeRelation
etl_field_type_relation(const EtlField *before, const EtlField *after)
{
	EtlTypeRelation relation = etl_type_relation(&before->type, &after->type);

	if (relation <= ETL_TYPES_UNSTATED)
		return relation;
	if (after->type.kind == ETL_TYPE_NULL ||
		(before->type.kind == ETL_TYPE_DECIMAL && after->type.kind == ETL_TYPE_DECIMAL &&
		 (etl_field_detail(before, ETL_INFERRED_PRECISION) != NULL ||
		  etl_field_detail(after, ETL_INFERRED_PRECISION) != NULL)))
		return ETL_TYPES_UNSTATED;
	return relation;
}
