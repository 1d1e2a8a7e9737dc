/* What etl_watch() was told, and which names that covers. */
#include "postgres.h"

#include "store/installation.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/schemes.h"
#include "store/settings.h"
#include "store/signing.h"

static const char *const scratch_patterns[] = {"*__dbt_tmp", "*__dbt_backup", "repack.*",
											   "*__etl_shadow"};

static EtlCache settings_cache;

/* Reads the latest row of setting_log, for the cache. */
static void *
load_settings(void)
{
	EtlSettings *settings = palloc(sizeof(EtlSettings));
	EtlCursor *cursor = etl_cursor("setting_log_pkey");
	EtlRecord *record;

	*settings = (EtlSettings){.include = list_make1("*"),
							  .profile = "development",
							  .environment = ETL_DEFAULT_ENVIRONMENT};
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
	settings->are_outdated =
		etl_scheme_of(record, etl_signed_layout(record->table)) < ETL_CURRENT_SCHEME;
	settings->xmin = etl_cursor_xmin(cursor);
	etl_cursor_close(cursor);
	return settings;
}

/*
 * Returns the latest stored settings, or the defaults if there are none.  The result is
 * cached, and lasts until the transaction ends at least.
 */
const EtlSettings *
etl_settings(void)
{
	return etl_cached(&settings_cache, load_settings);
}

/* Appends new settings.  The caller holds the administration lock. */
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

/*
 * Stores the settings again if an older release stored them, and returns whether it did.  The
 * caller then has to take a baseline.  It leaves them to whoever holds the administration lock.
 */
bool
etl_settings_renew(void)
{
	if (!etl_settings()->are_outdated || !etl_settings()->watching || !etl_key_is_usable() ||
		!etl_lock_briefly(ETL_LOCK_ADMINISTRATION, 0) || !etl_settings()->are_outdated)
		return false;
	etl_settings_store(etl_settings());
	return true;
}

/* Returns the pattern of scratch names that a name matches, or NULL. */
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

/*
 * Returns true for the name of a table that a tool such as dbt or pg_repack makes only to
 * swap or drop it.  The name has its schema, and no quotes.
 */
bool
etl_name_is_scratch(const char *unquoted)
{
	return scratch_pattern_of(unquoted) != NULL;
}

/*
 * Returns true if the settings let a local name be a subject.  A scratch name is watched
 * only through a pattern that asks for scratch names.
 */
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
