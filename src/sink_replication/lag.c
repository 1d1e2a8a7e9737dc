/* Marking a source's progress, and working out a stream's lag and its cause. */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/walreceiver.h"
#include "sink/owner.h"
#include "sink/sync.h"
#include "sink_replication/lag.h"
#include "sink_replication/stream.h"
#include "utils/timestamp.h"

#define MAX_MARKS 64
#define MARK_INTERVAL_MS 500

/* How late an answer from the source may be before the silence counts. */
#define ANSWER_SLACK_MS 5000

/* Returns the stream's marks that neither its slot nor its worker has passed. */
static List *
marks_ahead(const EtlStream *stream, const EtlApplyWorker *worker)
{
	XLogRecPtr passed = Max(Max(stream->applied, stream->confirmed), worker->received);
	List *marks = NIL;
	ListCell *cell;

	foreach(cell, stream->marks)
	{
		if (((EtlMark *) lfirst(cell))->position > passed)
			marks = lappend(marks, lfirst(cell));
	}
	return marks;
}

/*
 * Notes in the stream, in memory, that the source's WAL ends here now.  Returns false, with no
 * change, if it did so a moment ago.
 */
bool
etl_mark_stream(EtlStream *stream, XLogRecPtr source_end)
{
	EtlApplyWorker worker = etl_stream_worker(stream);
	TimestampTz now = GetCurrentTimestamp();
	EtlMark *mark;

	if (!TimestampDifferenceExceeds(stream->synced_at, now, MARK_INTERVAL_MS))
		return false;

	/* WAL that is written up to the end of a page may stop within a record, which is not sent. */
	if (source_end % XLOG_BLCKSZ == 0)
		source_end -= Min(source_end, (XLogRecPtr) XLOG_BLCKSZ * 2);
	mark = palloc(sizeof(EtlMark));
	*mark = (EtlMark){source_end, now};
	stream->synced_at = now;
	stream->marks = lappend(stream->marks, mark);
	stream->marks = marks_ahead(stream, &worker);

	/* Drop the mark whose neighbours are closest, so that the rest stay evenly spread. */
	if (list_length(stream->marks) > MAX_MARKS)
	{
		TimestampTz least = PG_INT64_MAX;
		int place = 1;

		for (int i = 1; i < MAX_MARKS; i++)
		{
			TimestampTz gap = ((EtlMark *) list_nth(stream->marks, i + 1))->time -
							  ((EtlMark *) list_nth(stream->marks, i - 1))->time;

			if (gap < least)
			{
				least = gap;
				place = i;
			}
		}
		stream->marks = list_delete_nth_cell(stream->marks, place);
	}
	return true;
}

/*
 * Returns whether the source should have been heard from since then.  An idle worker asks it for
 * an answer after half of wal_receiver_timeout, and the launcher's syncs ask it too.
 */
static bool
is_overdue(TimestampTz heard_at, TimestampTz now)
{
	int64 silence = TimestampDifferenceMilliseconds(heard_at, now) - ANSWER_SLACK_MS;

	return (wal_receiver_timeout > 0 && silence > wal_receiver_timeout / 2) ||
		   (etl_sink_worker_runs() && silence > etl_sink_naptime);
}

/*
 * Returns what the worker waits for, if that is a lock; or NULL.  It asks as the current role,
 * which sees a query only if pg_stat_activity shows it.
 */
static const char *
lock_wait_of(const EtlApplyWorker *worker)
{
	const List *waits;

	if (!worker->waits_for_lock)
		return NULL;
	waits = etl_query_texts("SELECT etlantic.lock_wait($1::pg_catalog.int4)",
							list_make1(psprintf("%d", worker->pid)));
	return linitial(waits);
}

/* Counts the lag from an earlier time, for this cause. */
static void
lags_since(EtlLag *lag, TimestampTz time, const char *cause)
{
	if (time >= lag->applied_at)
		return;
	lag->applied_at = time;
	lag->cause = cause;
}

/* Returns the stream's lag.  It has a cause only if the lag is past the option "max_lag". */
EtlLag
etl_stream_lag(const EtlSubscription *subscription, const EtlStream *stream)
{
	EtlApplyWorker worker = etl_stream_worker(stream);
	TimestampTz now = GetCurrentTimestamp();
	const List *marks = marks_ahead(stream, &worker);
	TimestampTz heard_at = Max(stream->synced_at, worker.heard_at);
	EtlLag lag = {now, now, .has_worker = worker.pid != 0};
	const char *wait;

	if (marks != NIL)
		lags_since(&lag, ((EtlMark *) linitial(marks))->time,
				   "its stream has not caught up with the source");
	if (worker.is_applying)
		lags_since(&lag, worker.heard_at, "its apply worker is busy with one change");
	else if (heard_at != 0 && (worker.heard_at == 0 || is_overdue(heard_at, now)))
		lags_since(&lag, heard_at, "the source has been silent");

	if (!TimestampDifferenceExceeds(lag.applied_at, now, etl_subscription_max_lag(subscription)))
		lag.cause = NULL;
	else if ((wait = lock_wait_of(&worker)) != NULL)
		lag.cause = psprintf("its apply worker %s", wait);
	else if (RecoveryInProgress())
		lag.cause = "the primary's last sync did not find it caught up, or is too long ago";
	else if (worker.heard_at == 0)
		lag.cause = "no apply worker is connected to the source";
	return lag;
}
