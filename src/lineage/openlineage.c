/*
 * OpenLineage events: one, an array of them, or JSON Lines.
 *
 * The events of a run each tell a part of it, so they are gathered first.  A
 * job is a consumer of its inputs, and so is each dataset that it writes.  What
 * the runs of one job did is added up.
 */
#include "postgres.h"

#include "lineage/datasets.h"
#include "miscadmin.h"
#include "model/words.h"
#include "utils/memutils.h"

typedef struct Job
{
	const char *name;
	bool is_implied; /* by a dataset event; it has the dataset's name, and is no consumer */
	const char *owner;
	const char *sql; /* the latest query */
	List *words;	 /* of all its queries, as paths */
} Job;

typedef struct Run
{
	Job *job;
	List *inputs;
	List *outputs;
} Run;

/* All that has been gathered from the document so far. */
typedef struct Events
{
	EtlDatasets datasets;

	/*
	 * Everything that must be found again or added only once.  A key is a letter and then
	 * what identifies the entry, mostly as pointers:
	 *
	 *   j name                   a Job
	 *   r job id                 a Run
	 *   d dataset                the Run that stands for its dataset events
	 *   i run dataset            the dataset is in the run's inputs
	 *   o run dataset            the dataset is in the run's outputs
	 *   w job word               the word is in the job's words
	 *   l output column          the column is in the output's "traced"
	 *   c job output             the job has column lineage into the output
	 *   t job input output       an EtlUse whose flows are that column lineage
	 *   f use field column       that flow is in such a use
	 *   u job input output       the output's use of the input has been added
	 *   p job input              the EtlUse of the input by the job itself
	 *   g use field              the field is among the flows of such a use
	 */
	EtlMap *known;
	List *runs;
	int count;		/* of the events read */
	int understood; /* those that had any member of an OpenLineage event */
} Events;

/*
 * Enters a value in events->known and returns true, unless the key is there already.  It
 * takes over the key.
 */
static bool
put_if_new(Events *events, char *key, void *value)
{
	if (etl_map_get(events->known, key) != NULL)
	{
		pfree(key);
		return false;
	}
	*etl_map_slot(events->known, key) = value;
	return true;
}

/* Returns the value of a key in events->known, or NULL.  It frees the key. */
static void *
lookup(Events *events, char *key)
{
	void *value = etl_map_get(events->known, key);

	pfree(key);
	return value;
}

/*
 * Returns the value of a key in events->known; a new one is "size" zero bytes.  It takes
 * over the key.
 */
static void *
find_or_create(Events *events, char *key, size_t size)
{
	void *value = etl_map_get(events->known, key);

	value = value != NULL ? value : palloc0(size);
	put_if_new(events, key, value);
	return value;
}

/* Returns the key of a job's column lineage from one input to one output. */
static char *
column_lineage_key(const Job *job, const EtlDataset *input, const EtlDataset *output)
{
	return psprintf("t %p %p %p", job, input, output);
}

/* Adds a dataset to the inputs of a run, unless it is NULL or listed already. */
static void
add_input(Events *events, Run *run, EtlDataset *input)
{
	if (input != NULL && put_if_new(events, psprintf("i %p %p", run, input), input))
		run->inputs = lappend(run->inputs, input);
}

/*
 * Returns true if an input field is used in a filter, join, grouping or sort.  It then
 * affects every output column, whichever one it is listed under.
 */
static bool
decides_rows(const EtlJson *input_field)
{
	EtlJson transformations = etl_json_member(input_field, "transformations");

	for (int i = 0; i < etl_json_length(&transformations); i++)
	{
		EtlJson item = etl_json_item(&transformations, i);
		const char *type = etl_json_get_string(&item, "type");
		const char *subtype = etl_json_get_string(&item, "subtype");

		if (type != NULL && pg_strcasecmp(type, "INDIRECT") == 0 &&
			(subtype == NULL ||
			 (pg_strcasecmp(subtype, "WINDOW") != 0 && pg_strcasecmp(subtype, "CONDITIONAL") != 0)))
			return true;
	}
	return false;
}

/*
 * Records that each input field in "list" flows into "column" of the output, which may be
 * ETL_EVERY.  The datasets of those fields become inputs of the run.
 */
static void
read_input_fields(Events *events, Run *run, EtlDataset *output, const EtlJson *list,
				  const char *column)
{
	for (int i = 0; i < etl_json_length(list); i++)
	{
		EtlJson item = etl_json_item(list, i);
		EtlDataset *input = etl_dataset_read(&events->datasets, &item);
		const char *name = etl_json_get_string(&item, "field");
		const char *target = decides_rows(&item) ? ETL_EVERY : column;
		const char *field;
		EtlUse *column_lineage;

		if (input == NULL)
			continue;
		if (name == NULL)
			etl_load_warn(events->datasets.load, "unnamed_field",
						  "Job %s reads a field of %s without naming it, so all of them count.",
						  run->job->name, input->uri);
		field = name == NULL || strcmp(name, ETL_EVERY) == 0 ? ETL_EVERY : etl_path_of_name(name);
		add_input(events, run, input);
		column_lineage =
			find_or_create(events, column_lineage_key(run->job, input, output), sizeof(EtlUse));
		if (put_if_new(events, psprintf("f %p %s %s", column_lineage, field, target),
					   column_lineage))
			etl_use_add_flow(column_lineage, field, target);
	}
}

/* Adds an output to a run, with the column lineage in its facets. */
static void
read_output(Events *events, Run *run, const EtlJson *json)
{
	EtlDataset *output = etl_dataset_read(&events->datasets, json);
	EtlJson facets = etl_json_member(json, "facets");
	EtlJson lineage = etl_json_member(&facets, "columnLineage");
	EtlJson fields = etl_json_member(&lineage, "fields");
	EtlJson whole = etl_json_member(&lineage, "dataset");

	if (output == NULL)
		return;
	if (put_if_new(events, psprintf("o %p %p", run, output), output))
		run->outputs = lappend(run->outputs, output);
	for (EtlJsonMembers m = etl_json_members(&fields); etl_json_next(&m);)
	{
		EtlJson inputs = etl_json_member(&m.member, "inputFields");
		char *column = etl_path_of_name(m.member.key);

		if (put_if_new(events, psprintf("l %p %s", output, column), output))
			output->traced = lappend(output->traced, column);
		read_input_fields(events, run, output, &inputs, column);
		if (etl_json_length(&inputs) > 0)
			put_if_new(events, psprintf("c %p %p", run->job, output), output);
	}
	read_input_fields(events, run, output, &whole, ETL_EVERY);
}

/*
 * Adds the words of an SQL query to the job's.  A job may run several queries, and its
 * events often repeat the last one, which is then skipped.
 */
static void
read_query(Events *events, Job *job, const char *query)
{
	ListCell *cell;

	if (query == NULL || etl_same_text(query, job->sql))
		return;
	job->sql = pstrdup(query);
	foreach(cell, etl_words_as_paths(etl_without_comments(query)))
	{
		if (put_if_new(events, psprintf("w %p %s", job, (char *) lfirst(cell)), job))
			job->words = lappend(job->words, lfirst(cell));
	}
}

/*
 * Returns the run that an event belongs to, and updates its job from "json", the event's
 * member "job".  Runs and jobs are created on first sight.
 */
static Run *
read_run(Events *events, const EtlJson *event, const EtlJson *json, const char *name)
{
	EtlJson facets = etl_json_member(json, "facets");
	EtlJson sql = etl_json_member(&facets, "sql");
	EtlJson about_run = etl_json_member(event, "run");
	const char *namespace = etl_json_get_string(json, "namespace");
	const char *id = etl_json_get_string(&about_run, "runId");
	const char *query = etl_json_get_string(&sql, "query");
	const char *owner = etl_ownership_facet(&facets);
	const char *full_name = namespace != NULL && *namespace != '\0'
								? psprintf("%s/%s", etl_without_credentials(namespace), name)
								: pstrdup(name);
	Job *job = find_or_create(events, psprintf("j %s", full_name), sizeof(Job));
	Run *run = find_or_create(events, psprintf("r %p %s", job, id ? id : ""), sizeof(Run));

	job->name = full_name;
	if (owner != NULL)
		job->owner = owner;
	read_query(events, job, query);
	if (run->job == NULL)
		events->runs = lappend(events->runs, run);
	run->job = job;
	return run;
}

/* Gathers the dataset of a dataset event, whose column lineage counts as that of a job's output. */
static void
read_dataset_event(Events *events, const EtlJson *json)
{
	EtlDataset *dataset = etl_dataset_read(&events->datasets, json);
	Run *run;

	if (dataset == NULL)
		return;
	run = find_or_create(events, psprintf("d %p", dataset), sizeof(Run));
	if (run->job == NULL)
	{
		run->job = palloc(sizeof(Job));
		*run->job = (Job){.name = dataset->uri, .is_implied = true};
		events->runs = lappend(events->runs, run);
	}
	read_output(events, run, json);
}

/*
 * Gathers the job, run and datasets of one event.  It warns of an event that has neither
 * job nor dataset.
 */
static void
read_event(Events *events, const EtlJson *event)
{
	EtlJson job = etl_json_member(event, "job");
	EtlJson dataset = etl_json_member(event, "dataset");
	EtlJson inputs = etl_json_member(event, "inputs");
	EtlJson outputs = etl_json_member(event, "outputs");
	const char *name = etl_json_get_string(&job, "name");
	Run *run;

	events->count++;
	events->understood += job.value != NULL || dataset.value != NULL || inputs.value != NULL ||
						  etl_json_member(event, "eventTime").value != NULL ||
						  etl_json_member(event, "eventType").value != NULL;
	if (dataset.value != NULL)
		read_dataset_event(events, &dataset);
	if (name == NULL || *name == '\0')
	{
		if (dataset.value == NULL)
			etl_load_warn(events->datasets.load, "unnamed_job",
						  "Event %d names no job and no dataset, and is left out.", events->count);
		return;
	}
	run = read_run(events, event, &job, name);
	for (int i = 0; i < etl_json_length(&inputs); i++)
	{
		EtlJson input = etl_json_item(&inputs, i);

		add_input(events, run, etl_dataset_read(&events->datasets, &input));
	}
	for (int i = 0; i < etl_json_length(&outputs); i++)
	{
		EtlJson output = etl_json_item(&outputs, i);

		read_output(events, run, &output);
	}
}

/*
 * Gathers all events of a document, and raises an error if none looks like OpenLineage.  A
 * log can be long, so each top-level value is freed before the next is parsed.
 */
static void
read_events(Events *events, EtlBytes document)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic event", ALLOCSET_SMALL_SIZES);
	size_t offset = 0;

	do
	{
		MemoryContext outer = MemoryContextSwitchTo(memory);
		EtlJson json =
			etl_json_parse_next(document, &offset,
								offset == 0 ? "openlineage document"
											: psprintf("openlineage event %d", events->count + 1),
								ETL_BAD_DOCUMENT);

		MemoryContextSwitchTo(outer);
		if (!etl_json_is(&json, json_type_array))
			read_event(events, &json);
		for (int i = 0; etl_json_is(&json, json_type_array) && i < etl_json_length(&json); i++)
		{
			EtlJson event = etl_json_item(&json, i);

			read_event(events, &event);
		}
		if (events->count > 0 && events->understood == 0 && offset >= document.length)
			etl_json_error(&json, "this is not an OpenLineage event");
		MemoryContextReset(memory);
	} while (offset < document.length);
	MemoryContextDelete(memory);
}

/*
 * Adds a flow into every output for each column of the input that the job's SQL names and
 * its lineage does not.  Many producers list only what is selected, so such a column may
 * be in a filter or a join.  If the input's columns are not known, every word of the SQL
 * counts.
 */
static void
add_columns_of_sql(EtlUse *use, const Job *job, const EtlDataset *input)
{
	EtlMap *listed = etl_map_create(list_length(use->flows));
	ListCell *cell;

	foreach(cell, use->flows)
		*etl_map_slot(listed, ((EtlFlow *) lfirst(cell))->field) = use;
	foreach(cell, job->words)
	{
		bool is_column = input->columns == NIL;
		ListCell *column;

		foreach(column, input->columns)
			is_column |= etl_paths_overlap(lfirst(cell), lfirst(column), true);
		if (is_column && etl_map_get(listed, lfirst(cell)) == NULL)
			etl_use_add_flow(use, lfirst(cell), ETL_EVERY);
	}
}

/*
 * Adds and returns the use of an input by an output dataset of a job.  Returns NULL if an
 * earlier run of the job has added it.
 */
static EtlUse *
add_output_use(Events *events, const Job *job, EtlDataset *input, EtlDataset *output)
{
	const EtlUse *column_lineage = lookup(events, column_lineage_key(job, input, output));
	EtlUse consumer = {.consumer = output->label,
					   .kind = "dataset",
					   .owner = output->owner != NULL ? output->owner : job->owner,
					   .writes = output->key,
					   .note = job->is_implied ? "A dataset event names its inputs."
											   : psprintf("Job %s writes it.", job->name),
					   .columns = output->columns != NIL ? output->columns : output->traced};
	EtlUse *use;

	if (!put_if_new(events, psprintf("u %p %p %p", job, input, output), output))
		return NULL;
	use = etl_load_add_use(events->datasets.load, &consumer, input->key);
	if (column_lineage == NULL)
	{
		etl_load_warn(events->datasets.load, "no_column_lineage",
					  "Job %s has no column lineage from %s.", job->name, input->label);
		return use;
	}
	use->basis = ETL_BY_COLUMN;
	use->flows = list_copy(column_lineage->flows);
	if (job->sql != NULL)
		add_columns_of_sql(use, job, input);
	etl_use_add_flow(use, ETL_NONE, ETL_EVERY);
	return use;
}

/*
 * Adds to the use of an input by the job itself the fields that "output_use" reads.  If
 * that is NULL or names no fields, the job is taken to read the whole dataset.
 */
static void
add_job_use(Events *events, const Job *job, EtlDataset *input, const EtlUse *output_use)
{
	char *key = psprintf("p %p %p", job, input);
	EtlUse *use = etl_map_get(events->known, key);
	ListCell *cell;

	if (job->is_implied)
		return;
	if (use == NULL)
	{
		use = etl_load_add_use(events->datasets.load,
							   &(EtlUse){.consumer = job->name, .kind = "job", .owner = job->owner},
							   input->key);
		use->basis = ETL_BY_COLUMN;
	}
	put_if_new(events, key, use);
	if (output_use == NULL || output_use->basis == ETL_BY_DATASET)
	{
		use->basis = ETL_BY_DATASET;
		use->flows = NIL;
	}
	if (use->basis == ETL_BY_DATASET)
		return;
	foreach(cell, output_use->flows)
	{
		const char *field = ((EtlFlow *) lfirst(cell))->field;

		if (put_if_new(events, psprintf("g %p %s", use, field), use))
			etl_use_add_flow(use, field, ETL_EVERY);
	}
}

/*
 * Adds the uses of one input of a run, by the run's outputs and by its job.  An output
 * that has column lineage is skipped if that does not name the input and another output's
 * does.
 */
static void
add_uses(Events *events, const Run *run, EtlDataset *input)
{
	bool is_traced = false;
	ListCell *cell;

	foreach(cell, run->outputs)
		is_traced |= lookup(events, column_lineage_key(run->job, input, lfirst(cell))) != NULL;
	foreach(cell, run->outputs)
	{
		EtlUse *use;

		CHECK_FOR_INTERRUPTS();
		if (is_traced &&
			lookup(events, column_lineage_key(run->job, input, lfirst(cell))) == NULL &&
			lookup(events, psprintf("c %p %p", run->job, lfirst(cell))) != NULL)
			continue;
		use = add_output_use(events, run->job, input, lfirst(cell));
		if (use != NULL)
			add_job_use(events, run->job, input, use);
	}
}

/* Reads OpenLineage events into the uses and warnings of the load. */
void
etl_lineage_read_openlineage(EtlLineageLoad *load)
{
	Events events = {{load, etl_map_create(64)}, etl_map_create(256)};
	ListCell *cell;
	ListCell *input;

	read_events(&events, load->reading.document);
	etl_datasets_resolve(&events.datasets);
	foreach(cell, events.runs)
	{
		const Run *run = lfirst(cell);

		foreach(input, run->inputs)
			add_uses(&events, run, lfirst(input));
	}

	/* A run that failed early names no output.  Count its inputs unless another run has them. */
	foreach(cell, events.runs)
	{
		const Run *run = lfirst(cell);

		foreach(input, run->inputs)
		{
			if (lookup(&events, psprintf("p %p %p", run->job, lfirst(input))) == NULL)
				add_job_use(&events, run->job, lfirst(input), NULL);
		}
	}
}
