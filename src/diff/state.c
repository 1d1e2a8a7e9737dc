/* Collects the changes of a diff, and bounds their size. */
#include "postgres.h"

#include "diff/state.h"
#include "miscadmin.h"

/*
 * A path repeats the names of all its parents, so the paths of a diff can be far longer than both
 * schemas.  They may take a fixed amount, and some more for each field.
 */
#define MAX_PATH_BYTES ((size_t) 16 * 1024 * 1024)
#define MAX_PATH_BYTES_PER_FIELD ((size_t) 256)

/* Returns the length of the paths in one side of a change, which may be NULL. */
static size_t
path_bytes_of(const EtlValue *value)
{
	size_t bytes = etl_value_path(value) != NULL ? strlen(etl_value_path(value)) : 0;
	ListCell *cell;

	if (value == NULL)
		return 0;
	foreach(cell, value->fields)
		bytes += strlen(lfirst(cell));
	return bytes;
}

/*
 * Adds a change to the result, and returns it so that the caller can adjust it.  It raises an
 * error once the paths are too long.
 */
EtlChange *
etl_diff_report(EtlDiffState *state, EtlChange *change)
{
	size_t limit =
		MAX_PATH_BYTES + MAX_PATH_BYTES_PER_FIELD * (list_length(state->match->before->fields) +
													 list_length(state->match->after->fields));

	CHECK_FOR_INTERRUPTS();
	state->path_bytes += (change->path != NULL ? strlen(change->path) : 0) +
						 path_bytes_of(change->before) + path_bytes_of(change->after);
	if (state->path_bytes > limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the paths of the changes are too long"),
				errdetail("The first %d changes have paths of more than %zu bytes in all.",
						  list_length(state->changes) + 1, limit),
				errhint("Each path repeats the names of the fields around it. Shorten those."));
	state->changes = lappend(state->changes, change);
	return change;
}
