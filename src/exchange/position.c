/* Positions, and their text: "origin;audit=3.0123456789abcdef;version=12.0123456789abcdef". */
#include "postgres.h"

#include "exchange/position.h"
#include "store/schemes.h"
#include "store/feed.h"
#include "store/origins.h"
#include "utils/varlena.h"

#define SIGNATURE_BYTES 8

static void reject_position(void) pg_attribute_noreturn();

static void
reject_position(void)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("this text is not a position"),
			errhint("Pass the position that an export or import gave, or NULL for the start."));
}

/* Reads one table's part of a position, such as "version=12.0123456789abcdef". */
static EtlTablePosition *
parse_table_position(const char *text)
{
	EtlTablePosition *last = palloc(sizeof(EtlTablePosition));
	const char *equals = strchr(text, '=');
	char *dot;

	if (equals == NULL || !isdigit((unsigned char) equals[1]))
		reject_position();
	last->evidence = psprintf("%.*s" ETL_EVIDENCE_SUFFIX, (int) (equals - text), text);
	last->id = strtoi64(equals + 1, &dot, 10);
	if (*dot != '.' || strlen(dot + 1) != (size_t) SIGNATURE_BYTES * 2)
		reject_position();
	last->signature = dot + 1;
	return last;
}

/*
 * Returns the position that a text stands for; NULL and "" are the start.  Raises an error
 * unless it is a position of this origin.
 */
List *
etl_position_parse(const char *text, const char *origin)
{
	List *position = NIL;
	List *parts = NIL;

	if (text != NULL && !SplitGUCList(pstrdup(text), ';', &parts))
		reject_position();
	for (int i = 1; i < list_length(parts); i++)
		position = lappend(position, parse_table_position(list_nth(parts, i)));
	if (parts != NIL && strcmp(linitial(parts), origin) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("this is not a position of origin \"%s\"", origin));
	return position;
}

static int
compare_tables(const ListCell *a, const ListCell *b)
{
	return strcmp(((EtlTablePosition *) lfirst(a))->evidence,
				  ((EtlTablePosition *) lfirst(b))->evidence);
}

/* Returns a position's text, with its tables in the order of their names. */
char *
etl_position_text(const List *position, const char *origin)
{
	List *tables = list_copy(position);
	StringInfoData out;
	ListCell *cell;

	list_sort(tables, compare_tables);
	initStringInfo(&out);
	appendStringInfoString(&out, origin);
	foreach(cell, tables)
	{
		const EtlTablePosition *last = lfirst(cell);

		appendStringInfo(&out, ";%.*s=" INT64_FORMAT ".%s",
						 (int) (strlen(last->evidence) - strlen(ETL_EVIDENCE_SUFFIX)),
						 last->evidence, last->id, last->signature);
	}
	return out.data;
}

/* Returns how far a position reaches in one table, or NULL if it has none of its rows. */
const EtlTablePosition *
etl_position_of_table(const List *position, const char *evidence)
{
	ListCell *cell;

	foreach(cell, position)
	{
		if (strcmp(((EtlTablePosition *) lfirst(cell))->evidence, evidence) == 0)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Moves a position on to a row, unless it is past it already, and returns it.  The list is
 * changed in place, and grows in the current memory context.
 */
List *
etl_position_advance(List *position, const EtlExportedRow *row)
{
	EtlTablePosition *last =
		unconstify(EtlTablePosition *, etl_position_of_table(position, row->evidence));

	if (last == NULL)
	{
		last = palloc0(sizeof(EtlTablePosition));
		last->evidence = pstrdup(row->evidence);
		position = lappend(position, last);
	}
	if (row->id >= last->id)
	{
		last->id = row->id;
		last->signature = etl_hex(row->signature.bytes, SIGNATURE_BYTES);
	}
	return position;
}

/* Returns true if the row with which a table's position ends has this signature. */
bool
etl_position_has_signature(const EtlTablePosition *last, const EtlHash *signature)
{
	return strcmp(last->signature, etl_hex(signature->bytes, SIGNATURE_BYTES)) == 0;
}

/* Returns the highest id of a signed table that a running feed does not have yet to carry. */
int64
etl_last_fed_id(const char *table)
{
	const EtlTablePosition *last;
	const EtlOrigin *origin;
	const char *position;

	if (!etl_feed_is_on())
		return PG_INT64_MAX;
	origin = etl_origin_own(true);
	position = origin != NULL ? etl_feed_position(origin->name) : NULL;
	if (position == NULL)
		return 0;
	last = etl_position_of_table(etl_position_parse(position, origin->name), table);
	return last != NULL ? last->id : 0;
}
