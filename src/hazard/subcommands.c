/*
 * What the text of an ALTER TABLE asks for.
 */
#include "postgres.h"

#include "hazard/work.h"

/*
 * Returns whether the statement is an ALTER TABLE with a subcommand of this type for the named
 * column or constraint.  A NULL name stands for any.
 */
bool
etl_has_subcommand(const EtlStatementWork *statement, AlterTableType type, const char *name)
{
	ListCell *cell;

	if (!IsA(statement->tree, AlterTableStmt))
		return false;
	foreach(cell, ((const AlterTableStmt *) statement->tree)->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == type && (name == NULL || strcmp(command->name, name) == 0))
			return true;
	}
	return false;
}
