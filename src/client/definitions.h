/* Showing what defines a subject besides its fields: its properties, its query or its body. */
#ifndef ETL_CLIENT_DEFINITIONS_H
#define ETL_CLIENT_DEFINITIONS_H

#include "client/values.h"

extern void page_properties(json_object *observation);
extern void add_line_diffs(json_object *changes);
extern void page_line_diffs(json_object *changes);

#endif
