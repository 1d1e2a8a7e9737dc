/* Importing the bundles that subscriptions bring, and trying waiting ones again. */
#include "postgres.h"

#include "exchange/bundle.h"
#include "exchange/import.h"
#include "exchange/inbox.h"
#include "model/errcodes.h"
#include "server/subtransaction.h"
#include "store/keys.h"
#include "store/signing.h"

/* Decrypts and imports an EtlReceivedBundle. */
static void
import_bundle(void *argument)
{
	const EtlReceivedBundle *received = argument;
	const EtlOrigin *origin = etl_origin_get(received->origin);

	etl_import(origin, etl_bundle_decrypt(received->bundle, etl_feed_passphrase(origin)));
}

/* Returns what the view etlantic.origins shows for an error. */
static const char *
problem_of(const ErrorData *error)
{
	if (error->sqlerrcode == ERRCODE_EXTERNAL_ROUTINE_INVOCATION_EXCEPTION)
		return "the bundle was not made with this origin's token";
	return error->detail != NULL ? psprintf("%s: %s", error->message, error->detail)
								 : error->message;
}

static void
put_in_inbox(const EtlReceivedBundle *received, const ErrorData *error)
{
	etl_inbox_add(received, pstrdup(unpack_sql_state(error->sqlerrcode)), problem_of(error));
}

/* The state of etl_inbox_retry(). */
typedef struct Retry
{
	bool all;
	int imported;
} Retry;

/*
 * Tries to import a waiting bundle, and puts it back with its new problem if that fails.  Returns
 * false, to end the retry, if only gaps are tried and this one is still there.
 */
static bool
retry_bundle(EtlReceivedBundle *received, void *argument)
{
	Retry *retry = argument;
	const ErrorData *error = etl_try_subtransaction(import_bundle, received);

	if (error == NULL)
		retry->imported++;
	else if (!retry->all && error->sqlerrcode == ERRCODE_ETL_GAP)
		return false;
	else
		put_in_inbox(received, error);
	return true;
}

/*
 * Tries to import an origin's waiting bundles: all, or those that only lacked an earlier
 * one.  Returns how many it imported.  The caller holds etl_origin_lock().
 */
int
etl_inbox_retry(const char *origin, bool all)
{
	Retry retry = {all, 0};

	etl_inbox_take(origin, all ? NULL : pstrdup(unpack_sql_state(ERRCODE_ETL_GAP)), retry_bundle,
				   &retry);
	return retry.imported;
}

/*
 * Imports a bundle that a subscription brought, or puts it into the inbox.  The first bundle
 * of an origin that fails for more than a gap gives a warning and an audit event.
 */
void
etl_inbox_receive(EtlReceivedBundle *received)
{
	const ErrorData *error;

	etl_origin_lock(received->origin);
	if ((error = etl_try_subtransaction(import_bundle, received)) == NULL)
	{
		etl_inbox_retry(received->origin, false);
		return;
	}
	if (etl_inbox_problem(received->origin, NULL) == NULL && error->sqlerrcode != ERRCODE_ETL_GAP)
	{
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
				errmsg("etlantic could not import a bundle of origin \"%s\"", received->origin),
				errdetail("%s", problem_of(error)), errhint("See the view etlantic.origins."));
		if (etl_key_is_usable())
			etl_audit("bundle_rejected", NULL, 0, NULL,
					  etl_detail("origin", received->origin, "problem", problem_of(error), NULL));
	}
	put_in_inbox(received, error);
}
