/*
 * Shows a list of changes, with the consumers that they affect.  Each change is a finding;
 * see findings.h.
 */
#ifndef ETL_CLIENT_CHANGES_H
#define ETL_CLIENT_CHANGES_H

#include "client/values.h"

extern bool add_consumers(json_object *changes);
extern void put_consumers(json_object *changes, json_object *rows);
extern void page_changes(json_object *changes);
extern int report_changes(const char *title, json_object *result, json_object *changes);

#endif
