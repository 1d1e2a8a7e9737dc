/*
 * Puts the catalogs of another server in place of this database's, so that the inspector can read
 * them.  Objects keep their OIDs, and columns their numbers.
 *
 * This is only for a throw-away database, in a subtransaction that is then rolled back.  No
 * relation has files meanwhile, and nothing of the extension's is there but this library.
 *
 * The catalogs come as one list of texts, in which NULL is null.  Each gives its name, the numbers
 * of its columns and rows, the columns' names, and then the values, row by row.  The source may
 * have another major version: columns are matched by name, and trees come as SQL.
 */
#ifndef ETL_INSPECT_SOURCE_CATALOGS_H
#define ETL_INSPECT_SOURCE_CATALOGS_H

#include "nodes/pg_list.h"

extern List *etl_load_source_catalogs(char **texts, int count);

#endif
