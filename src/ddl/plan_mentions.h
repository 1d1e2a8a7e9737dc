/* Finding the items that a text of SQL mentions. */
#ifndef ETL_DDL_PLAN_MENTIONS_H
#define ETL_DDL_PLAN_MENTIONS_H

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

extern void etl_register_names(EtlSide *side);
extern EtlItem *etl_item_named(const EtlItem *user, const char *sql, const char *noun);
extern void etl_need_text(EtlTextScan scan, const char *text, EtlItem *row);
extern void etl_need_expression(EtlItem *item, const EtlExpression *expression, bool is_any_name);
extern void etl_need_property(EtlItem *item, const EtlProperty *property, EtlItem *row);

#endif
