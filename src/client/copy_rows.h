/* The rows that a scratch copy gets from the connected database.  These exit after an error. */
#ifndef ETL_CLIENT_COPY_ROWS_H
#define ETL_CLIENT_COPY_ROWS_H

#include "client/copy.h"

extern json_object *tables_with_data(void);
extern void copy_table_rows(const Copy *copy, json_object *with_data);
extern void copy_table_sizes(const Copy *copy, json_object *with_data);
extern void copy_removed_subjects(const Copy *copy);
extern void copy_grounds_of_decisions(const Copy *copy);

#endif
