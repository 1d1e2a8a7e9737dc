/*
 * Giving a grantee the privileges that its right needs.  PUBLIC has them after installation, but
 * many databases revoke the use of the schema public, or of all functions in it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_proc.h"
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "model/text.h"
#include "store/installation.h"
#include "store/privileges.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#define REDACTED_SCHEMA ETL_SCHEMA "_redacted"

/* The functions that each right opens, beyond those of the rights that it includes. */
static const char *const functions_of_right[] = {
	[ETL_RIGHT_READ] =
		"etl_status, etl_schema, etl_schema_diff, etl_changes, etl_recorded_changes,"
		"etl_schema_history, etl_history_report, etl_schema_check, etl_schema_impact,"
		"etl_schema_propose, etl_schema_compatible, etl_schema_incompatibilities, etl_schema_gate,"
		"etl_schema_monitor, etl_contract_export, etl_policy, etl_history_verify,"
		"etl_history_seal, etl_origin_schema",
	[ETL_RIGHT_RECORD] = "etl_schema_record, etl_schema_parse, etl_lineage_load",
	[ETL_RIGHT_REVIEW] =
		"etl_schema_approve, etl_schema_approval_revoke, etl_schema_acknowledge, etl_sink_apply,"
		"etl_sink_reject, etl_sink_resync, etl_sink_swap, etl_sink_begin, etl_sink_end,"
		"etl_sink_verify, etl_sink_repair, etl_sink_recopy, etl_proposal_decide",
	[ETL_RIGHT_ADMIN] =
		"etl_grant, etl_revoke, etl_policy_set, etl_schema_approve_window, etl_contract_register,"
		"etl_adapter_register, etl_adapter_remove, etl_classify, etl_declassify, etl_sink_add,"
		"etl_sink_remove, etl_sink_sync, etl_origin_create, etl_origin_add, etl_origin_retry,"
		"etl_origin_remove, etl_history_export, etl_history_import, etl_history_prune,"
		"etl_feed_sync",
	[ETL_RIGHT_REDACTED] = "etl_status, etl_schema_history, etl_history_report, etl_history_verify",
	[ETL_RIGHT_PROPOSE] = "etl_proposal_add"};

/* The GRANT statements that a grantee needs. */
typedef struct Missing
{
	const EtlRole *grantee;
	List *allowed; /* those that the current role can run */
	List *others;
} Missing;

/* "check" is one of the has_*_privilege() functions that take two OIDs. */
static bool
has_privilege(PGFunction check, Oid role, Oid object, const char *privilege)
{
	return DatumGetBool(DirectFunctionCall3(check, ObjectIdGetDatum(role), ObjectIdGetDatum(object),
											CStringGetTextDatum(privilege)));
}

static char *
grant_statement(const Missing *missing, const char *privilege, const char *target)
{
	return psprintf("GRANT %s ON %s TO %s;", privilege, target,
					quote_identifier(missing->grantee->name));
}

/* Notes a privilege if the grantee lacks it.  "target" is the object as GRANT names it. */
static void
need(Missing *missing, PGFunction check, Oid object, const char *privilege, const char *target)
{
	List **list;

	if (has_privilege(check, missing->grantee->oid, object, privilege))
		return;
	list = has_privilege(check, GetUserId(), object, psprintf("%s WITH GRANT OPTION", privilege))
			   ? &missing->allowed
			   : &missing->others;
	*list = lappend(*list, grant_statement(missing, privilege, target));
}

static void
need_schema(Missing *missing, Oid schema)
{
	need(missing, has_schema_privilege_id_id, schema, "USAGE",
		 psprintf("SCHEMA %s", quote_identifier(get_namespace_name(schema))));
}

/* Notes each of the extension's routines of this name that the grantee cannot execute. */
static void
need_function(Missing *missing, Oid schema, const char *name)
{
	CatCList *overloads = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));

	for (int i = 0; i < overloads->n_members; i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&overloads->members[i]->tuple);

		if (function->pronamespace == schema &&
			getExtensionOfObject(ProcedureRelationId, function->oid) ==
				get_extension_oid("etlantic", false))
			need(missing, has_function_privilege_id_id, function->oid, "EXECUTE",
				 psprintf("ROUTINE %s", format_procedure_qualified(function->oid)));
	}
	ReleaseSysCacheList(overloads);
}

static void
need_functions(Missing *missing, Oid schema, EtlRight right)
{
	List *names;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(functions_of_right[right]), ',', &names))
		elog(ERROR, "invalid list of functions");
	foreach(cell, names)
		need_function(missing, schema, lfirst(cell));
}

/* Returns true for a role that can log in, but not to this database. */
static bool
cannot_connect(Oid role)
{
	HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(role));
	bool logs_in = HeapTupleIsValid(tuple) && ((Form_pg_authid) GETSTRUCT(tuple))->rolcanlogin;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return logs_in && !has_privilege(has_database_privilege_id_id, role, MyDatabaseId, "CONNECT");
}

/*
 * Grants, as the current role, what the grantee lacks to call the functions of its right.  Warns
 * of what the current role cannot grant, and of CONNECT, which opens far more than etlantic.
 */
void
etl_grant_privileges(const EtlGrant *grant, Oid extension_schema)
{
	Missing missing = {&grant->grantee};

	need_schema(&missing, extension_schema);
	need_schema(&missing, etl_store_namespace());
	if (!etl_right_includes(grant->right, ETL_RIGHT_READ))
		need_schema(&missing, get_namespace_oid(REDACTED_SCHEMA, false));
	for (EtlRight other = ETL_RIGHT_READ; other <= ETL_RIGHT_PROPOSE; other++)
	{
		if (etl_right_includes(grant->right, other))
			need_functions(&missing, extension_schema, other);
	}
	if (cannot_connect(grant->grantee.oid))
		missing.others =
			lappend(missing.others,
					grant_statement(&missing, "CONNECT",
									psprintf("DATABASE %s",
											 quote_identifier(get_database_name(MyDatabaseId)))));

	if (missing.allowed != NIL)
	{
		const char *statements = etl_join(missing.allowed, "\n");

		SPI_connect();
		if (SPI_execute(statements, false, 0) != SPI_OK_UTILITY)
			elog(ERROR, "could not grant privileges to role \"%s\"", grant->grantee.name);
		SPI_finish();
		ereport(NOTICE,
				errmsg("role \"%s\" also gets the privileges that this right needs",
					   grant->grantee.name),
				errdetail("%s", statements));
	}
	if (missing.others != NIL)
		ereport(WARNING, errcode(ERRCODE_WARNING_PRIVILEGE_NOT_GRANTED),
				errmsg("role \"%s\" lacks privileges that the right \"%s\" needs",
					   grant->grantee.name, etl_rights.words[grant->right]),
				errhint("Have a superuser run:\n%s", etl_join(missing.others, "\n")));
}
