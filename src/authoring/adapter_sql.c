/*
 * SQL for a view that presents a table in an older shape.  No text of a contract
 * is pasted in: names are quoted, and types are spelled here or looked up.
 */
#include "postgres.h"

#include "authoring/writing.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "ddl/expression.h"
#include "ddl/postgresql.h"
#include "formats/odcs.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "store/sinks.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

typedef struct Writer
{
	const EtlMatch *match;
	const char *schema;
	Oid namespace;
	const char *table; /* as SQL */
	const char *view;  /* its bare name */
	bool is_outside;   /* the table has the subject's nested fields as jsonb, as a sink does */
	bool *differs;	   /* by older field: its type, or something inside it */
	const char **types;
	StringInfoData statements;
	List *tests; /* rows of VALUES: a problem, and whether a row of the table has it */
	List *notes;
} Writer;

static const char *restore(Writer *writer, const EtlField *old, const char *source);

static bool
is_builtin(const EtlField *field)
{
	EtlType holder;

	return etl_postgresql_holder(&field->type, &holder);
}

static bool
is_kept_as_json(const Writer *writer, const EtlField *field)
{
	return writer->is_outside && etl_postgresql_stand_in(field) == ETL_TYPE_JSON;
}

static Oid
type_in(Oid namespace, const char *name)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
						   ObjectIdGetDatum(namespace));
}

/* A view has a row type too, so one test serves for both. */
static const char *
free_name(Writer *writer, const char *stem, const char *label)
{
	for (int attempt = 1;; attempt++)
	{
		char *name =
			makeObjectName(stem, NULL, attempt == 1 ? label : psprintf("%s_%d", label, attempt));

		if (!OidIsValid(type_in(writer->namespace, name)) &&
			!OidIsValid(get_relname_relid(name, writer->namespace)))
			return name;
	}
}

/* A type of the catalog, by the name that the inspector or a contract gave it; or NULL. */
static const char *
existing_type(const Writer *writer, const char *physical)
{
	char *name = pstrdup(physical != NULL ? physical : "");
	char *open = strrchr(name, '(');
	const char *modifier = "";
	List *parts;
	Oid type;

	if (open != NULL && etl_is_type_modifier(open))
	{
		modifier = pstrdup(open);
		*open = '\0';
	}
	if (!SplitIdentifierString(name, '.', &parts) || parts == NIL || list_length(parts) > 2)
		return NULL;
	type = type_in(list_length(parts) == 2 ? get_namespace_oid(linitial(parts), true)
										   : writer->namespace,
				   llast(parts));
	if (!OidIsValid(type))
		type = type_in(PG_CATALOG_NAMESPACE, llast(parts));
	return OidIsValid(type) ? psprintf("%s%s", format_type_be_qualified(type), modifier) : NULL;
}

static const char *type_of(Writer *writer, const EtlField *old);

/* The old enum or composite type was altered or dropped, so the adapter gets its own. */
static const char *
create_type(Writer *writer, const EtlField *old)
{
	List *parts = NIL;
	const char *name;
	ListCell *cell;

	foreach(cell, old->children)
		parts =
			lappend(parts, psprintf("%s %s", quote_identifier(((EtlField *) lfirst(cell))->name),
									type_of(writer, lfirst(cell))));
	name = quote_qualified_identifier(
		writer->schema, free_name(writer, writer->view, psprintf("type%d", old->index + 1)));
	appendStringInfo(&writer->statements, "%s;\n",
					 old->type.kind == ETL_TYPE_ENUM
						 ? etl_postgresql_create_enum(name, old->type.labels)
						 : etl_postgresql_create_composite(name, parts));
	return name;
}

static const char *
choose_type(Writer *writer, const EtlField *old)
{
	const char *family = etl_field_detail(old, ETL_ODCS_LOGICAL_TYPE);
	const char *name = etl_postgresql_builtin(old, ETL_STANDARD_TYPE_NAME);

	if (name != NULL)
		return name;
	if (is_kept_as_json(writer, old))
		return "jsonb";
	if (old->type.kind == ETL_TYPE_ENUM || old->type.kind == ETL_TYPE_STRUCT)
		return create_type(writer, old);
	if (old->type.kind == ETL_TYPE_LIST)
		return psprintf("%s[]", type_of(writer, linitial(old->children)));
	if ((name = existing_type(writer, old->physical_type)) != NULL)
		return name;
	if (etl_same_text(family, "number") || etl_same_text(family, "object"))
		return *family == 'n' ? "numeric" : "jsonb";
	if (old->type.kind != ETL_TYPE_ANY)
		writer->notes =
			lappend(writer->notes,
					psprintf("This database has no type for %s: it is text.", etl_field_path(old)));
	return "text";
}

static const char *
type_of(Writer *writer, const EtlField *old)
{
	check_stack_depth();
	if (writer->types[old->index] == NULL)
		writer->types[old->index] = choose_type(writer, old);
	return writer->types[old->index];
}

/* A field's default if it is a constant; any other would give a new value at each read. */
static const char *
constant_default(const EtlField *old)
{
	const char *value = etl_constant_value(etl_field_default(old));

	return value != NULL ? etl_postgresql_literal(value) : NULL;
}

static const char *
stand_in(Writer *writer, const EtlField *old, const char *cause)
{
	const char *constant = constant_default(old);

	writer->notes =
		lappend(writer->notes, psprintf("%s %s: the view gives %s.", etl_field_path(old), cause,
										constant ? "its old default" : "NULL"));
	return psprintf("%s::%s", constant != NULL ? constant : "NULL", type_of(writer, old));
}

static const char *
restore_struct(Writer *writer, const EtlField *old, const char *source)
{
	List *members = NIL;
	ListCell *cell;

	foreach(cell, old->children)
	{
		const EtlField *now = etl_successor(writer->match, lfirst(cell));

		members = etl_append_text(
			members,
			restore(writer, lfirst(cell),
					now ? psprintf("(%s).%s", source, quote_identifier(now->name)) : NULL));

		/* A member that has not changed is still of a type that the new struct does not use. */
		if (now != NULL && !writer->differs[((EtlField *) lfirst(cell))->index] && !is_builtin(now))
			llast(members) =
				psprintf("%s::text::%s", (char *) llast(members), type_of(writer, lfirst(cell)));
	}
	return psprintf("CASE WHEN %s IS DISTINCT FROM NULL THEN ROW(%s)::%s END", source,
					etl_join(members, ", "), type_of(writer, old));
}

static const char *
restore_list(Writer *writer, const EtlField *old, const EtlField *now, const char *source)
{
	const EtlField *element = linitial(old->children);
	const char *index = psprintf("i%d", old->depth);

	if (element->children == NIL)
		return etl_postgresql_cast(source, &((EtlField *) linitial(now->children))->type,
								   &element->type, type_of(writer, element), true);
	return psprintf("CASE WHEN %s IS NOT NULL THEN ARRAY(SELECT %s FROM generate_subscripts(%s, 1) "
					"AS %s (n) ORDER BY %s.n) END",
					source, restore(writer, element, psprintf("(%s)[%s.n]", source, index)), source,
					index, index);
}

/* An expression for the old field.  "source" reads its successor, if it has one. */
static const char *
restore(Writer *writer, const EtlField *old, const char *source)
{
	const EtlField *now = etl_successor(writer->match, old);
	EtlTypeKind kind = old->type.kind;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (now == NULL)
		return stand_in(writer, old, "is gone");
	if (!writer->differs[old->index])
		return source;
	if (is_kept_as_json(writer, old) && is_kept_as_json(writer, now))
	{
		writer->notes =
			lappend(writer->notes, psprintf("%s is jsonb: the view undoes no change inside it.",
											etl_field_path(old)));
		return source;
	}
	if (is_kept_as_json(writer, old) && now->type.kind != ETL_TYPE_JSON)
		return stand_in(writer, old, "has another structure");
	if (kind == ETL_TYPE_STRUCT && now->type.kind == kind)
		return restore_struct(writer, old, source);
	if (kind == ETL_TYPE_LIST && now->type.kind == kind)
		return restore_list(writer, old, now, source);
	if ((kind == ETL_TYPE_LIST || (kind == ETL_TYPE_STRUCT && now->type.kind != ETL_TYPE_JSON)) &&
		!etl_type_is_text(&now->type))
		return stand_in(writer, old, "has another structure");
	if (kind == ETL_TYPE_ENUM)
		writer->notes =
			lappend(writer->notes, psprintf("Reading %s fails at a value that the old enum lacks.",
											etl_field_path(old)));
	return etl_postgresql_cast(source, &now->type, &old->type, type_of(writer, old), false);
}

static void
add_test(Writer *writer, const EtlField *old, const char *problem, const char *condition)
{
	writer->tests = lappend(
		writer->tests,
		psprintf("(%s, %s)", quote_literal_cstr(psprintf("%s %s", etl_field_path(old), problem)),
				 condition));
}

/* An explicit cast rounds and truncates in silence.  One that fails makes the test fail too. */
static void
test_cast(Writer *writer, const EtlField *old, const char *source, const char *value)
{
	const EtlField *now = etl_successor(writer->match, old);

	add_test(writer, old, "has values that its old type does not keep.",
			 etl_types_are_akin(&old->type, &now->type)
				 ? psprintf("%s IS DISTINCT FROM %s", value, source)
			 : etl_type_is_text(&now->type) && old->children == NIL
				 ? psprintf("(%s)::text IS DISTINCT FROM %s::text", value, source)
				 : psprintf("(%s)::text IS NULL AND %s::text IS NOT NULL", value, source));
}

/* If another column has taken its name, the one that still has its values and type; or NULL. */
static const EtlField *
displaced_column(const EtlMatch *match, const EtlField *old)
{
	const EtlField *namesake = etl_successor(match, old);
	ListCell *cell;

	if (namesake == NULL || old->children != NIL || !etl_field_replaced(match, old, namesake))
		return NULL;
	foreach(cell, match->after->root.children)
	{
		const EtlField *now = lfirst(cell);

		if (etl_ids_comparable(match, old, now) && !etl_field_replaced(match, old, now) &&
			etl_type_equal(&old->type, &now->type))
			return now;
	}
	return NULL;
}

static const char *
write_column(Writer *writer, const EtlField *old)
{
	const EtlField *displaced = displaced_column(writer->match, old);
	const EtlField *now = displaced != NULL ? displaced : etl_successor(writer->match, old);
	const char *source = now != NULL ? psprintf("t.%s", quote_identifier(now->name)) : NULL;
	const char *value = displaced != NULL ? source : restore(writer, old, source);

	if (now != NULL && value != source)
		test_cast(writer, old, source, value);
	if (now != NULL && etl_field_replaced(writer->match, old, now))
		writer->notes = lappend(
			writer->notes, psprintf("%s holds other values than it did.", etl_field_path(old)));
	if (old->nullability == ETL_NOT_NULL && (now == NULL || now->nullability != ETL_NOT_NULL))
	{
		const char *constant = constant_default(old);

		/* Without the cast, coalesce() would lose a length or a scale. */
		if (constant != NULL && now != NULL)
			value = psprintf("coalesce(%s, %s)%s", value, constant,
							 is_builtin(old) && old->type.size >= 0
								 ? psprintf("::%s", type_of(writer, old))
								 : "");
		else if (constant == NULL)
			add_test(writer, old, "was required, and has nulls.",
					 psprintf("(%s) IS NOT DISTINCT FROM NULL", value));
	}
	return value == source && strcmp(old->name, now->name) == 0
			   ? value
			   : psprintf("%s AS %s", value, quote_identifier(old->name));
}

static bool *
find_differences(const EtlComparison *comparison)
{
	bool *differs = palloc0(list_length(comparison->match->before->fields));
	ListCell *cell;

	foreach(cell, comparison->deviations)
	{
		const EtlDeviation *deviation = lfirst(cell);
		const EtlField *field = deviation->promised;

		if (!etl_breaks_form(deviation) && deviation->change->kind != ETL_FIELD_ADDED)
			continue;
		if (deviation->aspect == ETL_OF_PRESENCE)
			field = field->parent;
		/* A view cannot narrow a check's list of values. */
		else if (deviation->aspect == ETL_OF_LABELS && field->type.kind != ETL_TYPE_ENUM)
			continue;
		for (; field->parent != NULL; field = field->parent)
			differs[field->index] = true;
	}
	return differs;
}

/* It reads the table once, however many columns it tests. */
static const char *
write_test(const Writer *writer, const char *reference, const char *view)
{
	const char *shape = psprintf("SELECT problem FROM etlantic.adapter_gaps(%s, %s)",
								 quote_literal_cstr(reference), quote_literal_cstr(view));

	if (writer->tests == NIL)
		return psprintf("%s;", shape);
	return psprintf("%s\nUNION\nSELECT test.problem FROM %s t, LATERAL (VALUES\n    %s\n"
					") test (problem, found) WHERE test.found\nORDER BY 1;",
					shape, writer->table, etl_join(writer->tests, ",\n    "));
}

/*
 * Returns the schema and name of the table that has an outside subject's rows: a sink with the
 * subject's columns, or else one that is named after the end of the URI.  Adds a note on that.
 */
static List *
table_of_outside(const char *subject, List **notes)
{
	List *path = fetch_search_path(false);
	char *name = pstrdup(subject);
	char *end = name + strlen(name);
	ListCell *cell;

	foreach(cell, etl_sink_names())
	{
		const EtlSink *sink = etl_sink_find(lfirst(cell));

		if (sink == NULL || strcmp(sink->subject, subject) != 0 || sink->options.exclude != NIL ||
			sink->options.rename_from != NIL || !OidIsValid(etl_relation_by_subject(sink->name)))
			continue;
		*notes = lappend(
			*notes, psprintf("The view reads the sink %s, which must have followed the change.",
							 sink->name));
		return etl_subject_parts(sink->name);
	}
	while (end > name && end[-1] == '/')
		*--end = '\0';
	name = strrchr(name, '/') != NULL ? strrchr(name, '/') + 1 : name;
	*notes = etl_append_text(
		*notes,
		"The subject has no sink with its columns. Have the view and the test read the table that holds its rows.");
	return list_make2(path != NIL ? get_namespace_name(linitial_oid(path)) : "public", name);
}

/*
 * Writes a view that presents a subject in an older shape, and a query that tests it.  "comparison"
 * is from that shape, which is a version or, for 0, the contract.
 */
EtlAdapterSql
etl_adapter_sql(const char *subject, int32 version, const EtlComparison *comparison)
{
	const EtlShape *older = comparison->match->before;
	bool is_outside = etl_subject_is_uri(subject);
	List *notes = NIL;
	List *parts = is_outside ? table_of_outside(subject, &notes) : etl_subject_parts(subject);
	Writer writer = {.match = comparison->match,
					 .schema = linitial(parts),
					 .namespace = get_namespace_oid(linitial(parts), is_outside),
					 .table = quote_qualified_identifier(linitial(parts), llast(parts)),
					 .is_outside = is_outside,
					 .notes = notes,
					 .differs = find_differences(comparison),
					 .types = palloc0(sizeof(char *) * list_length(older->fields))};
	const char *label = version > 0 ? psprintf("%d", version) : "contract";
	const char *view;
	List *columns = NIL;
	ListCell *cell;

	writer.view = free_name(&writer, llast(parts), psprintf("%s%s", version > 0 ? "v" : "", label));
	view = quote_qualified_identifier(writer.schema, writer.view);
	initStringInfo(&writer.statements);
	foreach(cell, older->root.children)
		columns = etl_append_text(columns, write_column(&writer, lfirst(cell)));

	/* With its owner's rights, the view would get past the table's row security. */
	appendStringInfo(&writer.statements,
					 "CREATE VIEW %s WITH (security_invoker) AS\nSELECT %s\nFROM %s t;", view,
					 etl_join(columns, ",\n       "), writer.table);
	return (EtlAdapterSql){view, writer.statements.data,
						   write_test(&writer, psprintf("%s@%s", subject, label), view),
						   writer.notes};
}
