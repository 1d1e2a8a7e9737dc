/*
 * A local subject as it is now: what it can tell of the rows that a sink already has.
 *
 * Nothing here changes the subject, or runs code that its owner wrote.
 */
#ifndef ETL_SINK_SOURCE_H
#define ETL_SINK_SOURCE_H

#include "diff/match.h"
#include "inspect/catalog.h"
#include "sink/column_type.h"

/* A subject of this database that is locked for reading, and its present shape. */
typedef struct EtlSource
{
	const EtlRelation *relation;
	const EtlShape *shape;
	const EtlMatch *match; /* from a recorded shape to this one */
	bool trusted;		   /* its owner has all the privileges of the current role */
} EtlSource;

/* What the server still knows of the default that rows older than a column were given. */
typedef struct EtlMissing
{
	bool exists;
	bool is_everywhere; /* in each partition or child */
	const char *value;	/* NULL if they disagree */
} EtlMissing;

extern EtlSource *etl_source_open(const char *subject, const EtlShape *recorded);
extern const EtlField *etl_source_column(const EtlSource *source, const EtlField *recorded);
extern const char *etl_missing_value(Oid relid, const char *column);
extern EtlMissing etl_source_missing(const EtlSource *source, const EtlField *column);
extern bool etl_source_has_rows(const EtlSource *source);
extern int64 etl_source_storage(const char *subject);
extern const char *etl_source_obstacle(const EtlSource *source, const EtlField *column);
extern const char *etl_source_value(const EtlSource *source, const EtlField *column,
									const char *type_sql);
extern bool etl_sink_can_compute(Oid relid, const EtlField *column, bool enums_as_text);
extern bool etl_source_uses_type(const EtlSource *source, Oid type);

#endif
