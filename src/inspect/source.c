/* Running the inspector over the catalogs of a source. */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "inspect/partitions.h"
#include "inspect/source.h"
#include "inspect/source_catalogs.h"
#include "inspect/source_code.h"
#include "inspect/source_trees.h"
#include "inspect/subject_kind.h"
#include "miscadmin.h"
#include "server/subtransaction.h"
#include "utils/guc.h"
#include "utils/memutils.h"

typedef struct Source
{
	char **catalogs;
	int count;
	List *subjects;
	bool is_inspected;
} Source;

static void
observe(void *argument)
{
	EtlSourceSubject *subject = argument;
	const EtlObject *object = etl_object_named(subject->name);
	EtlObservation *observation;

	if (object == NULL)
		elog(ERROR, "its name leads to no object");
	observation = etl_object_observe(object, etl_object_inspect(object, true));
	etl_observe_partitions(observation, object->relation);
	subject->observation = etl_observation_json(observation);
}

static EtlSourceSubject *
inspect_subject(const char *name)
{
	EtlSourceSubject *subject = palloc0(sizeof(EtlSourceSubject));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic source", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	const ErrorData *error;

	subject->name = name;
	error = etl_try_subtransaction(observe, subject);
	MemoryContextSwitchTo(outer);
	if (error == NULL)
		subject->observation = pstrdup(subject->observation);
	else if (strstr(error->message, ETL_UNREAD_TREE_MARK) != NULL)
		subject->problem = "one of its definitions could not be read";
	else
		subject->problem = pstrdup(error->message);
	MemoryContextDelete(scratch);
	return subject;
}

/* It always ends in an error, which takes back the catalogs, the role and the settings. */
static void
load_and_inspect(void *argument)
{
	Source *source = argument;
	List *rows;
	List *problems;
	ListCell *cell;

	NewGUCNestLevel();
	etl_pin_printing_settings();
	rows = etl_load_source_catalogs(source->catalogs, source->count);

	/* This role may use every schema, and there are no rows for it to read. */
	SetUserIdAndSecContext(ROLE_PG_READ_ALL_DATA,
						   SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	problems = etl_parse_source_trees(rows);
	foreach(cell, etl_object_names())
		source->subjects = lappend(source->subjects, inspect_subject(lfirst(cell)));
	foreach(cell, problems)
	{
		EtlSourceSubject *problem = palloc0(sizeof(EtlSourceSubject));

		problem->problem = lfirst(cell);
		source->subjects = lappend(source->subjects, problem);
	}
	source->is_inspected = true;
	elog(ERROR, "the source is inspected");
}

/*
 * Returns an EtlSourceSubject for each subject in the catalogs, and one without a name for each
 * definition that could not be read.  source_catalogs.h gives their form, and says where this may
 * be called.  "identity" tells the source's database from all others.
 */
List *
etl_inspect_source(char **catalogs, int count, uint32 identity)
{
	Source source = {catalogs, count};
	ErrorData *volatile error = NULL;

	etl_bar_source_code();
	etl_source_identity = &identity;
	PG_TRY();
	{
		error = etl_try_subtransaction(load_and_inspect, &source);
	}
	PG_FINALLY();
	{
		etl_source_identity = NULL;
		etl_lift_bar_on_source_code();
	}
	PG_END_TRY();
	if (!source.is_inspected)
		ReThrowError(error);
	return source.subjects;
}
