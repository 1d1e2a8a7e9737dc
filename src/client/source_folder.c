/* A folder of Delta, Iceberg and Parquet tables as a source. */
#include "postgres_fe.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/database.h"
#include "client/files.h"
#include "client/source.h"
#include "client/table_folder.h"
#include "client/terminal.h"

#define PARQUET_SUFFIX ".parquet"
#define MAX_DEPTH 64

typedef struct Search
{
	size_t root_length;	 /* of the part of a path that is not in a table's name */
	json_object *tables; /* by name: the "format", "path" and "time" of what has its schema */
	bool is_complete;
} Search;

/* A folder that is being searched. */
typedef struct Folder
{
	const char *path;
	const char *table; /* the path of the nearest folder that is no partition; NULL for the root */
	const struct stat *status;
	const struct Folder *parent;
	int depth;
} Folder;

static void search_folder(Search *search, const Folder *folder);

static void
reject_single_table(void)
{
	complain("error", "the folder of --source is one table, and not a folder of tables");
	complain("hint", "Give the folder above it, and the table's name as a pattern.");
	exit(EXIT_ERROR);
}

static void
note_unreadable(Search *search, const char *path)
{
	complain("error", "could not read \"%s\": %m", path);
	search->is_complete = false;
}

/* Notes where a table's schema is.  Of its Parquet files, the last written counts. */
static void
note_table(Search *search, const char *table, const char *format, const char *path, int64 time)
{
	const char *name = table + search->root_length;
	json_object *found = member(search->tables, name);
	int64 latest = json_object_get_int64(member(found, "time"));

	if (found != NULL &&
		(time < latest || (time == latest && strcmp(path, text_of(found, "path")) < 0)))
		return;
	found = put(search->tables, name, json_object_new_object());
	put_text(found, "format", format);
	put_text(found, "path", path);
	put(found, "time", json_object_new_int64(time));
}

/* A file is a part of its folder's table if it lies in a partition or has a digit in its name. */
static void
note_parquet_file(Search *search, const Folder *folder, const char *path, const struct stat *status)
{
	const char *name = last_dir_separator(path) + 1;
	bool is_part = folder->parent == NULL
					   ? strncmp(name, "part-", strlen("part-")) == 0
					   : folder->table != folder->path || strpbrk(name, "0123456789") != NULL;

	if (is_part && folder->table == NULL)
		reject_single_table();
	note_table(search, is_part ? folder->table : path, "parquet", path, status->st_mtime);
}

/* A Delta table whose log cannot be read must not pass for its Parquet files. */
static const char *
format_of_folder(const char *path)
{
	char *log = path_in(path, "_delta_log");
	const char *format = access(log, F_OK) == 0 ? "delta" : table_folder_format(path);

	free(log);
	return format;
}

/* Returns true if a link leads back to a folder that is being searched. */
static bool
is_loop(const Folder *folder, const struct stat *status)
{
	while (folder != NULL &&
		   (folder->status->st_dev != status->st_dev || folder->status->st_ino != status->st_ino))
		folder = folder->parent;
	return folder != NULL;
}

static void
search_entry(Search *search, const Folder *folder, const char *path)
{
	const char *name = last_dir_separator(path) + 1;
	const char *format;
	struct stat status;

	if (stat(path, &status) != 0)
	{
		/* Writers remove files at any time.  A link that leads nowhere is still there. */
		if (errno != ENOENT || lstat(path, &status) == 0)
			note_unreadable(search, path);
	}
	else if (S_ISREG(status.st_mode) && same_text(strrchr(name, '.'), PARQUET_SUFFIX))
		note_parquet_file(search, folder, path, &status);
	else if (!S_ISDIR(status.st_mode) || is_loop(folder, &status))
		return;
	else if ((format = format_of_folder(path)) != NULL)
		note_table(search, path, format, path, 0);
	else if (folder->depth == MAX_DEPTH)
	{
		complain("error", "\"%s\" lies more than %d folders deep", path, MAX_DEPTH);
		search->is_complete = false;
	}
	else
		search_folder(search, &(Folder){path, strchr(name, '=') != NULL ? folder->table : path,
										&status, folder, folder->depth + 1});
}

/* Like Spark and Hive, it leaves out names that start with a dot or an underscore. */
static void
search_folder(Search *search, const Folder *folder)
{
	DIR *listing;
	const struct dirent *entry;

	progress("searching %s", folder->path);
	listing = opendir(folder->path);
	while (listing != NULL && !interrupted && (errno = 0, entry = readdir(listing)) != NULL)
	{
		char *path = path_in(folder->path, entry->d_name);

		if (strchr("._", entry->d_name[0]) == NULL && strcmp(entry->d_name, "lost+found") != 0)
			search_entry(search, folder, path);
		free(path);
	}
	if (listing == NULL || (errno != 0 && !interrupted))
		note_unreadable(search, folder->path);
	if (listing != NULL)
		closedir(listing);
}

static bool
record_table(const Search *search, json_object *row, json_object *table, json_object *changes)
{
	const char *path = text_of(table, "path");
	PQExpBuffer contents = createPQExpBuffer();
	SourceDocument document = {contents, text_of(table, "format"), .mode = "monitor",
							   .revision = json_object_new_object()};
	bool ok = has_text(table, "format", "parquet")
				  ? append_footer(contents, path, PARQUET_TRAILER_BYTES)
				  : read_table_folder(path, document.format, false, contents);

	put_text(document.revision, "path", path + search->root_length);
	if (!(ok = ok && record_document(row, &document, changes)))
		complain("detail", "The table in \"%s\" is not recorded.", path);
	json_object_put(document.revision);
	destroyPQExpBuffer(contents);
	return ok;
}

/* Only a search that could read everything shows that a table is gone. */
static bool
record_tables(const Search *search, const char *prefix, json_object *changes)
{
	json_object *chosen = choose_documents(prefix, search->tables, "monitor");
	bool ok = chosen != NULL && search->is_complete;

	foreach_item(row, chosen)
	{
		json_object *table = member(search->tables, text_of(row, "name"));

		progress("reading %s", text_of(row, "name"));
		if (table != NULL)
			ok &= record_table(search, row, table, changes);
		else if (search->is_complete)
			ok &= record_removal(prefix, row, changes);
	}
	json_object_put(chosen);
	return ok;
}

/* A folder without any table is more likely unmounted than emptied, so that is an error. */
static bool
observe_tables(const char *root, const char *prefix, json_object *changes)
{
	Search search = {strlen(root) + 1, json_object_new_object(), true};
	struct stat status;
	bool ok = false;

	if (stat(root, &status) != 0)
		note_unreadable(&search, root);
	else if (format_of_folder(root) != NULL)
		reject_single_table();
	else
		search_folder(&search, &(Folder){root, NULL, &status});
	if (json_object_object_length(search.tables) > 0 || interrupted)
		ok = record_tables(&search, prefix, changes);
	else if (search.is_complete)
		complain("error", "the folder \"%s\" holds no Delta, Iceberg or Parquet table", root);
	json_object_put(search.tables);
	return ok;
}

/* Records the tables in a folder and in those below it. */
bool
observe_folder(const char *folder, json_object *changes)
{
	char *root = make_absolute_path(folder);
	char *uri = psprintf("file://%s", root != NULL ? root : "");
	char *prefix = source_prefix(uri);
	bool ok = root != NULL && try_source_lock(prefix, true);

	if (ok)
	{
		ok = observe_tables(root, prefix, changes);
		ok &= try_source_lock(prefix, false);
	}
	free(prefix);
	free(uri);
	free(root);
	return ok;
}
