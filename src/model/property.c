/* Making and reading a shape's properties. */
#include "postgres.h"

#include "common/keywords.h"
#include "model/property.h"

/* Returns a copy of a name, quoted where SQL needs that.  It heeds no setting. */
const char *
etl_name_sql(const char *name)
{
	const char *spelled = etl_path_of_name(name);
	int keyword = spelled[0] != '"' ? ScanKeywordLookup(name, &ScanKeywords) : -1;

	if (keyword >= 0 && (ScanKeywordCategories[keyword] == RESERVED_KEYWORD ||
						 ScanKeywordCategories[keyword] == TYPE_FUNC_NAME_KEYWORD))
		return psprintf("\"%s\"", name);
	return spelled;
}

/* Returns the number of attributes that a kind of property has. */
int
etl_attribute_count(const EtlPropertyKind *kind)
{
	int count = 0;

	while (kind->attributes[count].key != NULL)
		count++;
	return count;
}

/* Returns the attribute of a kind that has this key, or NULL. */
const EtlAttribute *
etl_attribute_named(const EtlPropertyKind *kind, const char *key)
{
	for (const EtlAttribute *attribute = kind->attributes; attribute->key != NULL; attribute++)
	{
		if (strcmp(attribute->key, key) == 0)
			return attribute;
	}
	return NULL;
}

static int
position_of(const EtlPropertyKind *kind, const char *key)
{
	const EtlAttribute *attribute = etl_attribute_named(kind, key);

	if (attribute == NULL)
		elog(ERROR, "property \"%s\" has no attribute \"%s\"", kind->word, key);
	return (int) (attribute - kind->attributes);
}

/* Returns a property of no shape, whose attributes all have their defaults. */
EtlProperty *
etl_property_create(const EtlPropertyKind *kind, EtlField *field, const char *name)
{
	EtlProperty *property = palloc(sizeof(EtlProperty));

	*property =
		(EtlProperty){kind, field, name, palloc0(sizeof(char *) * etl_attribute_count(kind))};
	return property;
}

/* Adds a new property to a shape, and returns it.  The name is not copied. */
EtlProperty *
etl_shape_add_property(EtlShape *shape, const EtlPropertyKind *kind, EtlField *field,
					   const char *name)
{
	Assert(shape->revision > 0);
	shape->properties = lappend(shape->properties, etl_property_create(kind, field, name));
	return llast(shape->properties);
}

/* Sets an attribute, which the property's kind must have.  The value is not copied. */
void
etl_property_set(EtlProperty *property, const char *key, const char *value)
{
	property->values[position_of(property->kind, key)] = value;
}

/* Sets an attribute to "true", or to its default for false. */
void
etl_property_set_flag(EtlProperty *property, const char *key, bool value)
{
	etl_property_set(property, key, value ? "true" : NULL);
}

/* Returns the value of an attribute: NULL if it has its default, or the property is NULL. */
const char *
etl_property_get(const EtlProperty *property, const char *key)
{
	return property != NULL ? property->values[position_of(property->kind, key)] : NULL;
}

/* Returns a shape's properties of one kind. */
List *
etl_shape_properties(const EtlShape *shape, const EtlPropertyKind *kind)
{
	List *properties = NIL;
	ListCell *cell;

	foreach(cell, shape->properties)
	{
		if (((EtlProperty *) lfirst(cell))->kind == kind)
			properties = lappend(properties, lfirst(cell));
	}
	return properties;
}

/* Returns the property of a kind that belongs to no column and has no name, or NULL. */
EtlProperty *
etl_shape_property(const EtlShape *shape, const EtlPropertyKind *kind)
{
	ListCell *cell;

	foreach(cell, shape->properties)
	{
		EtlProperty *property = lfirst(cell);

		if (property->kind == kind && property->field == NULL && property->name == NULL)
			return property;
	}
	return NULL;
}

static int
compare_properties(const ListCell *left, const ListCell *right)
{
	const EtlProperty *a = lfirst(left);
	const EtlProperty *b = lfirst(right);
	int order = strcmp(a->kind->word, b->kind->word);

	if (order == 0)
		order = (a->field ? a->field->index : -1) - (b->field ? b->field->index : -1);
	return order != 0 ? order : strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

/*
 * Puts the properties in their stored order, and raises an error if two are the same one.  The
 * shape's fields must have their final indexes.
 */
void
etl_shape_sort_properties(EtlShape *shape)
{
	list_sort(shape->properties, compare_properties);
	for (int i = 1; i < list_length(shape->properties); i++)
	{
		const EtlProperty *property = list_nth(shape->properties, i);

		if (compare_properties(list_nth_cell(shape->properties, i - 1),
							   list_nth_cell(shape->properties, i)) == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("a schema has the property \"%s%s%s\" twice", property->kind->word,
						   property->name != NULL ? " " : "",
						   property->name != NULL ? property->name : ""));
	}
}
