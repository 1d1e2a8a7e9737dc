/*
 * Compatibility as schema registries mean it: whether a reader with one schema
 * can read all that was written with another.
 */
#include "postgres.h"

#include "authoring/authoring.h"
#include "contract/registry.h"
#include "diff/lattice.h"
#include "miscadmin.h"
#include "model/map.h"
#include "utils/memutils.h"

/* The position of a mode's word is made of these bits. */
enum
{
	BACKWARD = 1,
	FORWARD = 2,
	TRANSITIVE = 4
};

static const char *const mode_words[] = {"none",
										 "backward",
										 "forward",
										 "full",
										 NULL,
										 "backward_transitive",
										 "forward_transitive",
										 "full_transitive"};
const EtlVocabulary etl_compatibility_modes = ETL_VOCABULARY("compatibility mode", mode_words);

typedef struct Resolution
{
	bool by_avro_rules;
	bool by_id;
	List *problems; /* a path and a sentence in turn */
} Resolution;

static void resolve(Resolution *state, const EtlField *written, const EtlField *read);

static void
add_problem(Resolution *state, const EtlField *field, const char *sentence)
{
	state->problems = etl_append_text(lappend(state->problems, etl_field_path(field)), sentence);
}

static bool
can_be_left_out(const Resolution *state, const EtlField *field)
{
	if (field->expression != NULL || field->generation != ETL_NOT_GENERATED)
		return true;
	return field->nullability != ETL_NOT_NULL &&
		   !(state->by_avro_rules && etl_field_detail(field, "avro.default") != NULL);
}

static const char *
member_key(const Resolution *state, const EtlField *field)
{
	return state->by_id && field->source_id != 0 ? psprintf("\n%u", field->source_id) : field->name;
}

static void
resolve_members(Resolution *state, const EtlField *written, const EtlField *read)
{
	EtlMap *members = etl_map_create(list_length(written->children));
	ListCell *cell;
	ListCell *alias;

	foreach(cell, written->children)
		*etl_map_slot(members, member_key(state, lfirst(cell))) = lfirst(cell);
	foreach(cell, read->children)
	{
		const EtlField *field = lfirst(cell);
		const EtlField *source = etl_map_get(members, member_key(state, field));

		foreach(alias, field->aliases)
			source = source != NULL ? source : etl_map_get(members, lfirst(alias));
		if (source != NULL)
			resolve(state, source, field);
		else if (!can_be_left_out(state, field))
			add_problem(state, field, "The data lacks this field, and the reader has no default.");
	}
}

/* Avro also promotes where digits can be lost, and between text and bytes. */
static bool
avro_promotes(const EtlType *from, const EtlType *to)
{
	return (from->kind == ETL_TYPE_INT && to->kind == ETL_TYPE_FLOAT) ||
		   (from->kind == ETL_TYPE_STRING && to->kind == ETL_TYPE_BINARY) ||
		   (from->kind == ETL_TYPE_BINARY && to->kind == ETL_TYPE_STRING);
}

static bool
type_is_readable(const Resolution *state, const EtlField *written, const EtlField *read)
{
	const EtlType *from = &written->type;
	const EtlType *to = &read->type;

	if (from->kind == ETL_TYPE_ENUM && to->kind == ETL_TYPE_ENUM)
		return etl_labels_outside(from->labels, to->labels) == NIL ||
			   etl_field_detail(read, "avro.enum_default") != NULL;
	if (state->by_avro_rules)
		return etl_type_relation(from, to) <= ETL_TYPES_UNSTATED || avro_promotes(from, to) ||
			   (etl_type_relation(from, to) == ETL_TYPES_WIDER &&
				(from->kind == ETL_TYPE_NULL ||
				 (from->kind == to->kind && from->kind <= ETL_TYPE_FLOAT)));
	return etl_type_relation(from, to) <= ETL_TYPES_WIDER ||
		   (from->kind == ETL_TYPE_ENUM && to->kind == ETL_TYPE_STRING && to->size < 0);
}

static void resolve_value(Resolution *state, const EtlField *written, const EtlField *read);

static bool
some_branch_reads(const Resolution *state, const EtlField *written, const EtlField *read)
{
	ListCell *cell;

	foreach(cell, read->children)
	{
		Resolution trial = {state->by_avro_rules, state->by_id};

		resolve_value(&trial, written, lfirst(cell));
		if (trial.problems == NIL)
			return true;
	}
	return false;
}

static void
resolve_value(Resolution *state, const EtlField *written, const EtlField *read)
{
	ListCell *a;
	ListCell *b;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (written->type.kind == ETL_TYPE_UNION)
	{
		foreach(a, written->children)
			resolve_value(state, lfirst(a), read);
	}
	else if (read->type.kind == ETL_TYPE_UNION ? !some_branch_reads(state, written, read)
											   : !type_is_readable(state, written, read))
		add_problem(state, read,
					psprintf("The data has %s, and the reader takes %s.",
							 etl_type_text(&written->type), etl_type_text(&read->type)));
	else if (!etl_types_nest_alike(&written->type, &read->type))
		return;
	else if (read->type.kind == ETL_TYPE_STRUCT)
		resolve_members(state, written, read);
	else
	{
		forboth(a, written->children, b, read->children)
			resolve(state, lfirst(a), lfirst(b));
	}
}

static void
resolve(Resolution *state, const EtlField *written, const EtlField *read)
{
	if (written->nullability == ETL_NULLABLE && read->nullability == ETL_NOT_NULL)
		add_problem(state, read, "The data can be null, and the reader needs a value.");
	resolve_value(state, written, read);
}

/* Reports each reason why the reader cannot read all that the writer can write. */
static void
report_problems(EtlIncompatibilityCallback report, void *argument, int32 version,
				const char *direction, EtlObservation *writer, EtlObservation *reader)
{
	const EtlShape *written = etl_observation_shape(writer);
	const EtlShape *read = etl_observation_shape(reader);
	const char *format = etl_observation_provenance(reader).inspector;

	/* Iceberg and Delta find a column by its id; a client of PostgreSQL has only its name. */
	Resolution state = {.by_avro_rules = strcmp(format, "avro") == 0,
						.by_id = read->source_scope != 0 &&
								 read->source_scope == written->source_scope &&
								 strcmp(format, "postgresql") != 0};

	resolve_members(&state, &written->root, &read->root);
	for (int i = 0; i < list_length(state.problems); i += 2)
		report(argument, version, direction, list_nth(state.problems, i),
			   list_nth(state.problems, i + 1));
}

/*
 * Calls "report" for each way in which a candidate is incompatible with the subject's latest
 * visible version, or in a transitive mode with any.  "mode" is a position in
 * etl_compatibility_modes.
 */
void
etl_find_incompatibilities(const char *subject, EtlObservation *candidate, int mode,
						   EtlIncompatibilityCallback report, void *argument)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic version", ALLOCSET_DEFAULT_SIZES);
	bool is_done = mode == 0;

	etl_observation_shape(candidate);
	for (int32 version = etl_latest_number(subject); version > 0 && !is_done; version--)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		EtlObservation *recorded = etl_visible_version(subject, version);

		if (recorded != NULL && (mode & BACKWARD))
			report_problems(report, argument, version, "backward", recorded, candidate);
		if (recorded != NULL && (mode & FORWARD))
			report_problems(report, argument, version, "forward", candidate, recorded);
		is_done = recorded != NULL && !(mode & TRANSITIVE);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}
