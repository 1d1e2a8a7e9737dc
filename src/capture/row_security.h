/*
 * Guarded tables, and what their policies use.
 *
 * A table is guarded if it had row security before this transaction, still has it, and is not new
 * to the role that made the change.  Nothing here locks a user's object.
 */
#ifndef ETL_CAPTURE_ROW_SECURITY_H
#define ETL_CAPTURE_ROW_SECURITY_H

#include "capture/plan.h"
#include "catalog/pg_class.h"

#define ETL_ROW_PRIVILEGES (ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE)

/* What pg_class says of a relation's access. */
typedef struct EtlSecurity
{
	char kind;
	Oid owner;
	bool is_partition;
	bool enabled;
	bool forced;
	bool has_rules;
	bool runs_as_reader; /* security_invoker */
	bool has_grantees;
} EtlSecurity;

extern EtlSecurity etl_security_of(Oid relid);
extern bool etl_acl_has_grantees(Datum list, Oid owner);
extern bool etl_table_is_guarded(EtlPlan *plan, Oid role, Oid relid);
extern bool etl_any_policy_exists(void);
extern List *etl_tables_whose_policies_use(EtlPlan *plan, Oid role, const EtlObject *object);

/* For walks from one object to others. */
extern bool etl_first_visit(EtlIdMap *seen, uint32 first, uint32 second);
extern List *etl_direct_dependents(Oid class, Oid object);
extern List *etl_quoted_users(EtlPlan *plan, Oid class, Oid object);

/* Returns whether a relkind is that of a view or a materialized view. */
static inline bool
etl_is_view(char kind)
{
	return kind == RELKIND_VIEW || kind == RELKIND_MATVIEW;
}

#endif
