/* Dropping the views on a sink, and making them again as they were. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "ddl/planner.h"
#include "diff/lattice.h"
#include "inspect/subject_kind.h"
#include "miscadmin.h"
#include "sink/naming.h"
#include "sink/views.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#define SET_ROLE "SET ROLE "

/* A view or materialized view, as it was before it was dropped. */
typedef struct View
{
	EtlObservation *observation;
	Oid maker;	 /* the role that makes it again */
	List *calls; /* the functions and operators of its query that are not built in */
	bool is_made;
} View;

/* Runs a query with a relation's name as $1, and returns the first column. */
static List *
query_about(const char *query, const char *subject)
{
	return etl_query_texts(query, etl_append_text(NIL, etl_table_sql(subject)));
}

static List *
calls_of(const char *subject)
{
	return query_about("SELECT etlantic.view_calls($1::regclass)", subject);
}

/* Locks a view and describes it.  Raises an error unless the current role could drop it. */
static View *
read_view(const EtlSink *sink, Oid relid)
{
	const EtlRelation *relation = etl_relation_open(relid);
	View *view = palloc0(sizeof(View));
	const EtlObject *object;

	if (!has_privs_of_role(GetUserId(), relation->owner))
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("the owner of sink %s cannot make view %s again", sink->name, relation->subject),
			errdetail("Role \"%s\" lacks the privileges of its owner, \"%s\".",
					  GetUserNameFromId(GetUserId(), false),
					  GetUserNameFromId(relation->owner, false)),
			errhint("Grant that role to the sink's owner, or drop the view."));
	LockRelationOid(relid, AccessExclusiveLock);
	object = etl_object_describe(RelationRelationId, relid, NULL);
	view->observation = etl_object_observe(object, etl_object_inspect(object, true));
	view->calls = calls_of(relation->subject);

	/* The owner may lack the right to create it, so a superuser does where no code can run. */
	view->maker = superuser() && query_about("SELECT 1 WHERE NOT etlantic.has_checked_types("
											 "$1::regclass)",
											 relation->subject) != NIL
					  ? GetUserId()
					  : relation->owner;
	return view;
}

static bool
starts_with(const EtlDdlStep *step, const char *words)
{
	return strncmp(step->statement, words, strlen(words)) == 0;
}

/* A script's RESET would undo the path that is pinned here. */
static bool
changes_search_path(const EtlDdlStep *step)
{
	return starts_with(step, "SET search_path") || starts_with(step, "RESET search_path");
}

/* Returns the EtlDdlSteps that create the views or drop them, in an order that runs. */
static List *
plan(const List *views, bool creates)
{
	EtlPlanRequest request = {&etl_postgresql_dialect, .single_transaction = true};
	EtlPlanSide *side = creates ? &request.candidate : &request.baseline;
	ListCell *cell;

	foreach(cell, views)
		side->observations = lappend(side->observations, ((View *) lfirst(cell))->observation);
	return etl_plan_steps(&request, NULL);
}

/*
 * Drops the views that use one of the table's EtlFields, and the views on those.  If the table is
 * to be replaced, so are all its materialized views.  Returns what etl_make_views_again() needs.
 */
List *
etl_drop_views(const EtlSink *sink, Oid relid, const List *columns, bool is_replaced)
{
	List *names = NIL;
	List *views = NIL;
	const char *query;
	ListCell *cell;

	if (columns == NIL && !is_replaced)
		return NIL;
	foreach(cell, columns)
	{
		AttrNumber number = (AttrNumber) ((EtlField *) lfirst(cell))->source_id;

		names = lappend(names, quote_literal_cstr(get_attname(relid, number, false)));
	}
	query = psprintf("SELECT etlantic.views_in_the_way(%u, ARRAY[%s]::text[], %s)::oid", relid,
					 etl_join(names, ", "), is_replaced ? "true" : "false");
	foreach(cell, etl_query_texts(query, NIL))
		views = lappend(views, read_view(sink, atooid(lfirst(cell))));
	if (views == NIL)
		return NIL;
	foreach(cell, plan(views, false))
	{
		const EtlDdlStep *step = lfirst(cell);

		if (step->statement != NULL && !changes_search_path(step))
			etl_execute(etl_append_text(NIL, step->statement));
	}
	return views;
}

static View *
view_named(const List *views, const char *subject)
{
	ListCell *cell;

	foreach(cell, views)
	{
		if (etl_same_text(((View *) lfirst(cell))->observation->subject, subject))
			return lfirst(cell);
	}
	elog(ERROR, "a step of the plan is about none of the sink's views");
}

/*
 * Takes from a view that was just created what default privileges gave it.  Raises an error if a
 * column's new type has made it call other code, which anyone may have put there.
 */
static void
check_new_view(const View *view)
{
	const char *subject = view->observation->subject;
	const List *calls = etl_labels_outside(calls_of(subject), view->calls);

	if (calls != NIL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("it would now call %s", (char *) linitial(calls)),
				errhint("Drop the view, and make it again yourself after the change."));
	etl_execute(query_about("SELECT etlantic.sink_strip($1::regclass, $1)", subject));
}

static void
run_step(const EtlSink *sink, View *view, const EtlDdlStep *step, Oid role)
{
	EtlSavedRole saved_role = etl_switch_role(role, &sink->options);

	if (step->search_path != NULL)
		etl_execute(list_make1(
			psprintf("SET LOCAL search_path = %s, pg_temp", quote_identifier(step->search_path))));
	etl_execute(etl_append_text(NIL, step->statement));
	etl_restore_role(saved_role);
	if (view->is_made)
		return;
	view->is_made = true;
	check_new_view(view);
}

/* Makes a step's error name the view, which is all that a proposal keeps of it. */
static void
run_naming_view(const EtlSink *sink, View *view, const EtlDdlStep *step, Oid role)
{
	MemoryContext outer = CurrentMemoryContext;

	PG_TRY();
	{
		run_step(sink, view, step, role);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(outer);
		error = CopyErrorData();
		FlushErrorState();
		error->message = psprintf("could not make view %s again: %s", view->observation->subject,
								  error->message);
		error->internalquery = NULL;
		error->internalpos = 0;
		ReThrowError(error);
	}
	PG_END_TRY();
}

/*
 * Makes the views that etl_drop_views() dropped, with their owners, grants, comments, triggers
 * and indexes.  SET ROLE is not allowed in a restricted operation, so each step runs in one of
 * its own.
 */
void
etl_make_views_again(const EtlSink *sink, const List *views)
{
	Oid grantor = InvalidOid;
	ListCell *cell;

	if (views == NIL)
		return;
	foreach(cell, plan(views, true))
	{
		const EtlDdlStep *step = lfirst(cell);
		View *view;

		if (step->statement == NULL || changes_search_path(step))
			continue;
		view = view_named(views, step->subject);
		if (starts_with(step, SET_ROLE))
			grantor = DatumGetObjectId(DirectFunctionCall1(
				regrolein, CStringGetDatum(step->statement + strlen(SET_ROLE))));
		else if (starts_with(step, "RESET ROLE"))
			grantor = InvalidOid;
		else
			run_naming_view(sink, view, step, OidIsValid(grantor) ? grantor : view->maker);
	}
}
