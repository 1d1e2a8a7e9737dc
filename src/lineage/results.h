/* Who may see which results. */
#ifndef ETL_RESULTS_H
#define ETL_RESULTS_H

#include "lineage/impact.h"
#include "store/rights.h"

/* The consumer's name if every reader of the subject may see it, and else a lasting pseudonym. */
extern const char *etl_reach_stored_name(const EtlConsequence *reach);

/* The consumer's name, or that pseudonym if this reader may not see it. */
extern const char *etl_reach_name(const EtlConsequence *reach, EtlHistoryReader *reader);

/* Those that the current role may see, and for each change the worst of the others, unnamed. */
extern List *etl_reaches_visible(const List *reaches);

#endif
