/* Reading and appending the registrations of adapters. */
#include "postgres.h"

#include "model/map.h"
#include "store/adapters.h"
#include "store/record.h"
#include "store/signing.h"

/* Returns an adapter with these members, which are not copied. */
EtlAdapter *
etl_adapter_create(const char *name, const char *presents, int32 since, EtlObservation *older)
{
	EtlAdapter *adapter = palloc(sizeof(EtlAdapter));

	*adapter = (EtlAdapter){name, presents, since, older};
	return adapter;
}

/* Returns whether an adapter was ever registered for the subject; with NULL, for any subject. */
bool
etl_any_adapter_stored(const char *subject)
{
	EtlCursor *cursor = etl_cursor("adapter_log_subject");

	if (subject != NULL)
		etl_where_text(cursor, subject);
	return etl_cursor_finds(cursor);
}

/* Returns the subject's registered adapters, newest first. */
List *
etl_adapters_of(const char *subject)
{
	EtlCursor *cursor = etl_cursor("adapter_log_subject");
	EtlMap *seen = NULL;
	List *adapters = NIL;
	EtlRecord *record;

	cursor->backward = true;
	etl_where_text(cursor, subject);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *name = etl_text_of(record, "adapter");

		if (seen == NULL)
			seen = etl_map_create(8);
		if (etl_map_add(seen, name) && !etl_is_null(record, "shape"))
			adapters = lappend(adapters, etl_adapter_create(name, etl_text_of(record, "presents"),
															(int32) etl_number_of(record, "since"),
															etl_observation_from_bytes(
																etl_bytes_in(record, "shape"))));
	}
	return adapters;
}

/* Returns the subject's adapter with this name, or NULL if none is registered. */
EtlAdapter *
etl_adapter_named(const char *subject, const char *name)
{
	ListCell *cell;

	foreach(cell, etl_adapters_of(subject))
	{
		if (strcmp(((EtlAdapter *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Appends a signed row that registers the adapter, or removes it if it has no shape.  The caller
 * has called etl_prepare_to_write(), and calls etl_store_changed() afterwards.
 */
void
etl_adapter_append(const char *subject, const EtlAdapter *adapter)
{
	EtlRecord *record = etl_record_create("adapter_log");

	etl_set_text(record, "subject", subject);
	etl_set_text(record, "adapter", adapter->name);
	etl_set_number(record, "since", adapter->since);
	etl_set_text(record, "presents", adapter->presents);
	if (adapter->older != NULL)
		etl_set_bytes(record, "shape", etl_bytes_of_datum(etl_observation_datum(adapter->older)));
	etl_evidence_append(record);
}
