/*
 * Which subject of the baseline is which of the candidate, and which of them are to change.
 *
 * Afterwards the new side is complete: it has a copy of each old subject that stays as it is, and
 * of the properties that the candidate leaves unstated.
 */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "miscadmin.h"
#include "model/kind_of_subject.h"

static EtlSource *
add_source(EtlSide *side, EtlDdlTable table)
{
	EtlSource *source = palloc0(sizeof(EtlSource));

	CHECK_FOR_INTERRUPTS();
	source->table = table;
	source->kind = etl_kind_by_shape(table.shape);
	if (table.subject != NULL && !etl_subject_is_uri(table.subject))
		source->name = etl_name_parse(table.subject, NULL);
	else
		source->name.name = table.name;
	side->sources = lappend(side->sources, source);
	return source;
}

/* Adds a table's partitions, each after the one that it is a partition of. */
static void
add_partitions(EtlSide *side, EtlSource *root, const List *partitions)
{
	EtlMap *by_parent = etl_map_create(8);
	List *parents = list_make1(root);
	ListCell *cell;

	foreach(cell, partitions)
	{
		const EtlPartition *partition = lfirst(cell);
		void **slot =
			etl_map_slot(by_parent, etl_partition_subject(root->table.subject, partition->parent));

		*slot = lappend(*slot, lfirst(cell));
	}
	for (int i = 0; i < list_length(parents); i++)
	{
		EtlSource *parent = list_nth(parents, i);
		void **slot = etl_map_slot(by_parent, parent->table.subject);
		List *children = *slot;

		*slot = NIL;
		foreach(cell, children)
		{
			const EtlPartition *partition = lfirst(cell);
			EtlDdlTable table = root->table;
			EtlSource *source;

			table.subject = etl_partition_subject(root->table.subject, partition->name);
			table.shape = etl_partition_shape(partition);
			source = add_source(side, table);
			source->table.name = source->name.name;
			source->partitioned = parent;
			source->bound = partition->bound;
			parent->partitions = lappend(parent->partitions, source);
			parents = lappend(parents, source);
		}
	}
}

static bool
is_relation(const EtlSource *source)
{
	return source->kind <= ETL_FOREIGN_TABLE_SUBJECT;
}

/* "title", if it is not NULL, has the name that the first observation takes. */
static void
add_sources(EtlSide *side, const List *observations, const EtlDdlTable *title)
{
	EtlMap *names = etl_map_create(list_length(observations));
	ListCell *cell;

	foreach(cell, observations)
	{
		EtlDdlTable table = *etl_ddl_table(lfirst(cell));
		EtlSource *source;

		if (title != NULL && foreach_current_index(cell) == 0)
			table = (EtlDdlTable){title->subject, title->schema, title->name, table.shape,
								  table.inspector};
		if (!etl_map_add(names, table.subject != NULL ? table.subject : ""))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("one side of the plan has %s twice",
						   table.subject != NULL ? table.subject : "a schema without a subject"));
		source = add_source(side, table);
		source->states_partitions = etl_observation_states_partitions(lfirst(cell));
		if (source->states_partitions && source->name.schema != NULL)
			add_partitions(side, source, etl_observation_partitions(lfirst(cell)));
		side->states_objects |= source->kind == ETL_SCHEMA_SUBJECT;
		side->is_of_this_release |= table.shape->revision > 0;
	}
}

typedef enum Round
{
	BY_SOURCE,
	BY_HISTORY_AND_NAME,
	BY_HISTORY,
	BY_NAME
} Round;

static const char *
pairing_key(const EtlSource *source, Round round)
{
	const EtlShape *shape = source->table.shape;
	const char *subject = source->table.subject != NULL ? source->table.subject : "";
	uint64 scope = round == BY_SOURCE ? shape->source_scope : shape->history_scope;

	if (round == BY_NAME)
		return subject;
	if (scope == 0 || !etl_is_from_postgresql(&source->table))
		return NULL;
	return psprintf("%d %s " UINT64_FORMAT " %s", source->kind,
					source->name.word != NULL ? source->name.word : "", scope,
					round == BY_HISTORY_AND_NAME ? subject : "");
}

static void
pair_round(EtlPlanner *planner, Round round)
{
	EtlMap *unpaired = etl_map_create(list_length(planner->old.sources));
	ListCell *cell;

	foreach(cell, planner->old.sources)
	{
		EtlSource *old = lfirst(cell);
		const char *key = old->other == NULL ? pairing_key(old, round) : NULL;

		if (key != NULL)
			*etl_map_slot(unpaired, key) = old;
	}
	foreach(cell, planner->wanted.sources)
	{
		EtlSource *wanted = lfirst(cell);
		const char *key = wanted->other == NULL ? pairing_key(wanted, round) : NULL;
		EtlSource *old = key != NULL ? etl_map_get(unpaired, key) : NULL;

		CHECK_FOR_INTERRUPTS();
		if (old != NULL && old->other == NULL &&
			(old->kind == wanted->kind ||
			 (is_relation(old) && !etl_is_from_postgresql(&wanted->table))))
		{
			old->other = wanted;
			wanted->other = old;
		}
	}
}

static const EtlSource *
root_of(const EtlSource *source)
{
	while (source->partitioned != NULL)
		source = source->partitioned;
	return source;
}

static bool
matches(const List *patterns, const EtlSource *source)
{
	const char *subject = root_of(source)->table.subject;

	return patterns == NIL ||
		   (subject != NULL && etl_any_pattern_matches(patterns, etl_subject_unquoted(subject)));
}

/* Returns whether a side that lacks a subject of the other one thereby says that it is absent. */
static bool
would_have(const EtlPlanSide *given, const EtlSide *side, const EtlSource *source)
{
	const EtlSource *root = root_of(source);

	if (root != source && root->other != NULL && !root->other->states_partitions &&
		(etl_shape_constraint(root->other->table.shape, ETL_PARTITION_KEY) != NULL ||
		 !etl_is_from_postgresql(&root->other->table)))
		return false;
	return matches(given->recorded, source) &&
		   (is_relation(source) || side->is_of_this_release || given->observations == NIL);
}

static bool
is_chosen(const EtlPlanner *planner, const EtlSource *source, bool is_new)
{
	const EtlPlanRequest *request = planner->request;
	const EtlSource *root = root_of(source);
	ListCell *cell;

	foreach(cell, request->within)
	{
		if (!matches(list_make1(lfirst(cell)), source) &&
			(source->other == NULL || !matches(list_make1(lfirst(cell)), source->other)))
			return false;
	}
	if (source->other == NULL && root->table.subject != NULL &&
		etl_map_get(planner->excluded, root->table.subject) != NULL)
		return false;
	if (source->other == NULL && !would_have(is_new ? &request->baseline : &request->candidate,
											 is_new ? &planner->old : &planner->wanted, source))
		return false;
	return matches(request->subjects, source) ||
		   (source->other != NULL && matches(request->subjects, source->other)) ||
		   (root->other != NULL && matches(request->subjects, root->other));
}

/* Returns a new source that is the same as an old one, and pairs the two. */
static EtlSource *
keep(EtlSource *old)
{
	EtlSource *wanted = memcpy(palloc(sizeof(EtlSource)), old, sizeof(EtlSource));

	old->is_context = wanted->is_context = true;
	old->other = wanted;
	wanted->other = old;
	wanted->partitions = NIL;
	if (old->partitioned != NULL)
	{
		wanted->partitioned = old->partitioned->other;
		wanted->partitioned->partitions = lappend(wanted->partitioned->partitions, wanted);
	}
	return wanted;
}

/* Leaves the new side with what is chosen of the candidate, and with the rest of the baseline. */
static void
choose_sources(EtlPlanner *planner)
{
	const EtlDdlDialect *dialect = planner->request->dialect;
	List *chosen = NIL;
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, planner->old.sources)
	{
		if (!is_chosen(planner, lfirst(cell), false))
			kept = lappend(kept, lfirst(cell));
	}
	foreach(cell, planner->wanted.sources)
	{
		EtlSource *wanted = lfirst(cell);

		if (is_chosen(planner, wanted, true))
			chosen = lappend(chosen, wanted);
		else if (wanted->partitioned != NULL)
			wanted->partitioned->partitions =
				list_delete_ptr(wanted->partitioned->partitions, wanted);
	}

	/* A table that is made like a schema from outside keeps all that this cannot state. */
	foreach(cell, chosen)
	{
		EtlSource *wanted = lfirst(cell);
		EtlSource *old = wanted->other;
		EtlTableChange *translation;

		if (!dialect->is_postgresql || (etl_is_from_postgresql(&wanted->table) &&
										(old == NULL || etl_is_from_postgresql(&old->table))))
			continue;
		if (old != NULL && old->kind != ETL_TABLE_SUBJECT && old->kind != ETL_FOREIGN_TABLE_SUBJECT)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot alter %s as a table", old->table.subject),
					errdetail("It is a view, and the candidate has no query."));
		translation = etl_table_change(dialect, old != NULL ? &old->table : NULL, &wanted->table);
		if (old != NULL)
			lfirst(cell) = wanted = keep(old);
		wanted->translation = translation;
	}
	foreach(cell, kept)
	{
		EtlSource *old = lfirst(cell);

		if (old->partitioned == NULL || old->partitioned->other != NULL)
			chosen = lappend(chosen, keep(old));
	}
	planner->wanted.sources = chosen;
}

/* Returns the text of a table's partition key, or NULL. */
static const char *
partition_key_of(const EtlSource *source)
{
	const EtlConstraint *key = etl_shape_constraint(source->table.shape, ETL_PARTITION_KEY);

	return key != NULL ? etl_expression_text(&key->body) : NULL;
}

/* Returns whether a partition is detached or attached, which a new bound, parent or key needs. */
static bool
moves(const EtlSource *old, const EtlSource *wanted)
{
	if (old->partitioned == NULL || wanted->partitioned == NULL)
		return old->partitioned != wanted->partitioned;
	if (old->partitioned->other != wanted->partitioned || strcmp(old->bound, wanted->bound) != 0)
		return true;

	/* In one table the key cannot change, though its columns may be renamed. */
	return !etl_same_text(partition_key_of(old), partition_key_of(wanted)) &&
		   (old->table.shape->source_scope == 0 ||
			old->table.shape->source_scope != wanted->table.shape->source_scope);
}

/*
 * Release 0.1.0 recorded no properties.  As the candidate, it leaves the baseline's as they are.
 * As the baseline, it cannot show that any of the candidate's are missing, but for new columns'.
 */
static void
complete_properties(const EtlSource *old, EtlSource *wanted)
{
	EtlMatch *match = wanted->change->match;
	bool from_old = wanted->table.shape->revision == 0;
	EtlShape *shape = unconstify(EtlShape *, wanted->table.shape);
	List *properties = NIL;
	ListCell *cell;

	foreach(cell, from_old ? old->table.shape->properties : shape->properties)
	{
		EtlProperty *copy = memcpy(palloc(sizeof(EtlProperty)), lfirst(cell), sizeof(EtlProperty));
		const EtlField *field = copy->field;

		if (from_old && field != NULL)
			copy->field = unconstify(EtlField *, etl_successor(match, field));
		if (from_old ? field == NULL || copy->field != NULL
					 : field != NULL && etl_predecessor(match, field) == NULL)
			properties = lappend(properties, copy);
	}
	shape = memcpy(palloc(sizeof(EtlShape)), shape, sizeof(EtlShape));
	shape->properties = properties;
	wanted->table.shape = shape;
	wanted->lacks_properties = !from_old;
}

static void
match_pair(const EtlDdlDialect *dialect, EtlSource *old, EtlSource *wanted)
{
	if (old == NULL && wanted == NULL)
		elog(ERROR, "a pair of sources has neither side");
	if (old != NULL && wanted != NULL && moves(old, wanted))
	{
		if (old->partitioned != NULL)
			etl_make_partition_whole(old);
		if (wanted->partitioned != NULL)
			etl_make_partition_whole(wanted);
	}
	(wanted != NULL ? wanted : old)->change =
		etl_table_change(dialect, old != NULL ? &old->table : NULL, wanted ? &wanted->table : NULL);
	if (old == NULL || wanted == NULL)
		return;
	old->change = wanted->change;
	if ((old->table.shape->revision == 0) != (wanted->table.shape->revision == 0))
		complete_properties(old, wanted);
}

/* Returns the observation whose name both sides of one subject have, or NULL if they keep theirs.
 */
static const EtlDdlTable *
common_title(const EtlPlanRequest *request)
{
	const EtlDdlTable *old;
	const EtlDdlTable *wanted;

	if (!request->is_one_subject || request->baseline.observations == NIL ||
		request->candidate.observations == NIL)
		return NULL;
	old = etl_ddl_table(linitial(request->baseline.observations));
	wanted = etl_ddl_table(linitial(request->candidate.observations));
	if (old->subject == NULL)
		return wanted;
	if (old->schema != NULL && wanted->schema != NULL && etl_is_from_postgresql(wanted) &&
		etl_is_from_postgresql(old) &&
		etl_match_shapes(old->shape, wanted->shape)->basis != ETL_BY_NAME_ONLY)
		return NULL;
	return old;
}

/* Fills in the sources of both sides, each with its counterpart and its change. */
void
etl_pair_sources(EtlPlanner *planner)
{
	const EtlPlanRequest *request = planner->request;
	const EtlDdlTable *title = common_title(request);
	ListCell *cell;

	planner->excluded = etl_map_create(list_length(request->excluded));
	foreach(cell, request->excluded)
		etl_map_add(planner->excluded, lfirst(cell));
	add_sources(&planner->old, request->baseline.observations, title);
	add_sources(&planner->wanted, request->candidate.observations, title);
	for (int round = BY_SOURCE; round <= BY_NAME; round++)
		pair_round(planner, (Round) round);
	choose_sources(planner);
	foreach(cell, planner->wanted.sources)
		match_pair(request->dialect, ((EtlSource *) lfirst(cell))->other, lfirst(cell));
	foreach(cell, planner->old.sources)
	{
		if (((EtlSource *) lfirst(cell))->other == NULL)
			match_pair(request->dialect, lfirst(cell), NULL);
	}
}
