/* The renames that the history holds, local and imported.  Nothing here checks a right. */
#ifndef ETL_STORE_RENAMES_H
#define ETL_STORE_RENAMES_H

#include "nodes/pg_list.h"

typedef struct EtlRename
{
	const char *subject;
	const char *path;	  /* the field's old path; NULL if the subject itself was renamed */
	const char *new_name; /* its new path, or the new subject */
} EtlRename;

extern List *etl_recorded_renames(void);

#endif
