/*
 * A position says how much of an origin's history has been sent.  It is a list of
 * EtlTablePosition, one for each table that has rows.  NIL is the start.
 */
#ifndef ETL_POSITION_H
#define ETL_POSITION_H

#include "store/export_scan.h"

/* Every row of the table up to this id has been sent. */
typedef struct EtlTablePosition
{
	const char *evidence; /* the table */
	int64 id;
	const char *signature; /* the first digits of that row's, which tell two histories apart */
} EtlTablePosition;

extern List *etl_position_parse(const char *text, const char *origin);
extern char *etl_position_text(const List *position, const char *origin);
extern const EtlTablePosition *etl_position_of_table(const List *position, const char *evidence);
extern List *etl_position_advance(List *position, const EtlExportedRow *row);
extern bool etl_position_has_signature(const EtlTablePosition *last, const EtlHash *signature);
extern int64 etl_last_fed_id(const char *table);

#endif
