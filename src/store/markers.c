/* Reading and writing etlantic.markers. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "store/markers.h"
#include "store/record.h"
#include "store/signing.h"
#include "utils/inval.h"
#include "utils/timestamp.h"

static EtlCache presence_cache;

static void *
find_any_marker(void)
{
	return etl_cursor_finds(etl_cursor("markers")) ? &presence_cache : NULL;
}

/* Returns whether any work waits for the next capture.  The answer is cached until that changes. */
bool
etl_markers_exist(void)
{
	AcceptInvalidationMessages();
	return etl_cached(&presence_cache, find_any_marker) != NULL;
}

/* Returns the number of markers. */
int64
etl_marker_count(void)
{
	return etl_cursor_count(etl_cursor("markers"));
}

/* Returns every marker that has committed, and those of this transaction. */
List *
etl_markers(void)
{
	EtlCursor *cursor = etl_cursor("markers");
	List *markers = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlMarker *marker = palloc(sizeof(EtlMarker));

		*marker =
			(EtlMarker){.actor = {etl_role_of(record, "actor"), etl_role_of(record, "actor_role"),
								  etl_text_of(record, "application")},
						.subject = etl_text_of(record, "subject"),
						.class = (Oid) etl_number_of(record, "class"),
						.object = (Oid) etl_number_of(record, "object"),
						.approval = etl_number_of(record, "approval"),
						.failure = etl_text_of(record, "failure"),
						.notification = etl_bytes_in(record, "notification"),
						.place = cursor->slot->tts_tid};
		if (marker->class == RelationRelationId && marker->notification.data != NULL)
		{
			marker->impact = marker->notification;
			marker->notification = (EtlBytes){NULL};
		}
		markers = lappend(markers, marker);
	}
	return markers;
}

/* Inserts a marker, which other connections learn of when this transaction commits. */
void
etl_marker_store(const EtlMarker *marker)
{
	EtlRecord *record = etl_record_create("markers");

	CacheInvalidateRelcache(record->table);
	etl_set_number(record, "recorded_at", GetCurrentTimestamp());
	etl_set_actor(record, &marker->actor);
	etl_set_text(record, "application", marker->actor.application);
	etl_set_text(record, "subject", marker->subject);
	etl_set_optional_number(record, "class", marker->class);
	etl_set_optional_number(record, "object", marker->object);
	etl_set_optional_number(record, "approval", marker->approval);
	etl_set_text(record, "failure", marker->failure);
	etl_set_bytes(record, "notification", marker->notification);

	/* The table of 0.1.0, to which these are written, has no column of their own. */
	if (marker->impact.data != NULL)
	{
		etl_set_number(record, "class", RelationRelationId);
		etl_set_bytes(record, "notification", marker->impact);
	}
	etl_record_insert(record);
}

/* Deletes markers that etl_markers() returned. */
void
etl_markers_delete(const List *markers)
{
	ListCell *cell;

	foreach(cell, markers)
		etl_delete_at("markers", &((EtlMarker *) lfirst(cell))->place);
	if (markers != NIL)
		etl_store_changed();
}
