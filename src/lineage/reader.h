/*
 * What the reader of a lineage format is given, and gives back.
 *
 * A reader is pure: it touches no catalog or table.  It raises an error for a malformed
 * document, and warns of a gap in a sound one. loaded.c lists the readers.
 */
#ifndef ETL_LINEAGE_READER_H
#define ETL_LINEAGE_READER_H

#include "formats/reader.h"
#include "lineage/graph.h"

#define ETL_MAX_USES 2000000

typedef struct EtlWarning
{
	const char *code;
	const char *message;
} EtlWarning;

/* One document that is being loaded. */
typedef struct EtlLineageLoad
{
	EtlReading reading; /* the document and its format */
	const char *source; /* the name that it is loaded under */

	/* How to tell this database from the others that a document describes. */
	List *namespaces; /* as the user gave them; may be NIL */
	const char *database;
	List *addresses; /* "host:port" */

	/* What the reader gives back. */
	List *uses;		/* of EtlUse */
	List *warnings; /* of EtlWarning */
	EtlMap *warned; /* the same by message */
} EtlLineageLoad;

/* The readers: dbt.c, openlineage.c and manual.c */
extern void etl_lineage_read_dbt(EtlLineageLoad *load);
extern void etl_lineage_read_openlineage(EtlLineageLoad *load);
extern void etl_lineage_read_manual(EtlLineageLoad *load);

/* reader.c */
extern EtlUse *etl_load_add_use(EtlLineageLoad *load, const EtlUse *consumer, const char *dataset);
extern void etl_load_warn(EtlLineageLoad *load, const char *code, const char *format, ...)
	pg_attribute_printf(3, 4);
extern const char *etl_private_key(const EtlLineageLoad *load, const char *name);
extern const char *etl_bounded_key(const char *key);
extern const char *etl_local_key(const char *schema, const char *relation);

#endif
