/*
 * The reader of the format "avro": a schema, a protocol, or the header of an object container
 * file.
 *
 * A named type is expanded at each use, under a budget.  A use inside the type's own definition
 * becomes a reference type.
 */
#include "postgres.h"

#include "formats/avro.h"
#include "formats/budget.h"
#include "formats/constants.h"
#include "formats/formats.h"
#include "formats/json_document.h"
#include "formats/schema_parts.h"
#include "miscadmin.h"
#include "model/format_details.h"
#include "model/map.h"

/* A record, enum or fixed. */
typedef struct Definition
{
	const char *name;
	const char *namespace; /* empty for none */
	const char *full_name;
	EtlJsonValue *value;
	bool is_open; /* its fields are being read, so a use of it is recursive */
} Definition;

/* The state of reading one document. */
typedef struct Avro
{
	EtlParsedSchema *schema;
	EtlMap *by_full_name;
	List *definitions;
	const char *namespace; /* of the innermost definition */
	EtlBudget budget;
	const EtlJson *uncollected; /* the document, until collect_definitions() has run on it */
} Avro;

static const EtlNamedType primitives[] = {{"null", ETL_TYPE_NULL, ETL_UNBOUNDED},
										  {"string", ETL_TYPE_STRING, ETL_UNBOUNDED},
										  {"long", ETL_TYPE_INT, 64},
										  {"int", ETL_TYPE_INT, 32},
										  {"boolean", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
										  {"double", ETL_TYPE_FLOAT, 64},
										  {"float", ETL_TYPE_FLOAT, 32},
										  {"bytes", ETL_TYPE_BINARY, ETL_UNBOUNDED},
										  {NULL}};

static void read_type(Avro *avro, EtlField *field, const EtlJson *json);

/* Returns the full name that "name" has when it is used in this namespace. */
static const char *
qualify(const char *namespace, const char *name)
{
	if (*name == '.')
		return name + 1;
	return *namespace == '\0' || strchr(name, '.') != NULL ? name
														   : psprintf("%s.%s", namespace, name);
}

/* Returns the full name that a named type declares.  "enclosing" is the namespace around it. */
static const char *
declared_name(const EtlJson *json, const char *enclosing)
{
	const char *namespace = etl_json_get_string(json, "namespace");

	return qualify(namespace != NULL ? namespace : enclosing, etl_json_need_string(json, "name"));
}

/* Returns true if this value of "type" defines a record.  A protocol's error is one too. */
static bool
is_record(const char *type)
{
	return strcmp(type, "record") == 0 || strcmp(type, "error") == 0;
}

/* Returns true if this value of "type" defines a named type. */
static bool
is_named(const char *type)
{
	return is_record(type) || strcmp(type, "enum") == 0 || strcmp(type, "fixed") == 0;
}

/*
 * Registers the named type that "json" defines, and returns its Definition.  The same JSON
 * value gives the same Definition again; another value with the same full name is an error.
 */
static Definition *
register_definition(Avro *avro, const EtlJson *json, const char *enclosing)
{
	const char *full_name = declared_name(json, enclosing);
	const char *dot = strrchr(full_name, '.');
	void **slot = etl_map_slot(avro->by_full_name, full_name);
	Definition *definition = *slot;

	etl_budget_charge(&avro->budget, json, strlen(full_name));
	if (definition != NULL && definition->value != json->value)
		etl_json_error(json, "type \"%s\" is defined twice", full_name);
	if (definition != NULL)
		return definition;
	definition = palloc(sizeof(Definition));
	*definition = (Definition){dot != NULL ? dot + 1 : full_name,
							   dot != NULL ? pnstrdup(full_name, dot - full_name) : "", full_name,
							   json->value};
	*slot = definition;
	avro->definitions = lappend(avro->definitions, definition);
	return definition;
}

/* Registers every named type within a type, so that each can be used or read out of order. */
static void
collect_definitions(Avro *avro, const EtlJson *json, const char *enclosing)
{
	const char *type;
	EtlJson inner;

	check_stack_depth();
	if (etl_json_is(json, json_type_array))
	{
		for (int i = 0; i < etl_json_length(json); i++)
		{
			inner = etl_json_item(json, i);
			collect_definitions(avro, &inner, enclosing);
		}
	}
	if (!etl_json_is(json, json_type_object))
		return;
	type = etl_json_need_string(json, "type");
	if (is_named(type))
		enclosing = register_definition(avro, json, enclosing)->namespace;
	if (is_record(type))
	{
		EtlJson fields = etl_json_require(json, "fields");

		for (int i = 0; i < etl_json_length(&fields); i++)
		{
			EtlJson field = etl_json_item(&fields, i);

			inner = etl_json_require(&field, "type");
			collect_definitions(avro, &inner, enclosing);
		}
	}
	else if (strcmp(type, "array") == 0 || strcmp(type, "map") == 0)
	{
		inner = etl_json_require(json, strcmp(type, "array") == 0 ? "items" : "values");
		collect_definitions(avro, &inner, enclosing);
	}
}

/* Adds one field to a record.  "names" holds the record's fields so far, to detect a repeat. */
static void
read_field(Avro *avro, EtlField *record, const EtlJson *json, EtlMap *names)
{
	const char *name = etl_json_need_string(json, "name");
	EtlField *field = etl_add_stated_field(avro->schema->shape, record, name, false);
	EtlJson type = etl_json_require(json, "type");
	void **slot = etl_map_slot(names, field->name);

	if (*slot != NULL)
		etl_json_error(json, "field \"%s\" stands twice", name);
	*slot = field;
	read_type(avro, field, &type);

	/* Most fields have nothing but a name and a type. */
	if (json_object_object_length(json->value) > 2)
	{
		EtlJson value = etl_json_member(json, "default");
		const char *doc = etl_json_get_string(json, "doc");

		field->comment = doc != NULL ? doc : field->comment;
		field->aliases = etl_json_get_strings(json, "aliases");
		field->expression = etl_constant_of_json(&value, &field->type, ETL_BYTES_AS_CODE_POINTS);
		if (etl_json_member(json, "logicalType").value != NULL)
			etl_schema_add_limitation(
				avro->schema, "A logical type on a field, and not on its type, has no effect.");
	}
	/* In Avro a nullable field is not null by default, so note that it has no default. */
	if (field->nullability == ETL_NULLABLE &&
		!json_object_object_get_ex(json->value, "default", NULL))
		etl_field_set_detail(field, ETL_AVRO_NO_DEFAULT, "none");
	etl_budget_charge_field(&avro->budget, json, field);
}

/* Makes the field a struct of the record's fields.  A record at the root also names the schema. */
static void
read_record(Avro *avro, EtlField *record, const EtlJson *json, Definition *definition)
{
	EtlJson fields = etl_json_require(json, "fields");
	EtlMap *names = etl_map_create(etl_json_length(&fields));
	const char *enclosing = avro->namespace;

	Assert(!definition->is_open);
	record->type = etl_type(ETL_TYPE_STRUCT);
	if (record->parent == NULL)
		avro->schema->name = avro->schema->relation = definition->name;
	avro->namespace = definition->namespace;
	definition->is_open = true;
	for (int i = 0; i < etl_json_length(&fields); i++)
	{
		EtlJson field = etl_json_item(&fields, i);

		read_field(avro, record, &field, names);
	}
	definition->is_open = false;
	avro->namespace = enclosing;
}

/* Keeps the former names of a named type, and the root's own name, which resolution needs. */
static void
keep_names(EtlField *field, const EtlJson *json, const Definition *definition)
{
	EtlJson aliases = etl_json_member(json, "aliases");
	List *names = NIL;

	if (field->parent == NULL)
		etl_field_set_detail(field, ETL_AVRO_NAME, definition->full_name);
	if (!etl_json_is(&aliases, json_type_array))
		return;
	for (int i = 0; i < etl_json_length(&aliases); i++)
	{
		EtlJson alias = etl_json_item(&aliases, i);

		names = etl_append_text(names, qualify(definition->namespace, etl_json_string(&alias)));
	}
	if (names != NIL)
		etl_field_set_detail(field, ETL_AVRO_ALIASES, psprintf(" %s ", etl_join(names, " ")));
}

/*
 * Gives the field a named type: a record, enum or fixed, or a reference if the field lies
 * within that same record.
 */
static void
read_definition(Avro *avro, EtlField *field, const EtlJson *json, Definition *definition)
{
	const char *type = etl_json_need_string(json, "type");

	field->physical_type = definition->full_name;
	if (definition->is_open)
	{
		field->type = etl_type_named(ETL_TYPE_REFERENCE, definition->name);
		return;
	}
	field->comment = etl_json_get_string(json, "doc");
	keep_names(field, json, definition);
	etl_budget_charge_field(&avro->budget, json, field);
	if (is_record(type))
		read_record(avro, field, json, definition);
	else if (strcmp(type, "enum") == 0)
	{
		etl_json_require(json, "symbols");
		field->type = etl_type(ETL_TYPE_ENUM);
		field->type.labels = etl_json_get_strings(json, "symbols");
		etl_field_set_detail(field, ETL_AVRO_ENUM_DEFAULT, etl_json_get_string(json, "default"));
	}
	else
	{
		EtlJson size = etl_json_require(json, "size");

		field->type =
			etl_type_sized(ETL_TYPE_FIXED_BINARY, (int32) etl_json_int(&size, 0, PG_INT32_MAX));
		field->physical_type = psprintf("fixed[%d] %s", field->type.size, definition->full_name);
		etl_avro_read_logical_type(avro->schema, field, json);
	}
}

/*
 * Returns the named type that "json" defines or refers to, or NULL for a primitive, array or
 * map.  "name" is its type_name().  An unknown name is an error.
 */
static Definition *
definition_of(Avro *avro, const EtlJson *json, const char *name)
{
	bool is_object = etl_json_is(json, json_type_object);
	Definition *definition;
	EtlType primitive;

	if (etl_find_named_type(primitives, name, &primitive) ||
		(is_object && (strcmp(name, "array") == 0 || strcmp(name, "map") == 0)))
		return NULL;
	if (is_object && is_named(name))
		return register_definition(avro, json, avro->namespace);
	etl_budget_charge(&avro->budget, json, strlen(avro->namespace));
	definition = etl_map_get(avro->by_full_name, qualify(avro->namespace, name));
	if (definition == NULL && avro->uncollected != NULL)
	{
		/* The name may be used before it is defined. */
		collect_definitions(avro, avro->uncollected, "");
		avro->uncollected = NULL;
		return definition_of(avro, json, name);
	}
	if (definition == NULL)
		definition = etl_map_get(avro->by_full_name, name);
	if (definition == NULL)
		etl_json_error(json, "unknown type \"%s\"", name);
	return definition;
}

/* Returns the "type" of an object, or the string itself.  An array here is a nested union. */
static const char *
type_name(const EtlJson *json)
{
	if (etl_json_is(json, json_type_array))
		etl_json_error(json, "a union cannot hold another union");
	return etl_json_is(json, json_type_object) ? etl_json_need_string(json, "type")
											   : etl_json_string(json);
}

/*
 * Returns a named type's aliases without their namespaces.  A union's member is named after its
 * type, so these are the member's former names.  "use" is only the place for errors.
 */
static List *
former_names(const Definition *definition, const EtlJson *use)
{
	EtlJson json = {definition->value, use, definition->name};
	List *names = etl_json_get_strings(&json, "aliases");
	ListCell *cell;

	foreach(cell, names)
	{
		char *dot = strrchr(lfirst(cell), '.');

		if (dot != NULL)
			lfirst(cell) = dot + 1;
	}
	return names;
}

/*
 * Makes the field a union with one member for each branch but null.  A member takes its type's
 * simple name, or the full name if the simple one is taken.
 */
static void
read_branches(Avro *avro, EtlField *field, const EtlJson *json)
{
	EtlMap *names = etl_map_create(etl_json_length(json));

	field->type = etl_type(ETL_TYPE_UNION);
	field->physical_type = "union";
	for (int i = 0; i < etl_json_length(json); i++)
	{
		EtlJson branch = etl_json_item(json, i);
		const char *name = type_name(&branch);
		const Definition *definition = definition_of(avro, &branch, name);
		EtlField *member;

		if (strcmp(name, "null") == 0)
			continue;
		if (definition != NULL)
			name = etl_map_get(names, definition->name) ? definition->full_name : definition->name;
		else if (etl_map_get(names, name) != NULL)
			etl_json_error(&branch, "a union cannot hold \"%s\" twice", name);
		member = etl_add_stated_field(avro->schema->shape, field, name, false);
		*etl_map_slot(names, name) = member;
		if (definition != NULL)
			member->aliases = former_names(definition, &branch);
		read_type(avro, member, &branch);
		etl_budget_charge_field(&avro->budget, &branch, member);
	}
}

/*
 * Reads an Avro union.  A null branch makes the field nullable.  If only one other branch
 * remains, the field takes its type; if more do, the field becomes a union.  So does an
 * empty one, which has no values.
 */
static void
read_union(Avro *avro, EtlField *field, const EtlJson *json)
{
	EtlJson only = {0};
	int others = 0;

	for (int i = 0; i < etl_json_length(json); i++)
	{
		EtlJson branch = etl_json_item(json, i);
		bool is_null = strcmp(type_name(&branch), "null") == 0;

		if (is_null)
			field->nullability = ETL_NULLABLE;
		if (is_null && field->parent == NULL)
			etl_field_set_detail(field, ETL_AVRO_NULLABLE, "true");
		if (!is_null || others == 0)
			only = branch;
		others += !is_null;
	}
	etl_budget_charge(&avro->budget, json, etl_json_length(json));
	if (others > 1 || etl_json_length(json) == 0)
		read_branches(avro, field, json);
	else
		read_type(avro, field, &only);
}

/* Makes the field a list, or a map with string keys, and reads the type of its items or values. */
static void
read_collection(Avro *avro, EtlField *field, const EtlJson *json, bool is_map)
{
	EtlJson inner = etl_json_require(json, is_map ? "values" : "items");
	EtlField *child;

	field->type = etl_type(is_map ? ETL_TYPE_MAP : ETL_TYPE_LIST);
	field->physical_type = is_map ? "map" : "array";
	if (is_map)
	{
		child = etl_add_stated_field(avro->schema->shape, field, NULL, false);
		child->type = etl_type(ETL_TYPE_STRING);
		child->physical_type = "string";
	}
	child = etl_add_stated_field(avro->schema->shape, field, NULL, false);
	read_type(avro, child, &inner);
	etl_budget_charge_field(&avro->budget, &inner, child);
}

/* Gives the field the type, and the children, that any Avro schema describes. */
static void
read_type(Avro *avro, EtlField *field, const EtlJson *json)
{
	Definition *definition;
	const char *name;

	check_stack_depth();
	if (etl_json_is(json, json_type_array))
	{
		read_union(avro, field, json);
		return;
	}
	name = type_name(json);
	if ((field->physical_type = etl_find_named_type(primitives, name, &field->type)) != NULL)
	{
		if (field->type.kind == ETL_TYPE_NULL)
			field->nullability = ETL_NULLABLE;
		if (etl_json_is(json, json_type_object))
			etl_avro_read_logical_type(avro->schema, field, json);
	}
	else if ((definition = definition_of(avro, json, name)) != NULL)
	{
		EtlJson defined = {definition->value, json, definition->name};

		read_definition(avro, field, definition->value == json->value ? json : &defined,
						definition);
	}
	else
		read_collection(avro, field, json, strcmp(name, "map") == 0);
}

/* Reads the schema's own type, and marks one that is no record.  This is an EtlRootReader. */
static void
read_root_type(void *avro, EtlField *field, const EtlJson *json)
{
	read_type(avro, field, json);
	if (field->parent != NULL)
		etl_field_set_detail(field->parent, ETL_AVRO_NAME, "");
}

/*
 * Returns the text with blanks in place of its comments, which Java's parser allows.  Lines and
 * columns stay as they were.
 */
static EtlBytes
without_comments(EtlBytes text)
{
	char *copy;

	if (memchr(text.data, '/', text.length) == NULL)
		return text;
	copy = pnstrdup(text.data, text.length);
	for (char *at = copy; *at != '\0'; at++)
	{
		char *end = NULL;

		if (*at == '"')
		{
			for (at++; *at != '"'; at += at[0] == '\\' && at[1] != '\0' ? 2 : 1)
			{
				if (*at == '\0')
					return (EtlBytes){copy, text.length};
			}
		}
		else if (at[0] == '/' && at[1] == '/')
			end = at + strcspn(at, "\n") - 1;
		else if (at[0] == '/' && at[1] == '*')
		{
			if ((end = strstr(at + 2, "*/")) == NULL)
				break;
			end++;
		}
		for (char *blank = at; end != NULL && blank <= end; blank++)
			*blank = *blank == '\n' ? '\n' : ' ';
	}
	return (EtlBytes){copy, text.length};
}

/*
 * Returns the named type that the reading's object names, by its full name or by a simple name
 * that only one type has.  Without an object there must be just one type.  Raises an error
 * otherwise.
 */
static Definition *
pick_definition(const Avro *avro, const EtlReading *reading)
{
	Definition *found = NULL;
	List *names = NIL;
	int matches = 0;
	ListCell *cell;

	foreach(cell, avro->definitions)
	{
		Definition *definition = lfirst(cell);

		if (etl_same_text(definition->full_name, reading->object))
			return definition;
		if (reading->object == NULL || strcmp(definition->name, reading->object) == 0)
		{
			found = definition;
			matches++;
		}
		names = etl_append_text(names, definition->full_name);
	}
	if (matches != 1)
		etl_reading_reject_object(reading, names);
	return found;
}

/*
 * Reads an Avro schema, protocol or container file, and adds one schema to the reading.  The
 * object, if given, picks a named type.  For a container file, the reading's document is
 * replaced by the schema in its header.
 */
void
etl_read_avro(EtlReading *reading)
{
	Avro avro = {
		etl_reading_add_schema(reading, NULL, ETL_ALL_FACETS & ~ETL_FACET(ETL_FACET_DEFAULTS)),
		etl_map_create(8), NIL, "", etl_budget_for(reading)};
	bool is_protocol;
	EtlJson json;
	List *references;
	ListCell *cell;

	reading->document = etl_avro_schema_text(reading->document);
	etl_reading_require_text(reading);
	reading->document = without_comments(reading->document);
	json = etl_reading_unwrap_registry(reading, &references);
	foreach(cell, references)
		collect_definitions(&avro, lfirst(cell), "");

	is_protocol = json_object_object_get_ex(json.value, "protocol", NULL) &&
				  !json_object_object_get_ex(json.value, "type", NULL);
	if (is_protocol)
	{
		EtlJson types = etl_json_require(&json, "types");
		const char *namespace = etl_json_get_string(&json, "namespace");

		collect_definitions(&avro, &types, namespace != NULL ? namespace : "");
	}
	else if (reading->object != NULL)
		collect_definitions(&avro, &json, "");
	else
		avro.uncollected = &json;

	if (is_protocol || reading->object != NULL)
	{
		const Definition *definition = pick_definition(&avro, reading);
		EtlJson picked = {definition->value, &json, definition->name};

		avro.namespace = definition->namespace;
		etl_read_root(avro.schema, read_root_type, &avro, &picked);
	}
	else
		etl_read_root(avro.schema, read_root_type, &avro, &json);
}
