/* Finding the statement that made a change. */
#include "postgres_fe.h"

#include "client/blame.h"
#include "client/script.h"

/* Whether the text has the last part of a dotted name, as a whole word. */
static bool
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

/*
 * Returns the line of the last statement that best names the change's subject and field.  Each
 * statement is an object with a line and a text.
 */
json_object *
likeliest_line(json_object *statements, json_object *change)
{
	json_object *line = NULL;
	int best = 0;

	foreach_item(statement, statements)
	{
		const char *text = text_of(statement, "text");
		int score = length_of(statements) > 1 && mentions(text, text_of(change, "subject"));

		score += score > 0 && mentions(text, or_else(text_of(change, "path"), ""));
		if (score >= best)
		{
			best = score;
			line = member(statement, "line");
		}
	}
	return line;
}

/* Sets a change's "file", and its "line" to that of the statement in "text" that likely made it. */
void
locate_in_sql(json_object *change, const char *path, const char *text)
{
	static const char *split_text;
	static json_object *statements;

	if (text != split_text)
	{
		Script script = script_open(split_text = text);

		statements = json_object_new_array();
		for (Statement statement; script_next(&script, true, &statement); free(statement.text))
		{
			json_object *note = add_object(statements);

			put(note, "line", json_object_new_int(statement.line));
			put_text(note, "text", statement.text);
		}
	}
	put_text(change, "file", path);
	put(change, "line", json_object_get(likeliest_line(statements, change)));
}
