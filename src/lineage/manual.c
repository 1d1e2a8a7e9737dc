/* Reads the "manual" format: consumers that people list, in YAML or JSON. */
#include "postgres.h"

#include "formats/yaml.h"
#include "lineage/reader.h"
#include "utils/varlena.h"

#define DEFAULT_KIND "consumer"

/* Returns a value's text, or raises an error if it has none. */
static const char *
require_name(const EtlJson *json)
{
	const char *name = etl_yaml_text(json);

	if (name == NULL || *name == '\0')
		etl_json_error(json, "expected a name");
	return name;
}

/* Returns the canonical subject for a URI or a schema.name, and NULL for any other name. */
static const char *
subject_of(const char *name)
{
	List *parts;

	if (strlen(name) > ETL_MAX_SUBJECT_BYTES)
		return NULL;
	if (etl_subject_is_uri(name))
		return name;
	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || list_length(parts) != 2 ||
		*(char *) linitial(parts) == '\0' || *(char *) lsecond(parts) == '\0')
		return NULL;
	return etl_subject_name(linitial(parts), lsecond(parts));
}

/*
 * Adds the use for one entry of a consumer's "reads": a name alone, or an object that may
 * also list fields.  "consumers" maps the name of each consumer in the document to its
 * dataset key.
 */
static void
read_reads_entry(EtlLineageLoad *load, const EtlUse *consumer, const EtlJson *entry,
				 EtlMap *consumers)
{
	static const char *const keys[] = {"subject", "fields", NULL};
	EtlJson subject = *entry;
	List *fields = NIL;
	const char *name;
	const char *dataset;
	EtlUse *use;
	ListCell *cell;

	if (etl_json_is(entry, json_type_object))
	{
		etl_json_allow_keys(entry, keys);
		subject = etl_json_require(entry, "subject");
		fields = etl_yaml_get_texts(entry, "fields");
	}
	name = require_name(&subject);
	dataset = subject_of(name);
	if (dataset == NULL && (dataset = etl_map_get(consumers, name)) == NULL)
		etl_json_error(&subject, "\"%s\" is not schema.name, a URI, or a consumer in this document",
					   name);
	foreach(cell, fields)
	{
		if (*(char *) lfirst(cell) == '\0')
			etl_json_error(entry, "a field has no name");
	}
	use = etl_load_add_use(load, consumer, dataset);
	if (fields != NIL)
		etl_use_set_fields(use, etl_sorted_set(fields));
}

/* Adds the uses of one item of the document's "consumers". */
static void
read_consumer(EtlLineageLoad *load, const EtlJson *json, EtlMap *consumers)
{
	EtlJson reads = etl_json_member(json, "reads");
	EtlUse consumer = {.consumer = etl_yaml_get_text(json, "name"),
					   .kind = etl_yaml_get_text(json, "kind"),
					   .owner = etl_yaml_get_text(json, "owner")};

	consumer.writes = etl_map_get(consumers, consumer.consumer);
	if (consumer.kind == NULL)
		consumer.kind = DEFAULT_KIND;
	if (etl_json_length(&reads) == 0)
		etl_load_warn(load, "no_dependencies", "Consumer \"%s\" reads nothing.", consumer.consumer);
	for (int i = 0; i < etl_json_length(&reads); i++)
	{
		EtlJson entry = etl_json_item(&reads, i);

		read_reads_entry(load, &consumer, &entry, consumers);
	}
}

/*
 * Reads a manual list into the uses and warnings of the load.  The names come first, so
 * that a consumer can read one that is listed after it.  An unknown key is an error, since
 * a misspelt one would silently lose a consumer.
 */
void
etl_lineage_read_manual(EtlLineageLoad *load)
{
	static const char *const document_keys[] = {"consumers", NULL};
	static const char *const keys[] = {"name", "kind", "owner", "description", "reads", NULL};
	EtlJson document = etl_yaml_parse(load->reading.document, "manual lineage", ETL_BAD_DOCUMENT);
	EtlJson list;
	EtlMap *consumers;

	etl_json_allow_keys(&document, document_keys);
	list = etl_json_require(&document, "consumers");
	consumers = etl_map_create(etl_json_length(&list));
	for (int i = 0; i < etl_json_length(&list); i++)
	{
		EtlJson json = etl_json_item(&list, i);
		EtlJson member;
		const char *name;
		const char *subject;

		etl_json_allow_keys(&json, keys);
		member = etl_json_require(&json, "name");
		name = require_name(&member);
		subject = subject_of(name);
		if (etl_map_get(consumers, name) != NULL)
			etl_load_warn(load, "duplicate_consumer",
						  "Consumer \"%s\" is listed more than once; every entry counts.", name);
		*etl_map_slot(consumers, name) =
			unconstify(char *, subject != NULL ? subject : etl_private_key(load, name));
	}
	for (int i = 0; i < etl_json_length(&list); i++)
	{
		EtlJson json = etl_json_item(&list, i);

		read_consumer(load, &json, consumers);
	}
}
