/* What etl_watch() was told, and which names that covers. */
#include "postgres.h"

#include "store/installation.h"
#include "store/settings.h"
#include "store/signing.h"

static const char *const scratch_patterns[] = {"*__dbt_tmp", "*__dbt_backup", "repack.*",
											   "*__etl_shadow"};

static EtlCache settings_cache;

static void *
load_settings(void)
{
	EtlSettings *settings = palloc(sizeof(EtlSettings));
	EtlCursor *cursor = etl_cursor("setting_log_pkey");
	EtlRecord *record;

	*settings = (EtlSettings){
		.include = list_make1("*"), .profile = "development", .environment = "default"};
	cursor->backward = true;
	if ((record = etl_cursor_next(cursor)) == NULL)
		return settings;
	settings->stored = true;
	settings->watching = etl_bool_of(record, "watching");
	settings->include = etl_texts_of(record, "include");
	settings->exclude = etl_texts_of(record, "exclude");
	settings->profile = etl_text_of(record, "profile");
	settings->environment = etl_text_of(record, "environment");
	settings->triggers = etl_number_of(record, "triggers");
	settings->trigger_xmin = etl_number_of(record, "trigger_xmin");
	etl_cursor_close(cursor);
	return settings;
}

const EtlSettings *
etl_settings(void)
{
	return etl_cached(&settings_cache, load_settings);
}

void
etl_settings_store(const EtlSettings *settings)
{
	EtlRecord *record = etl_record_create("setting_log");

	etl_set_bool(record, "watching", settings->watching);
	etl_set_texts(record, "include", settings->include);
	etl_set_texts(record, "exclude", settings->exclude);
	etl_set_text(record, "profile", settings->profile);
	etl_set_text(record, "environment", settings->environment);
	etl_set_number(record, "triggers", settings->triggers);
	etl_set_number(record, "trigger_xmin", settings->trigger_xmin);
	etl_evidence_append(record);
	etl_store_changed();
}

static const char *
scratch_pattern_of(const char *unquoted)
{
	for (size_t i = 0; i < lengthof(scratch_patterns); i++)
	{
		if (etl_pattern_matches(scratch_patterns[i], unquoted))
			return scratch_patterns[i];
	}
	return NULL;
}

bool
etl_name_is_scratch(const char *unquoted)
{
	return scratch_pattern_of(unquoted) != NULL;
}

/* A scratch name is watched only through a pattern that asks for scratch names. */
bool
etl_name_is_watched(const EtlSettings *settings, const char *subject)
{
	const char *unquoted = etl_subject_unquoted(subject);
	const char *scratch = scratch_pattern_of(unquoted);
	ListCell *cell;

	if (etl_any_pattern_matches(settings->exclude, unquoted))
		return false;
	foreach(cell, settings->include)
	{
		if (etl_pattern_matches(lfirst(cell), unquoted) &&
			(scratch == NULL || etl_pattern_matches(scratch, lfirst(cell))))
			return true;
	}
	return false;
}
