/* Finds the statement that made a change. */
#ifndef ETL_CLIENT_BLAME_H
#define ETL_CLIENT_BLAME_H

#include "client/values.h"

extern json_object *likeliest_line(json_object *statements, json_object *change);
extern void locate_in_sql(json_object *change, const char *path, const char *text);

#endif
