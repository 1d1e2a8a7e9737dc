/* Applying "exclude" and "rename" to the messages of the logical replication protocol. */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "port/pg_bswap.h"
#include "replication/logicalproto.h"
#include "sink/naming.h"
#include "sink_replication/apply.h"

/* Its type and modifier. */
#define COLUMN_TAIL_BYTES (sizeof(Oid) + sizeof(int32))

static void
set_count(char *place, int count)
{
	uint16 wire = pg_hton16(count);

	memcpy(place, &wire, sizeof(wire));
}

/* From the source's names to the sink's. */
static EtlMap *
new_names(const EtlSink *sink)
{
	const EtlProjection *projection = sink != NULL && sink->options.rename_from != NIL
										  ? etl_project(sink->replica.schema, &sink->options)
										  : NULL;
	EtlMap *names = etl_map_create(0);
	ListCell *cell;

	foreach(cell, projection != NULL ? projection->shape->root.children : NIL)
	{
		const EtlField *column = lfirst(cell);

		*etl_map_slot(names, etl_origin(projection, column)->name) =
			unconstify(char *, column->name);
	}
	return names;
}

/* A column that nothing announced keeps its name, so it is refused and never silently dropped. */
Bitmapset *
etl_map_columns(StringInfo message, const EtlSink *sink, StringInfo out)
{
	int count = (int) pq_getmsgint(message, sizeof(int16));
	int count_place = out->len;
	EtlMap *names = new_names(sink);
	Bitmapset *left_out = NULL;

	pq_sendint16(out, 0);
	for (int i = 0; i < count; i++)
	{
		int flags = pq_getmsgbyte(message);
		const char *name = pq_getmsgrawstring(message);
		const char *tail = pq_getmsgbytes(message, COLUMN_TAIL_BYTES);

		if (sink != NULL && etl_lists_name(sink->options.exclude, name))
		{
			left_out = bms_add_member(left_out, i);
			continue;
		}
		if (etl_map_get(names, name) != NULL)
			name = etl_map_get(names, name);
		pq_sendbyte(out, flags);
		appendBinaryStringInfo(out, name, (int) strlen(name) + 1);
		appendBinaryStringInfo(out, tail, COLUMN_TAIL_BYTES);
	}
	pq_getmsgend(message);
	set_count(out->data + count_place, count - bms_num_members(left_out));
	return left_out;
}

/* Moves what was read since "from" to the end of what is kept. */
static void
keep(StringInfo message, int from, int *kept)
{
	memmove(message->data + *kept, message->data + from, message->cursor - from);
	*kept += message->cursor - from;
}

/* An update can have two tuples.  Each is a letter, a count and the values. */
void
etl_map_row(StringInfo message, const Bitmapset *left_out)
{
	int kept = message->cursor;

	while (message->cursor < message->len)
	{
		int from = message->cursor;
		int count;

		pq_getmsgbyte(message);
		count = (int) pq_getmsgint(message, sizeof(int16));
		keep(message, from, &kept);
		set_count(message->data + kept - sizeof(int16), count - bms_num_members(left_out));
		for (int i = 0; i < count; i++)
		{
			int kind;

			from = message->cursor;
			kind = pq_getmsgbyte(message);
			if (kind == LOGICALREP_COLUMN_TEXT || kind == LOGICALREP_COLUMN_BINARY)
				pq_getmsgbytes(message, (int) pq_getmsgint(message, sizeof(int32)));
			if (!bms_is_member(i, left_out))
				keep(message, from, &kept);
		}
	}
	message->len = kept;
}
