/*
 * A destination casts a column straight to its new type, so any other USING
 * clause can leave it with other values.  That is stricter than the history,
 * to which even price::int::numeric is only a cast.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "model/bytes.h"
#include "parser/parse_type.h"
#include "sink_replication/rewrite.h"
#include "utils/lsyscache.h"

/* To the column's new type, or through text. */
static bool
is_harmless(const TypeCast *cast, Oid relid, const char *column)
{
	Oid type, wanted_type, collation;
	int32 modifier, wanted_modifier;

	typenameTypeIdAndMod(NULL, cast->typeName, &type, &modifier);
	get_atttypetypmodcoll(relid, get_attnum(relid, column), &wanted_type, &wanted_modifier,
						  &collation);
	return type == TEXTOID ||
		   (type == wanted_type && (modifier == -1 || modifier == wanted_modifier));
}

static bool
keeps_values(const Node *using, Oid relid, const char *column)
{
	const Node *name;

	while (IsA(using, CollateClause) ||
		   (IsA(using, TypeCast) && is_harmless((const TypeCast *) using, relid, column)))
		using = IsA(using, TypeCast) ? ((TypeCast *) using)->arg : ((CollateClause *) using)->arg;
	name = IsA(using, ColumnRef) ? llast(((ColumnRef *) using)->fields) : using;
	return IsA(name, String) && strcmp(strVal(name), column) == 0;
}

EtlRewrite
etl_rewrite_of(const Node *statement)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) statement;
	Oid relid = IsA(statement, AlterTableStmt) ? RangeVarGetRelid(alter->relation, NoLock, true)
											   : InvalidOid;
	EtlRewrite rewrite = {NIL};
	ListCell *cell;

	foreach(cell, OidIsValid(relid) ? alter->cmds : NIL)
	{
		const AlterTableCmd *command = lfirst(cell);
		const Node *using = command->subtype == AT_AlterColumnType
								? ((ColumnDef *) command->def)->raw_default
								: NULL;

		if (using != NULL && get_attnum(relid, command->name) != InvalidAttrNumber &&
			!keeps_values(using, relid, command->name))
			rewrite.columns = etl_append_text(rewrite.columns, command->name);
	}
	if (rewrite.columns != NIL)
		rewrite.tables = find_all_inheritors(relid, NoLock, NULL);
	return rewrite;
}
