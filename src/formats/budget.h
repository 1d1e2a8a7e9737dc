/*
 * A definition is expanded wherever it is used, so a small document can describe a huge schema.
 * A budget, counted roughly in bytes, bounds that work.  A reader that follows references must
 * charge it for all work that can repeat; the budget only ever shrinks.
 */
#ifndef ETL_BUDGET_H
#define ETL_BUDGET_H

#include "formats/reader.h"

typedef struct EtlBudget
{
	int64 left;
} EtlBudget;

extern EtlBudget etl_budget_for(const EtlReading *reading);
extern void etl_budget_charge(EtlBudget *budget, const EtlJson *at, size_t bytes);
extern void etl_budget_charge_field(EtlBudget *budget, const EtlJson *at, const EtlField *field);

#endif
