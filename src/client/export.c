/* The command "schema export". */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/database.h"
#include "client/operand.h"
#include "client/options.h"
#include "client/page.h"
#include "client/terminal.h"

/* Writes a schema in the format of --as.  As text, the output is that document and nothing else. */
int
run_export(void)
{
	Operand operand;
	json_object *result;

	if (options.as == NULL)
		fail("export needs --as; try export --help");
	operand = read_operand(options.operands[0]);
	result =
		query(ROW("SELECT $2::pg_catalog.text AS format, @ext@.etl_schema_render($1, $2) AS text"),
			  PARAMS(json_object_to_json_string(observe_operand(&operand)), options.as));
	if (options.format == FORMAT_TEXT)
	{
		fputs(text_of(result, "text"), stdout);
		flush_output();
	}
	else if (page_begin("Schema", result, NULL))
	{
		page_code("text", text_of(result, "text"));
		page_end();
	}
	return EXIT_CLEAR;
}
