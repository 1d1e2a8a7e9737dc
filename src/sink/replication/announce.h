/* What publishing and announcing share, at a source. */
#ifndef ETL_REPLICATION_ANNOUNCE_H
#define ETL_REPLICATION_ANNOUNCE_H

#include "sink/owner.h"
#include "sink/replication/announcement.h"

typedef struct EtlPublication
{
	const char *name;
	List *include;
	List *exclude;
} EtlPublication;

typedef enum EtlOccasion
{
	ETL_ON_PUBLISHING,
	ETL_ON_STATEMENT,
	ETL_ON_REWRITE,
	ETL_ON_SURVEY /* which finds only what no statement announced */
} EtlOccasion;

extern List *etl_publications(void);
extern const EtlPublication *etl_publication_require(const char *name);
extern EtlImpersonation etl_become_publisher(int lock_timeout);

/* A barrier, or else an encoded announcement. */
extern void etl_send_row(const char *name, int64 barrier, EtlBytes content);

/* A NULL subject gives all of a publication's. */
extern EtlCursor *etl_published_tables(const char *name, const char *subject);
extern EtlAnnouncement *etl_last_announcement(const char *name, const char *subject, int32 *missed);
extern void etl_run_unannounced(const char *statement);
extern void etl_publish_only(const char *publication, const char *table, const char *actions);
extern void etl_announce_all(const EtlPublication *publication, EtlOccasion occasion);
extern void etl_delete_rows(EtlCursor *cursor);

#endif
