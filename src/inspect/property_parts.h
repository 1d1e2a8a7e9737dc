/*
 * What the files that read a relation's properties share.  It is private to this folder.
 *
 * relation_properties.c calls the others between etl_printing_begin() and etl_printing_end(), when
 * the shape has its fields and constraints.  None of them uses SPI or waits for a lock.  A property
 * whose attributes would all have their defaults is left out, which keeps a plain table small.
 */
#ifndef ETL_PROPERTY_PARTS_H
#define ETL_PROPERTY_PARTS_H

#include "inspect/inspection.h"
#include "inspect/privileges.h"
#include "model/relation_properties.h"

/* property_text.c */
extern void etl_keep_property(EtlInspection *inspection, EtlProperty *property);
extern const char *etl_list_sql(const List *items);
extern bool etl_has_options(Datum array);
extern List *etl_option_items(Datum array, const char *prefix, const char *separator);
extern const char *etl_options_sql(Datum array, const char *separator);
extern const char *etl_member_name_sql(const EtlInspection *inspection, Oid namespace,
									   const char *name);
extern const char *etl_relation_name_sql(const EtlInspection *inspection, Oid relid);
extern const char *etl_column_sql(const EtlInspection *inspection, int attnum);
extern const char *etl_tree_sql(EtlInspection *inspection, void (*print)(EtlText *text, Node *node),
								Node *node);
extern const char *etl_row_expression_sql(EtlInspection *inspection, Node *node, bool old_and_new);
extern const char *etl_rule_condition_sql(EtlInspection *inspection, Node *condition,
										  const List *actions);
extern const char *etl_statistics_target(const EtlScan *scan, AttrNumber column);
extern const char *etl_extensions_depended_on(Oid class, Oid oid);
extern Datum etl_cached_datum(int cache, HeapTuple tuple, AttrNumber column);

/* column_properties.c */
extern void etl_inspect_column_properties(EtlInspection *inspection);
extern void etl_inspect_owned_sequences(EtlInspection *inspection);

/* index_properties.c */
extern void etl_inspect_constraint_properties(EtlInspection *inspection);
extern void etl_inspect_index_properties(EtlInspection *inspection);
extern void etl_inspect_partition_key_properties(EtlInspection *inspection);

/* operations.c */
extern void etl_inspect_operations(EtlInspection *inspection);

/* policies.c */
extern void etl_inspect_policies(EtlInspection *inspection);

/* statistics.c */
extern void etl_inspect_statistics(EtlInspection *inspection);

/* triggers.c */
extern void etl_inspect_triggers(EtlInspection *inspection);
extern void etl_inspect_rules(EtlInspection *inspection);

#endif
