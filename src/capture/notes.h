/*
 * What the open transaction has touched.
 *
 * The object-access hook and the event triggers only take notes: they read
 * little and write nothing.  What the notes mean is worked out at commit.
 */
#ifndef ETL_NOTES_H
#define ETL_NOTES_H

#include "inspect/dependents.h"

/* What a relation gained, if a statement surely did nothing else to it.  See capture/gains.c. */
typedef enum EtlGain
{
	ETL_NO_MERE_GAIN,
	ETL_GAINED_COLUMN,
	ETL_GAINED_PRIVILEGE /* on the whole relation */
} EtlGain;

typedef struct EtlNote
{
	Oid class;
	Oid object;
	Oid role; /* in effect when its statement began */
	SubTransactionId subtransaction;

	EtlGain gain;
	AttrNumber rewritten; /* a column whose values USING replaced */
	bool refusable;		  /* not of a CONCURRENTLY command, which a late error leaves half done */
	bool renames;		  /* what mentions the object may now read differently */
	bool changes_columns; /* one was added or dropped */
	bool adds_columns;	  /* its statement does nothing but add columns */
	bool alone;			  /* the change is no part of any other object's shape */
	bool created;
	bool dropped;
	bool with_scratch; /* dropped by a statement that named only scratch relations */
	bool had_rows;	   /* it, or a partition of it, may have had rows when that was dropped */
	bool from_scratch; /* it was renamed from a scratch name, or else "refilled" was */
	AttrNumber refilled;
	bool loses_values; /* a table, column or sequence was dropped that may have held some */
	bool detached;
	bool tied_to_extension; /* it is now dropped with an extension */
} EtlNote;

/* Returns how far through the dependencies the noted change can alter shapes. */
static inline EtlReach
etl_note_reach(const EtlNote *note)
{
	if (note->renames)
		return ETL_REACH_MENTIONS;
	if (note->alone)
		return ETL_REACH_SELF;
	return note->changes_columns ? ETL_REACH_JOINS : ETL_REACH_CONTENTS;
}

/* A DDL statement that has started and not ended. */
typedef struct EtlStatement
{
	const void *tree; /* only to compare */
	Oid role;
	bool concurrent;
	bool renames;
	bool adds_columns;
	bool drops_scratch;
	bool guards_history;
	List *rewritten_columns; /* names */
} EtlStatement;

extern void etl_statement_begin(const EtlStatement *statement);
extern int etl_statement_end(const void *tree);
extern void etl_note_relation(Oid relid);
extern void etl_note_grant(Oid relid);
extern void etl_note_object(Oid class, Oid object);
extern void etl_note_rename_from_scratch(Oid relid, AttrNumber column);
extern bool etl_came_from_scratch(Oid relid, AttrNumber column);
extern bool etl_transaction_loses_values(void);
extern void etl_note_tie_to_extension(Oid class, Oid object);
extern bool etl_session_has_temporary_schema(void);
extern const EtlNote *etl_notes(int *count);
extern void etl_notes_forget(void);
extern void etl_notes_end_transaction(bool committed);
extern void etl_notes_init(void);

#endif
