/*
 * The tables shape_chunks and shape_groups, which hold the content of large shapes.
 *
 * A shape lists groups, a group lists chunks, and a chunk holds bytes.  Each is stored under the
 * hash of its content, and a list is such hashes one after the other.  The bytes decide where a
 * chunk or a group ends, so a change leaves all but the nearest as they were.
 *
 * No shape depends on another.  So reading one costs the same however long the history is, a role
 * that may read it needs no byte that is not part of it, and what was pruned does not linger.
 *
 * A stored group's chunks are stored too.  The same row may be stored more than once.
 */
#ifndef ETL_STORE_CHUNKS_H
#define ETL_STORE_CHUNKS_H

#include "model/map.h"
#include "store/record.h"

extern EtlCursor *etl_find_by_digest(const char *index, const EtlHash *digest, Snapshot snapshot);
extern EtlBytes etl_chunks_store(EtlBytes content, bool may_reuse);
extern EtlBytes etl_chunks_join(EtlBytes groups, Snapshot snapshot);
extern void etl_note_digests(EtlMap *used, EtlBytes digests);
extern EtlMap *etl_delete_unused(const char *table, EtlMap *used, const char *list,
								 Snapshot snapshot);
extern void etl_chunks_delete_unused(EtlMap *used_groups, Snapshot snapshot);

#endif
