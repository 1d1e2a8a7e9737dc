/*
 * Compatibility as schema registries mean it: whether a reader with one schema
 * can read all that was written with another.
 */
#include "postgres.h"

#include "authoring/authoring.h"
#include "contract/registry.h"
#include "diff/resolve.h"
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

/* Reports each reason why the reader cannot read all that the writer can write. */
static void
report_problems(EtlIncompatibilityCallback report, void *argument, int32 version,
				const char *direction, EtlObservation *writer, EtlObservation *reader)
{
	const EtlShape *written = etl_observation_shape(writer);
	const EtlShape *read = etl_observation_shape(reader);
	const char *format = etl_observation_provenance(reader).inspector;
	EtlFormatRules rules = etl_shared_rules(written, read);
	List *problems;
	ListCell *cell;

	if (strcmp(format, "avro") == 0 &&
		strcmp(etl_observation_provenance(writer).inspector, "avro") == 0)
		rules = ETL_AVRO_RULES;
	if (rules == ETL_GENERAL_RULES)
		rules = etl_table_format_rules(writer, reader);
	problems = etl_read_problems(written, read, rules);
	foreach(cell, problems)
	{
		const EtlReadProblem *problem = lfirst(cell);

		if (etl_problem_stops_reader(problem, strcmp(direction, "backward") == 0))
			report(argument, version, direction, problem->path, problem->sentence);
	}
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
