/*
 * A parser for the part of Python's syntax in which Polars prints its types: names, calls,
 * strings, lists, tuples and dicts.  Nothing is evaluated.
 *
 * Each value points into its source, which must outlive it.  Its "text" is never NULL.
 */
#ifndef ETL_POLARS_REPR_H
#define ETL_POLARS_REPR_H

#include "formats/reader.h"

typedef enum EtlReprKind
{
	ETL_REPR_WORD, /* a name, a number or a call */
	ETL_REPR_STRING,
	ETL_REPR_SEQUENCE /* a list, tuple or dict */
} EtlReprKind;

/* Where the text is from, for errors. */
typedef struct EtlReprSource
{
	const char *text;
	const EtlJson *place; /* NULL if the text is the whole document */
} EtlReprSource;

/* A parsed value.  "start" and "end" bound its text in the source. */
typedef struct EtlRepr
{
	EtlReprKind kind;
	const char *text; /* the word, without "pl.", or the string's value */
	const char *key;  /* a keyword, or a dict's key */
	List *items;	  /* or arguments */
	const EtlReprSource *source;
	const char *start;
	const char *end;
} EtlRepr;

extern EtlRepr *etl_repr_parse(const EtlReprSource *source);
extern void etl_repr_error(const EtlRepr *at, const char *cause) pg_attribute_noreturn();

#endif
