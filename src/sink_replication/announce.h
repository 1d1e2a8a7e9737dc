/* What the files of a source's side share. */
#ifndef ETL_REPLICATION_ANNOUNCE_H
#define ETL_REPLICATION_ANNOUNCE_H

#include "sink/owner.h"
#include "sink_replication/announcement.h"

typedef struct EtlPublication
{
	const char *name;
	List *include;
	List *exclude;
} EtlPublication;

typedef enum EtlOccasion
{
	ETL_ON_STATEMENT,

	/* These find only what no statement announced. */
	ETL_ON_PUBLISHING,
	ETL_ON_SURVEY
} EtlOccasion;

/* publication.c */
extern List *etl_publications(void);
extern const EtlPublication *etl_publication_require(const char *name);
extern EtlImpersonation etl_become_publisher(int lock_timeout);

/* The table that has the name now, if the publication includes it. */
extern const EtlRelation *etl_included_table(const EtlPublication *publication,
											 const char *subject);
extern void etl_run_unannounced(const char *statement);
extern bool etl_is_announcing(void);

/* Of PostgreSQL's publications.  A NULL table empties one. */
extern void etl_publish_only(const char *publication, const char *table, const char *actions);
extern bool etl_is_member(const char *publication, const EtlRelation *table);
extern void etl_set_member(const char *publication, const EtlRelation *table);

/* outbox.c.  A row is a barrier, or else an encoded announcement. */
extern void etl_send_row(const char *name, int64 barrier, EtlBytes content);
extern void etl_store_announcement(const char *name, const EtlAnnouncement *next,
								   const EtlRelation *table, int32 missed);

/* A NULL subject gives all of a publication's. */
extern EtlCursor *etl_published_tables(const char *name, const char *subject);
extern EtlAnnouncement *etl_last_announcement(const char *name, const char *subject, int32 *missed);
extern void etl_delete_rows(EtlCursor *cursor);

/* announce.c */
extern void etl_announce_all(const EtlPublication *publication, EtlOccasion occasion);
extern void etl_announce_truncation(Oid root);

#endif
