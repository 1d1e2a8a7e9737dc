/* Whether the roles in signed rows still lead where they did.  Row security trusts that. */
#ifndef ETL_LINKS_H
#define ETL_LINKS_H

#include "store/record.h"

/* What the rows so far have said.  It grows with the number of roles. */
typedef struct EtlLinks EtlLinks;

extern EtlLinks *etl_links_begin(void);

/* What is wrong with the roles of a row whose signature is good; NULL if nothing is. */
extern const char *etl_links_check(EtlLinks *links, const EtlRecord *record);

#endif
