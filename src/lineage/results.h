/*
 * Who may see which consequences of a change.
 *
 * A role sees a consequence if it may read all of its guards; impact.h defines both words.
 * To any other role, the consumer has a pseudonym or no name at all.
 */
#ifndef ETL_RESULTS_H
#define ETL_RESULTS_H

#include "lineage/impact.h"
#include "store/approvals.h"
#include "store/rights.h"

extern const char *etl_reach_pseudonym(const EtlConsequence *consequence);
extern List *etl_names_to_show(const char *subject, const List *consequences,
							   EtlHistoryReader *reader);
extern const EtlConsequence *etl_unapproved_consequence(const EtlApproval *approval,
														const List *consequences);
extern const char *etl_reach_stored_name(const EtlConsequence *consequence);
extern const char *etl_reach_name(const EtlConsequence *consequence, EtlHistoryReader *reader);
extern List *etl_visible_consequences(const List *consequences);

#endif
