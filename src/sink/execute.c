/* Running a step's DDL on a sink's table. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "sink/ddl.h"
#include "sink/views.h"

/* Raises an error about "what" unless each statement sees all that has committed. */
void
etl_require_read_committed(const char *what)
{
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("%s needs the isolation level READ COMMITTED", what),
				errdetail("At a higher level it would miss what has committed since the "
						  "transaction began."));
}

/* Runs the statements.  The views in their way are read once the columns have their new names. */
static void
run_statements(const EtlSink *sink, const EtlTable *table, const EtlSinkDdl *ddl)
{
	List *enums = etl_own_enums(table);
	List *views;

	etl_execute(list_truncate(list_copy(ddl->statements), ddl->last_rename));
	views = etl_drop_views(sink, table->relation->relid, ddl->retyped, false);
	etl_execute(list_copy_tail(ddl->statements, ddl->last_rename));
	etl_make_views_again(sink, views);
	etl_drop_unused_enums(enums);
}

/*
 * Runs the DDL as the current role, updates the sink in memory, and returns the table's new
 * digest.  The caller holds the sink's lock.  An outside sink's DDL is for the caller to make due.
 */
EtlHash
etl_sink_run_ddl(EtlSink *sink, const EtlTable *table, const EtlSinkDdl *ddl)
{
	const EtlTable *after;

	Assert(InSecurityRestrictedOperation());
	sink->kept = ddl->kept;
	if (etl_sink_is_outside(sink))
	{
		if (ddl->outside_table != NULL)
			sink->outside_table = ddl->outside_table;
		return table->digest;
	}
	if (ddl->reads_source)
		etl_require_read_committed("a backfill");
	run_statements(sink, table, ddl);
	after = etl_table_open(table->relation->subject);
	if (etl_hash_equal(&sink->built, &table->observation->fingerprint))
		sink->built = after->observation->fingerprint;
	return after->digest;
}
