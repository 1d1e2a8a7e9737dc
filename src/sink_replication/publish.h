/* The source's side of replication. */
#ifndef ETL_REPLICATION_PUBLISH_H
#define ETL_REPLICATION_PUBLISH_H

#include "nodes/nodes.h"

/*
 * Announces what the DDL statement that just ended did to published tables.
 * "first_note" is the number of notes that the transaction had when it began.
 */
extern void etl_announce_statement(const Node *statement, int first_note);

/* Has the destinations hold a table from this transaction on, until its gate opens. */
extern void etl_announce_closed_gate(const char *subject);

/* Sees to it that no idle slot keeps too much WAL.  Gives whether anything is published. */
extern bool etl_tend_publications(void);

#endif
