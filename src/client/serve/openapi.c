/* The OpenAPI 3.1 document, made from the table of operations. */
#include "postgres_fe.h"

#include "client/operations.h"
#include "client/serve/exchange.h"

#define OF_JSON(schema) "\"content\": {\"" JSON_TYPE "\": {\"schema\": " schema "}}"
#define TEXT "{\"type\": \"string\"}"
#define TEXT_OR_NULL "{\"type\": [\"string\", \"null\"]}"
#define OBJECT "{\"type\": \"object\"}"
#define OR_ERROR "\"default\": {\"$ref\": \"#/components/responses/Error\"}"

/* clang-format off */
static const char *const frame =
	"{\"openapi\": \"3.1.0\", \"info\": {\"title\": \"etlantic\", \"version\": \"" ETL_VERSION "\"},"
	" \"security\": [{\"password\": []}, {\"token\": []}],"
	" \"components\": {"
	"  \"securitySchemes\": {\"password\": {\"type\": \"http\", \"scheme\": \"basic\"},"
	"   \"token\": {\"type\": \"http\", \"scheme\": \"bearer\"}},"
	"  \"responses\": {\"Error\": {\"description\": \"An error, with its SQLSTATE\", " OF_JSON(
	"   {\"type\": \"object\", \"required\": [\"error\"], \"properties\": {\"error\": {"
	"    \"type\": \"object\", \"required\": [\"sqlstate\", \"message\"], \"properties\": {"
	"     \"sqlstate\": " TEXT ", \"message\": " TEXT ", \"detail\": " TEXT_OR_NULL ", \"hint\": " TEXT_OR_NULL "}}}}") "}}},"
	" \"paths\": {"
	"  \"/login\": {\"post\": {\"operationId\": \"login\", \"summary\": \"Starts a session\", \"security\": [],"
	"   \"requestBody\": {\"required\": true, " OF_JSON(
	"    {\"type\": \"object\", \"required\": [\"role\", \"password\"],"
	"     \"properties\": {\"role\": " TEXT ", \"password\": " TEXT "}}") "},"
	"   \"responses\": {" OR_ERROR ", \"200\": {\"description\": \"The session's token\", " OF_JSON(
	"    {\"type\": \"object\", \"required\": [\"token\"], \"properties\": {\"token\": " TEXT "}}") "}}}},"
	"  \"/logout\": {\"post\": {\"operationId\": \"logout\", \"summary\": \"Ends the token's session\","
	"   \"responses\": {" OR_ERROR ", \"200\": {\"description\": \"It has ended\", " OF_JSON(OBJECT) "}}}}}}";
/* clang-format on */

static const char *const type_schemas[] = {[PARAMETER_TEXT] = TEXT,
										   [PARAMETER_INTEGER] = "{\"type\": \"integer\"}",
										   [PARAMETER_BOOLEAN] = "{\"type\": \"boolean\"}",
										   [PARAMETER_LIST] =
											   ("{\"type\": \"array\", \"items\": " TEXT "}"),
										   [PARAMETER_JSON] = OBJECT};

static json_object *
parse(const char *json)
{
	return parse_json(json, strlen(json));
}

static json_object *
schema_of(const Parameter *parameter)
{
	json_object *schema = parse(type_schemas[parameter->type]);
	const char *fallback = parameter->fallback;

	put_text(schema, "description", parameter->description);
	if (fallback != NULL && fallback != required_parameter && parameter->type != PARAMETER_LIST)
		put(schema, "default",
			parameter->type == PARAMETER_TEXT ? json_object_new_string(fallback) : parse(fallback));
	if (strcmp(parameter->name, "limit") == 0)
	{
		put(schema, "default", json_object_new_int(DEFAULT_PAGE_ROWS));
		put(schema, "minimum", json_object_new_int(1));
		put(schema, "maximum", json_object_new_int(MAX_PAGE_ROWS));
	}
	return schema;
}

/* Gives a request or a response its schema, and returns that. */
static json_object *
put_content(json_object *message, json_object *schema)
{
	json_object *content = put(message, "content", json_object_new_object());

	return put(put(content, JSON_TYPE, json_object_new_object()), "schema", schema);
}

static void
describe_query(json_object *method, const Operation *operation)
{
	json_object *list = put(method, "parameters", json_object_new_array());
	const Parameter *parameter;

	for (int i = 0; (parameter = parameter_at(operation, i)) != NULL; i++)
	{
		json_object *item;

		if (same_text(parameter->name, operation->body))
			continue;
		put_text(item = add_object(list), "name", parameter->name);
		put_text(item, "in", "query");
		put(item, "required", json_object_new_boolean(parameter->fallback == required_parameter));
		put(item, "schema", schema_of(parameter));
	}
}

static void
describe_body(json_object *method, const Operation *operation)
{
	json_object *schema =
		put_content(put(method, "requestBody", parse("{\"required\": true}")), parse(OBJECT));
	json_object *properties;
	json_object *required;
	const Parameter *parameter;

	if (operation->body != NULL)
		return;
	properties = put(schema, "properties", json_object_new_object());
	required = put(schema, "required", json_object_new_array());
	put(schema, "additionalProperties", json_object_new_boolean(false));
	for (int i = 0; (parameter = parameter_at(operation, i)) != NULL; i++)
	{
		put(properties, parameter->name, schema_of(parameter));
		if (parameter->fallback == required_parameter)
			json_object_array_add(required, json_object_new_string(parameter->name));
	}
}

static void
describe_operation(json_object *paths, const Operation *operation)
{
	char *path = psprintf(API_PREFIX "%s", operation->name);
	json_object *method = put(put(paths, path, json_object_new_object()),
							  operation->changes ? "post" : "get", json_object_new_object());
	bool is_list = operation->result == RESULT_PAGE || operation->result == RESULT_ROWS;
	json_object *responses;

	put_text(method, "operationId", operation->name);
	put_text(method, "summary", operation->summary);
	if (!operation->changes || operation->body != NULL)
		describe_query(method, operation);
	if (operation->changes)
		describe_body(method, operation);
	responses = put(method, "responses", parse("{" OR_ERROR "}"));
	put_content(put(responses, "200", parse("{\"description\": \"The result\"}")),
				parse(is_list ? "{\"type\": \"array\", \"items\": " OBJECT "}" : OBJECT));
	free(path);
}

/* Gives the document. */
void
answer_openapi(Exchange *exchange)
{
	json_object *document = parse(frame);

	for (const Operation *operation = operations; operation->name != NULL; operation++)
		describe_operation(member(document, "paths"), operation);
	respond(exchange, 200, json_text(document));
	json_object_put(document);
}
