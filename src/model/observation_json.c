/*
 * The text form of an observation: JSON with its keys in a fixed order, no
 * white space, and nothing that has its default value.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "model/map.h"
#include "model/partition.h"
#include "model/property_forms.h"

/* The key "version" is this plus the revision of the inspector. */
#define TEXT_VERSION 1
#define SCOPE_DIGITS 16

static void
write_id(StringInfo out, const char *key, int64 id)
{
	if (id != 0)
		etl_json_put_int(out, key, id);
}

static void
write_scope(StringInfo out, const char *key, uint64 scope)
{
	if (scope != 0)
		etl_json_put_string(out, key, psprintf("%0*llx", SCOPE_DIGITS, (unsigned long long) scope));
}

static void
write_expression(StringInfo out, const char *key, const EtlExpression *expression)
{
	List *paths = NIL;
	ListCell *cell;

	if (expression == NULL)
		return;
	etl_json_open(out, key, '{');
	etl_json_put_string(out, "text", expression->printed);
	if (strcmp(expression->logical, expression->printed) != 0)
		etl_json_put_string(out, "logical", expression->logical);
	foreach(cell, expression->fields)
		paths = lappend(paths, etl_field_path(lfirst(cell)));
	etl_json_put_strings(out, "fields", paths);
	write_id(out, "id", (int64) expression->definition_id);
	appendStringInfoChar(out, '}');
}

static void write_field(StringInfo out, const EtlField *field, bool typed);

/* Writes what the root has in common with other fields.  A partition's fields are not "typed". */
static void
write_contents(StringInfo out, const EtlField *field, bool typed)
{
	ListCell *cell;

	etl_json_put_string(out, "comment", field->comment);
	if (field->details != NIL)
	{
		etl_json_open(out, "details", '{');
		for (int i = 0; i < list_length(field->details); i += 2)
			etl_json_put_string(out, list_nth(field->details, i), list_nth(field->details, i + 1));
		appendStringInfoChar(out, '}');
	}
	if (field->children == NIL && (field->parent != NULL || !typed))
		return;
	etl_json_open(out, "fields", '[');
	foreach(cell, field->children)
		write_field(out, lfirst(cell), typed);
	appendStringInfoChar(out, ']');
}

static void
write_field(StringInfo out, const EtlField *field, bool typed)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "name", field->name);
	etl_json_put_string(out, "type", typed ? etl_type_text(&field->type) : NULL);
	etl_json_put_string(out, "physical_type", field->physical_type);
	if (field->nullability != (typed ? ETL_NULLABILITY_UNSTATED : ETL_NULLABLE))
		etl_json_put_bool(out, "nullable", field->nullability == ETL_NULLABLE);
	etl_json_put_string(out, "generation", etl_generations.words[field->generation]);
	write_expression(out, "expression", field->expression);
	etl_json_put_string(out, "collation", field->collation);
	etl_json_put_string(out, "encoding", field->encoding);
	etl_json_put_strings(out, "aliases", field->aliases);
	write_id(out, "container", field->source_container);
	write_id(out, "id", field->source_id);
	write_id(out, "history_id", field->history_id);
	write_id(out, "rewrites", field->rewrites);
	write_id(out, "collation_id", field->collation_id);
	write_contents(out, field, typed);
	appendStringInfoChar(out, '}');
}

static void
write_constraints(StringInfo out, const List *constraints)
{
	ListCell *cell;

	if (constraints == NIL)
		return;
	etl_json_open(out, "constraints", '[');
	foreach(cell, constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);

		etl_json_open(out, NULL, '{');
		etl_json_put_string(out, "kind", etl_constraint_kinds.words[constraint->kind]);
		etl_json_put_string(out, "name", constraint->name);
		if (constraint->of_type)
			etl_json_put_bool(out, "of_type", true);
		write_expression(out, "expression", &constraint->body);
		appendStringInfoChar(out, '}');
	}
	appendStringInfoChar(out, ']');
}

static void
write_properties(StringInfo out, const List *properties)
{
	ListCell *cell;

	if (properties == NIL)
		return;
	etl_json_open(out, "properties", '[');
	foreach(cell, properties)
		etl_json_put_property(out, lfirst(cell));
	appendStringInfoChar(out, ']');
}

/* Writes a partition as the next item of an open array. */
static void
write_partition(StringInfo out, const EtlPartition *partition)
{
	const EtlShape *shape = etl_partition_shape(partition);

	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "name", partition->name);
	etl_json_put_string(out, "parent", partition->parent);
	etl_json_put_string(out, "bound", partition->bound);
	if (shape->kind != ETL_TABLE_SUBJECT)
		etl_json_put_string(out, "subject_kind", etl_subject_kinds.words[shape->kind]);
	write_scope(out, "scope", shape->source_scope);
	write_contents(out, &shape->root, false);
	write_constraints(out, shape->constraints);
	write_properties(out, shape->properties);
	appendStringInfoChar(out, '}');
}

static void
write_partitions(StringInfo out, const EtlObservation *observation)
{
	ListCell *cell;

	if (!etl_observation_states_partitions(observation))
		return;
	etl_json_open(out, "partitions", '[');
	foreach(cell, etl_observation_partitions(observation))
		write_partition(out, lfirst(cell));
	appendStringInfoChar(out, ']');
}

/* Returns an observation's provenance as a JSON object. */
char *
etl_provenance_json(const EtlObservation *observation)
{
	EtlProvenance provenance = etl_observation_provenance(observation);
	StringInfoData out;

	initStringInfo(&out);
	etl_json_open(&out, NULL, '{');
	etl_json_put_string(&out, "inspector", provenance.inspector);
	etl_json_put_string(&out, "inspector_version", provenance.inspector_version);
	etl_json_put_string(&out, "method", provenance.method);
	etl_json_put_string(&out, "confidence", etl_confidences.words[provenance.confidence]);
	etl_json_put_strings(&out, "limitations", provenance.limitations);
	etl_json_put_string(&out, "source_revision", provenance.source_revision);
	appendStringInfoChar(&out, '}');
	return out.data;
}

/* Returns the canonical JSON of an observation, which is the text form of schema_observation. */
char *
etl_observation_json(EtlObservation *observation)
{
	const EtlShape *shape = etl_observation_shape(observation);
	StringInfoData out;

	initStringInfo(&out);
	etl_json_open(&out, NULL, '{');
	etl_json_put_int(&out, "version", TEXT_VERSION + shape->revision);
	etl_json_put_string(&out, "subject", observation->subject);
	if (shape->revision > 0)
		etl_json_put_string(&out, "subject_kind", etl_subject_kinds.words[shape->kind]);
	etl_json_put_string(&out, "fingerprint", etl_hash_text(&observation->fingerprint));
	etl_json_put_string(&out, "digest", etl_hash_text(&observation->digest));

	etl_json_put_raw(&out, "provenance", etl_provenance_json(observation));

	write_scope(&out, "scope", shape->source_scope);
	write_scope(&out, "history_scope", shape->history_scope);
	write_id(&out, "last_history_id", shape->last_history_id);
	etl_json_put_strings(&out, "unstated", etl_words_of_mask(&etl_facets, shape->unstated));
	write_contents(&out, &shape->root, true);
	write_constraints(&out, shape->constraints);
	write_expression(&out, "query", shape->query);
	write_properties(&out, shape->properties);
	write_partitions(&out, observation);
	appendStringInfoChar(&out, '}');
	return out.data;
}

typedef struct Reader
{
	EtlShape *shape;
	EtlMap *by_path; /* built when the first expression names a field */
	bool of_partition;
} Reader;

static uint32
read_id(const EtlJson *json, const char *key)
{
	return (uint32) etl_json_get_int(json, key, 1, PG_UINT32_MAX, 0);
}

static uint64
read_scope(const EtlJson *json, const char *key)
{
	const char *text = etl_json_get_string(json, key);

	if (text == NULL)
		return 0;
	if (strlen(text) != SCOPE_DIGITS || strspn(text, "0123456789abcdef") != SCOPE_DIGITS)
		etl_json_error(json, "\"%s\" must be %d hexadecimal digits", key, SCOPE_DIGITS);
	return strtoull(text, NULL, 16);
}

static EtlField *
find_field(Reader *reader, const EtlJson *at, const char *path)
{
	EtlField *field;

	if (reader->by_path == NULL)
	{
		/* Backwards, so that the first of two fields with one name wins. */
		reader->by_path = etl_map_create(list_length(reader->shape->fields));
		for (int i = list_length(reader->shape->fields) - 1; i >= 0; i--)
		{
			field = list_nth(reader->shape->fields, i);
			*etl_map_slot(reader->by_path, etl_field_path(field)) = field;
		}
	}
	field = etl_map_get(reader->by_path, path);
	if (field == NULL)
		etl_json_error(at, "there is no field %s", path);
	return field;
}

static EtlExpression *
read_expression(Reader *reader, const EtlJson *parent, const char *key)
{
	static const char *const keys[] = {"text", "logical", "fields", "id", NULL};
	EtlJson json = etl_json_member(parent, key);
	EtlExpression *expression;
	ListCell *cell;

	if (json.value == NULL)
		return NULL;
	etl_json_allow_keys(&json, keys);
	expression =
		etl_expression(etl_json_get_string(&json, "logical"), etl_json_need_string(&json, "text"));
	if (expression->logical == NULL)
		expression->logical = expression->printed;
	expression->fields = etl_json_get_strings(&json, "fields");
	foreach(cell, expression->fields)
		lfirst(cell) = find_field(reader, &json, lfirst(cell));
	expression->definition_id = etl_json_get_int(&json, "id", 1, PG_INT64_MAX, 0);
	return expression;
}

static void read_contents(Reader *reader, const EtlJson *json, EtlField *field);

static void
read_field(Reader *reader, const EtlJson *json, EtlField *parent)
{
	static const char *const keys[] = {
		"name",		 "type",	 "physical_type", "nullable",  "generation",   "expression",
		"collation", "encoding", "aliases",		  "container", "id",		   "history_id",
		"rewrites",	 "comment",	 "details",		  "fields",	   "collation_id", NULL};
	static const char *const partition_keys[] = {"name",	   "nullable", "generation",
												 "expression", "comment",  NULL};
	EtlJson nullable = etl_json_member(json, "nullable");
	const char *type = reader->of_partition ? NULL : etl_json_need_string(json, "type");
	EtlField *field;

	check_stack_depth();
	etl_json_allow_keys(json, reader->of_partition ? partition_keys : keys);
	field = etl_shape_add_field(reader->shape, parent, etl_json_get_string(json, "name"));
	if (type != NULL && !etl_type_from_text(type, &field->type))
		etl_json_error(json, "\"%s\" is not a logical type", type);
	field->physical_type = etl_json_get_string(json, "physical_type");
	if (nullable.value != NULL)
		field->nullability = etl_json_bool(&nullable) ? ETL_NULLABLE : ETL_NOT_NULL;
	else if (!reader->of_partition)
		field->nullability = ETL_NULLABILITY_UNSTATED;
	field->generation = etl_json_get_word(json, "generation", &etl_generations, ETL_NOT_GENERATED);
	field->collation = etl_json_get_string(json, "collation");
	field->encoding = etl_json_get_string(json, "encoding");
	field->aliases = etl_json_get_strings(json, "aliases");
	field->source_container = read_id(json, "container");
	field->source_id = read_id(json, "id");
	field->history_id = read_id(json, "history_id");
	field->rewrites = read_id(json, "rewrites");
	field->collation_id = read_id(json, "collation_id");
	read_contents(reader, json, field);
}

static void
read_contents(Reader *reader, const EtlJson *json, EtlField *field)
{
	EtlJson details = etl_json_member(json, "details");
	EtlJson children = etl_json_member(json, "fields");

	field->comment = etl_json_get_string(json, "comment");
	for (EtlJsonMembers m = etl_json_members(&details); etl_json_next(&m);)
		etl_field_set_detail(field, m.member.key, etl_json_string(&m.member));
	for (int i = 0; i < etl_json_length(&children); i++)
	{
		EtlJson child = etl_json_item(&children, i);

		read_field(reader, &child, field);
	}
}

/* A second pass, because an expression may name a field that comes after its own. */
static void
read_field_expressions(Reader *reader, const EtlJson *json, const EtlField *parent)
{
	EtlJson children = etl_json_member(json, "fields");
	ListCell *cell;

	check_stack_depth();
	foreach(cell, parent->children)
	{
		EtlField *field = lfirst(cell);
		EtlJson child = etl_json_item(&children, foreach_current_index(cell));

		field->expression = read_expression(reader, &child, "expression");
		read_field_expressions(reader, &child, field);
	}
}

static void
read_constraints(Reader *reader, const EtlJson *json)
{
	static const char *const keys[] = {"kind", "name", "of_type", "expression", NULL};
	EtlJson array = etl_json_member(json, "constraints");

	for (int i = 0; i < etl_json_length(&array); i++)
	{
		EtlJson item = etl_json_item(&array, i);
		EtlJson kind = etl_json_require(&item, "kind");
		EtlExpression *body = read_expression(reader, &item, "expression");

		etl_json_allow_keys(&item, keys);
		if (body == NULL)
			etl_json_error(&item, "\"expression\" is missing");
		etl_shape_add_constraint(reader->shape, etl_json_word(&kind, &etl_constraint_kinds),
								 etl_json_get_string(&item, "name"), *body)
			->of_type = etl_json_get_bool(&item, "of_type", false);
	}
}

static void
read_properties(Reader *reader, const EtlJson *json)
{
	EtlJson array = etl_json_member(json, "properties");
	EtlShape *shape = reader->shape;

	if (shape->revision == 0 &&
		(array.value != NULL || etl_json_member(json, "subject_kind").value != NULL))
		etl_json_error(json, "\"subject_kind\" and \"properties\" need a \"version\" of 2 or more");
	shape->kind = etl_json_get_word(json, "subject_kind", &etl_subject_kinds, ETL_TABLE_SUBJECT);
	for (int i = 0; i < etl_json_length(&array); i++)
	{
		EtlJson item = etl_json_item(&array, i);
		EtlProperty *property = etl_json_get_property(&item);
		const char *path = etl_json_get_string(&item, "field");

		property->field = path != NULL ? find_field(reader, &item, path) : NULL;
		shape->properties = lappend(shape->properties, property);
	}
}

static EtlPartition *
read_partition(const EtlJson *json, int revision)
{
	static const char *const keys[] = {"name",		  "parent",		"bound",   "subject_kind",
									   "scope",		  "comment",	"details", "fields",
									   "constraints", "properties", NULL};
	Reader reader = {.shape = etl_shape_create(), .of_partition = true};

	CHECK_FOR_INTERRUPTS();
	etl_json_allow_keys(json, keys);
	reader.shape->revision = revision;
	reader.shape->source_scope = read_scope(json, "scope");
	read_contents(&reader, json, &reader.shape->root);
	read_field_expressions(&reader, json, &reader.shape->root);
	read_constraints(&reader, json);
	read_properties(&reader, json);
	return etl_partition_create(etl_json_need_string(json, "name"),
								etl_json_get_string(json, "parent"),
								etl_json_need_string(json, "bound"), reader.shape);
}

static void
read_partitions(EtlObservation *observation, const EtlJson *json)
{
	EtlJson array = etl_json_member(json, "partitions");
	List *partitions = NIL;

	if (array.value == NULL)
		return;
	if (!etl_shape_is_partitioned(observation->shape))
		etl_json_error(json,
					   "\"partitions\" needs a partition key, and a \"version\" of 2 or more");
	for (int i = 0; i < etl_json_length(&array); i++)
	{
		EtlJson item = etl_json_item(&array, i);

		partitions = lappend(partitions, read_partition(&item, observation->shape->revision));
	}
	etl_partitions_validate(partitions);
	etl_observation_set_partitions(observation, partitions);
}

static EtlProvenance
read_provenance(const EtlJson *parent)
{
	static const char *const keys[] = {"inspector",	  "inspector_version", "method", "confidence",
									   "limitations", "source_revision",   NULL};
	EtlJson json = etl_json_member(parent, "provenance");
	EtlProvenance provenance = {"etlantic", ETL_VERSION, "declared", ETL_EXACT};

	if (json.value == NULL)
		return provenance;
	etl_json_allow_keys(&json, keys);
	provenance.inspector = etl_json_need_string(&json, "inspector");
	provenance.inspector_version = etl_json_need_string(&json, "inspector_version");
	provenance.method = etl_json_need_string(&json, "method");
	provenance.confidence = etl_json_get_word(&json, "confidence", &etl_confidences, ETL_EXACT);
	provenance.limitations = etl_json_get_strings(&json, "limitations");
	provenance.source_revision = etl_json_get_string(&json, "source_revision");
	return provenance;
}

/* Reads and validates the JSON of an observation.  A hash that it gives must match the content. */
EtlObservation *
etl_observation_from_json(const EtlJson *json)
{
	static const char *const keys[] = {
		"version",	   "subject", "fingerprint",   "digest",		  "provenance", "scope",
		"unstated",	   "comment", "history_scope", "last_history_id", "details",	"fields",
		"constraints", "query",	  "subject_kind",  "properties",	  "partitions", NULL};
	Reader reader = {.shape = etl_shape_create()};
	EtlShape *shape = reader.shape;
	EtlObservation *observation;
	EtlProvenance provenance;
	const char *subject;

	etl_json_allow_keys(json, keys);
	shape->revision = (int) etl_json_get_int(json, "version", TEXT_VERSION,
											 TEXT_VERSION + ETL_INSPECTOR_REVISION, TEXT_VERSION) -
					  TEXT_VERSION;
	etl_json_require(json, "fields");
	subject = etl_json_get_string(json, "subject");
	provenance = read_provenance(json);
	shape->source_scope = read_scope(json, "scope");
	shape->history_scope = read_scope(json, "history_scope");
	shape->last_history_id = read_id(json, "last_history_id");
	shape->unstated = etl_json_get_mask(json, "unstated", &etl_facets);
	read_contents(&reader, json, &shape->root);
	read_field_expressions(&reader, json, &shape->root);
	read_constraints(&reader, json);
	shape->query = read_expression(&reader, json, "query");
	read_properties(&reader, json);

	observation = etl_observe(subject ? etl_subject_canonical(subject) : NULL, shape, &provenance);
	etl_json_check_hash(json, "fingerprint", &observation->fingerprint);
	etl_json_check_hash(json, "digest", &observation->digest);
	read_partitions(observation, json);
	return observation;
}
