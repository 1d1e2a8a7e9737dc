/*
 * Finds the current schema in the folder of a Delta or Iceberg table, from the names of its files.
 *
 * _last_checkpoint and version-hint.text only save a listing, and may be out of date, so neither is
 * read.  A monitor calls this again and again, so it frees its memory and never exits.
 */
#include "postgres_fe.h"

#include <dirent.h>
#include <unistd.h>

#include "client/database.h"
#include "client/files.h"
#include "client/table_folder.h"
#include "client/terminal.h"

#define DIGITS "0123456789"
#define DELTA_VERSION_DIGITS 20
#define DELTA_PART_DIGITS 10
#define CHECKPOINT ".checkpoint."

/* The files of a folder that a filter chose, in the order of their names. */
typedef struct Listing
{
	char *folder;
	struct dirent **entries;
	int count; /* negative if the folder could not be read */
} Listing;

static bool
ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static bool
is_commit(const char *name)
{
	return strcmp(name + DELTA_VERSION_DIGITS, ".json") == 0;
}

/* Returns whether a file is named as a Delta checkpoint is. */
bool
is_delta_checkpoint(const char *path)
{
	const char *name = strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;

	return strspn(name, DIGITS) == DELTA_VERSION_DIGITS &&
		   strncmp(name + DELTA_VERSION_DIGITS, CHECKPOINT, strlen(CHECKPOINT)) == 0 &&
		   (ends_with(name, ".parquet") || ends_with(name, ".json"));
}

/* Chooses commits and checkpoints.  Compacted logs only repeat commits. */
static int
is_delta_file(const struct dirent *entry)
{
	const char *name = entry->d_name;

	return (strspn(name, DIGITS) == DELTA_VERSION_DIGITS && is_commit(name)) ||
		   is_delta_checkpoint(name);
}

/* Chooses v3.metadata.json and 00003-UUID.metadata.json, compressed or not. */
static int
is_iceberg_file(const struct dirent *entry)
{
	const char *name = entry->d_name;

	return isdigit((unsigned char) name[name[0] == 'v']) &&
		   (ends_with(name, ".metadata.json") || ends_with(name, ".metadata.json.gz"));
}

/* Lists a table's folder of metadata, or the given folder if it has none of that name. */
static Listing
list_metadata(const char *folder, const char *format)
{
	bool is_delta = strcmp(format, "delta") == 0;
	Listing listing = {path_in(folder, is_delta ? "_delta_log" : "metadata")};

	if (access(listing.folder, F_OK) != 0)
	{
		free(listing.folder);
		listing.folder = pg_strdup(folder);
	}
	listing.count = scandir(listing.folder, &listing.entries,
							is_delta ? is_delta_file : is_iceberg_file, alphasort);
	return listing;
}

static void
free_listing(Listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
	free(listing->folder);
}

static const char *
name_at(const Listing *listing, int index)
{
	return listing->entries[index]->d_name;
}

static long long
version_at(const Listing *listing, int index)
{
	const char *name = name_at(listing, index);

	return strtoll(name + (name[0] == 'v'), NULL, 10);
}

/* Appends the "metaData" action in a file of JSON.  What is no JSON is left for the server to
 * refuse. */
static bool
append_json_action(PQExpBuffer out, const char *path)
{
	PQExpBufferData file;
	json_tokener *tokener = json_tokener_new();
	const char *rest;
	bool ok;

	initPQExpBuffer(&file);
	ok = append_file(&file, path);
	rest = file.data + strspn(file.data, BYTE_ORDER_MARK);
	for (const char *mark = strstr(rest, "\"metaData\""); ok && mark != NULL;)
	{
		json_object *action =
			json_tokener_parse_ex(tokener, rest, (int) (file.data + file.len - rest));
		size_t length = action != NULL ? json_tokener_get_parse_end(tokener) : strlen(rest);

		if (action == NULL || member(action, "metaData") != NULL)
			appendPQExpBuffer(out, "%.*s\n", (int) length, rest);
		json_object_put(action);
		rest += length;
		mark = mark < rest ? strstr(rest, "\"metaData\"") : mark;
	}
	json_tokener_free(tokener);
	termPQExpBuffer(&file);
	return ok;
}

/* Appends the action of a Parquet checkpoint.  The server says which parts of the file it needs. */
static bool
append_parquet_action(PQExpBuffer out, const char *path)
{
	PQExpBuffer bytes = createPQExpBuffer();
	json_object *parts = NULL;
	json_object *action = NULL;
	bool ok = append_footer(bytes, path, PARQUET_TRAILER_BYTES);
	char *tail = bytea_parameter(bytes);
	char *joined;

	ok = ok && try_query(&parts, "SELECT etlantic.checkpoint_parts($1)", PARAMS(tail));
	resetPQExpBuffer(bytes);
	foreach_item(part, parts)
		ok = ok && append_file_part(bytes, path, json_object_get_int64(item_at(part, 0)),
									json_object_get_int64(item_at(part, 1)));
	joined = bytea_parameter(bytes);
	ok =
		ok && try_query(&action, "SELECT etlantic.checkpoint_action($1, $2)", PARAMS(tail, joined));
	if (action != NULL)
		appendPQExpBuffer(out, "%s\n", json_text(action));
	if (!ok)
		complain("detail", "In the checkpoint \"%s\".", path);
	json_object_put(action);
	json_object_put(parts);
	free(joined);
	free(tail);
	destroyPQExpBuffer(bytes);
	return ok;
}

static bool
append_action(PQExpBuffer out, const Listing *log, int index)
{
	char *path = path_in(log->folder, name_at(log, index));
	bool ok =
		ends_with(path, ".json") ? append_json_action(out, path) : append_parquet_action(out, path);

	free(path);
	return ok;
}

/* Returns false for a part of a checkpoint in several files, of which another is missing. */
static bool
is_complete(const Listing *log, int index)
{
	const char *name = name_at(log, index);
	const char *part = name + DELTA_VERSION_DIGITS + strlen(CHECKPOINT);
	long long present = 0;

	if (strspn(part, DIGITS) != DELTA_PART_DIGITS || part[DELTA_PART_DIGITS] != '.')
		return true;
	while (index > 0 && version_at(log, index - 1) == version_at(log, index))
		index--;
	for (; index < log->count && strncmp(name_at(log, index), name, DELTA_VERSION_DIGITS) == 0;
		 index++)
		present += ends_with(name_at(log, index), part + DELTA_PART_DIGITS);
	return present == strtoll(part + DELTA_PART_DIGITS + 1, NULL, 10);
}

/*
 * Appends the latest "metaData" action of a log, and sets "found" to the file that has it.  Going
 * back, each version needs its commit, since a missing one may have changed the schema.
 */
static bool
append_latest_action(PQExpBuffer out, const Listing *log, int *found)
{
	long long needed = version_at(log, log->count - 1);
	size_t length = out->len;

	/* A version's commit sorts after its checkpoints. */
	for (*found = log->count - 1; *found >= 0 && version_at(log, *found) >= needed; (*found)--)
	{
		bool commit = is_commit(name_at(log, *found));

		if ((commit || is_complete(log, *found)) && !append_action(out, log, *found))
			return false;
		if (out->len > length)
			return true;
		if (commit)
			needed = version_at(log, *found) - 1;
	}
	complain("error", "the Delta log \"%s\" has no schema: %s", log->folder,
			 needed < 0 ? "no commit has a \"metaData\" action"
						: "a commit is missing, and no checkpoint stands for it");
	return false;
}

static bool
read_delta_log(const Listing *log, bool with_history, PQExpBuffer document)
{
	PQExpBuffer latest = createPQExpBuffer();
	int found;
	bool ok = append_latest_action(latest, log, &found);

	for (int i = 0; ok && with_history && i < found; i++)
		ok = !is_commit(name_at(log, i)) || append_action(document, log, i);
	appendPQExpBufferStr(document, latest->data);
	destroyPQExpBuffer(latest);
	return ok;
}

/* Reads the metadata file with the highest number. */
static bool
read_iceberg_metadata(const Listing *files, PQExpBuffer document)
{
	int latest = 0;
	int rival = -1;
	char *path;
	bool ok;

	for (int i = 1; i < files->count; i++)
	{
		if (version_at(files, i) < version_at(files, latest))
			continue;
		rival = version_at(files, i) == version_at(files, latest) ? latest : -1;
		latest = i;
	}
	if (rival >= 0)
	{
		complain("error", "only the catalog of \"%s\" knows whether \"%s\" or \"%s\" is current",
				 files->folder, name_at(files, rival), name_at(files, latest));
		return false;
	}
	path = path_in(files->folder, name_at(files, latest));
	ok = append_file(document, path);
	free(path);
	return ok;
}

/*
 * Returns "delta" or "iceberg" for the folder of such a table or of its metadata, and otherwise
 * NULL.  A Delta table that also keeps Iceberg metadata is "delta".
 */
const char *
table_folder_format(const char *folder)
{
	static const char *const formats[] = {"delta", "iceberg"};

	for (size_t i = 0; i < lengthof(formats); i++)
	{
		Listing listing = list_metadata(folder, formats[i]);
		bool has_files = listing.count > 0;

		free_listing(&listing);
		if (has_files)
			return formats[i];
	}
	return NULL;
}

/*
 * Appends to "document" what etl_schema_parse() needs for the table's current schema.  With
 * "with_history", that includes the earlier schemas in a Delta table's commits.  A checkpoint
 * needs the connection "database".  Returns false after reporting an error.
 */
bool
read_table_folder(const char *folder, const char *format, bool with_history, PQExpBuffer document)
{
	Listing listing = list_metadata(folder, format);
	bool ok = false;

	if (listing.count < 0)
		complain("error", "could not read the folder \"%s\": %m", listing.folder);
	else if (listing.count == 0)
		complain("error", "the folder \"%s\" holds no %s table", folder, format);
	else if (strcmp(format, "delta") == 0)
		ok = read_delta_log(&listing, with_history, document);
	else
		ok = read_iceberg_metadata(&listing, document);
	free_listing(&listing);
	return ok;
}
