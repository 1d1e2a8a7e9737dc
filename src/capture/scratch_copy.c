/* Reporting refusals in a scratch copy, and keeping a checked command out of other databases. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/dry_run.h"
#include "capture/notes.h"
#include "capture/release_steps.h"
#include "capture/requests.h"
#include "capture/scratch_copy.h"
#include "commands/dbcommands.h"
#include "executor/spi.h"
#include "hazard/omitted_rows.h"
#include "miscadmin.h"
#include "store/approvals.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

/* The copy's own id, and the id of the copy that a session was meant to connect to. */
#define ID_SETTING "etlantic_copy.id"
#define MARKER_SETTING "etlantic_copy.marker"

/* On a scratch server, the migration's role has this setting with the copy's id. */
#define OWN_MARKER_SETTING "etlantic_copy.own_marker"

static char *copy_id;

/* Returns true if this database is a scratch copy. */
bool
etl_is_scratch_copy(void)
{
	static bool defined;

	/* Anyone can set a placeholder.  Defining it drops a value that no superuser gave. */
	if (!defined && GetConfigOption(ID_SETTING, true, false) != NULL)
	{
		DefineCustomStringVariable(ID_SETTING, "Marks a scratch copy of etlantic schema check.",
								   NULL, &copy_id, "", PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL,
								   NULL);
		defined = true;
	}
	return copy_id != NULL && copy_id[0] != '\0';
}

/* Returns the JSON of etlantic.transaction_report(), or NULL if there is nothing to report. */
static char *
transaction_report(void)
{
	MemoryContext caller = CurrentMemoryContext;
	char *report;

	SPI_connect();
	if (SPI_execute("SELECT etlantic.transaction_report()", false, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not report the transaction");
	report = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);
	if (report != NULL)
		report = MemoryContextStrdup(caller, report);
	SPI_finish();
	return report;
}

static void
append_json_array(StringInfo out, const char *key, const List *texts)
{
	ListCell *cell;

	appendStringInfo(out, ", \"%s\": [", key);
	foreach(cell, texts)
	{
		appendStringInfoString(out, foreach_current_index(cell) > 0 ? ", " : "");
		escape_json(out, lfirst(cell));
	}
	appendStringInfoChar(out, ']');
}

/*
 * Stores what the policy makes of this transaction.  "unapproved" there has the requests that
 * nothing covers, with those that cannot be refused and close a gate instead.
 */
static void
audit_decision(const char *report, const EtlPlan *plan, const EtlRequest *refused)
{
	List *unapproved = NIL;
	StringInfoData detail;
	ListCell *cell;

	foreach(cell, plan->drafts)
	{
		const EtlVersion *version = &((EtlDraft *) lfirst(cell))->version;

		if (version->request != NULL && version->approval == 0)
			unapproved = etl_append_text(unapproved, version->request);
	}
	initStringInfo(&detail);
	appendStringInfo(&detail, "{\"report\": %s, \"refused\": %s, \"blocked\": %s", report,
					 refused != NULL ? "true" : "false",
					 refused != NULL && refused->blocked ? "true" : "false");
	appendStringInfo(&detail, ", \"steps\": %s", etl_release_steps_json(plan));
	append_json_array(&detail, "remarks", refused != NULL ? refused->remarks : NIL);
	append_json_array(&detail, "unapproved", unapproved);
	appendStringInfoChar(&detail, '}');
	etl_audit("checked", NULL, 0, refused != NULL ? refused->id : NULL, detail.data);
}

/* Closes the windows that let earlier transactions commit.  Only those never expire. */
static void
close_own_windows(void)
{
	ListCell *cell;

	foreach(cell, etl_open_windows())
	{
		const EtlApproval *window = lfirst(cell);

		if (TIMESTAMP_IS_NOEND(window->expires_at))
			etl_approval_revoke(window->id);
	}
	CommandCounterIncrement();
}

/*
 * Judges the transaction as its commit is about to.  If that would refuse it, an emergency window
 * lets it pass.  The lock keeps others from being judged while that window is open.
 */
static void
report_and_let_pass(void)
{
	const char *report = transaction_report();
	const EtlPlan *plan;
	const EtlRequest *refused;

	if (report == NULL)
		return;
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	close_own_windows();
	plan = etl_dry_run(NIL, NULL);
	refused = etl_check_approvals(plan->drafts, plan->policy);
	audit_decision(report, plan, refused);
	if (refused != NULL)
	{
		EtlRole login = etl_role(GetSessionUserId());

		etl_window_store(&login, "*", DT_NOEND, "This is a scratch copy.");
	}
}

/* Runs before capture's callback, which was registered earlier. */
static void
on_transaction(XactEvent event, void *argument)
{
	int nnotes;

	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		return;
	etl_notes(&nnotes);
	if (nnotes == 0 || !etl_is_scratch_copy())
		return;
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	if (etl_installed() && etl_settings()->watching)
		report_and_let_pass();
	PopActiveSnapshot();
}

/*
 * Is called as each DDL statement starts.  It raises an error if the session was meant for a
 * scratch copy and this is another database.  In a copy, it has each commit reported.
 */
void
etl_scratch_copy_ddl_started(void)
{
	static bool registered;
	const char *marker = GetConfigOption(MARKER_SETTING, true, false);
	bool is_copy = etl_is_scratch_copy();

	if (marker != NULL && marker[0] != '\0' && !(is_copy && strcmp(marker, copy_id) == 0))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("database \"%s\" is not the copy that this command is checked in",
					   get_database_name(MyDatabaseId)),
				errdetail("The command runs under \"etlantic schema check\", and its own settings "
						  "led it here."),
				errhint("Have it connect by DATABASE_URL or the PG* variables."));
	if (is_copy && !registered)
	{
		RegisterXactCallback(on_transaction, NULL);
		registered = true;
	}
}

/*
 * Beside the marker, a checked command's sessions ask to be read-only, which guards the rows and
 * roles of any server that they stray to.  In their own copy, this takes that back.
 */
static void
admit_session(void)
{
	const char *marker = GetConfigOption(MARKER_SETTING, true, false);
	const char *own = GetConfigOption(OWN_MARKER_SETTING, true, false);

	etl_rows_are_omitted = own != NULL;
	if (own != NULL && etl_same_text(marker, own))
		SetConfigOption("default_transaction_read_only", "off", PGC_USERSET, PGC_S_CLIENT);
}

/* A session's first transaction is the one that logs it in and applies its settings. */
static void
on_first_commit(XactEvent event, void *argument)
{
	static bool was_called;

	if (event == XACT_EVENT_PRE_COMMIT && !was_called)
	{
		was_called = true;
		admit_session();
	}
}

/* A scratch server loads this library as each session of a migration starts, if not before. */
void
etl_scratch_copy_init(void)
{
	if (process_shared_preload_libraries_in_progress)
		RegisterXactCallback(on_first_commit, NULL);
	else
		admit_session();
}
