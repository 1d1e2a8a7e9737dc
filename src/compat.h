/* Every difference between PostgreSQL 15, 16, 17 and 18 that we depend on. */
#ifndef ETL_COMPAT_H
#define ETL_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "etlantic needs PostgreSQL 15 or later"
#endif

/* The major version that this is built for. */
#define ETL_MAJOR_VERSION PG_MAJORVERSION_NUM

#define ETL_HAS_MAINTAIN_PRIVILEGE (PG_VERSION_NUM >= 170000)

/* Before that, an apply worker does it as the subscription's owner. */
#define ETL_APPLIES_ROWS_AS_TABLE_OWNER (PG_VERSION_NUM >= 160000)

/* Whether the range table of a view's stored query starts with two unused entries. */
#define ETL_VIEWS_HAVE_OLD_AND_NEW (PG_VERSION_NUM < 160000)

#if PG_VERSION_NUM >= 160000 && !defined(FRONTEND)
#include "varatt.h"
#endif

/* Version 18 dropped this in favour of a prefix form that 15 lacks. */
#ifndef pg_attribute_noreturn
#define pg_attribute_noreturn() __attribute__((noreturn))
#endif

#if PG_VERSION_NUM >= 160000
#define etl_parse_type(text, type, typmod) parseTypeString(text, type, typmod, NULL)
#define etl_walrcv_check_conninfo(info) walrcv_check_conninfo(info, false)
#define etl_schema_aclcheck(oid, role, mode) object_aclcheck(NamespaceRelationId, oid, role, mode)
#define etl_type_ownercheck(oid, role) object_ownercheck(TypeRelationId, oid, role)
#define etl_forget_worker_start(subscription) ApplyLauncherForgetWorkerStartTime(subscription)
#else
#define etl_parse_type(text, type, typmod) parseTypeString(text, type, typmod, false)
#define etl_walrcv_check_conninfo(info) walrcv_check_conninfo(info)
#define etl_schema_aclcheck(oid, role, mode) pg_namespace_aclcheck(oid, role, mode)
#define etl_type_ownercheck(oid, role) pg_type_ownercheck(oid, role)
#define etl_forget_worker_start(subscription) ((void) 0)
#endif

#if PG_VERSION_NUM >= 170000
#define etl_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#define etl_index_insert_cleanup(index, info) index_insert_cleanup(index, info)
#define etl_event_triggers_fire() event_triggers
#else
#define etl_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode)
#define etl_index_insert_cleanup(index, info) ((void) 0)
#define etl_event_triggers_fire() true
#endif

#if PG_VERSION_NUM >= 180000
#define etl_constraint_is_enforced(row) ((row)->conenforced)
#define etl_constraint_has_period(row) ((row)->conperiod)
#define etl_range_group_expressions(range) ((range)->groupexprs)
#define etl_index_beginscan(table, index, snapshot, nkeys)                                         \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0)
#else
#define etl_constraint_is_enforced(row) true
#define etl_constraint_has_period(row) false
#define etl_range_group_expressions(range) NIL
#define etl_index_beginscan(table, index, snapshot, nkeys)                                         \
	index_beginscan(table, index, snapshot, nkeys, 0)
#endif

#if PG_VERSION_NUM >= 170000
#define etl_walrcv_connect(info, name, error) walrcv_connect(info, true, true, false, name, error)
#define etl_subscribe_relation(subscription, relid)                                                \
	AddSubscriptionRelState(subscription, relid, SUBREL_STATE_READY, InvalidXLogRecPtr, false)
#else
#if PG_VERSION_NUM >= 160000
#define etl_walrcv_connect(info, name, error) walrcv_connect(info, true, false, name, error)
#else
#define etl_walrcv_connect(info, name, error) walrcv_connect(info, true, name, error)
#endif
#define etl_subscribe_relation(subscription, relid)                                                \
	AddSubscriptionRelState(subscription, relid, SUBREL_STATE_READY, InvalidXLogRecPtr)
#endif

#if PG_VERSION_NUM >= 160000
#define etl_exec_insert_index_tuples(target, slot, estate)                                         \
	ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL, false)
#else
#define etl_exec_insert_index_tuples(target, slot, estate)                                         \
	ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL)
#endif

/* Returns the name of the first file of a relation that is not temporary. */
#if PG_VERSION_NUM >= 180000
#define etl_first_file_of(relation) pstrdup(relpathperm((relation)->rd_locator, MAIN_FORKNUM).str)
#elif PG_VERSION_NUM >= 160000
#define etl_first_file_of(relation) relpathperm((relation)->rd_locator, MAIN_FORKNUM)
#else
#define etl_first_file_of(relation) relpathperm((relation)->rd_node, MAIN_FORKNUM)
#endif

/* Whether pg_constraint lists the NOT NULL of a table's column, and its contype there. */
#define ETL_NOT_NULL_IS_A_CONSTRAINT (PG_VERSION_NUM >= 180000)
#define ETL_CONSTRAINT_NOT_NULL 'n'

/* Whether tables have the privilege MAINTAIN. */
#define ETL_SERVER_HAS_MAINTAIN (PG_VERSION_NUM >= 170000)

#endif
