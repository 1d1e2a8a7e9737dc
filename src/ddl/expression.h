/*
 * The printed text of an expression or a constraint, as tokens.
 *
 * An observation can come from anywhere, so its text is never pasted into a statement.  Text that
 * has tokens cannot end the clause that it is written in: its brackets are balanced, and it has no
 * comma outside them, no semicolon, no comment and no other quoting than SQL's plain one.
 */
#ifndef ETL_DDL_EXPRESSION_H
#define ETL_DDL_EXPRESSION_H

#include "model/shape.h"

typedef enum EtlTokenKind
{
	ETL_TOKEN_END,
	ETL_TOKEN_WORD,
	ETL_TOKEN_QUOTED_NAME,
	ETL_TOKEN_STRING,
	ETL_TOKEN_NUMBER,
	ETL_TOKEN_COLUMN,
	ETL_TOKEN_SYMBOL /* an operator, a bracket, or other punctuation */
} EtlTokenKind;

typedef struct EtlToken
{
	EtlTokenKind kind;
	const char *text; /* without its quotes; of a column, its name */
	const EtlField *column;
	bool follows_blank;
	int depth; /* how many brackets are around it; a bracket is not around itself */
} EtlToken;

/* Returns whether the token is this unquoted word or this symbol. */
static inline bool
etl_token_is(const EtlToken *token, const char *text)
{
	return (token->kind == ETL_TOKEN_WORD || token->kind == ETL_TOKEN_SYMBOL) &&
		   strcmp(token->text, text) == 0;
}

/* Returns whether the token is a word or a quoted name. */
static inline bool
etl_token_is_name(const EtlToken *token)
{
	return token->kind == ETL_TOKEN_WORD || token->kind == ETL_TOKEN_QUOTED_NAME;
}

extern const EtlToken *etl_tokens(const char *text, const List *fields);
extern bool etl_skip_words(const EtlToken **token, const char *words);
extern const EtlToken *etl_closing_bracket(const EtlToken *opening);
extern const char *etl_constant_value(const EtlExpression *expression);
extern bool etl_is_number(const char *text);
extern bool etl_is_relative_time(const char *value);
extern List *etl_key_columns(const EtlConstraint *constraint, const EtlToken **rest);
extern bool etl_is_plain_index(const EtlConstraint *constraint);

#endif
