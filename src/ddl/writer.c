/* What every dialect needs to write the steps of an operation: names, notes and statements. */
#include "postgres.h"

#include "ddl/dialect.h"
#include "miscadmin.h"

/* Returns a writer for an operation.  etl_ddl_finish() gives what was written to it. */
EtlDdlWriter *
etl_ddl_writer(const EtlOperation *operation)
{
	const EtlTableChange *change = operation->change;
	EtlDdlWriter *writer = palloc0(sizeof(EtlDdlWriter));

	writer->dialect = change->dialect;
	writer->operation = operation;
	writer->table = operation->kind == ETL_OP_DROP_TABLE ? change->before : change->after;
	writer->table_sql = etl_ddl_table_name(writer, writer->table);
	return writer;
}

/* Returns a name as the dialect quotes it. */
const char *
etl_ddl_name(EtlDdlWriter *writer, const char *name)
{
	return writer->dialect->quote_name(writer, name);
}

/* Returns a table's quoted name, with its schema if it has one. */
const char *
etl_ddl_table_name(EtlDdlWriter *writer, const EtlDdlTable *table)
{
	const char *name = etl_ddl_name(writer, table->name);

	if (table->schema == NULL)
		return name;
	return psprintf("%s.%s", etl_ddl_name(writer, table->schema), name);
}

/* Returns the quoted names of some columns, with commas between them. */
const char *
etl_ddl_column_list(EtlDdlWriter *writer, const List *columns)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, columns)
		names = etl_append_text(names, etl_ddl_name(writer, ((EtlField *) lfirst(cell))->name));
	return etl_join(names, ", ");
}

/* Returns the list of columns and constraints for CREATE TABLE, in its parentheses. */
const char *
etl_ddl_table_elements(EtlDdlWriter *writer)
{
	List *elements = NIL;
	ListCell *cell;

	foreach(cell, writer->table->shape->root.children)
	{
		CHECK_FOR_INTERRUPTS();
		elements = etl_append_text(elements, writer->dialect->define_column(writer, lfirst(cell)));
	}
	foreach(cell, writer->table->shape->constraints)
	{
		const char *definition =
			!writer->dialect->is_postgresql || etl_is_created_with_table(lfirst(cell))
				? writer->dialect->define_constraint(writer, lfirst(cell))
				: NULL;

		if (definition != NULL)
			elements = etl_append_text(elements, definition);
	}
	return elements != NIL ? psprintf("(\n    %s\n)", etl_join(elements, ",\n    ")) : "()";
}

#define FORMATTED(result, format)                                                                  \
	do                                                                                             \
	{                                                                                              \
		va_list arguments;                                                                         \
                                                                                                   \
		va_start(arguments, format);                                                               \
		(result) = etl_vformat(format, arguments);                                                 \
		va_end(arguments);                                                                         \
	} while (0)

/* Adds a sentence on what is lost to the next step. */
void
etl_ddl_note(EtlDdlWriter *writer, const char *format, ...)
{
	char *note;

	FORMATTED(note, format);
	writer->next.notes = lappend(writer->next.notes, note);
}

/* Adds a sentence on what is left out to the next step, and marks that step as incomplete. */
void
etl_ddl_omit(EtlDdlWriter *writer, const char *format, ...)
{
	char *note;

	FORMATTED(note, format);
	etl_ddl_note(writer, "%s", note);
	writer->next.is_incomplete = true;
}

/* Notes that the table needs a rebuild.  The text says what the engine cannot do, as a verb. */
void
etl_ddl_needs_rebuild(EtlDdlWriter *writer, const char *format, ...)
{
	char *action;

	FORMATTED(action, format);
	writer->next.needs_rebuild = true;
	etl_ddl_omit(writer, "The table needs a rebuild: %s cannot %s.", writer->dialect->title,
				 action);
}

/* Ends a step, which takes the notes so far.  The statement may be NULL. */
static EtlDdlStep *
add_step(EtlDdlWriter *writer, const char *statement)
{
	EtlDdlStep *step = palloc(sizeof(EtlDdlStep));

	*step = writer->next;
	step->subject = writer->table->subject;
	step->statement = statement;
	step->notes = etl_distinct(step->notes);
	step->destroys_data = statement != NULL && writer->operation->destroys_data;
	step->transactional = writer->dialect->has_transactional_ddl;
	writer->next = (EtlDdlStep){0};
	writer->steps = lappend(writer->steps, step);
	return step;
}

/*
 * Adds a statement, with the notes so far, and returns its step.  Every statement of an operation
 * that destroys data is marked so, as they are run or left out together.
 */
EtlDdlStep *
etl_ddl_emit(EtlDdlWriter *writer, const char *format, ...)
{
	char *statement;

	FORMATTED(statement, format);
	return add_step(writer, statement);
}

/* Does the same for a clause of ALTER TABLE. */
EtlDdlStep *
etl_ddl_emit_alter(EtlDdlWriter *writer, const char *format, ...)
{
	char *clause;

	FORMATTED(clause, format);
	writer->next.clause = clause;
	return etl_ddl_emit(writer, "ALTER TABLE %s %s", writer->table_sql, clause);
}

/* Returns what a note calls a constraint, such as "foreign key orders_customer_fkey". */
const char *
etl_constraint_label(const EtlConstraint *constraint)
{
	static const char *const nouns[] = {
		[ETL_PRIMARY_KEY] = "primary key",			 [ETL_UNIQUE] = "unique key",
		[ETL_FOREIGN_KEY] = "foreign key",			 [ETL_CHECK] = "check",
		[ETL_EXCLUSION] = "exclusion constraint",	 [ETL_PARTITION_KEY] = "partition key",
		[ETL_REPLICA_IDENTITY] = "replica identity", [ETL_INDEX] = "index"};
	const char *noun = nouns[constraint->kind];

	if (constraint->name != NULL)
		return psprintf("%s %s", noun, etl_path_of_name(constraint->name));
	if (constraint->body.fields != NIL)
		return psprintf("%s on %s", noun, etl_field_path(linitial(constraint->body.fields)));
	return noun;
}

/* Returns the writer's EtlDdlSteps.  Notes that no statement has taken become a step. */
List *
etl_ddl_finish(EtlDdlWriter *writer)
{
	if (writer->next.notes != NIL)
	{
		writer->next.search_path = NULL;
		add_step(writer, NULL);
	}
	return writer->steps;
}

/* Returns the EtlDdlSteps of an operation, in its change's dialect.  There may be none. */
List *
etl_operation_steps(const EtlOperation *operation)
{
	EtlSpellOperation spell = operation->change->dialect->spell[operation->kind];
	EtlDdlWriter *writer;

	CHECK_FOR_INTERRUPTS();
	if (spell == NULL)
		return NIL;
	writer = etl_ddl_writer(operation);
	spell(writer, operation);
	return etl_ddl_finish(writer);
}
