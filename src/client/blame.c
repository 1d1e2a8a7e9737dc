/* Finding the statement that made a change. */
#include "postgres_fe.h"

#include "client/blame.h"
#include "client/database.h"
#include "portability/instr_time.h"

/*
 * Reading the pending changes after each statement takes quadratic time.  Past this many
 * seconds, it may take only as long as the rest of the run.
 */
#define FREE_READING_SECONDS 1.0

/* Returns a monotonic time in seconds. */
static double
now(void)
{
	instr_time time;

	INSTR_TIME_SET_CURRENT(time);
	return INSTR_TIME_GET_DOUBLE(time);
}

/* Returns true if the text has the last part of a dotted name, as a whole word. */
bool
mentions(const char *text, const char *name)
{
	const char *part = strrchr(name, '.') != NULL ? strrchr(name, '.') + 1 : name;
	char *word = pnstrdup(part + (*part == '"'), strcspn(part + (*part == '"'), "\"[{"));
	size_t length = strlen(word);
	const char *at = text;

	while (length > 0 && (at = strcasestr(at, word)) != NULL &&
		   (is_word_character(at[length]) || (at > text && is_word_character(at[-1]))))
		at++;
	free(word);
	return at != NULL;
}

/* Returns the last of the statements that best names the row's subject and field, or NULL. */
static json_object *
likeliest_statement(json_object *statements, json_object *row)
{
	json_object *likeliest = NULL;
	int best = 0;

	foreach_item(statement, statements)
	{
		const char *text = text_of(statement, "text");
		int score =
			length_of(statements) > 1 && mentions(text, or_else(text_of(row, "subject"), ""));

		score += score > 0 && mentions(text, or_else(text_of(row, "path"), ""));
		if (score >= best)
		{
			best = score;
			likeliest = statement;
		}
	}
	return likeliest;
}

static void
put_place(json_object *row, json_object *statement)
{
	put(row, "file", json_object_get(member(statement, "file")));
	put(row, "line", json_object_get(member(statement, "line")));
}

/* Returns a blame that has seen no statement. */
Blame
blame_begin(void)
{
	return (Blame){json_object_new_object(), json_object_new_array(), now()};
}

/* Notes a statement that ran.  The path "-" is no file. */
void
blame_note_statement(Blame *blame, const char *path, const Statement *statement)
{
	json_object *note;

	if (is_true(item_at(blame->recent_statements, 0), "was_reported"))
		json_object_array_del_idx(blame->recent_statements, 0, 1);
	note = add_object(blame->recent_statements);
	put_text(note, "file", strcmp(path, "-") != 0 ? path : NULL);
	put(note, "line", json_object_new_int(statement->line));
	put_text(note, "text", statement->text);
}

/*
 * Sets the file and line of each row in a result of etlantic.transaction_report(), which may be
 * NULL.  A row that the transaction's last report lacked is blamed on a statement since then.
 */
void
blame_report(Blame *blame, json_object *report)
{
	json_object *places = json_object_new_object();

	if (report != NULL)
	{
		json_object_object_foreach(report, name, rows)
		{
			foreach_item(row, rows)
			{
				char *key = psprintf(
					"%s\n%s\n%s\n%s\n%s\n%s\n%s\n%s", name, or_else(text_of(row, "statement"), ""),
					or_else(text_of(row, "hazard"), ""), or_else(text_of(row, "subject"), ""),
					or_else(text_of(row, "kind"), ""), or_else(text_of(row, "path"), ""),
					or_else(text_of(row, "before"), ""), or_else(text_of(row, "after"), ""));
				json_object *statement = member(blame->places, key);

				if (statement == NULL)
					statement = likeliest_statement(blame->recent_statements, row);
				put(places, key, json_object_get(statement));
				put_place(row, statement);
				free(key);
			}
		}
	}
	json_object_put(blame->places);
	blame->places = places;

	/* The last statement stays, for what only the commit or a later report shows. */
	if (length_of(blame->recent_statements) > 1)
		json_object_array_del_idx(blame->recent_statements, 0,
								  length_of(blame->recent_statements) - 1);
	foreach_item(last, blame->recent_statements)
		put(last, "was_reported", json_object_new_boolean(true));
}

/* Asks for the open transaction's report and blames its rows, if there is time for that. */
void
blame_read_pending(Blame *blame, PGconn *connection)
{
	double started = now();
	json_object *report;

	if (blame->reading_seconds >= Max(FREE_READING_SECONDS, (started - blame->started) / 2))
		return;
	report = query_on(connection, "SELECT etlantic.transaction_report()", NO_PARAMS);
	blame_report(blame, report);
	json_object_put(report);
	blame->reading_seconds += now() - started;
}

/* Forgets the statements and rows of a transaction that has ended. */
void
blame_end_transaction(Blame *blame)
{
	blame_report(blame, NULL);
	if (length_of(blame->recent_statements) > 0)
		json_object_array_del_idx(blame->recent_statements, 0, 1);
}

/* Sets a change's file and line to those of the statement in "text" that most likely made it. */
void
locate_in_sql(json_object *change, const char *path, const char *text)
{
	static const char *split_text;
	static Blame blame;

	if (text != split_text)
	{
		Script script = script_open(split_text = text);

		blame = blame_begin();
		for (Statement statement; script_next(&script, true, &statement); free(statement.text))
			blame_note_statement(&blame, path, &statement);
	}
	put_place(change, likeliest_statement(blame.recent_statements, change));
}
