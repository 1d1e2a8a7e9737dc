/* A local subject as it is now: what it can tell of the rows that a sink already has. */
#ifndef ETL_SINK_SOURCE_H
#define ETL_SINK_SOURCE_H

#include "diff/match.h"
#include "inspect/catalog.h"
#include "sink/column_type.h"

typedef struct EtlSource
{
	const EtlRelation *relation;
	const EtlShape *shape;
	const EtlMatch *match; /* from a recorded shape to this one */
	bool trusted;		   /* its owner has all the privileges of the current role */
} EtlSource;

/* Locks it for reading.  NULL for an outside subject, and for one that is gone. */
extern EtlSource *etl_source_open(const char *subject, const EtlShape *recorded);

/* The column that a recorded one has become; NULL if it is gone or holds other values. */
extern const EtlField *etl_source_column(const EtlSource *source, const EtlField *recorded);

/* What the server still knows of the default that rows older than a column were given. */
typedef struct EtlMissing
{
	bool exists;
	bool is_everywhere; /* in each partition or child */
	const char *value;	/* NULL if they disagree */
} EtlMissing;

extern EtlMissing etl_source_missing(const EtlSource *source, const EtlField *column);

extern bool etl_source_has_rows(const EtlSource *source);

/* Changes whenever the subject's rows are rewritten, which erases such values.  0 is unknown. */
extern int64 etl_source_storage(const char *subject);

/* Why the current role cannot safely read all of a column's values; NULL if it can. */
extern const char *etl_source_obstacle(const EtlSource *source, const EtlField *column);

/* SQL for the column of the alias "s", as a value for a sink's column of that type. */
extern const char *etl_source_value(const EtlSource *source, const EtlField *column,
									const char *type_sql);

/* Whether a generated column uses only built-in functions, and columns that a sink keeps alike. */
extern bool etl_can_compute(Oid relid, const EtlField *column, bool enums_as_text);

/* What a table's rows that are older than the column hold, as text; NULL if not one known value. */
extern const char *etl_missing_value(Oid relid, const char *column);

extern bool etl_source_uses_type(const EtlSource *source, Oid type);

/* A column's type without its domains, and without its array. */
extern Oid etl_element_type_of(Oid relid, const char *column);

#endif
