/*
 * What roles that have the right "redacted" can read.  Everywhere else that right gives
 * nothing.  Here it counts as "read" while one of our own queries runs, and each row and
 * error is masked before the caller, or any condition that the caller wrote, gets to see it.
 * Rows are JSON text.
 */
#ifndef ETL_REDACTED_H
#define ETL_REDACTED_H

#include "exchange/mask.h"
#include "server/call.h"

extern void etl_masked_view(EtlRows *rows, const char *view);
extern void etl_masked_view_of(EtlRows *rows, const EtlMask *mask, const char *view,
							   const char *name);
extern void etl_masked_function(EtlRows *rows, const char *function, const List *references,
								int32 most);
extern void etl_masked_matching(EtlRows *rows, const char *function, const List *patterns,
								int32 most);
extern void etl_masked_subjects(EtlRows *rows, bool imported);

#endif
