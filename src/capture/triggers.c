/* Creating the event triggers, and telling what state they are in. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "capture/triggers.h"
#include "catalog/dependency.h"
#include "catalog/pg_database.h"
#include "catalog/pg_event_trigger.h"
#include "commands/event_trigger.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "store/installation.h"
#include "utils/syscache.h"

static const struct
{
	const char *name;
	const char *event;
} triggers[] = {{ETL_START_TRIGGER, "ddl_command_start"}, {"etlantic_end", "ddl_command_end"}};

static EtlCache trigger_cache;

static void *
load_triggers(void)
{
	EtlTriggers *state = palloc(sizeof(EtlTriggers));

	*state = (EtlTriggers){.exist = true, .enabled = true, .identity = etl_database_identity()};
	for (size_t i = 0; i < lengthof(triggers); i++)
	{
		HeapTuple tuple = SearchSysCache1(EVENTTRIGGERNAME, CStringGetDatum(triggers[i].name));
		Form_pg_event_trigger row;

		if (!HeapTupleIsValid(tuple))
		{
			state->exist = state->enabled = false;
			continue;
		}
		row = (Form_pg_event_trigger) GETSTRUCT(tuple);
		state->enabled &= row->evtenabled == TRIGGER_FIRES_ALWAYS;
		state->identity += (int64) row->oid << 24;
		state->xmin += HeapTupleHeaderGetRawXmin(tuple->t_data);
		ReleaseSysCache(tuple);
	}
	return state;
}

/* Returns the state of the two event triggers, from a cache. */
const EtlTriggers *
etl_triggers(void)
{
	return etl_cached(&trigger_cache, load_triggers);
}

/* Returns whether commits are being captured.  It is safe where the extension is not installed. */
bool
etl_capture_is_on(void)
{
	return etl_installed() && etl_triggers()->enabled && etl_event_triggers_fire() &&
		   etl_settings()->watching;
}

/*
 * Returns whether someone has altered the triggers since these settings were stored.  A restore
 * makes other triggers, of whose past we know nothing.
 */
bool
etl_triggers_were_altered(const EtlSettings *settings)
{
	return settings->watching && etl_triggers()->identity == settings->triggers &&
		   etl_triggers()->xmin != settings->trigger_xmin;
}

/* Returns what etl_database_identity() gives in a database of this cluster. */
static uint32
identity_of_database(Oid database)
{
	uint64 key[] = {GetSystemIdentifier(), database};

	return hash_bytes((const unsigned char *) key, sizeof(key));
}

/*
 * Returns whether these settings were stored for these very triggers, but in another database that
 * this cluster still has.  Only CREATE DATABASE ... TEMPLATE brings that about: a standby is the
 * same database, a restore makes other triggers, and pg_upgrade makes another cluster.
 */
bool
etl_triggers_came_from_template(const EtlSettings *settings)
{
	int64 trigger_oids = etl_triggers()->identity - etl_database_identity();
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	Assert(identity_of_database(MyDatabaseId) == etl_database_identity());
	if (!etl_triggers()->exist || etl_triggers()->xmin != settings->trigger_xmin)
		return false;
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Oid database = ((Form_pg_database) GETSTRUCT(tuple))->oid;

		found = database != MyDatabaseId &&
				settings->triggers == trigger_oids + identity_of_database(database);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* Drops whichever of the two event triggers exist. */
void
etl_triggers_drop(void)
{
	for (size_t i = 0; i < lengthof(triggers); i++)
	{
		ObjectAddress trigger = {EventTriggerRelationId,
								 get_event_trigger_oid(triggers[i].name, true)};

		if (OidIsValid(trigger.objectId))
			performDeletion(&trigger, DROP_RESTRICT, 0);
	}
	CommandCounterIncrement();
}

/*
 * Creates the event triggers anew.  They do not belong to the extension, so a restore creates
 * them last, after the history.
 */
void
etl_triggers_create(void)
{
	etl_triggers_drop();
	SPI_connect();
	for (size_t i = 0; i < lengthof(triggers); i++)
	{
		const char *sql =
			psprintf("CREATE EVENT TRIGGER %s ON %s EXECUTE FUNCTION " ETL_SCHEMA ".on_%s();"
					 "ALTER EVENT TRIGGER %s ENABLE ALWAYS",
					 triggers[i].name, triggers[i].event, triggers[i].event, triggers[i].name);

		if (SPI_execute(sql, false, 0) != SPI_OK_UTILITY)
			elog(ERROR, "could not create event trigger \"%s\"", triggers[i].name);
	}
	SPI_finish();
	CommandCounterIncrement();
}
