/* Showing what defines a subject besides its fields: its properties, its query or its body. */
#include "postgres_fe.h"

#include "client/database.h"
#include "client/definitions.h"
#include "client/page.h"

/* Writes a row for each attribute of each property.  A text of several lines follows as a block. */
void
page_properties(json_object *observation)
{
	static const Column columns[] = {{"kind", STYLE_PROSE, "property"},
									 {"field", STYLE_NAME},
									 {"name", STYLE_NAME},
									 {"attribute"},
									 {"value", STYLE_NAME},
									 {NULL}};
	json_object *rows = json_object_new_array();
	json_object *blocks = json_object_new_array();

	foreach_item(property, member(observation, "properties"))
	{
		json_object_object_foreach(member(property, "attributes"), key, value)
		{
			json_object *row =
				add_object(strchr(json_object_get_string(value), '\n') ? blocks : rows);

			put_text(row, "kind", text_of(property, "kind"));
			put_text(row, "field", text_of(property, "field"));
			put_text(row, "name", text_of(property, "name"));
			put_text(row, "attribute", key);
			put(row, "value", json_object_get(value));
		}
	}
	page_table(rows, columns);
	foreach_item(block, blocks)
	{
		page_line("The %s of %s:", text_of(block, "attribute"),
				  or_else(text_of(block, "name"), psprintf("the %s", text_of(block, "kind"))));
		page_code("sql", text_of(block, "value"));
	}
	json_object_put(rows);
	json_object_put(blocks);
}

/*
 * Gives each changed query or body that has several lines a "diff" in place of its two sides.  The
 * changes must be only for a page, and no longer needed as JSON.
 */
void
add_line_diffs(json_object *changes)
{
	foreach_item(change, changes)
	{
		const char *before = or_else(text_of(change, "before"), "");
		const char *after = or_else(text_of(change, "after"), "");
		json_object *diff;

		if (!has_text(change, "kind", "definition_changed") ||
			(strchr(before, '\n') == NULL && strchr(after, '\n') == NULL) ||
			PQstatus(database) != CONNECTION_OK ||
			!try_query(&diff, "SELECT pg_catalog.to_json(nullif(@ext@.etl_line_diff($1, $2), ''))",
					   PARAMS(before, after)) ||
			diff == NULL)
			continue;
		put(change, "diff", diff);
		json_object_object_del(change, "before");
		json_object_object_del(change, "after");
	}
}

/* Writes the diffs that add_line_diffs() gave. */
void
page_line_diffs(json_object *changes)
{
	foreach_item(change, changes)
	{
		if (member(change, "diff") == NULL)
			continue;
		if (member(change, "version") != NULL)
			page_line("%s, version %s:", text_of(change, "subject"), text_of(change, "version"));
		page_code("diff", text_of(change, "diff"));
	}
}
