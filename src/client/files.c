/* Reading and writing files. */
#include "postgres_fe.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/files.h"
#include "client/terminal.h"

/* In hexadecimal, more would not fit a message to the server. */
#define MAX_FILE_MB 500
#define MAX_FOOTER_BYTES ((off_t) 400 << 20)

/* Appends a file, or standard input for the path "-".  Returns false after reporting an error. */
bool
append_file(PQExpBuffer contents, const char *path)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, PG_BINARY_R);
	size_t limit = (size_t) MAX_FILE_MB << 20;
	char block[BLCKSZ];
	size_t length;
	bool ok;

	if (file == NULL)
	{
		complain("error", "could not open \"%s\": %m", path);
		return false;
	}
	while (contents->len <= limit && (length = fread(block, 1, sizeof(block), file)) > 0)
	{
		appendBinaryPQExpBuffer(contents, block, length);
		if (PQExpBufferBroken(contents))
			fail("out of memory");
	}
	ok = !ferror(file) && contents->len <= limit;
	if (ferror(file))
		complain("error", "could not read \"%s\": %m", path);
	else if (!ok)
		complain("error", "\"%s\" is larger than %d MB", path, MAX_FILE_MB);
	if (file != stdin)
		fclose(file);
	return ok;
}

/* Appends a part of a file.  Returns false after reporting an error. */
bool
append_file_part(PQExpBuffer contents, const char *path, off_t offset, off_t length)
{
	int file = open(path, O_RDONLY);
	ssize_t count;

	if (!enlargePQExpBuffer(contents, length))
		fail("out of memory");
	count = file >= 0 ? pread(file, contents->data + contents->len, length, offset) : -1;
	if (count < 0)
		complain("error", "could not read \"%s\": %m", path);
	else if (count < length)
		complain("error", "\"%s\" is cut short", path);
	contents->data[contents->len += Max(count, 0)] = '\0';
	if (file >= 0)
		close(file);
	return count == length;
}

/*
 * Appends the end of a Parquet or Arrow file: its footer, and the trailer that starts with the
 * footer's length.  Returns false after reporting an error.
 */
bool
append_footer(PQExpBuffer contents, const char *path, off_t trailer)
{
	size_t start = contents->len;
	const unsigned char *word;
	struct stat status;
	off_t length;

	if (stat(path, &status) != 0 || status.st_size < trailer)
		return append_file(contents, path);
	if (!append_file_part(contents, path, status.st_size - trailer, trailer))
		return false;
	word = (const unsigned char *) contents->data + start;
	length = trailer + (word[0] | word[1] << 8 | word[2] << 16 | (off_t) word[3] << 24);
	length = Min(length > MAX_FOOTER_BYTES ? trailer : length, status.st_size);
	contents->len = start;
	return append_file_part(contents, path, status.st_size - length, length);
}

/* Returns the contents of a file, or of standard input for the path "-". */
PQExpBuffer
read_file(const char *path)
{
	PQExpBuffer contents = createPQExpBuffer();

	if (!append_file(contents, path))
		exit(EXIT_ERROR);
	return contents;
}

/*
 * Returns the contents of a UTF-8 file as a string, without its byte order mark.  "path" is for
 * the error if it is no text.
 */
const char *
text_in(const PQExpBufferData *contents, const char *path)
{
	size_t mark = strlen(BYTE_ORDER_MARK);

	if (strlen(contents->data) != contents->len)
		fail("\"%s\" holds a zero byte; save it as UTF-8", path);
	return contents->data + (strncmp(contents->data, BYTE_ORDER_MARK, mark) == 0 ? mark : 0);
}

/* Returns a UTF-8 file as a string, without its byte order mark.  The caller frees it. */
char *
read_text_file(const char *path)
{
	PQExpBuffer contents = read_file(path);
	char *text = pg_strdup(text_in(contents, path));

	destroyPQExpBuffer(contents);
	return text;
}

/* Writes a file by renaming a temporary one, so that a reader never sees a part of it. */
void
replace_file(const char *path, const char *text)
{
	char *draft = psprintf("%s.%d.tmp", path, (int) getpid());
	int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL, 0666);
	FILE *file = descriptor >= 0 ? fdopen(descriptor, PG_BINARY_W) : NULL;

	if (file == NULL || fputs(text, file) < 0 || fclose(file) != 0 || rename(draft, path) != 0)
	{
		complain("error", "could not write \"%s\": %m", path);
		unlink(draft);
		exit(EXIT_ERROR);
	}
	free(draft);
}

/* Returns the path of a file in a folder.  The caller frees it. */
char *
path_in(const char *folder, const char *name)
{
	size_t length = strlen(folder);

	return psprintf("%s%s%s", folder, length > 0 && folder[length - 1] == '/' ? "" : "/", name);
}

static int
is_json_file(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && suffix != NULL && pg_strcasecmp(suffix, ".json") == 0;
}

/* Returns the sorted paths of a folder's *.json files that are not hidden, and then NULL. */
char **
json_files_in(const char *folder)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, is_json_file, alphasort);
	char **paths;

	if (count < 0)
		fail("could not read the folder \"%s\": %m", folder);
	paths = pg_malloc0((count + 1) * sizeof(char *));
	for (int i = 0; i < count; i++)
	{
		paths[i] = path_in(folder, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return paths;
}

/* Whether the word here is a key, or the value of a key such as "name" or "physicalName". */
static bool
is_definition(const char *text, const char *word, size_t length)
{
	const char *after = word + length;
	const char *before = word;

	if (is_word_character(*after) || (word > text && is_word_character(word[-1])))
		return false;
	if (after[0] == '"' && after[1 + strspn(after + 1, " ")] == ':')
		return after[1 + strspn(after + 1, " :")] == '{';
	while (before > text && strchr(" \t\"':", before[-1]) != NULL)
		before--;
	return before - text >= 4 && memchr(before, ':', word - before) != NULL &&
		   pg_strncasecmp(before - 4, "name", 4) == 0;
}

/*
 * Moves "place" to the definition of each part of a dotted name in turn, and returns it.
 * A part that has none is skipped.
 */
static const char *
follow_name(const char *text, const char *place, const char *name)
{
	PQExpBuffer part = createPQExpBuffer();

	while (*name != '\0')
	{
		bool quoted = false;

		resetPQExpBuffer(part);
		for (; *name != '\0' && (quoted || strchr(".[]{}", *name) == NULL); name++)
		{
			if (*name != '"' || (quoted && name[1] == '"' && name++))
				appendPQExpBufferChar(part, *name);
			else
				quoted = !quoted;
		}
		name += strspn(name, ".[]{}");
		for (const char *at = place; part->len > 0 && (at = strstr(at + 1, part->data)) != NULL;)
		{
			if (is_definition(text, at, part->len))
			{
				place = at;
				break;
			}
		}
	}
	destroyPQExpBuffer(part);
	return place;
}

/*
 * Sets a change's "file", and its "line" to the one in "text" that most likely defines the
 * field.
 */
void
locate_change(json_object *change, const char *path, const char *text)
{
	const char *subject = text_of(change, "subject");
	const char *place = text;
	int line = 1;

	put_text(change, "file", path);
	if (*text == '\0')
		return;
	if (subject != NULL && strstr(text, "\"subject\":") == NULL && strchr(subject, '.') != NULL)
		place = follow_name(text, place, strchr(subject, '.') + 1);
	if (text_of(change, "path") != NULL)
		place = follow_name(text, place, text_of(change, "path"));
	for (; text < place; text++)
		line += *text == '\n';
	put(change, "line", json_object_new_int(line));
}
