/*
 * Naming and changing PostgreSQL's publications.  Call what changes them as the extension's
 * owner.
 */
#include "postgres.h"

#include "catalog/pg_publication.h"
#include "sink/naming.h"
#include "sink/owner.h"
#include "sink_replication/publication.h"
#include "store/publication.h"
#include "utils/lsyscache.h"

#define SUBJECT_HASH_BYTES 10

static bool announcing;

/* Returns true while etl_run_unannounced() is running a statement. */
bool
etl_is_announcing(void)
{
	return announcing;
}

/* Runs one of our own statements on publications, whose end must not start another announcement. */
void
etl_run_unannounced(const char *statement)
{
	announcing = true;
	PG_TRY();
	{
		etl_execute(etl_append_text(NIL, statement));
	}
	PG_FINALLY();
	{
		announcing = false;
	}
	PG_END_TRY();
}

/*
 * Makes one of PostgreSQL's publications carry these actions on this table alone, and creates
 * it if need be.  All is set anew, because one that exists may be a restore's, or have been
 * made by someone who guessed its name.
 */
void
etl_publish_only(const char *publication, const char *table, const char *actions)
{
	if (!OidIsValid(get_publication_oid(publication, true)))
		etl_run_unannounced(psprintf("CREATE PUBLICATION %s", publication));
	etl_run_unannounced(psprintf("ALTER PUBLICATION %s OWNER TO CURRENT_USER", publication));
	etl_run_unannounced(
		psprintf("ALTER PUBLICATION %s SET (publish = '%s', publish_via_partition_root)",
				 publication, actions));
	etl_run_unannounced(psprintf("ALTER PUBLICATION %s SET TABLE ONLY %s", publication, table));
	etl_publication_adopt(publication);
}

static List *
members_of(const char *publication)
{
	Oid oid = get_publication_oid(publication, true);

	return OidIsValid(oid) ? GetPublicationRelations(oid, PUBLICATION_PART_ROOT) : NIL;
}

/* Returns whether one of PostgreSQL's publications exists and lists the table. */
bool
etl_is_member(const char *publication, const EtlRelation *table)
{
	return list_member_oid(members_of(publication), table->relid);
}

/*
 * Makes a table's publication list this table, or with NULL no table.  A publication is never
 * dropped while it may be decoded, which would be an error.
 */
void
etl_set_member(const char *publication, const EtlRelation *table)
{
	const List *members = members_of(publication);
	ListCell *cell;

	if (table != NULL && !list_member_oid(members, table->relid))
		etl_publish_only(publication, etl_table_sql(table->subject),
						 "insert, update, delete, truncate");
	if (table == NULL)
	{
		foreach(cell, members)
			etl_run_unannounced(
				psprintf("ALTER PUBLICATION %s DROP TABLE ONLY %s", publication,
						 etl_table_sql(etl_relation_describe(lfirst_oid(cell), NULL)->subject)));
	}
}

/* Returns the name of PostgreSQL's publication that carries the announcements of ours. */
const char *
etl_control_publication(const char *name)
{
	return psprintf("etl_%s", name);
}

/*
 * Returns the name of PostgreSQL's publication for one table.  It is the same in any database
 * encoding.
 */
const char *
etl_table_publication(const char *name, const char *subject)
{
	const char *utf8 = etl_to_utf8(subject);
	EtlHash hash = etl_hash((EtlBytes){utf8, strlen(utf8)});

	return psprintf("etl_%s_%s", name, etl_hex(hash.bytes, SUBJECT_HASH_BYTES));
}
