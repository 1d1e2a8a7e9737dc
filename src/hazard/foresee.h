/*
 * Telling which work is certain before the server starts it.
 *
 * What is foreseen can fail a statement, so in doubt nothing is.  The work that is missed here is
 * still measured when the statement ends.
 */
#ifndef ETL_HAZARD_FORESEE_H
#define ETL_HAZARD_FORESEE_H

#include "hazard/work.h"

extern void etl_foresee_rewrite(EtlStatementWork *statement, EtlTableWork *table);
extern void etl_foresee_index_build(EtlStatementWork *statement, EtlTableWork *table);
extern void etl_foresee_constraint_scan(EtlStatementWork *statement, EtlTableWork *table,
										char constraint_type);
extern void etl_foresee_not_null_scan(EtlStatementWork *statement, EtlTableWork *table,
									  AttrNumber column);
extern void etl_foresee_from_tree(EtlStatementWork *statement);

#endif
