/* etl_contract_register(): binds each schema of a document to a subject. */
#include "postgres.h"

#include "authoring/authoring.h"
#include "capture/reference.h"
#include "common/hashfn.h"
#include "contract/registry.h"
#include "formats/odcs.h"
#include "formats/tables.h"
#include "formats/yaml.h"
#include "miscadmin.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/formatting.h"

#define LOCK_BUCKETS 64

/* Of a dbt project, the models that enforce a contract; failing those, what has columns. */
static List *
dbt_promises(const List *schemas)
{
	List *enforced = NIL;
	List *documented = NIL;
	ListCell *cell;

	foreach(cell, schemas)
	{
		EtlParsedSchema *schema = lfirst(cell);

		if (schema->relation == NULL || schema->shape->fields == NIL)
			continue;
		documented = lappend(documented, schema);
		if (etl_field_detail(&schema->shape->root, ETL_DETAIL_PARTIAL) == NULL)
			enforced = lappend(enforced, schema);
	}
	return enforced != NIL ? enforced : documented;
}

static const char *
table_name(const EtlParsedSchema *schema)
{
	const char *dot = schema->name != NULL ? strrchr(schema->name, '.') : NULL;
	const char *name = schema->relation != NULL ? schema->relation
					   : dot != NULL			? dot + 1
												: schema->name;

	if (name == NULL || *name == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the contract does not name its subject"),
				errhint("Pass subject => 'schema.table', or a URI."));
	return name;
}

/* "place" is the caller's schema, which overrules the document's, or a URI. */
static const char *
subject_of(const EtlParsedSchema *schema, const char *place, bool is_alone)
{
	const char *uri = etl_field_detail(&schema->shape->root, ETL_ODCS_URI);
	StringInfoData name;

	if (place != NULL && etl_subject_is_uri(place))
	{
		bool is_prefix = place[strlen(place) - 1] == '/';

		return is_alone && !is_prefix
				   ? place
				   : psprintf("%s%s%s", place, is_prefix ? "" : "/", table_name(schema));
	}
	if (place != NULL)
		return etl_subject_name(*place == '"' ? linitial(etl_subject_parts(place)) : place,
								table_name(schema));
	if (uri != NULL || (schema->name != NULL && etl_subject_is_uri(schema->name) &&
						strcmp(schema->provenance.inspector, "jsonschema") != 0))
		return uri != NULL ? uri : schema->name;
	if (schema->namespace != NULL)
		return etl_subject_name(schema->namespace, table_name(schema));
	initStringInfo(&name);
	etl_append_name_part(&name, table_name(schema));
	return name.data;
}

/* What an ODCS document says of itself. */
static void
read_heading(EtlContract *contract, EtlBytes document)
{
	EtlJson json = etl_yaml_parse(document, "odcs document", ETL_BAD_DOCUMENT);
	const char *status = etl_yaml_get_text(&json, "status");

	contract->version = etl_yaml_get_text(&json, "version");
	contract->retired = status != NULL && pg_strcasecmp(status, "retired") == 0;
}

/* Returns a contract for each schema, after checking the admin right on its subject. */
static List *
bind_schemas(EtlContract common, const List *schemas, const char *place, const char *subject)
{
	EtlMap *bound = etl_map_create(list_length(schemas));
	List *contracts = NIL;
	ListCell *cell;

	foreach(cell, schemas)
	{
		EtlParsedSchema *schema = lfirst(cell);
		EtlContract *contract = palloc(sizeof(EtlContract));

		CHECK_FOR_INTERRUPTS();
		*contract = common;
		contract->object = schema->name;
		contract->subject = etl_subject_resolve(
			subject != NULL ? subject : subject_of(schema, place, list_length(schemas) == 1));
		etl_require_right(ETL_RIGHT_ADMIN, contract->subject);
		if (!etl_map_add(bound, contract->subject))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("the contract has two schemas for %s", contract->subject),
					errhint("Pick one with the argument \"object\"."));
		contract->promise = etl_without_identity(
			etl_observe(contract->subject, schema->shape, &schema->provenance));
		contracts = lappend(contracts, contract);
	}
	return contracts;
}

/* Registering it again is how an admin shows a contract to the name's next owner. */
static bool
repeats(const EtlContract *contract, const EtlContract *latest)
{
	return latest != NULL && etl_hash_equal(&latest->document_hash, &contract->document_hash) &&
		   etl_hash_equal(&latest->promise->digest, &contract->promise->digest) &&
		   (latest->retired || etl_owner_may_read_at(latest->subject, latest->registered_at));
}

static List *
subjects_of(const List *contracts)
{
	List *subjects = NIL;
	ListCell *cell;

	foreach(cell, contracts)
		subjects = etl_append_text(subjects, ((EtlContract *) lfirst(cell))->subject);
	return subjects;
}

/* Subjects share a few locks, as a manifest may have more models than the server has locks. */
static void
lock_subjects(const List *contracts)
{
	bool is_needed[LOCK_BUCKETS] = {0};
	ListCell *cell;

	foreach(cell, subjects_of(contracts))
		is_needed[hash_bytes(lfirst(cell), (int) strlen(lfirst(cell))) % LOCK_BUCKETS] = true;
	for (uint32 bucket = 0; bucket < LOCK_BUCKETS; bucket++)
	{
		if (is_needed[bucket])
			etl_lock(ETL_LOCK_SUBJECT, bucket);
	}
}

static void
store_revisions(const List *contracts, EtlBytes document, bool is_whole)
{
	int64 stored = 0;
	ListCell *cell;

	lock_subjects(contracts);
	foreach(cell, contracts)
	{
		EtlContract *contract = lfirst(cell);
		const EtlContract *latest = etl_contract_latest(contract->subject);

		if (repeats(contract, latest))
			continue;
		if (stored == 0)
			stored = etl_document_append(document, is_whole ? subjects_of(contracts) : NIL);
		contract->document = stored;
		contract->revision = latest != NULL ? latest->revision + 1 : 1;
		etl_contract_append(contract);
		etl_audit(contract->retired ? "contract_retired" : "contract_registered", contract->subject,
				  0, NULL,
				  etl_detail("revision", psprintf("%d", contract->revision), "format",
							 contract->format, "version", contract->version, NULL));
	}
	if (stored != 0)
		etl_store_changed();
}

/*
 * Stores a new revision for each schema of a document that differs from the latest, and returns the
 * subjects of all its schemas.  "place" is a schema or URI for them, "subject" the one subject, and
 * "object" picks one schema; each may be NULL.  This checks the admin right on each subject itself.
 */
List *
etl_register_contract(EtlBytes document, const char *format, const char *place, const char *subject,
					  const char *object)
{
	EtlContract common = {.format = asc_tolower(format, strlen(format)),
						  .document_hash = etl_hash(document)};
	bool is_whole = object == NULL;
	List *schemas;
	List *contracts;

	Assert(subject == NULL || place == NULL);
	Assert(place == NULL || *place != '\0');
	schemas = etl_read_document(document, format, object, subject == NULL && object == NULL);
	if (strcmp(common.format, "odcs") == 0)
		read_heading(&common, document);
	else if (strcmp(common.format, "dbt") == 0)
	{
		/* A project's files tell of more than its contracts. */
		is_whole = false;
		if (subject == NULL && object == NULL)
			schemas = dbt_promises(schemas);
	}
	if (schemas == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s document promises no schema", common.format));

	contracts = bind_schemas(common, schemas, place, subject);
	etl_prepare_to_write("etl_contract_register");
	store_revisions(contracts, document, is_whole);
	return subjects_of(contracts);
}
