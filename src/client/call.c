/* Calling an operation from a command, and the command "call", which calls any. */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/call.h"
#include "client/database.h"
#include "client/operations.h"
#include "client/options.h"
#include "client/terminal.h"

/* Returns the result of an operation, or NULL if what was asked for does not exist. */
json_object *
call(const char *name, json_object *request)
{
	const Session session = {database, extension_schema, send_statement};
	const Operation *operation = find_operation(name);
	const char *problem = request_problem(operation, request);
	int warnings = incomplete_warnings;
	json_object *value;

	if (problem != NULL)
		fail("%s", problem);
	if (!take_result(database, run_operation(&session, operation, request), &value))
		exit(EXIT_ERROR);
	if (operation->must_be_complete && incomplete_warnings > warnings)
		fail("%s could not be judged", name);
	json_object_put(request);
	return value;
}

/* Is call(), for a name that is followed by pairs of texts. */
json_object *
call_with(int count, const char *const *words)
{
	json_object *request = json_object_new_object();

	for (int i = 1; i + 1 < count; i += 2)
		put_text(request, words[i], words[i + 1]);
	return call(words[0], request);
}

/* Returns the operands as a list for a request, or NULL if there are none. */
json_object *
operands_as_list(void)
{
	json_object *list = options.noperands > 0 ? json_object_new_array() : NULL;

	for (int i = 0; i < options.noperands; i++)
		json_object_array_add(list, json_object_new_string(options.operands[i]));
	return list;
}

/* Prints each operation with its parameters, of which those in brackets are optional. */
void
print_operations(void)
{
	for (const Operation *operation = operations; operation->name != NULL; operation++)
	{
		const Parameter *parameter;

		printf("  %s", operation->name);
		for (int i = 0; (parameter = parameter_at(operation, i)) != NULL; i++)
			printf(parameter->fallback == required_parameter ? " %s=" : " [%s=]", parameter->name);
		printf("\n      %s\n", operation->summary);
	}
}

/* Runs "call": prints the JSON of any operation. */
int
run_call(void)
{
	const Operation *operation = find_operation(options.operands[0]);
	json_object *request = json_object_new_object();
	json_object *result;
	PQExpBuffer text = createPQExpBuffer();

	if (operation == NULL)
		fail("unknown operation \"%s\"; try call --help", options.operands[0]);
	if (options.format_name != NULL && options.format != FORMAT_JSON)
		fail("call gives only JSON");
	for (int i = 1; i < options.noperands; i++)
	{
		const char *argument = options.operands[i];
		const char *sign = strchr(argument, '=');
		const char *problem =
			sign == NULL
				? "write each parameter as NAME=VALUE"
				: add_argument(request, operation, pnstrdup(argument, sign - argument), sign + 1);

		if (problem != NULL)
			fail("%s", problem);
	}
	if ((result = call(operation->name, request)) == NULL)
		fail("what %s was asked for does not exist", operation->name);
	append_json(text, json_text(result));
	progress_clear();
	puts(text->data);
	return EXIT_CLEAR;
}
