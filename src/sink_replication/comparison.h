/*
 * Reading a sink's table and its source's in the same way, so that they can be compared.
 *
 * Each query has a snapshot of its own and keeps no lock, at either end.  So neither the stream nor
 * the source's writers ever wait for more than one query.  A key is passed around as the text of a
 * text[] of its columns' values.  In a table without a key, the whole row is its one value.
 */
#ifndef ETL_SINK_REPLICATION_COMPARISON_H
#define ETL_SINK_REPLICATION_COMPARISON_H

#include "sink_replication/subscription.h"

/* One of the two tables.  All texts are SQL. */
typedef struct EtlSide
{
	bool is_source;
	Oid reader; /* the role that reads the sink's */
	const EtlSinkOptions *options;
	const char *table;
	List *columns;
	const char *key; /* as text */
	const char *key_hash;
	const char *row_hash;
	const char *key_columns; /* with commas between them */
	List *key_types;
	bool is_ordered; /* queries can use the key's index, because its operators are built in */
} EtlSide;

/* A sink as it was when the comparison began, and its two tables. */
typedef struct EtlComparison
{
	const EtlSubscription *subscription;
	EtlSink *sink;
	const EtlProjection *projection;
	EtlSide source;
	EtlSide destination;
} EtlComparison;

/* What one side has under a key. */
typedef struct EtlRowState
{
	const char *hash;
	const char *version; /* changes with each write, even of the same values */
	List *more;			 /* the values that the caller asked for */
} EtlRowState;

extern void etl_compare_sink(const char *sink, Oid reader,
							 void (*work)(const EtlComparison *comparison, void *argument),
							 void *argument);
extern void etl_await_stream(const EtlComparison *comparison);
extern void etl_require_same_sink(const EtlComparison *comparison);
extern List *etl_side_query(const EtlSide *side, const char *query);
extern List *etl_key_values(const char *key);
extern const char *etl_key_condition(const EtlSide *side, const List *keys);
extern EtlMap *etl_row_states(const EtlSide *side, const List *keys, const List *more);
extern bool etl_row_is_unchanged(const EtlRowState *before, const EtlRowState *after);

#endif
