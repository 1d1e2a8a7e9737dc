/* A migration's file, of which only the up part runs. */
#ifndef ETL_CLIENT_MIGRATION_FILE_H
#define ETL_CLIENT_MIGRATION_FILE_H

#include "client/client.h"

typedef struct MigrationFile
{
	const char *path;
	const char *text; /* with the down part blanked, so that lines keep their numbers */
	const char *tool; /* whose markers it has, or NULL */
	bool has_down_part;
	bool is_one_transaction; /* that tool runs it so */
} MigrationFile;

extern MigrationFile read_migration_file(const char *path);

#endif
