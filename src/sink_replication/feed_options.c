/* The options of etl_sink_subscribe(), and what they mean for each table. */
#include "postgres.h"

#include "model/json.h"
#include "sink/naming.h"
#include "sink_replication/announcement.h"
#include "sink_replication/apply.h"
#include "sink_replication/feed.h"
#include "sink_replication/fit.h"

static EtlJson
parse(const char *json)
{
	return etl_json_parse_text(json, "subscription options", ERRCODE_INVALID_PARAMETER_VALUE);
}

static EtlSinkOptions
common_options(const EtlFeed *feed)
{
	EtlJson document = parse(feed->options);

	json_object_object_del(document.value, "publication");
	json_object_object_del(document.value, "tables");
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

/* An entry of "tables" only adds, so nothing that is excluded for all comes back. */
EtlSinkOptions
etl_feed_options(const EtlFeed *feed, const char *subject)
{
	EtlSinkOptions options = common_options(feed);
	EtlJson document = parse(feed->options);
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

static List *
named_columns(EtlSinkOptions options)
{
	return list_concat_copy(options.exclude, options.rename_from);
}

void
etl_feed_read_options(EtlFeed *feed, const char *json)
{
	static const char *const keys[] = {"publication", "tables",		 "exclude",		 "rename",
									   "auto_apply",  "auto_resync", "lock_timeout", NULL};
	EtlJson document = parse(json);
	EtlJson tables;
	bool maps_columns;

	if (!etl_json_is(&document, json_type_object))
		etl_json_error(&document, "expected an object");
	etl_json_allow_keys(&document, keys);
	feed->options = json;
	if ((feed->publication = etl_json_get_string(&document, "publication")) == NULL)
		feed->publication = feed->name;
	etl_require_replication_name(feed->publication);
	maps_columns = named_columns(common_options(feed)) != NIL;
	tables = etl_json_member(&document, "tables");
	for (EtlJsonMembers m = etl_json_members(&tables); etl_json_next(&m);)
	{
		etl_pattern_canonical(m.member.key);
		maps_columns |= named_columns(entry_options(&m.member)) != NIL;
	}
	if (maps_columns && !etl_can_map_columns())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this server cannot exclude or rename replicated columns"),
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

void
etl_feed_warn_of_unknown_columns(const EtlFeed *feed, const List *announcements)
{
	EtlJson document = parse(feed->options);
	EtlJson tables = etl_json_member(&document, "tables");

	warn_of_unknown(announcements, "*", common_options(feed));
	for (EtlJsonMembers m = etl_json_members(&tables); etl_json_next(&m);)
		warn_of_unknown(announcements, m.member.key, entry_options(&m.member));
}
