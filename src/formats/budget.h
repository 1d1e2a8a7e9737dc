/*
 * A definition is written out wherever it is used, so a small document can
 * describe a huge schema.  A budget, roughly in bytes, bounds that work.
 */
#ifndef ETL_BUDGET_H
#define ETL_BUDGET_H

#include "formats/reader.h"

typedef struct EtlBudget
{
	int64 left;
} EtlBudget;

extern EtlBudget etl_budget(const EtlReading *reading);
extern void etl_spend(EtlBudget *budget, const EtlJson *at, size_t bytes);
extern void etl_spend_on_field(EtlBudget *budget, const EtlJson *at, const EtlField *field);

#endif
