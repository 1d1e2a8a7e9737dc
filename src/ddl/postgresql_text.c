/*
 * From the printed texts of PostgreSQL's shapes back to SQL.  Those are nearly SQL: but they write
 * SELF for the table, leave keywords unquoted in the names that the inspector prints itself, and
 * put no parentheses around the expressions of a key.
 */
#include "postgres.h"

#include "ddl/expression.h"
#include "ddl/postgresql.h"
#include "utils/builtins.h"

/* Appends one token.  With "is_name", a word is quoted if it is a keyword. */
static void
put_token(StringInfo out, const EtlToken *token, bool is_name)
{
	const char *text = token->text;

	if (token->kind == ETL_TOKEN_STRING)
		text = etl_postgresql_literal(text);
	else if (token->kind == ETL_TOKEN_COLUMN || (is_name && token->kind == ETL_TOKEN_WORD))
		text = quote_identifier(text);
	else if (token->kind == ETL_TOKEN_QUOTED_NAME)
		text = etl_path_of_name(text)[0] == '"' ? etl_path_of_name(text) : psprintf("\"%s\"", text);
	else if (etl_token_is(token, ":"))
		text = ": "; /* psql would take the next word for a variable */
	if (token->follows_blank && out->len > 0 && out->data[out->len - 1] != '(')
		appendStringInfoChar(out, ' ');
	appendStringInfoString(out, text);
}

/* Appends the tokens before "end", and returns that. */
static const EtlToken *
put_tokens(StringInfo out, const EtlToken *token, const EtlToken *end, bool are_names)
{
	for (; token < end; token++)
		put_token(out, token, are_names);
	return end;
}

static const EtlToken *
end_of(const EtlToken *token)
{
	while (token->kind != ETL_TOKEN_END)
		token++;
	return token;
}

/* Returns whether a word can follow the first one of a built-in type's name. */
static bool
continues_type_name(const EtlToken *token)
{
	static const char *const words[] = {"varying", "precision", "with",	 "without", "time",
										"zone",	   "year",		"to",	 "month",	"day",
										"hour",	   "minute",	"second"};

	for (size_t i = 0; i < lengthof(words); i++)
	{
		if (etl_token_is(token, words[i]))
			return true;
	}
	return false;
}

/*
 * Returns an expression as SQL that can follow DEFAULT, or NULL if its text is not one expression.
 * Names in it are relative to the table's schema.
 */
const char *
etl_postgresql_expression(const EtlExpression *expression)
{
	const EtlToken *tokens = etl_tokens(expression->printed, expression->fields);
	bool is_one_term = true;
	StringInfoData out;

	if (tokens == NULL)
		return NULL;
	for (const EtlToken *token = tokens + 1; token->kind != ETL_TOKEN_END; token++)
	{
		if (token->depth == 0 && token->kind == ETL_TOKEN_WORD && !continues_type_name(token) &&
			!etl_token_is(token - 1, "::") && !etl_token_is(token - 1, "."))
			is_one_term = false;
	}
	initStringInfo(&out);
	put_tokens(&out, tokens, end_of(tokens), false);
	return is_one_term ? out.data : psprintf("(%s)", out.data);
}

/* Returns where a name starts that may have a schema, and that ends just before "end". */
static const EtlToken *
start_of_name(const EtlToken *first, const EtlToken *end)
{
	return end - first > 3 && etl_token_is(end - 2, ".") ? end - 3 : end - 1;
}

/* Returns where the expression of one part of a key ends, and its options begin. */
static const EtlToken *
end_of_key_expression(const EtlToken *first, const EtlToken *end)
{
	const EtlToken *name;

	for (const EtlToken *token = first + 1; token < end; token++)
	{
		if (token->depth == first->depth &&
			(etl_token_is(token, "COLLATE") || etl_token_is(token, "DESC") ||
			 etl_token_is(token, "NULLS") || etl_token_is(token, "WITH")))
			end = token;
	}

	/* An operator class is a name that stands by itself, and is no keyword such as END. */
	name = start_of_name(first, end);
	if (name > first && etl_token_is_name(name) && name->follows_blank &&
		!continues_type_name(name) && !etl_token_is(name, "END"))
		return name;
	return end;
}

/* Appends the parenthesized parts of an index or a partition key, and returns what follows. */
static const EtlToken *
put_key(StringInfo out, const EtlToken *opening)
{
	const EtlToken *closing = etl_closing_bracket(opening);
	const EtlToken *first = opening + 1;

	put_token(out, opening, false);
	while (first < closing)
	{
		const EtlToken *end = first + 1;
		const EtlToken *options;
		bool is_bare;

		while (end < closing && !(end->depth == first->depth && etl_token_is(end, ",")))
			end++;
		options = end_of_key_expression(first, end);
		is_bare = etl_token_is(first, "(")
					  ? etl_closing_bracket(first) + 1 != options
					  : first->kind != ETL_TOKEN_COLUMN || first + 1 != options;
		appendStringInfoString(out, !is_bare ? "" : first->follows_blank ? " (" : "(");
		put_tokens(out, first, options, false);
		appendStringInfoString(out, is_bare ? ")" : "");
		first = put_tokens(out, options, Min(end + 1, closing), false);
	}
	return put_tokens(out, closing, closing + 1, false);
}

/* Appends the table and the columns after REFERENCES, or the columns after INCLUDE. */
static const EtlToken *
put_names(StringInfo out, const EtlToken *token, const char *table_sql)
{
	if (etl_skip_words(&token, "SELF"))
		appendStringInfo(out, " %s", table_sql);
	while (etl_token_is_name(token) || etl_token_is(token, "."))
		put_token(out, token++, true);
	if (!etl_token_is(token, "("))
		return token;
	return put_tokens(out, token, etl_closing_bracket(token) + 1, true);
}

/* Returns whether a text starts as its kind of constraint does, and so can be nothing else. */
static bool
has_opening(const EtlConstraint *constraint, const EtlToken *token)
{
	static const char *const openings[] = {[ETL_PRIMARY_KEY] = "PRIMARY KEY",
										   [ETL_UNIQUE] = "UNIQUE",
										   [ETL_FOREIGN_KEY] = "FOREIGN KEY",
										   [ETL_CHECK] = "CHECK",
										   [ETL_EXCLUSION] = "EXCLUDE",
										   [ETL_PARTITION_KEY] = "PARTITION BY",
										   [ETL_REPLICA_IDENTITY] = "REPLICA IDENTITY",
										   [ETL_INDEX] = "INDEX"};

	return etl_skip_words(&token, openings[constraint->kind]) ||
		   (constraint->kind == ETL_CHECK && etl_skip_words(&token, "NOT NULL"));
}

/* Returns the word PERIOD, by which a shape marks a temporal key after its other clauses. */
static const EtlToken *
find_period(const EtlToken *token)
{
	while (token->kind != ETL_TOKEN_END && !(token->depth == 0 && etl_token_is(token, "PERIOD")))
		token++;
	return token->kind != ETL_TOKEN_END ? token : NULL;
}

/* Puts SQL's mark of a temporal key on the last column of the list that "out" ends with. */
static void
mark_period(StringInfo out, const EtlToken *closing, bool is_foreign)
{
	const char *column = quote_identifier((closing - 1)->text);
	int length = (int) strlen(column) + 1;

	if (length > out->len || strncmp(out->data + out->len - length, column, length - 1) != 0)
		return;
	out->len -= length;
	appendStringInfo(out, is_foreign ? "PERIOD %s)" : "%s WITHOUT OVERLAPS)", column);
}

/*
 * Returns a constraint as SQL, without its name; or NULL if its text is not one constraint of its
 * kind.  For what etl_is_plain_index() accepts, it is what follows the table in CREATE INDEX.
 * Names in it are relative to the table's schema.
 */
const char *
etl_postgresql_constraint(const EtlConstraint *constraint, const char *table_sql)
{
	const EtlToken *token = etl_tokens(constraint->body.printed, constraint->body.fields);
	bool is_index = etl_is_plain_index(constraint);
	bool key_is_due = constraint->kind != ETL_CHECK;
	const char *nulls = "";
	const EtlToken *period;
	StringInfoData out;

	if (token == NULL || !has_opening(constraint, token))
		return NULL;
	period = find_period(token);
	token += is_index;
	initStringInfo(&out);
	while (token->kind != ETL_TOKEN_END)
	{
		bool is_outside = token->depth == 0;

		/* CREATE INDEX has these words after the columns, and a constraint before them. */
		if (is_index && key_is_due && etl_skip_words(&token, "NULLS NOT DISTINCT"))
			nulls = " NULLS NOT DISTINCT";
		else if (key_is_due && etl_token_is(token, "("))
		{
			token = put_key(&out, token);
			if (period != NULL)
				mark_period(&out, token - 1, constraint->kind == ETL_FOREIGN_KEY);
			key_is_due = false;
		}
		else if (is_outside && etl_skip_words(&token, "INCLUDE"))
		{
			appendStringInfoString(&out, " INCLUDE");
			token = put_names(&out, token, table_sql);
		}
		else if (is_outside && etl_skip_words(&token, "REFERENCES"))
		{
			appendStringInfoString(&out, " REFERENCES");
			token = put_names(&out, token, table_sql);
			if (period != NULL)
				mark_period(&out, token - 1, true);
		}
		else if (is_outside && etl_skip_words(&token, "WHERE"))
		{
			const EtlToken *end = token;

			while (end->kind != ETL_TOKEN_END &&
				   !(end->depth == 0 && etl_token_is(end, "DEFERRABLE")))
				end++;
			appendStringInfo(&out, "%s WHERE (", nulls);
			token = put_tokens(&out, token, end, false);
			appendStringInfoChar(&out, ')');
			nulls = "";
		}
		else if (period != NULL && token == period)
			token++;
		else
			put_token(&out, token++, false);
	}
	appendStringInfoString(&out, nulls);
	return out.data;
}

/*
 * Returns a physical type that is a name, with or without a schema and a modifier, as SQL.  Returns
 * NULL for any other text.
 */
const char *
etl_postgresql_named_type(const char *physical_type, bool *is_qualified)
{
	const EtlToken *tokens = physical_type != NULL ? etl_tokens(physical_type, NIL) : NULL;
	const EtlToken *end;
	StringInfoData name;
	StringInfoData modifier;

	if (tokens == NULL || !etl_token_is_name(tokens))
		return NULL;
	*is_qualified = etl_token_is(tokens + 1, ".") && etl_token_is_name(tokens + 2);
	end = tokens + (*is_qualified ? 3 : 1);
	initStringInfo(&name);
	initStringInfo(&modifier);
	put_tokens(&name, tokens, end, true);
	put_tokens(&modifier, end, end_of(end), false);
	return etl_is_type_modifier(modifier.data) ? psprintf("%s%s", name.data, modifier.data) : NULL;
}
