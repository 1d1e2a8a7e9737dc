/* What plan_needs.c and plan_mentions.c share. */
#ifndef ETL_DDL_PLAN_NEEDS_H
#define ETL_DDL_PLAN_NEEDS_H

#include "ddl/plan_item.h"

/* The reading of one text. */
typedef struct EtlTextScan
{
	EtlItem *item;
	int flags;
	const char *schema; /* where a name without one is looked for; may be NULL */
	bool is_any_name;	/* also where that is no function, type or collation */
	List *relations;	/* those that it mentions */
	EtlMap *aliases;	/* lists of them, by what qualifies their columns */
} EtlTextScan;

/* Returns whether an item, which may be NULL, is a table or a view of any sort. */
static inline bool
etl_item_is_relation(const EtlItem *item)
{
	return etl_item_is_table(item) || etl_item_is(item, ETL_ITEM_VIEW);
}

/* plan_needs.c */
extern void etl_add_need(EtlItem *item, EtlItem *used, int flags);
extern void etl_need_column(EtlItem *item, EtlItem *relation, const char *name, int flags);
extern void etl_need_parts(EtlItem *item, const EtlItem *whole, EtlItemKind kind, int flags);

/* plan_mentions.c */
extern void etl_register_names(EtlSide *side);
extern EtlItem *etl_item_named(const EtlItem *user, const char *sql, const char *noun);
extern void etl_need_text(EtlTextScan scan, const char *text, EtlItem *row);
extern void etl_need_expression(EtlItem *item, const EtlExpression *expression, bool is_any_name);
extern void etl_need_property(EtlItem *item, const EtlProperty *property, EtlItem *row);

#endif
