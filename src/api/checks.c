/* The functions that the command's check of a migration needs in the connected database. */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "fmgr.h"
#include "store/settings.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

static object_access_hook_type previous_access_hook;
static bool setval_is_forbidden;

/*
 * etlantic.builtin_profile(): returns the profile in force if its policy is a built-in one, and
 * otherwise NULL.  It needs no right: any refusal names the profile, and the manual has its policy.
 */
PG_FUNCTION_INFO_V1(etl_builtin_profile);
Datum
etl_builtin_profile(PG_FUNCTION_ARGS)
{
	const EtlPolicy *policy = etl_policy_in_force();

	if (policy->revision != 0)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(policy->profile));
}

static void
refuse_setval(ObjectAccessType access, Oid class, Oid object, int subid, void *argument)
{
	if (previous_access_hook != NULL)
		previous_access_hook(access, class, object, subid, argument);
	if (setval_is_forbidden && access == OAT_FUNCTION_EXECUTE &&
		(object == F_SETVAL_REGCLASS_INT8 || object == F_SETVAL_REGCLASS_INT8_BOOL))
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("a dry run cannot call setval"), errdetail("A rollback would not undo it."));
}

static void
allow_setval(void *argument)
{
	setval_is_forbidden = false;
}

/* etlantic.forbid_setval(): makes each call of setval() an error, until this transaction ends. */
PG_FUNCTION_INFO_V1(etl_forbid_setval);
Datum
etl_forbid_setval(PG_FUNCTION_ARGS)
{
	static MemoryContextCallback at_end = {allow_setval};
	static bool hooked;

	if (!hooked)
	{
		previous_access_hook = object_access_hook;
		object_access_hook = refuse_setval;
	}
	if (!setval_is_forbidden)
		MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
	hooked = setval_is_forbidden = true;
	PG_RETURN_VOID();
}
