/* From operations to the SQL that users see. */
#include "postgres.h"

#include "ddl/dialect.h"
#include "utils/builtins.h"

/* Returns the EtlDdlSteps that make one table's change, ready to run in their order. */
List *
etl_table_steps(const EtlTableChange *change)
{
	List *operations = etl_table_operations(change);
	List *steps = NIL;
	ListCell *cell;

	foreach(cell, operations)
		steps = list_concat(steps, etl_operation_steps(lfirst(cell)));
	return etl_with_search_paths(steps);
}

/*
 * Returns PostgreSQL's statements for operations on one table, for a caller that runs them itself.
 * Neighbouring clauses share an ALTER TABLE, so that the table is written anew at most once.  It
 * raises an error for anything that the dialect would leave out.
 */
List *
etl_combined_statements(const List *operations)
{
	List *statements = NIL;
	StringInfo alter = NULL; /* the last statement, while it can take more clauses */
	ListCell *cell;
	ListCell *item;

	foreach(cell, operations)
	{
		const EtlOperation *operation = lfirst(cell);
		bool is_rename = operation->kind == ETL_OP_RENAME_TABLE ||
						 operation->kind == ETL_OP_RENAME_COLUMN ||
						 operation->kind == ETL_OP_RENAME_CONSTRAINT;

		foreach(item, etl_operation_steps(operation))
		{
			const EtlDdlStep *step = lfirst(item);
			bool can_share = step->clause != NULL && !is_rename;

			if (step->is_incomplete)
				ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot write the change of %s", step->subject),
						errdetail("%s", (char *) llast(step->notes)));
			if (step->statement == NULL)
				continue;
			if (alter != NULL && can_share)
				appendStringInfo(alter, ", %s", step->clause);
			else
			{
				appendStringInfoString(alter = makeStringInfo(), step->statement);
				statements = lappend(statements, NULL);
			}
			llast(statements) = alter->data;
			alter = can_share ? alter : NULL;
		}
	}
	return statements;
}

static List *
append_setting(List *steps, const EtlDdlStep *neighbour, const char *statement)
{
	EtlDdlStep *step = palloc(sizeof(EtlDdlStep));

	*step = (EtlDdlStep){neighbour->subject, statement, .transactional = true};
	return lappend(steps, step);
}

/*
 * Returns the steps with a SET search_path before each that needs another one, and a RESET at the
 * end if there was any.
 */
List *
etl_with_search_paths(const List *steps)
{
	const char *present = NULL;
	List *result = NIL;
	ListCell *cell;

	foreach(cell, steps)
	{
		EtlDdlStep *step = lfirst(cell);

		if (step->search_path != NULL && !etl_same_text(step->search_path, present))
		{
			present = step->search_path;
			result = append_setting(result, step,
									psprintf("SET search_path = %s", quote_identifier(present)));
		}
		result = lappend(result, step);
	}
	return present != NULL ? append_setting(result, llast(result), "RESET search_path") : result;
}

/*
 * Returns a step as SQL: a line of comment for each note, then the statement and a semicolon.  A
 * control character in a note becomes a blank, so that no name in it can end the comment.
 */
char *
etl_step_sql(const EtlDdlStep *step)
{
	List *lines = NIL;
	ListCell *cell;

	foreach(cell, step->notes)
	{
		char *line = psprintf("-- %s", (char *) lfirst(cell));

		for (char *c = line; *c != '\0'; c++)
		{
			if ((unsigned char) *c < ' ')
				*c = ' ';
		}
		lines = lappend(lines, line);
	}
	if (step->statement != NULL)
		lines = lappend(lines, psprintf("%s;", step->statement));
	return etl_join(lines, "\n");
}
