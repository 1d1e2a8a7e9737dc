/* What capture does when a DDL statement starts and ends.  It only takes notes. */
#ifndef ETL_CAPTURE_STATEMENTS_H
#define ETL_CAPTURE_STATEMENTS_H

#include "nodes/nodes.h"

extern void etl_ddl_started(Node *tree);
extern void etl_ddl_ended(Node *tree);

#endif
