/* Making PostgreSQL's subscriptions, and reading the options of etl_sink_subscribe(). */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/catalog.h"
#include "commands/subscriptioncmds.h"
#include "common/hashfn.h"
#include "model/json.h"
#include "nodes/makefuncs.h"
#include "sink/naming.h"
#include "sink/owner.h"
#include "sink/replication.h"
#include "sink_replication/fit.h"
#include "sink_replication/publication.h"
#include "sink_replication/subscription.h"
#include "store/announcements.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#define MAX_LAG_DAYS 20

/* Returns the subscription's sinks in the order of their names, without locking them. */
List *
etl_subscription_sinks(const EtlSubscription *subscription)
{
	List *sinks = NIL;
	ListCell *cell;

	foreach(cell, etl_sink_names())
	{
		EtlSink *sink = etl_sink_find(lfirst(cell));

		if (sink != NULL && etl_same_text(sink->replica.subscription, subscription->name))
			sinks = lappend(sinks, sink);
	}
	return sinks;
}

/* Returns PostgreSQL's subscription that keeps the connection string and the owner of ours. */
Subscription *
etl_connection_subscription(const EtlSubscription *subscription)
{
	return GetSubscription(get_subscription_oid(subscription->name, false), false);
}

static DefElem *
option(const char *name, const char *value)
{
	return makeDefElem(pstrdup(name), (Node *) makeString(pstrdup(value)), -1);
}

/*
 * Creates one of PostgreSQL's subscriptions, disabled and without connecting, with a slot of
 * its own name or none.  It uses no SQL, whose text an error would write to the log.  Streaming
 * is off, because a transaction that is streamed or applied in parallel could not be stopped as
 * a whole.
 */
void
etl_create_pg_subscription(const char *name, const char *conninfo,
						   const EtlSubscription *subscription, bool has_slot)
{
	CreateSubscriptionStmt *statement = makeNode(CreateSubscriptionStmt);
	int level = NewGUCNestLevel();

	statement->subname = pstrdup(name);
	statement->conninfo = pstrdup(conninfo);
	statement->publication =
		list_make1(makeString(pstrdup(etl_control_publication(subscription->publication))));
	statement->options = list_make3(option("connect", "false"), option("streaming", "off"),
									option("slot_name", has_slot ? name : "none"));

	/* It warns that the subscription is not connected. */
	set_config_option("client_min_messages", "error", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
	set_config_option("log_min_messages", "error", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
					  0, false);
	CreateSubscription(make_parsestate(NULL), statement, false);
	AtEOXact_GUC(false, level);
	CommandCounterIncrement();
}

/* Changes the connection string of one of PostgreSQL's subscriptions, if it exists. */
void
etl_set_pg_subscription_conninfo(const char *subscription, const char *conninfo)
{
	AlterSubscriptionStmt *statement = makeNode(AlterSubscriptionStmt);

	if (!OidIsValid(get_subscription_oid(subscription, true)))
		return;
	statement->kind = ALTER_SUBSCRIPTION_CONNECTION;
	statement->subname = pstrdup(subscription);
	statement->conninfo = pstrdup(conninfo);
	AlterSubscription(make_parsestate(NULL), statement, false);
	CommandCounterIncrement();
}

/* Drops one of PostgreSQL's subscriptions, if it exists, and leaves its slot at the source. */
void
etl_drop_pg_subscription(const char *name)
{
	const char *quoted = quote_identifier(name);

	if (OidIsValid(get_subscription_oid(name, true)))
		etl_execute(list_make3(psprintf("ALTER SUBSCRIPTION %s DISABLE", quoted),
							   psprintf("ALTER SUBSCRIPTION %s SET (slot_name = NONE)", quoted),
							   psprintf("DROP SUBSCRIPTION %s", quoted)));
}

/*
 * Returns what the names of the subscription's slots start with.  It differs between
 * destinations.
 */
const char *
etl_slot_prefix(const EtlSubscription *subscription)
{
	uint32 id = hash_combine(
		(uint32) subscription->database,
		hash_bytes((const unsigned char *) subscription->name, (int) strlen(subscription->name)));

	return psprintf("etl_%s_%08x", subscription->publication, id);
}

static EtlJson
parse(const char *json)
{
	return etl_json_parse_text(json, "subscription options", ERRCODE_INVALID_PARAMETER_VALUE);
}

static EtlSinkOptions
common_options(const EtlSubscription *subscription)
{
	EtlJson document = parse(subscription->options);

	json_object_object_del(document.value, "publication");
	json_object_object_del(document.value, "tables");
	json_object_object_del(document.value, "schemas");
	json_object_object_del(document.value, "max_lag");
	return etl_sink_options_parse(etl_json_text(&document));
}

static EtlSinkOptions
entry_options(const EtlJson *entry)
{
	static const char *const keys[] = {"exclude", "rename", NULL};

	if (!etl_json_is(entry, json_type_object))
		etl_json_error(entry, "expected an object");
	etl_json_allow_keys(entry, keys);
	return etl_sink_options_parse(etl_json_text(entry));
}

static bool
matches(const char *pattern, const char *subject)
{
	return etl_pattern_matches(etl_pattern_canonical(pattern), etl_subject_unquoted(subject));
}

/*
 * Returns the options for a new sink of this subject, or with NULL those that all sinks share.
 * An entry of "tables" only adds, so nothing that is excluded for all comes back.
 */
EtlSinkOptions
etl_subscription_options(const EtlSubscription *subscription, const char *subject)
{
	EtlSinkOptions options = common_options(subscription);
	EtlJson document = parse(subscription->options);
	EtlJson tables = etl_json_member(&document, "tables");
	ListCell *from;
	ListCell *to;

	for (EtlJsonMembers m = etl_json_members(&tables); subject != NULL && etl_json_next(&m);)
	{
		EtlSinkOptions own;

		if (!matches(m.member.key, subject))
			continue;
		own = entry_options(&m.member);
		foreach(from, own.exclude)
			etl_sink_exclude(&options, lfirst(from));
		forboth(from, own.rename_from, to, own.rename_to)
			etl_sink_rename(&options, lfirst(from), lfirst(to));
	}
	return options;
}

/* Returns the option "max_lag" in milliseconds, or raises an error if it is no such time. */
int
etl_subscription_max_lag(const EtlSubscription *subscription)
{
	EtlJson document = parse(subscription->options);
	const char *text = etl_json_get_string(&document, "max_lag");
	int seconds = SECS_PER_MINUTE;

	if (text != NULL && (!parse_int(text, &seconds, GUC_UNIT_S, NULL) || seconds < 1 ||
						 seconds > MAX_LAG_DAYS * SECS_PER_DAY))
		etl_json_error(&document, "max_lag must be a time from 1 s to %d days, such as \"5min\"",
					   MAX_LAG_DAYS);
	return seconds * 1000;
}

/* Returns the name of a new sink for the source's table, by the option "schemas". */
const char *
etl_subscription_sink_name(const EtlSubscription *subscription, const char *subject)
{
	EtlJson document = parse(subscription->options);
	EtlJson schemas = etl_json_member(&document, "schemas");
	const List *parts = etl_subject_parts(subject);
	const char *schema =
		schemas.value != NULL ? etl_json_get_string(&schemas, linitial(parts)) : NULL;

	return schema != NULL ? etl_subject_name(schema, llast(parts)) : subject;
}

/* Checks the option "schemas", and returns whether it has an entry. */
static bool
check_schemas(const EtlJson *document)
{
	EtlJson schemas = etl_json_member(document, "schemas");
	bool has_entry = false;

	for (EtlJsonMembers m = etl_json_members(&schemas); etl_json_next(&m);)
	{
		const char *name = etl_json_string(&m.member);

		if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
			etl_json_error(&m.member, "a schema's name must have 1 to %d bytes", NAMEDATALEN - 1);
		if (IsReservedName(name) || strcmp(name, "information_schema") == 0 ||
			strcmp(name, "etlantic") == 0 || strcmp(name, "etlantic_redacted") == 0)
			etl_json_error(&m.member, "schema \"%s\" cannot have sinks", name);
		has_entry = true;
	}
	return has_entry;
}

static List *
named_columns(EtlSinkOptions options)
{
	return list_concat_copy(options.exclude, options.rename_from);
}

/*
 * Checks the JSON options, and sets them and the publication that they name, in memory.  Raises
 * an error if they exclude or rename columns and this server cannot.
 */
void
etl_subscription_set_options(EtlSubscription *subscription, const char *json)
{
	static const char *const keys[] = {"publication",
									   "tables",
									   "schemas",
									   "max_lag",
									   "exclude",
									   "rename",
									   "auto_apply",
									   "auto_resync",
									   "lock_timeout",
									   "on_column_drop",
									   "on_partition_drop",
									   "on_rename",
									   NULL};
	EtlJson document = parse(json);
	EtlJson tables;
	bool maps_columns;

	if (!etl_json_is(&document, json_type_object))
		etl_json_error(&document, "expected an object");
	etl_json_allow_keys(&document, keys);
	subscription->options = json;
	if ((subscription->publication = etl_json_get_string(&document, "publication")) == NULL)
		subscription->publication = subscription->name;
	etl_require_replication_name(subscription->publication);
	etl_subscription_max_lag(subscription);
	maps_columns = check_schemas(&document);
	maps_columns |= named_columns(common_options(subscription)) != NIL;
	tables = etl_json_member(&document, "tables");
	for (EtlJsonMembers m = etl_json_members(&tables); etl_json_next(&m);)
	{
		etl_pattern_canonical(m.member.key);
		maps_columns |= named_columns(entry_options(&m.member)) != NIL;
	}
	if (maps_columns && !etl_is_preloaded())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this server cannot exclude or rename what it replicates"),
				errdetail(ETL_OBJECTION_PRELOAD));
}

static bool
has_column(const List *announcements, const char *pattern, const char *name)
{
	ListCell *cell;

	foreach(cell, announcements)
	{
		const EtlAnnouncement *table = lfirst(cell);

		if (table->schema != NULL && matches(pattern, table->subject) &&
			(etl_lists_name(table->omitted, name) ||
			 etl_field_child(&etl_observation_shape(table->schema)->root, name) != NULL))
			return true;
	}
	return false;
}

static void
warn_of_unknown(const List *announcements, const char *pattern, EtlSinkOptions options)
{
	ListCell *cell;

	foreach(cell, named_columns(options))
	{
		if (!has_column(announcements, pattern, lfirst(cell)))
			ereport(WARNING, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("no published table that matches %s has a column \"%s\"", pattern,
						   (char *) lfirst(cell)),
					errhint("Options name top-level columns, in their exact letter case."));
	}
}

/*
 * Warns of each column in the options that none of the announced tables has, because a slip in
 * "exclude" would leak.
 */
void
etl_subscription_warn_of_unknown_columns(const EtlSubscription *subscription,
										 const List *announcements)
{
	EtlJson document = parse(subscription->options);
	EtlJson tables = etl_json_member(&document, "tables");

	warn_of_unknown(announcements, "*", common_options(subscription));
	for (EtlJsonMembers m = etl_json_members(&tables); etl_json_next(&m);)
		warn_of_unknown(announcements, m.member.key, entry_options(&m.member));
}
