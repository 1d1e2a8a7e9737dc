/* The walk over a writer's and a reader's shape that finds what the reader cannot read. */
#include "postgres.h"

#include "diff/lattice.h"
#include "diff/resolve.h"
#include "miscadmin.h"
#include "model/format_details.h"
#include "model/map.h"

static void resolve(EtlResolution *state, const EtlField *written, const EtlField *read);

static void
add_type_problem(EtlResolution *state, EtlProblemKind kind, const EtlField *written,
				 const EtlField *read)
{
	bool is_avro = state->rules == ETL_AVRO_RULES && read->type.kind != ETL_TYPE_UNION &&
				   !etl_avro_types_match(written, read);
	const char *from = is_avro ? etl_avro_type_text(written) : etl_type_text(&written->type);
	const char *to = is_avro ? etl_avro_type_text(read) : etl_type_text(&read->type);

	etl_add_read_problem(state, kind, written, read,
						 psprintf(kind == ETL_DATA_MISREAD
									  ? "The data has %s, which the reader would misread as %s."
									  : "The data has %s, and the reader takes %s.",
								  from, to));
}

/* Returns whether a reader has a value for this field when the data lacks it. */
bool
etl_field_can_be_absent(const EtlField *field)
{
	if (etl_field_detail(field, ETL_ICEBERG_INITIAL_DEFAULT) != NULL ||
		field->generation != ETL_NOT_GENERATED ||
		(field->expression != NULL && etl_field_detail(field, ETL_WRITE_DEFAULT_ONLY) == NULL))
		return true;
	return field->nullability != ETL_NOT_NULL;
}

/* Returns the member of the data that a reader's field reads, or NULL. */
static const EtlField *
source_of(const EtlResolution *state, const EtlField *field, EtlMap *by_name, EtlIdMap *by_id)
{
	const EtlField *source = etl_map_get(by_name, field->name);
	ListCell *alias;

	/* Data from before Delta's column mapping has names, and no ids. */
	if (state->by_id && field->source_id != 0 && (source == NULL || source->source_id != 0))
		source = etl_id_map_get(by_id, field->source_id);
	foreach(alias, field->aliases)
		source = source != NULL ? source : etl_map_get(by_name, lfirst(alias));
	return source;
}

static void
resolve_members(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	EtlMap *by_name = etl_map_create(list_length(written->children));
	EtlIdMap *by_id = state->by_id ? etl_id_map_create() : NULL;
	ListCell *cell;

	foreach(cell, written->children)
	{
		EtlField *field = lfirst(cell);

		*etl_map_slot(by_name, field->name) = field;
		if (by_id != NULL)
			*etl_id_map_slot(by_id, field->source_id) = field;
	}
	foreach(cell, read->children)
	{
		const EtlField *field = lfirst(cell);
		const EtlField *source = source_of(state, field, by_name, by_id);

		if (source != NULL)
			resolve(state, source, field);
		else if (!etl_field_can_be_absent(field) ||
				 (state->rules == ETL_AVRO_RULES &&
				  etl_field_detail(field, ETL_AVRO_NO_DEFAULT) != NULL))
			etl_add_read_problem(state, ETL_DATA_REFUSED, NULL, field,
								 "The data lacks this field, and the reader has no default.");
	}
}

static void
resolve_children(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	ListCell *a;
	ListCell *b;

	if (!etl_types_nest_alike(&written->type, &read->type))
		return;
	if (read->type.kind == ETL_TYPE_STRUCT)
		resolve_members(state, written, read);
	else
	{
		forboth(a, written->children, b, read->children)
			resolve(state, lfirst(a), lfirst(b));
	}
}

static bool
knows_every_label(const EtlField *written, const EtlField *read)
{
	return etl_labels_outside(written->type.labels, read->type.labels) == NIL ||
		   etl_field_detail(read, ETL_AVRO_ENUM_DEFAULT) != NULL;
}

/* Resolves a written type that is no union by Avro's rules. */
static void
resolve_avro(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	const EtlField *branch =
		read->type.kind == ETL_TYPE_UNION ? etl_avro_branch(written, read) : read;

	if (written->type.kind == ETL_TYPE_NULL)
		return;
	if (branch == NULL || !etl_avro_types_match(written, branch))
	{
		add_type_problem(state, ETL_DATA_REFUSED, written, read);
		return;
	}
	if (etl_avro_misreads(written, branch))
		add_type_problem(state, ETL_DATA_MISREAD, written, branch);
	else if (written->type.kind == ETL_TYPE_ENUM ? !knows_every_label(written, branch)
												 : written->type.kind == ETL_TYPE_DECIMAL &&
													   branch->type.kind == ETL_TYPE_DECIMAL &&
													   written->type.size > branch->type.size)
		add_type_problem(state, ETL_DATA_REFUSED, written, branch);

	written = etl_avro_definition(written);
	branch = etl_avro_definition(branch);
	if (written->type.kind != ETL_TYPE_STRUCT || etl_reach_pair(state, written, branch))
		resolve_children(state, written, branch);
}

static bool
type_is_readable(EtlFormatRules rules, const EtlField *written, const EtlField *read)
{
	const EtlType *from = &written->type;
	const EtlType *to = &read->type;

	if (etl_is_table_format(rules))
		return etl_table_format_reads(rules, from, to);
	if (from->kind == ETL_TYPE_ENUM && to->kind == ETL_TYPE_ENUM)
		return knows_every_label(written, read);
	return etl_field_type_relation(written, read) <= ETL_TYPES_WIDER ||
		   (from->kind == ETL_TYPE_ENUM && to->kind == ETL_TYPE_STRING && to->size < 0);
}

static void resolve_value(EtlResolution *state, const EtlField *written, const EtlField *read);

static bool
some_branch_reads(const EtlResolution *state, const EtlField *written, const EtlField *read)
{
	ListCell *cell;

	foreach(cell, read->children)
	{
		EtlResolution trial = {state->rules};

		resolve_value(&trial, written, lfirst(cell));
		if (trial.problems == NIL)
			return true;
	}
	return false;
}

static void
resolve_value(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (written->type.kind == ETL_TYPE_UNION)
	{
		foreach(cell, written->children)
			resolve_value(state, lfirst(cell), read);
	}
	else if (state->rules == ETL_AVRO_RULES)
		resolve_avro(state, written, read);
	else if (read->type.kind == ETL_TYPE_UNION ? !some_branch_reads(state, written, read)
											   : !type_is_readable(state->rules, written, read))
		add_type_problem(state,
						 etl_type_relation(&written->type, &read->type) == ETL_TYPES_UNKNOWN
							 ? ETL_DATA_UNDECIDED
							 : ETL_DATA_REFUSED,
						 written, read);
	else
		resolve_children(state, written, read);
}

static EtlNullability
nullability_of(const EtlField *field)
{
	if (field->parent != NULL)
		return field->nullability;
	if (etl_field_detail(field, ETL_AVRO_NAME) == NULL)
		return ETL_NULLABILITY_UNSTATED;
	return etl_field_detail(field, ETL_AVRO_NULLABLE) != NULL ? ETL_NULLABLE : ETL_NOT_NULL;
}

static void
resolve(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	if (nullability_of(written) == ETL_NULLABLE && nullability_of(read) == ETL_NOT_NULL)
		etl_add_read_problem(state, ETL_DATA_REFUSED, written, read,
							 "The data can be null, and the reader needs a value.");
	resolve_value(state, written, read);
}

/* Returns a format's own rules if both shapes are of that format, else the general ones. */
EtlFormatRules
etl_shared_rules(const EtlShape *a, const EtlShape *b)
{
	if (etl_field_detail(&a->root, ETL_JSONSCHEMA_ASSERTIONS) != NULL &&
		etl_field_detail(&b->root, ETL_JSONSCHEMA_ASSERTIONS) != NULL)
		return ETL_JSONSCHEMA_RULES;
	if (etl_field_detail(&a->root, ETL_PROTOBUF_NAME) != NULL &&
		etl_field_detail(&b->root, ETL_PROTOBUF_NAME) != NULL)
		return ETL_PROTOBUF_RULES;
	if ((etl_field_detail(&a->root, ETL_AVRO_NAME) != NULL ||
		 etl_field_detail(&b->root, ETL_AVRO_NAME) != NULL) &&
		etl_is_avro_shape(a) && etl_is_avro_shape(b))
		return ETL_AVRO_RULES;
	return ETL_GENERAL_RULES;
}

/*
 * Returns a list of EtlReadProblem, which is empty if a reader with one shape can read all that
 * was written with the other.  JSON Schema's rules need shapes for which etl_shared_rules() gives
 * them.
 */
List *
etl_read_problems(const EtlShape *written, const EtlShape *read, EtlFormatRules rules)
{
	EtlResolution state = {.rules = rules,
						   .by_id = etl_is_table_format(rules) && read->source_scope != 0 &&
									read->source_scope == written->source_scope,
						   .records = etl_id_map_create()};

	if (rules == ETL_JSONSCHEMA_RULES)
		return etl_inclusion_problems(etl_field_detail(&written->root, ETL_JSONSCHEMA_ASSERTIONS),
									  etl_field_detail(&read->root, ETL_JSONSCHEMA_ASSERTIONS));
	if (rules == ETL_PROTOBUF_RULES)
		etl_resolve_protobuf(&state, written, read);
	else if (rules == ETL_AVRO_RULES && etl_field_detail(&written->root, ETL_AVRO_NAME) != NULL &&
			 etl_field_detail(&read->root, ETL_AVRO_NAME) != NULL)
		resolve(&state, etl_avro_top(written), etl_avro_top(read));
	else
	{
		etl_reach_pair(&state, &written->root, &read->root);
		resolve_members(&state, &written->root, &read->root);
	}
	return state.problems;
}
