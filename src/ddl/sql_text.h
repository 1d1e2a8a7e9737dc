/*
 * Any SQL of PostgreSQL's as tokens: a query, a list, a function's body or a whole statement.
 *
 * Unlike ddl/expression.h it takes every text, and keeps the place of each token in it.
 */
#ifndef ETL_DDL_SQL_TEXT_H
#define ETL_DDL_SQL_TEXT_H

#include "nodes/pg_list.h"

typedef enum EtlSqlTokenKind
{
	ETL_SQL_END,
	ETL_SQL_WORD,
	ETL_SQL_QUOTED_NAME,
	ETL_SQL_STRING,			/* in plain quotes */
	ETL_SQL_OTHER_CONSTANT, /* a number, or a string in E'' or in dollar quotes */
	ETL_SQL_SYMBOL,
	ETL_SQL_UNSAFE /* a comment, a backslash, or a quote that is not closed */
} EtlSqlTokenKind;

typedef struct EtlSqlToken
{
	EtlSqlTokenKind kind;
	const char *text; /* of a name or a plain string, without its quotes */
	const char *start;
	const char *end;
	int depth; /* how many brackets are around it; a bracket is not around itself */
} EtlSqlToken;

/* Returns whether the token is this unquoted word, in this case, or this symbol. */
static inline bool
etl_sql_is(const EtlSqlToken *token, const char *text)
{
	return (token->kind == ETL_SQL_WORD || token->kind == ETL_SQL_SYMBOL) &&
		   strcmp(token->text, text) == 0;
}

/* Returns whether the token is a word or a quoted name. */
static inline bool
etl_sql_is_name(const EtlSqlToken *token)
{
	return token->kind == ETL_SQL_WORD || token->kind == ETL_SQL_QUOTED_NAME;
}

extern EtlSqlToken *etl_sql_tokens(const char *text);
extern List *etl_sql_split(const char *text, const char *separator);
extern const char *etl_sql_find(const char *text, const char *word);
extern const char *etl_sql_unquote(const char *text);
extern const char *etl_dollar_quote(const char *text);
extern const char *etl_with_lists_as_written(const char *text);
extern const char *etl_safe_statement(const char *text);

#endif
