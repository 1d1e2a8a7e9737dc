/* Keeping the indexes of our tables up to date, including any that a superuser has added. */
#ifndef ETL_STORE_INDEXING_H
#define ETL_STORE_INDEXING_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

extern void etl_insert_index_entries(Relation table, const Datum *values, const bool *nulls,
									 const ItemPointerData *place);

#endif
