/* The tables that an ODCS contract describes, and the server that they are on. */
#include "postgres.h"

#include "formats/json_document.h"
#include "formats/odcs.h"
#include "formats/schema_parts.h"
#include "formats/yaml.h"

/* What the contract's "servers" say of where its tables are. */
typedef struct Server
{
	EtlDialect dialect;
	const char *namespace;
	bool is_in_doubt; /* equally likely servers name different namespaces */
} Server;

/* Returns true if the server's member "key" is "prod" or "production", in any letter case. */
static bool
names_production(const EtlJson *server, const char *key)
{
	const char *name = etl_yaml_get_text(server, key);

	return etl_is_word(name, "prod") || etl_is_word(name, "production");
}

/*
 * Returns the dialect and namespace of the server that the contract most likely means.  It
 * prefers PostgreSQL to other SQL servers, those to the rest, and production among equals.
 * Where the best servers disagree, the dialect or namespace is left unknown.
 */
static Server
choose_server(const EtlJson *contract)
{
	EtlJson servers = etl_json_member(contract, "servers");
	Server best = {ETL_ANY_DIALECT};
	int best_rank = -1;

	for (int i = 0; i < etl_json_length(&servers); i++)
	{
		EtlJson json = etl_json_item(&servers, i);
		Server server = {etl_dialect_named(etl_yaml_get_text(&json, "type"))};
		int rank = 4 * (server.dialect == ETL_POSTGRES) + 2 * (server.dialect != ETL_ANY_DIALECT) +
				   (names_production(&json, "environment") || names_production(&json, "server"));

		server.namespace = etl_yaml_get_text(&json, server.dialect == ETL_BIGQUERY ? "dataset"
													: server.dialect == ETL_MYSQL  ? "database"
																				   : "schema");
		if (rank > best_rank)
		{
			best = server;
			best_rank = rank;
		}
		else if (rank == best_rank)
		{
			best.is_in_doubt |= !etl_same_text(best.namespace, server.namespace);
			if (best.dialect != server.dialect)
				best.dialect = ETL_ANY_DIALECT;
		}
	}
	if (best.is_in_doubt)
		best.namespace = NULL;
	return best;
}

/*
 * Returns the name that a table or column has in the database: its "physicalName", or else its
 * "name".  Raises an error if it has neither.
 */
const char *
etl_odcs_stored_name(const EtlJson *element)
{
	const char *name = etl_yaml_get_text(element, "physicalName");

	return name != NULL && *name != '\0' ? name : etl_yaml_need_text(element, "name");
}

/* Returns the value of a table's or column's custom property.  It is absent if there is none. */
EtlJson
etl_odcs_custom_property(const EtlJson *element, const char *name)
{
	EtlJson custom = etl_json_member(element, "customProperties");
	int count = etl_json_is(&custom, json_type_array) ? etl_json_length(&custom) : 0;

	for (int i = 0; i < count; i++)
	{
		EtlJson entry = etl_json_item(&custom, i);

		if (etl_is_word(etl_yaml_get_text(&entry, "property"), name))
			return (EtlJson){etl_json_member(&entry, "value").value, element, name};
	}
	return (EtlJson){NULL, element, name};
}

/* Returns the value of a custom property as text, or NULL if there is none. */
const char *
etl_odcs_custom_text(const EtlJson *element, const char *name)
{
	EtlJson value = etl_odcs_custom_property(element, name);

	return etl_yaml_text(&value);
}

/*
 * Returns the table for one entry of the contract's "schema".  Its namespace comes from the
 * custom property "etlanticSubject", or else from a qualified name, or else from the server.
 */
static EtlOdcsTable *
describe_table(EtlJson json, const Server *server)
{
	EtlOdcsTable *table = palloc0(sizeof(EtlOdcsTable));
	const char *name = etl_yaml_get_text(&json, "name");
	const char *kind = etl_yaml_get_text(&json, "physicalType");
	char *stored = pstrdup(etl_odcs_stored_name(&json));
	char *dot = strrchr(stored, '.');
	const char *subject = etl_odcs_custom_text(&json, ETL_ODCS_SUBJECT);

	table->json = json;
	table->dialect = server->dialect;
	table->servers_disagree = server->is_in_doubt;
	table->names = (EtlTableNames){.id = name != NULL ? name : pstrdup(stored),
								   .name = pstrdup(stored),
								   .namespace = server->namespace,
								   .relation = stored};

	if (subject != NULL && etl_subject_is_uri(subject))
		table->uri = subject;
	else if (subject != NULL)
	{
		List *parts = etl_subject_parts(etl_subject_canonical(subject));

		table->names.namespace = linitial(parts);
		table->names.relation = lsecond(parts);
	}
	/* "sales.orders" is a qualified table, but "orders.v1" may be a topic or a file. */
	else if (dot != NULL && dot > stored && dot[1] != '\0' &&
			 (kind == NULL || etl_is_word(kind, "table") || etl_is_word(kind, "view")))
	{
		table->names.relation = dot + 1;
		*dot = '\0';
		dot = strrchr(stored, '.');
		table->names.namespace = dot != NULL ? dot + 1 : stored;
	}
	return table;
}

/* Raises an error if the document says that it follows another standard than ODCS version 3. */
static void
check_standard(const EtlJson *contract)
{
	EtlJson api_version = etl_json_member(contract, "apiVersion");
	const char *version = etl_yaml_text(&api_version);

	if (version != NULL && strtol(version + (pg_ascii_tolower(*version) == 'v'), NULL, 10) != 3)
		etl_json_error(&api_version, "version 3 of the standard is needed, not \"%s\"", version);
	if (etl_json_member(contract, "dataContractSpecification").value != NULL)
		etl_json_error(contract, "this is a Data Contract Specification; convert it to ODCS");
}

/* Returns the tables of a contract as a list of EtlOdcsTable.  "contract" must outlive them. */
List *
etl_odcs_tables(const EtlJson *contract)
{
	const EtlJson *objects;
	Server server;
	List *tables = NIL;

	check_standard(contract);
	objects = etl_json_keep(etl_json_require(contract, "schema"));
	server = choose_server(contract);
	for (int i = 0; i < etl_json_length(objects); i++)
		tables = lappend(tables, describe_table(etl_json_item(objects, i), &server));
	return tables;
}
