/* What a source publishes, and PostgreSQL's publications that carry it. */
#include "postgres.h"

#include "catalog/pg_publication.h"
#include "sink/naming.h"
#include "sink_replication/announce.h"
#include "store/publication.h"
#include "store/settings.h"
#include "utils/lsyscache.h"

static EtlCache publication_cache;
static bool announcing;

static void *
load_publications(void)
{
	EtlCursor *cursor = etl_cursor("sink_publications");
	List *publications = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlPublication *publication = palloc(sizeof(EtlPublication));

		*publication =
			(EtlPublication){etl_text_of(record, "name"), etl_texts_of(record, "include"),
							 etl_texts_of(record, "exclude")};
		publications = lappend(publications, publication);
	}
	return publications;
}

List *
etl_publications(void)
{
	return etl_cached(&publication_cache, load_publications);
}

const EtlPublication *
etl_publication_require(const char *name)
{
	ListCell *cell;

	foreach(cell, etl_publications())
	{
		if (strcmp(((EtlPublication *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("nothing is published as \"%s\"", name),
			errhint("Call etl_sink_publish() at the source."));
}

EtlImpersonation
etl_become_publisher(int lock_timeout)
{
	return etl_become(etl_store_owner(), &(EtlSinkOptions){.lock_timeout = lock_timeout});
}

const EtlRelation *
etl_included_table(const EtlPublication *publication, const char *subject)
{
	const EtlRelation *table = etl_relation_describe(etl_relation_by_subject(subject), NULL);
	const char *unquoted = etl_subject_unquoted(subject);

	if (table == NULL || table->is_partition ||
		(table->kind != RELKIND_RELATION && table->kind != RELKIND_PARTITIONED_TABLE) ||
		!etl_any_pattern_matches(publication->include, unquoted) ||
		etl_any_pattern_matches(publication->exclude, unquoted) || etl_name_is_scratch(unquoted))
		return NULL;
	return etl_relation_is_users(table) ? table : NULL;
}

bool
etl_is_announcing(void)
{
	return announcing;
}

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

/* One that exists may be a restore's, or have been made by someone who guessed its name. */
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

bool
etl_is_member(const char *publication, const EtlRelation *table)
{
	return list_member_oid(members_of(publication), table->relid);
}

/* A publication is never dropped while it may be decoded, which would be an error. */
void
etl_set_member(const char *publication, const EtlRelation *table)
{
	const List *members = members_of(publication);
	ListCell *cell;

	if (table != NULL && !list_member_oid(members, table->relid))
		etl_publish_only(publication, etl_table_sql(table->subject),
						 "insert, update, delete, truncate");
	foreach(cell, table == NULL ? members : NIL)
		etl_run_unannounced(
			psprintf("ALTER PUBLICATION %s DROP TABLE ONLY %s", publication,
					 etl_table_sql(etl_relation_describe(lfirst_oid(cell), NULL)->subject)));
}
