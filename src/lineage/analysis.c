/*
 * From a change and the known uses to the consumers that it reaches.
 *
 * An effect on a dataset spreads through each use of it, breadth first, to the
 * dataset that the consumer writes.  Each field of a dataset is visited once, so
 * cycles end, and the work is bounded by what is reached.  Effects that are
 * certain spread before those that are not, so a consumer gets its worst verdict
 * by the shortest route that has it.
 */
#include "postgres.h"

#include "lineage/report.h"
#include "miscadmin.h"

/* Of a longer route, the two ends are shown. */
#define MAX_SHOWN_HOPS 64

/* The flows of a use that has more than this many are looked up by column. */
#define MAX_SCANNED_FLOWS 32

/* A step of a route, and the subjects that one must be allowed to read to learn of it. */
typedef struct Hop
{
	const char *name;
	List *guards;
} Hop;

/* Only one who takes whole rows, or the struct around the field, can notice it. */
static bool
is_additive(const EtlChange *change)
{
	return change->kind == ETL_FIELD_REORDERED ||
		   (change->kind == ETL_FIELD_ADDED && !change->breaks_readers);
}

static void
enqueue(Analysis *analysis, const Effect *effect)
{
	Effect *copy = palloc(sizeof(Effect));

	*copy = *effect;
	if (etl_dataset_is_subject(copy->dataset))
		copy->last_subject = copy->dataset;
	analysis->queues[copy->weakness] = lappend(analysis->queues[copy->weakness], copy);
}

static List *
extend_route(const List *route, const char *name, List *guards)
{
	static Hop gap = {"..."};
	List *longer = list_copy(route);
	Hop *hop = palloc(sizeof(Hop));

	*hop = (Hop){name, guards};
	if (list_length(longer) == MAX_SHOWN_HOPS)
	{
		longer = list_delete_nth_cell(longer, MAX_SHOWN_HOPS / 2);
		lfirst(list_nth_cell(longer, MAX_SHOWN_HOPS / 2)) = &gap;
	}
	return lappend(longer, hop);
}

/* Passes the effect on to what the consumer writes. */
static void
pass_to_output(const Contact *contact, Extent extent, List *fields)
{
	const EtlUse *use = contact->use;
	Effect next = *contact->effect;

	if (use->writes == NULL)
		return;
	next.dataset = use->writes;
	next.label = etl_dataset_is_subject(use->writes) ? use->writes : use->consumer;
	next.extent = extent;
	next.fields = fields;
	next.weakness = contact->weakness;
	next.depth++;
	next.written = Max(next.written, use->written);
	next.is_gone = use->is_gone;
	next.is_loosely_named = use->source != NULL;
	next.is_from_child = use->is_parent;
	next.is_of_view = use->source == NULL && use->columns != NIL;
	next.route = extend_route(next.route, use->consumer, etl_contact_guards(contact));
	if (next.coarse_at == NULL && use->basis == ETL_BY_DATASET && extent != AS_A_WHOLE)
		next.coarse_at = use->consumer;
	if (next.doubt_at == NULL && (contact->weakness & UNCERTAIN))
		next.doubt_at = use->consumer;
	enqueue(contact->analysis, &next);
}

static void
follow_symlink(const Contact *contact)
{
	Effect next = *contact->effect;

	next.dataset = next.label = contact->use->writes;
	next.is_loosely_named = true;
	next.is_from_child = next.is_of_view = false;
	next.written = Max(next.written, contact->use->written);
	if (contact->use->basis == ETL_MAYBE_SYMLINK)
	{
		next.weakness |= UNCERTAIN;
		next.doubt_at = next.doubt_at != NULL ? next.doubt_at : next.dataset;
	}
	enqueue(contact->analysis, &next);
}

static void
reach_everything(const Contact *contact, const char *cause)
{
	bool is_whole = contact->effect->extent == AS_A_WHOLE;

	if (is_whole || contact->use->columns == NIL || etl_graph_is_brief(contact->analysis->graph))
		etl_report_whole(contact, true, cause);
	else
		etl_report_columns(contact, contact->use->columns, cause);
	pass_to_output(contact, is_whole ? AS_A_WHOLE : ALL_VALUES, NIL);
}

/* The affected field that a flow takes; NULL if there is none. */
static const char *
field_taken(const Contact *contact, const EtlFlow *flow)
{
	const Effect *effect = contact->effect;
	const EtlChange *change = contact->analysis->change;
	bool loosely = effect->is_loosely_named || contact->use->source != NULL;
	ListCell *cell;

	if (effect->extent == ALL_VALUES || strcmp(flow->field, ETL_EVERY) == 0)
		return flow->field;
	if (flow->field[0] == '\0')
		return NULL;
	foreach(cell, effect->fields)
	{
		if (etl_paths_overlap(flow->field, lfirst(cell), loosely))
			return flow->field;
	}

	/* Once a rename has committed, the catalog knows only the new name. */
	return effect->depth == 0 && change->kind == ETL_FIELD_RENAMED &&
				   contact->use->follows_renames &&
				   etl_same_text(flow->field, etl_value_path(change->after))
			   ? flow->field
			   : NULL;
}

static const char *
describe(const Effect *effect, const char *field)
{
	if (field[0] == '\0' || (effect->depth == 0 && effect->extent == ALL_VALUES))
		return effect->label;
	return strcmp(field, ETL_EVERY) == 0 ? psprintf("whole rows of %s", effect->label)
										 : psprintf("%s of %s", field, effect->label);
}

/* Returns those of a use's flows that may take an affected field, in their order. */
static List *
candidate_flows(const Contact *contact)
{
	const Effect *effect = contact->effect;
	const EtlChange *change = contact->analysis->change;
	EtlGraph *graph = contact->analysis->graph;
	const EtlFlowIndex *index;
	List *paths;

	if (list_length(contact->use->flows) <= MAX_SCANNED_FLOWS)
		return contact->use->flows;
	index = etl_graph_flow_index(graph, contact->use);
	if (effect->extent == ALL_VALUES)
		return etl_graph_is_brief(graph) && index->into_every != NULL
				   ? list_make1(index->into_every)
				   : contact->use->flows;
	paths = etl_append_text(list_copy(effect->fields), ETL_EVERY);
	if (effect->depth == 0 && etl_value_path(change->after) != NULL)
		paths = etl_append_text(paths, etl_value_path(change->after));
	return etl_flows_near(index, paths);
}

/* Returns whether any flow takes an affected field. */
static bool
follow_flows(Contact *contact)
{
	const Effect *effect = contact->effect;
	const EtlUse *use = contact->use;
	const char *to_all = NULL;
	const char *unused = NULL;
	List *flows = candidate_flows(contact);
	List *outputs = NIL;
	List *taken = NIL;
	ListCell *cell;
	ListCell *field;

	foreach(cell, flows)
	{
		const EtlFlow *flow = lfirst(cell);
		const char *path = field_taken(contact, flow);

		if (path == NULL)
			continue;
		if (flow->output[0] == '\0')
		{
			unused = path;
			continue;
		}

		/* A whole row carries the names of its fields into the value. */
		if (effect->depth == 0 && strcmp(path, ETL_EVERY) == 0)
			contact->weakness &= ~SHIELDED;
		if (strcmp(flow->output, ETL_EVERY) == 0)
			to_all = to_all != NULL ? to_all : path;
		else
		{
			outputs = etl_append_text(outputs, flow->output);
			taken = etl_append_text(taken, path);
		}
	}

	forboth(cell, outputs, field, taken)
		etl_report_columns(contact, list_make1(lfirst(cell)),
						   psprintf("It reads %s.", describe(effect, lfirst(field))));
	if (to_all != NULL)
		reach_everything(contact,
						 psprintf(use->columns != NIL ? "Its rows depend on %s." : "It reads %s.",
								  describe(effect, to_all)));
	else if (outputs != NIL)
		pass_to_output(contact, SOME_FIELDS, etl_sorted_set(outputs));
	else if (unused != NULL && contact->analysis->change->impact == ETL_BREAKING)
		etl_report_whole(contact, true,
						 psprintf("Its query names %s, although no output depends on that.",
								  describe(effect, unused)));
	else
		return false;
	if (use->is_gone)
		pass_to_output(contact, AS_A_WHOLE, NIL);
	return true;
}

/* A view that is bound to a relation stays with it when another takes its name. */
static bool
is_left_behind(const Contact *contact)
{
	const EtlChange *change = contact->analysis->change;

	return contact->effect->depth == 0 && (change->risks & ETL_RISK_SHADOW_CUTOVER) &&
		   change->kind != ETL_KEY_CHANGED && contact->use->is_stranded;
}

/* Reports and spreads an effect through one use, by what is known of the columns that it reads. */
static void
judge_use(Contact *contact)
{
	const Effect *effect = contact->effect;
	const EtlUse *use = contact->use;
	const EtlChange *change = contact->analysis->change;
	bool is_first = effect->depth == 0;
	bool is_felt = !is_first || !etl_is_imperceptible(change);

	if (is_felt && effect->extent == AS_A_WHOLE && use->basis != ETL_OPAQUE)
		reach_everything(contact, psprintf(effect->is_gone && !use->is_gone
											   ? "It reads %s, which this transaction drops."
											   : "It reads %s.",
										   effect->label));
	else if (is_felt && use->basis == ETL_BY_DATASET && !(is_first && is_additive(change)))
		reach_everything(contact, psprintf("It reads %s. There is no column evidence, so the whole "
										   "dataset counts.",
										   effect->label));
	else if (is_felt && effect->extent != AS_A_WHOLE && follow_flows(contact))
		return;
	else if (is_left_behind(contact))
		reach_everything(contact,
						 psprintf("It still reads the relation that was %s.", effect->label));
	else if (use->basis == ETL_OPAQUE)
	{
		contact->weakness = effect->weakness | UNCERTAIN;
		reach_everything(contact, psprintf("It may read %s.", effect->label));
	}
	else if (!use->is_part)
		etl_report_whole(contact, false,
						 !is_felt || (is_first && is_additive(change))
							 ? "The change alters nothing that it reads."
							 : psprintf("It reads no affected field of %s.", effect->label));
}

static void
apply_to_use(Analysis *analysis, const Effect *effect, const EtlUse *use)
{
	Contact contact = {analysis, effect, use, effect->weakness};
	const EtlChange *change = analysis->change;

	CHECK_FOR_INTERRUPTS();
	if (effect->is_from_child && use->reads_child)
		return;
	if (effect->depth == 0 && analysis->audience == ETL_FOR_PARENTS && !use->is_parent)
		return;
	if (etl_use_is_symlink(use))
	{
		follow_symlink(&contact);
		return;
	}

	/* A table's own parts share its fate, and a constraint is no consumer of itself. */
	if (use->is_part &&
		(effect->extent != SOME_FIELDS || etl_kind_is(change->kind, ETL_KIND_CONSTRAINT)))
		return;
	if (use->source == NULL && etl_same_text(use->consumer, analysis->finding->adapter))
		return;
	if (effect->depth == 0 && use->follows_renames && etl_kind_is(change->kind, ETL_KIND_RENAME) &&
		!use->is_gone)
		contact.weakness |= SHIELDED;
	judge_use(&contact);
}

/*
 * Notes that the effect with this key is followed.  Returns false if that was done before: for this
 * change or, in a plan that has followed very many, beyond a view for a like change of another
 * subject.  What lies beyond a view is affected no worse than the view, so no severity is lost.
 */
static bool
is_first_visit(Analysis *analysis, const Effect *effect, const char *key)
{
	const EtlChange *change = analysis->change;

	if (!etl_map_add(analysis->seen, key))
		return false;
	return !effect->is_of_view ||
		   etl_graph_should_follow(analysis->graph,
								   psprintf("%d %d %u %d %s", change->kind, change->impact,
											change->risks, effect->weakness, key));
}

/*
 * Removes from an effect the fields that it has already reached.  Returns whether anything is left.
 */
static bool
keep_new_fields(Analysis *analysis, Effect *effect)
{
	const char *key = psprintf("%d %d %s", effect->extent, effect->is_from_child, effect->dataset);
	List *fields = NIL;
	ListCell *cell;

	if (effect->extent != SOME_FIELDS)
		return is_first_visit(analysis, effect, key);
	foreach(cell, effect->fields)
	{
		if (is_first_visit(analysis, effect, psprintf("f %s %s", (char *) lfirst(cell), key)))
			fields = lappend(fields, lfirst(cell));
	}
	effect->fields = fields;
	return fields != NIL;
}

static void
apply(Analysis *analysis, Effect *effect)
{
	const List *uses;
	ListCell *cell;

	if (!keep_new_fields(analysis, effect) ||
		(uses = etl_graph_uses(analysis->graph, effect->dataset)) == NIL)
		return;
	effect->via = effect->guards = NIL;
	foreach(cell, effect->route)
	{
		effect->via = etl_append_text(effect->via, ((Hop *) lfirst(cell))->name);
		effect->guards = list_concat(effect->guards, ((Hop *) lfirst(cell))->guards);
	}
	effect->guards = etl_sorted_set(effect->guards);
	foreach(cell, uses)
		apply_to_use(analysis, effect, lfirst(cell));
}

/* It may be new in this transaction, and so not in the graph. */
static void
report_adapter(Analysis *analysis, Effect origin)
{
	EtlUse use = {origin.dataset, analysis->finding->adapter, "adapter"};

	origin.via = etl_append_text(NIL, origin.dataset);
	etl_report_whole(&(Contact){analysis, &origin, &use}, false,
					 "It absorbs the change for those who read through it.");
}

/*
 * Follows a finding's change from the graph's subject through all that reads it.  Returns one or
 * more EtlConsequence for each consumer that reads the subject, or something that is affected,
 * sorted by depth, consumer and column.  They are in the current memory context, and share
 * strings with the graph.
 */
List *
etl_analyze(EtlGraph *graph, const EtlFinding *finding)
{
	const EtlChange *change = finding->change;
	Analysis analysis = {graph,
						 finding,
						 change,
						 etl_audience_of(change, !graph->is_of_object),
						 .seen = etl_map_create(64),
						 .by_name = etl_map_create(64)};
	Effect origin = {.dataset = graph->subject,
					 .label = graph->subject,
					 .extent = AS_A_WHOLE,
					 .route = extend_route(NIL, graph->subject, NIL)};

	if (analysis.audience == ETL_FOR_NO_READER)
		return NIL;
	if (analysis.audience == ETL_FOR_GRANTEE)
		return etl_grantee_consequences(graph->subject, change);
	if (analysis.audience == ETL_FOR_SOME_READERS)
		origin.weakness = UNCERTAIN;

	/* No flow has the path that stands for a new order of the top-level fields. */
	if (change->path != NULL || is_additive(change))
	{
		origin.extent = SOME_FIELDS;
		origin.fields = etl_append_text(NIL, change->path != NULL ? change->path : ETL_EVERY);
	}
	else if (graph->is_of_object)
		origin.extent = ALL_VALUES;
	if (finding->adapter != NULL)
		report_adapter(&analysis, origin);
	enqueue(&analysis, &origin);
	for (int weakness = 0; weakness < STRENGTHS; weakness++)
	{
		for (int i = 0; i < list_length(analysis.queues[weakness]); i++)
			apply(&analysis, list_nth(analysis.queues[weakness], i));
	}
	return etl_collect_reaches(&analysis);
}
