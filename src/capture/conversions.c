/* A value can be computed anew by USING, or be rounded or cut in a type that it only passes
 * through. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/conversions.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "inspect/scan.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* Returns the operand of x::t, x COLLATE c or t(x), or else NULL.  Sets t, or NULL if there is
 * none. */
static const Node *
cast_operand(const Node *expression, const TypeName **type)
{
	const FuncCall *call = (const FuncCall *) expression;

	*type = NULL;
	if (IsA(expression, CollateClause))
		return ((CollateClause *) expression)->arg;
	if (IsA(expression, TypeCast))
	{
		*type = ((TypeCast *) expression)->typeName;
		return ((TypeCast *) expression)->arg;
	}
	if (!IsA(expression, FuncCall) || list_length(call->args) != 1 ||
		!OidIsValid(GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
									CStringGetDatum(strVal(llast(call->funcname))),
									ObjectIdGetDatum(PG_CATALOG_NAMESPACE))))
		return NULL;
	*type = makeTypeNameFromNameList(call->funcname);
	return linitial(call->args);
}

/* Returns whether a cast on the way to "target" keeps all that the target can hold. */
static bool
cast_keeps_values(const TypeName *type, const TypeName *target)
{
	static const char *const exact[] = {"text", "varchar", "numeric", "json", "jsonb", "bytea"};
	const char *name = strVal(llast(type->names));

	if (strcmp(name, strVal(llast(target->names))) == 0)
		return type->typmods == NIL || equal(type->typmods, target->typmods);
	for (size_t i = 0; i < lengthof(exact); i++)
	{
		if (strcmp(name, exact[i]) == 0)
			return type->typmods == NIL;
	}
	return false;
}

/* Returns whether a USING expression is the column itself, with or without casts that keep it. */
static bool
only_casts(const Node *expression, const char *column, const TypeName *target)
{
	const TypeName *type;
	const Node *operand;
	Node *last;

	for (; (operand = cast_operand(expression, &type)) != NULL; expression = operand)
	{
		if (type != NULL && !cast_keeps_values(type, target))
			return false;
	}
	if (!IsA(expression, ColumnRef))
		return false;
	last = llast(((ColumnRef *) expression)->fields);
	return IsA(last, String) && strcmp(strVal(last), column) == 0;
}

/*
 * Returns whether USING only names the zone in which a timestamp becomes one with a time zone.
 * Without it the server does the same, in the session's zone.
 */
static bool
only_names_zone(Oid relid, const char *column, const ColumnDef *definition)
{
	const FuncCall *call = (const FuncCall *) definition->raw_default;

	return IsA(call, FuncCall) && equal(call->funcname, SystemFuncName("timezone")) &&
		   list_length(call->args) == 2 && IsA(linitial(call->args), A_Const) &&
		   !((A_Const *) linitial(call->args))->isnull && IsA(lsecond(call->args), ColumnRef) &&
		   only_casts(lsecond(call->args), column, definition->typeName) &&
		   get_atttype(relid, get_attnum(relid, column)) == TIMESTAMPOID &&
		   strcmp(strVal(llast(definition->typeName->names)), "timestamptz") == 0;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Returns the scale in a numeric's type modifier, where it is the lowest eleven bits with a sign.
 */
static int
numeric_scale(int32 modifier)
{
	return (((modifier - VARHDRSZ) & 0x7ff) ^ 1024) - 1024;
}

/* Returns whether a conversion between two types of a column either keeps each value or fails. */
static bool
is_exact(Form_pg_attribute from, Form_pg_attribute to)
{
	if (to->atttypid == TEXTOID || to->atttypid == VARCHAROID || type_is_enum(to->atttypid) ||
		(to->atttypid == NUMERICOID && to->atttypmod < 0))
		return true;
	if (is_integer(from->atttypid))
		return is_integer(to->atttypid) ||
			   (to->atttypid == NUMERICOID && numeric_scale(to->atttypmod) >= 0);
	if (from->atttypid != to->atttypid)
		return false;
	if (to->atttypmod < 0 || from->atttypmod < 0)
		return to->atttypmod < 0;
	return to->atttypid == NUMERICOID
			   ? numeric_scale(to->atttypmod) >= numeric_scale(from->atttypmod)
			   : to->atttypmod >= from->atttypmod;
}

/* Returns whether this transaction has already given a column a type that may not hold its values.
 */
static bool
has_lossy_type(Oid relid, const char *column)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(relid, column);
	Form_pg_attribute now;
	Form_pg_attribute old;
	Snapshot before;
	EtlScan scan;
	bool is_lossy = false;

	if (!HeapTupleIsValid(tuple) ||
		!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data)))
		return false;
	now = (Form_pg_attribute) GETSTRUCT(tuple);
	before = etl_snapshot_before_transaction();
	scan = etl_scan_attributes(relid, before);
	while ((old = etl_scan_next(&scan)) != NULL)
		is_lossy |= old->attnum == now->attnum && !is_exact(old, now);
	UnregisterSnapshot(before);
	return is_lossy;
}

/* Returns whether a subcommand that changes a column's type, and has yet to run, replaces values.
 */
bool
etl_conversion_replaces_values(const RangeVar *table, const AlterTableCmd *command)
{
	const ColumnDef *column = (ColumnDef *) command->def;
	Oid relid = RangeVarGetRelid(table, NoLock, true);

	return (column->raw_default != NULL &&
			!only_casts(column->raw_default, command->name, column->typeName) &&
			!only_names_zone(relid, command->name, column)) ||
		   has_lossy_type(relid, command->name);
}
