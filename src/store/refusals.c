/* Storing and finding refusals, and the form in which they reach the worker. */
#include "postgres.h"

#include "model/strip.h"
#include "server/call.h"
#include "store/refusals.h"
#include "store/settings.h"
#include "store/signing.h"

static void
put_role(StringInfo out, const EtlRole *role)
{
	etl_put_uint(out, role->oid);
	etl_put_string(out, role->name);
}

static EtlRole
get_role(EtlBytes *in)
{
	Oid oid = (Oid) etl_get_uint(in, PG_UINT32_MAX);

	return (EtlRole){oid, etl_get_string(in)};
}

/* Appends a refusal to a worker's task.  This form is never stored. */
void
etl_refusal_encode(StringInfo out, const EtlRefusal *refusal)
{
	etl_put_string(out, refusal->request);
	put_role(out, &refusal->actor.login);
	put_role(out, &refusal->actor.role);
	etl_put_optional_string(out, refusal->actor.application);
	etl_put_section(out, etl_bytes_of_datum(etl_change_set_datum(&refusal->changes)));
	etl_put_uint(out, refusal->action);
	etl_put_string(out, refusal->profile);
	etl_put_uint(out, refusal->policy_revision);
	etl_put_string(out, refusal->rule);
	etl_put_strings(out, refusal->blockers);
	etl_put_strings(out, refusal->consumers);
	etl_put_strings(out, refusal->names);
	etl_put_strings(out, refusal->guards);
}

/* Reads what etl_refusal_encode() wrote, and moves past it. */
EtlRefusal
etl_refusal_decode(EtlBytes *in)
{
	EtlRefusal refusal;

	refusal.request = etl_get_string(in);
	refusal.actor.login = get_role(in);
	refusal.actor.role = get_role(in);
	refusal.actor.application = etl_get_optional_string(in);
	refusal.changes = *etl_change_set_from_bytes(etl_get_section(in));
	refusal.action = (EtlAction) etl_get_uint(in, ETL_BLOCK_RUN);
	refusal.profile = etl_get_string(in);
	refusal.policy_revision = (int32) etl_get_uint(in, PG_INT32_MAX);
	refusal.rule = etl_get_string(in);
	refusal.blockers = etl_get_strings(in);
	refusal.consumers = etl_get_strings(in);
	refusal.names = etl_get_strings(in);
	refusal.guards = etl_get_strings(in);
	return refusal;
}

static void
store_names(const EtlRefusal *refusal, int64 id, TimestampTz time)
{
	EtlRecord *record = etl_record_create("refusal_name_log");

	etl_set_number(record, "recorded_at", time);
	etl_set_actor(record, &refusal->actor);
	etl_set_number(record, "refusal", id);
	etl_set_texts(record, "guards", refusal->guards);
	etl_set_texts(record, "consumers", refusal->names);
	etl_evidence_append(record);
}

/*
 * Signs and stores one subject of a refusal.  All subjects of it must be given the same time.
 * Refusals are never pruned, so their secrets are left out.
 */
void
etl_refusal_store(const EtlRefusal *refusal, TimestampTz time)
{
	EtlRecord *record = etl_record_create("refusal_log");
	int64 id;

	etl_set_number(record, "recorded_at", time);
	etl_set_actor(record, &refusal->actor);
	etl_set_text(record, "request", refusal->request);
	etl_set_text(record, "subject", refusal->changes.subject);
	etl_set_text(record, "application", refusal->actor.application);
	etl_set_text(record, "environment", etl_settings()->environment);
	etl_set_text(record, "action", etl_actions.words[refusal->action]);
	etl_set_text(record, "profile", refusal->profile);
	etl_set_number(record, "policy_revision", refusal->policy_revision);
	etl_set_text(record, "rule", refusal->rule);
	etl_set_text(record, "impact",
				 etl_impact_word(etl_overall_impact_of(refusal->changes.changes)));
	etl_set_hash(record, "prior", &refusal->changes.baseline);
	etl_set_hash(record, "fingerprint", &refusal->changes.candidate);
	etl_set_bytes(record, "changes",
				  etl_changes_bytes(etl_changes_without_secrets(refusal->changes.changes)));
	etl_set_texts(record, "blockers", refusal->blockers);
	etl_set_texts(record, "consumers", refusal->consumers);
	id = etl_evidence_append(record);
	if (refusal->guards != NIL)
		store_names(refusal, id, time);
}

static EtlRefusal *
read_refusal(EtlRecord *record)
{
	EtlRefusal *refusal = palloc0(sizeof(EtlRefusal));

	refusal->actor.login = etl_role_of(record, "actor");
	refusal->request = etl_text_of(record, "request");
	refusal->changes.subject = etl_text_of(record, "subject");
	refusal->action = (EtlAction) etl_word_of(record, "action", &etl_actions, ETL_BLOCK_STEP);
	refusal->profile = etl_text_of(record, "profile");
	refusal->policy_revision = (int32) etl_number_of(record, "policy_revision");
	refusal->rule = etl_text_of(record, "rule");
	refusal->changes.changes = etl_changes_decode(etl_bytes_in(record, "changes"));
	refusal->consumers = etl_texts_of(record, "consumers");
	return refusal;
}

/* Returns an EtlRefusal for each subject of a request's latest refusal; NIL if it had none here. */
List *
etl_latest_refusal(const char *request)
{
	EtlCursor *cursor = etl_cursor("refusal_log_request");
	TimestampTz latest = 0;
	List *refusals = NIL;
	EtlRecord *record;

	cursor->backward = true;
	etl_where_text(cursor, request);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (refusals != NIL && etl_number_of(record, "recorded_at") != latest)
		{
			etl_cursor_close(cursor);
			break;
		}
		latest = etl_number_of(record, "recorded_at");
		refusals = lappend(refusals, read_refusal(record));
	}
	return refusals;
}
