/*
 * The inspector of this database's own relations.
 *
 * It reads the catalogs directly and takes no lock on the relation, so it sees
 * what has committed plus this transaction's own work, at any isolation level.
 * The caller keeps that state still: with a lock on the relation, or with the
 * capture lock.
 */
#ifndef ETL_CATALOG_H
#define ETL_CATALOG_H

#include "catalog/pg_class.h"
#include "storage/lockdefs.h"
#include "model/observation.h"
#include "utils/snapshot.h"

typedef struct EtlRelation
{
	Oid relid;
	Oid namespace;
	Oid owner;
	char kind;
	char persistence;
	char replica_identity;
	bool is_partition;
	const char *schema;
	const char *subject;
} EtlRelation;

/* NULL if there is no such relation.  A NULL snapshot reads the catalogs as they are now. */
extern EtlRelation *etl_relation_describe(Oid relid, Snapshot snapshot);

/* The relation that has a canonical local name now, or InvalidOid.  Checks no privilege. */
extern Oid etl_relation_by_subject(const char *subject);
extern EtlRelation *etl_relation_named(const char *subject);

/* A table, view, materialized view or foreign table. */
extern bool etl_relation_kind_has_shape(char kind);

/* Whether it is of such a kind, and neither temporary, the system's nor an extension's. */
extern bool etl_relation_is_users(const EtlRelation *relation);

/*
 * Printing a view's query, or an expression on a row type, locks the relations
 * that it mentions, briefly.  Unless "may_wait" is set, a lock that is not free
 * raises ERRCODE_ETL_BUSY.
 */
extern EtlShape *etl_inspect_shape(const EtlRelation *relation, bool may_wait);

/* Only the names and types of its fields, for which a view's tables need not be free. */
extern EtlShape *etl_inspect_fields(const EtlRelation *relation);
extern EtlObservation *etl_observe_relation(const EtlRelation *relation, EtlShape *shape);

/* Makes values print and read alike in every session, until the current GUC nest level ends. */
extern void etl_pin_printing_settings(void);

/* Holding any lock puts us ahead of the queue, but a conditional request does not know that. */
extern bool etl_relation_is_locked_by_me(Oid relid, LOCKMODE weakest);

/* Locks the relation for reading and describes it; an error if it is gone or has no shape. */
extern EtlRelation *etl_relation_open(Oid relid);

/* Tells this database apart from every other, copies and restores included. */
extern uint32 etl_database_identity(void);

/* The source scope of a relation's shapes, and the way back; InvalidOid for a foreign scope. */
extern uint64 etl_scope_of_relation(Oid relid);
extern Oid etl_relation_of_scope(uint64 scope);

/*
 * Gives "recorded", which came from another incarnation of the relation (before
 * a restore or a rebuild), the ids that its fields had when this transaction
 * began.  "live" is the relation's shape now.
 */
extern void etl_rebind_fields(EtlShape *recorded, const EtlShape *live, Snapshot before);

/* The same for its expressions, of which this transaction has only renamed the ingredients. */
extern void etl_rebind_expressions(EtlShape *recorded, const EtlShape *live);

#endif
