/* Who can notice a change, before any lineage is read. */
#ifndef ETL_LINEAGE_AUDIENCE_H
#define ETL_LINEAGE_AUDIENCE_H

#include "lineage/impact.h"

typedef enum EtlAudience
{
	ETL_FOR_NO_READER,	  /* it alters nothing that is read */
	ETL_FOR_GRANTEE,	  /* the role that loses a privilege */
	ETL_FOR_PARENTS,	  /* those who read the table through a parent */
	ETL_FOR_SOME_READERS, /* which of them depends on their roles, or on another server */
	ETL_FOR_READERS
} EtlAudience;

extern EtlAudience etl_audience_of(const EtlChange *change, bool of_relation);
extern List *etl_grantee_consequences(const char *subject, const EtlChange *change);

#endif
