/*
 * Computing a generated column in its source's locale.
 *
 * Replication sends no generated value, and what lower() or < gives depends on the database's
 * locale.  So a source notes its locale on such a column, and where in the expression it counts.  A
 * destination that has another locale computes the column under a collation of the source's.
 */
#ifndef ETL_SINK_LOCALE_H
#define ETL_SINK_LOCALE_H

#include "model/shape.h"

extern void etl_note_locale(EtlField *column, Oid relid);
extern bool etl_has_other_locale(const EtlField *origin);
extern bool etl_locale_is_out_of_reach(const EtlField *origin);
extern const EtlExpression *etl_in_source_locale(const EtlField *column, const EtlField *origin,
												 const char *schema, const char **statement);

#endif
