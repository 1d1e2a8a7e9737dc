/*
 * What the reader of a lineage document is given, and gives back.  A reader is
 * pure.  It raises for a malformed document, and warns of a gap in a sound one.
 */
#ifndef ETL_LINEAGE_EVIDENCE_H
#define ETL_LINEAGE_EVIDENCE_H

#include "formats/reader.h"
#include "lineage/graph.h"

#define ETL_MAX_USES 2000000

typedef struct EtlWarning
{
	const char *code;
	const char *message;
} EtlWarning;

typedef struct EtlEvidence
{
	EtlReading reading;
	const char *source;

	/* How to tell this database from the others that a document describes. */
	List *namespaces; /* as the user gave them; may be NIL */
	const char *database;
	List *addresses; /* "host:port" */

	List *uses;
	List *warnings;
	EtlMap *warned;
} EtlEvidence;

extern void etl_lineage_read_dbt(EtlEvidence *evidence);
extern void etl_lineage_read_openlineage(EtlEvidence *evidence);
extern void etl_lineage_read_manual(EtlEvidence *evidence);

/* Runs the reader that evidence->reading.format names. */
extern void etl_evidence_read(EtlEvidence *evidence);

/* Adds a use by this consumer, with no column evidence yet. */
extern EtlUse *etl_evidence_add(EtlEvidence *evidence, const EtlUse *consumer, const char *dataset);

/* Says that it reads these paths and no others, for all of its outputs. */
extern void etl_use_set_fields(EtlUse *use, const List *paths);

/* Notes a gap, once. */
extern void etl_evidence_warn(EtlEvidence *evidence, const char *code, const char *format, ...)
	pg_attribute_printf(3, 4);

/* The key of a dataset that only this source can name. */
extern const char *etl_private_key(const EtlEvidence *evidence, const char *name);

/* The same key, or if it is too long for an index, its start and its hash. */
extern const char *etl_bounded_key(const char *key);

/* The subject of a local relation, whose names are cut as PostgreSQL would cut them. */
extern const char *etl_local_key(const char *schema, const char *relation);

#endif
