/* What the walks that resolve one shape against another share: their problems, and their memory. */
#include "postgres.h"

#include "diff/resolve.h"

/* Each path repeats the names of all its parents, so they can be far longer than the schemas. */
#define MAX_PATH_MB 128

/* Adds a problem and returns it.  "written" is NULL if the data lacks the field. */
EtlReadProblem *
etl_add_read_problem(EtlResolution *state, EtlProblemKind kind, const EtlField *written,
					 const EtlField *read, const char *sentence)
{
	EtlReadProblem *problem = palloc(sizeof(EtlReadProblem));

	*problem = (EtlReadProblem){.kind = kind,
								.path = etl_field_path(read),
								.written_path = etl_field_path(written != NULL ? written : read),
								.sentence = sentence,
								.written = written,
								.read = read};
	state->problems = lappend(state->problems, problem);
	state->path_bytes += strlen(problem->path) + strlen(problem->written_path);
	if (state->path_bytes > (size_t) MAX_PATH_MB << 20)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the paths of the incompatible fields pass %d MB", MAX_PATH_MB));
	return problem;
}

static uint32
number_of(const EtlField *field)
{
	return field->parent != NULL ? field->index + 1 : 0;
}

/* Returns true the first time that the walk reaches this pair of structs. */
bool
etl_reach_pair(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	void **slot = etl_id_map_slot(state->records, etl_id_pair(number_of(written), number_of(read)));
	bool is_first = *slot == NULL;

	*slot = state;
	return is_first;
}
