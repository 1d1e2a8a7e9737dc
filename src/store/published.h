/*
 * What a source publishes: sink_publications, published_tables, published_partitions and
 * slot_receipts.
 *
 * None is evidence, and destinations read them with SQL, so their columns are part of the
 * protocol between releases.  A table's lock orders the writes of its rows here, and the
 * administration lock those of a publication.
 */
#ifndef ETL_STORE_PUBLISHED_H
#define ETL_STORE_PUBLISHED_H

#include "store/announcements.h"

/* What etl_sink_publish() was told.  The lists are of canonical patterns. */
typedef struct EtlPublication
{
	const char *name;
	List *include;
	List *exclude;
} EtlPublication;

/* A name that has been announced. */
typedef struct EtlPublishedTable
{
	const char *subject;
	Oid relation; /* InvalidOid once it is gone, or no longer included */
} EtlPublishedTable;

extern List *etl_publications(void);
extern const EtlPublication *etl_publication_require(const char *name);
extern void etl_publication_store(const EtlPublication *publication, int64 max_wal);
extern void etl_publication_delete(const char *name);
extern List *etl_published_tables(const char *name);
extern bool etl_was_announced(const char *name, const char *subject);
extern EtlAnnouncement *etl_last_announcement(const char *name, const char *subject, int32 *missed);
extern void etl_store_announcement(const char *name, const EtlAnnouncement *next, Oid relid,
								   int32 missed);
extern List *etl_published_names_of(Oid relid);
extern List *etl_published_partitions(const char *name, const char *subject);
extern void etl_published_partition_add(const char *name, const char *subject, Oid relid);
extern void etl_published_partition_delete(const char *name, const char *subject, Oid relid);
extern void etl_slot_receipt_store(const char *slot, int64 applied,
								   bool (*slot_exists)(const char *name));

#endif
