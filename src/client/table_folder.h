/* The document that holds the schema of a Delta or Iceberg table, from the table's folder. */
#ifndef ETL_CLIENT_TABLE_FOLDER_H
#define ETL_CLIENT_TABLE_FOLDER_H

#include "client/values.h"

extern bool is_delta_checkpoint(const char *path);
extern const char *table_folder_format(const char *folder);
extern bool read_table_folder(const char *folder, const char *format, bool with_history,
							  PQExpBuffer document);

#endif
