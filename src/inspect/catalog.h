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

/* What pg_class says about a relation. */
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
	const char *subject; /* its canonical, schema-qualified name */
} EtlRelation;

/* Where the texts of a shape's expressions came from, surest first. */
typedef enum EtlTextSource
{
	ETL_TEXT_PRINTED,		/* all were printed now */
	ETL_TEXT_OF_DEFINITION, /* some were recorded for the same definition, perhaps before a rename
							 */
	ETL_TEXT_OF_PLACE		/* some were recorded under the same name, for what may be another */
} EtlTextSource;

/*
 * While this is set, etl_inspect_shape() leaves an expression unprinted where it would raise
 * ERRCODE_ETL_BUSY.  The shape must then go through etl_reconcile_expressions().
 */
extern bool etl_skip_busy_expressions;

/* recorded_text.c */
extern EtlTextSource etl_reconcile_expressions(EtlShape *recorded, EtlShape *live);

/* relation.c */
extern EtlRelation *etl_relation_describe(Oid relid, Snapshot snapshot);
extern Oid etl_relation_by_subject(const char *subject);
extern EtlRelation *etl_relation_named(const char *subject);
extern EtlRelation *etl_relation_open(Oid relid);
extern bool etl_relation_kind_has_shape(char kind);
extern bool etl_relation_is_users(const EtlRelation *relation);
extern EtlShape *etl_inspect_shape(const EtlRelation *relation, bool may_wait);
extern bool etl_has_only_builtin_columns(Oid relid, int last, bool and_no_default);
extern bool etl_inspect_later_columns(const EtlRelation *relation, EtlShape *shape);
extern EtlShape *etl_inspect_fields(const EtlRelation *relation);
extern EtlObservation *etl_observe_relation(const EtlRelation *relation, EtlShape *shape);

/* printing.c */
extern void etl_pin_printing_settings(void);
extern const char *etl_printing_settings_sql(void);
extern bool etl_relation_is_locked_by_me(Oid relid, LOCKMODE weakest);

/* identity.c */
extern const uint32 *etl_source_identity;
extern uint32 etl_database_identity(void);
extern uint64 etl_scope_of_relation(Oid relid);
extern Oid etl_relation_of_scope(uint64 scope);
extern void etl_rebind_fields(EtlShape *recorded, const EtlShape *live, Snapshot before);
extern void etl_rebind_expressions(EtlShape *recorded, const EtlShape *live);

#endif
