/* The SQL function that writes a schema in an outside format.  It reads no table, so it needs no
 * right. */
#include "postgres.h"

#include "authoring/render.h"
#include "server/call.h"
#include "utils/builtins.h"

/* etl_schema_render(observation, format) returns the document, or NULL for no observation. */
PG_FUNCTION_INFO_V1(etl_schema_render);
Datum
etl_schema_render(PG_FUNCTION_ARGS)
{
	const char *format = etl_text_arg(fcinfo, 1, "format");

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(etl_render(ETL_GETARG_OBSERVATION(0), format)));
}
