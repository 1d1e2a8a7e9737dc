/* The enums that a sink has for its source's, and their labels. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "diff/lattice.h"
#include "miscadmin.h"
#include "sink/naming.h"
#include "sink/writer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* A type that is about to be set aside leaves its name free. */
typedef struct Naming
{
	EtlWriter *writer;
	Oid leaving;
	bool took_its_name;
} Naming;

static bool
type_name_is_taken(const char *name, void *context)
{
	Naming *naming = context;
	Oid namespace = naming->writer->namespace;

	/* A replicated sink has its name before it has its table. */
	if (etl_lists_name(naming->writer->new_types, name) ||
		etl_sink_find(etl_subject_name(naming->writer->schema, name)) != NULL)
		return true;
	naming->took_its_name = OidIsValid(naming->leaving) &&
							GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
											ObjectIdGetDatum(namespace)) == naming->leaving;
	return !naming->took_its_name && etl_object_name_is_taken(name, &namespace);
}

static void
write_statement(EtlWriter *writer, const char *statement)
{
	etl_write_sql(writer, ETL_PHASE_TYPES, "%s", statement);
}

/* Returns a free name for a type, and reserves it for the rest of this DDL. */
static const char *
claim_type_name(Naming *naming, const char *stem, const char *suffix)
{
	const char *name = etl_derive_name(stem, suffix, type_name_is_taken, naming);

	naming->writer->new_types = etl_append_text(naming->writer->new_types, name);
	return name;
}

/*
 * Writes the statements that create an enum for the column, and gives "type" its name.  A job's
 * casts name the type, so one that replaces another takes its name.
 */
static void
write_enum(EtlWriter *writer, const EtlField *column, EtlColumnType *type, Oid replaced)
{
	Naming naming = {writer, replaced};
	const char *name = claim_type_name(
		&naming,
		psprintf("%s_%s", (char *) llast(etl_subject_parts(writer->sink->name)), column->name), "");

	type->name = quote_qualified_identifier(writer->schema, name);
	if (naming.took_its_name)
		write_statement(
			writer, etl_postgresql_rename_type(
						type->name, claim_type_name(&(Naming){writer}, name,
													psprintf("_v%d", writer->step->from_version))));
	write_statement(writer, etl_postgresql_create_enum(type->name, type->element.labels));
	write_statement(writer, etl_postgresql_comment_type(type->name, ETL_SINK_TYPE_COMMENT));
}

/* If the column's type is an enum, writes the statements that create it, and gives it its name. */
void
etl_write_new_type(EtlWriter *writer, const EtlField *column, EtlColumnType *type)
{
	if (etl_column_type_is_enum(type))
		write_enum(writer, column, type, InvalidOid);
}

/*
 * Returns whether the source's labels differ only by renames that the sink's "labels" can
 * follow.  In PostgreSQL a label leaves a type only by being renamed, and it keeps its place
 * then.
 */
static bool
were_renamed(const List *before, const List *after, const List *labels)
{
	ListCell *old;
	ListCell *label;

	if (list_length(before) != list_length(after))
		return false;
	forboth(old, before, label, after)
	{
		CHECK_FOR_INTERRUPTS();
		if (strcmp(lfirst(old), lfirst(label)) != 0 &&
			(etl_lists_name(after, lfirst(old)) || etl_lists_name(labels, lfirst(label)) ||
			 !etl_lists_name(labels, lfirst(old))))
			return false;
	}
	return true;
}

/* Writes a RENAME VALUE for each label that differs, and returns the sink's labels after them. */
static List *
rename_labels(EtlWriter *writer, const char *type, List *labels, const List *before,
			  const List *after)
{
	ListCell *old;
	ListCell *label;

	forboth(old, before, label, after)
	{
		if (strcmp(lfirst(old), lfirst(label)) == 0)
			continue;
		write_statement(writer, etl_postgresql_rename_label(type, lfirst(old), lfirst(label)));
		labels = lappend(etl_without_name(labels, lfirst(old)), lfirst(label));
		writer->renamed_labels = lappend(writer->renamed_labels, lfirst(label));
	}
	return labels;
}

/* Returns whether the labels that both lists have come in different orders. */
static bool
order_differs(const List *a, const List *b)
{
	ListCell *x;
	ListCell *y;
	const List *in_a = etl_labels_outside(a, etl_labels_outside(a, b));
	const List *in_b = etl_labels_outside(b, etl_labels_outside(b, a));

	forboth(x, in_a, y, in_b)
	{
		if (strcmp(lfirst(x), lfirst(y)) != 0)
			return true;
	}
	return false;
}

/*
 * Writes the DDL that makes the enum of the sink's column "present" follow the source's, and
 * returns what is left to do to the column.  A label that the source has lost stays, because
 * old rows may have it.  It takes a new type to move a label, or to give rows a new one before
 * commit; "new_type" is then set to that.
 */
EtlLabels
etl_write_labels(EtlWriter *writer, const EtlField *old, const EtlField *column,
				 const EtlField *present, EtlColumnType *new_type)
{
	Oid oid = etl_element_type_of(writer->table->relation->relid, present->name);
	const char *type = format_type_be_qualified(oid);
	EtlColumnType wanted = etl_wanted_type(writer, column);
	List *after = wanted.element.labels;
	EtlColumnType had = old != NULL ? etl_wanted_type(writer, old) : wanted;
	List *before = had.element.labels;
	List *labels = etl_column_type(present, false).element.labels;
	bool moved = etl_type_relation(&had.element, &wanted.element) == ETL_TYPES_LABELS_CHANGED &&
				 order_differs(before, after);
	bool exchanged =
		etl_labels_outside(before, after) != NIL && etl_labels_outside(after, before) != NIL;
	bool rows_differ = (moved || exchanged) && etl_holds_local_rows(writer);

	if ((!moved && !exchanged && etl_labels_outside(after, labels) == NIL) ||
		etl_source_uses_type(etl_writer_source(writer), oid))
		return (EtlLabels){false};

	/* During a resync the old table has this type too, and its readers expect the old labels. */
	if (old != NULL && writer->step->after->is_local && writer->sink->shadow == NULL &&
		etl_same_text(old->physical_type, column->physical_type) &&
		were_renamed(before, after, labels))
		labels = rename_labels(writer, type, labels, before, after);
	else if ((rows_differ || (moved && writer->step->announced == NULL)) && etl_is_own_enum(oid))
	{
		wanted.element.labels = list_concat_copy(after, etl_labels_outside(labels, after));
		write_enum(writer, column, &wanted, oid);
		new_type->name = wanted.name;
		return (EtlLabels){true, rows_differ};
	}
	writer->phases[ETL_PHASE_TYPES] = list_concat(writer->phases[ETL_PHASE_TYPES],
												  etl_postgresql_add_labels(type, labels, after));
	return (EtlLabels){false};
}
