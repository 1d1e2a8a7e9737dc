/*
 * The relationships of an ODCS contract, with their references resolved to the names that the
 * database has.  They are kept as details, so a contract's fingerprint does not depend on them.
 */
#include "postgres.h"

#include "formats/odcs.h"
#include "formats/schema_parts.h"
#include "formats/yaml.h"
#include "miscadmin.h"

/* The column that a reference means. */
typedef struct Column
{
	const EtlOdcsTable *table; /* NULL if the contract does not describe it */
	const char *namespace;	   /* NULL if it is not stated */
	const char *relation;
	const char *name;
} Column;

/* Enters a value under two names in a pattern, unless a name is NULL or the key is taken. */
static void
enter(EtlMap *map, const char *prefix, const char *first, const char *separator, const char *second,
	  void *value)
{
	void **slot;

	if (first == NULL || second == NULL)
		return;
	slot = etl_map_slot(map, psprintf("%s%s%s%s", prefix, first, separator, second));
	if (*slot == NULL)
		*slot = value;
}

/* Enters a table as "c table.column" and "c schema/id/properties/id", and itself as "t table". */
static void
index_table(EtlMap *map, EtlOdcsTable *table)
{
	EtlJson properties = etl_json_member(&table->json, "properties");
	const char *table_id = etl_yaml_get_text(&table->json, "id");
	const char *const names[] = {table->names.id, table->names.name};

	for (size_t n = 0; n < lengthof(names); n++)
		enter(map, "t ", names[n], "", "", table);
	for (int i = 0; i < etl_json_length(&properties); i++)
	{
		EtlJson property = etl_json_item(&properties, i);
		const char *name = etl_yaml_get_text(&property, "name");
		const char *id = etl_yaml_get_text(&property, "id");
		Column *column = palloc(sizeof(Column));

		CHECK_FOR_INTERRUPTS();
		*column = (Column){table, table->names.namespace, table->names.relation,
						   etl_odcs_stored_name(&property)};
		for (size_t n = 0; n < lengthof(names); n++)
			enter(map, "c ", names[n], ".", name, column);
		enter(map, "c schema/", table_id != NULL ? table_id : table->names.id, "/properties/",
			  id != NULL ? id : name, column);
	}
}

/*
 * Sets *column to what a reference means.  Returns false for one into another file, to a nested
 * property, or to an id that the contract lacks.
 */
static bool
resolve(EtlOdcsReferences *references, const char *reference, Column *column)
{
	const Column *known;
	const EtlOdcsTable *table;
	char *name;
	char *dot;
	ListCell *cell;

	if (references->index == NULL)
	{
		references->index = etl_map_create(64);
		foreach(cell, references->tables)
			index_table(references->index, lfirst(cell));
	}
	name = pstrdup(reference + strspn(reference, "#/"));
	if ((known = etl_map_get(references->index, psprintf("c %s", name))) != NULL)
	{
		*column = *known;
		return true;
	}
	if (strpbrk(name, "#/") != NULL || (dot = strrchr(name, '.')) == NULL)
		return false;
	*dot = '\0';
	*column = (Column){.relation = name, .name = dot + 1};
	if ((table = etl_map_get(references->index, psprintf("t %s", name))) != NULL)
		*column = (Column){table, table->names.namespace, table->names.relation, dot + 1};
	else if ((dot = strchr(name, '.')) != NULL)
	{
		*dot = '\0';
		column->namespace = name;
		column->relation = dot + 1;
		return strchr(dot + 1, '.') == NULL &&
			   etl_map_get(references->index, psprintf("t %s", name)) == NULL;
	}
	return true;
}

/* Returns the columns' names, and sets *first; NIL unless all are resolved and of one table. */
static List *
resolve_all(EtlOdcsReferences *references, const List *texts, Column *first)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, texts)
	{
		Column column;

		if (!resolve(references, lfirst(cell), &column))
			return NIL;
		if (names == NIL)
			*first = column;
		if (strcmp(column.relation, first->relation) != 0 ||
			!etl_same_text(column.namespace, first->namespace))
			return NIL;
		names = etl_append_text(names, column.name);
	}
	return names;
}

/* Writes the relationship from the named columns of "table", or returns false if it cannot. */
static bool
put_relationship(StringInfo out, EtlOdcsReferences *references, const EtlOdcsTable *table,
				 const List *from, const List *targets)
{
	Column target = {0};
	List *to = resolve_all(references, targets, &target);

	if (to == NIL || list_length(to) != list_length(from))
		return false;
	etl_json_open(out, NULL, '{');
	etl_json_put_strings(out, "from", from);
	etl_json_put_string(out, "schema", target.namespace);
	etl_json_put_string(out, "table", target.relation);
	etl_json_put_strings(out, "to", to);
	etl_json_put_bool(out, "self", target.table == table);
	appendStringInfoChar(out, '}');
	return true;
}

/*
 * Stores the relationships of a table or a property in a detail of its field, which is the root
 * for a table.  Returns false if there is one that no foreign key could be compared with.
 */
bool
etl_odcs_read_relationships(EtlOdcsReferences *references, const EtlOdcsTable *table,
							EtlField *field, const EtlJson *element)
{
	EtlJson list = etl_json_member(element, "relationships");
	bool is_complete = true;
	StringInfoData out;

	if (etl_json_length(&list) == 0)
		return true;
	if (field->depth > 1)
		return false;
	initStringInfo(&out);
	etl_json_open(&out, NULL, '[');
	for (int i = 0; i < etl_json_length(&list); i++)
	{
		EtlJson json = etl_json_item(&list, i);
		const char *type = etl_yaml_get_text(&json, "type");
		List *targets = etl_yaml_get_texts(&json, "to");
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		if (targets == NIL || (type != NULL && !etl_is_word(type, "foreignKey")))
			is_complete = false;
		else if (field->parent == NULL)
		{
			Column source = {0};
			List *from = resolve_all(references, etl_yaml_get_texts(&json, "from"), &source);

			is_complete &=
				source.table == table && put_relationship(&out, references, table, from, targets);
		}
		else
		{
			foreach(cell, targets)
				is_complete &=
					put_relationship(&out, references, table, etl_append_text(NIL, field->name),
									 list_make1(lfirst(cell)));
		}
	}
	appendStringInfoChar(&out, ']');
	etl_field_set_detail(field, ETL_ODCS_RELATIONSHIPS, out.data);
	return is_complete;
}
