/* The cache of scratch servers, and the form in which it keeps a folder. */
#include "postgres_fe.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "client/files.h"
#include "client/scratch_cache.h"
#include "common/hashfn.h"

#define MAX_ENTRIES 8
#define MAX_UNUSED_SECONDS (14 * 24 * 3600)
#define MAX_DRAFT_SECONDS 600
#define DRAFT_SUFFIX ".draft"
#define IS_FOLDER (-1)
#define IS_END (-2)

/* Stands before each name and contents in a packed folder. */
typedef struct PackedEntry
{
	int64 name_length;
	int64 size; /* or IS_FOLDER, or IS_END for the last, which has no name */
} PackedEntry;

/*
 * Opens a folder within another, which it makes if need be, and closes the outer one.  Returns
 * -1 unless the folder is the user's and has none of the permissions in "forbidden".
 */
static int
enter_own_folder(int outer, const char *name, int flags, mode_t forbidden)
{
	struct stat status;
	int folder;

	if (outer == -1)
		return -1;
	(void) mkdirat(outer, name, S_IRWXU);
	folder = openat(outer, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
	if (outer != AT_FDCWD)
		close(outer);
	if (folder >= 0 && (fstat(folder, &status) != 0 || status.st_uid != geteuid() ||
						(status.st_mode & forbidden) != 0))
	{
		close(folder);
		return -1;
	}
	return folder;
}

/* Returns the open folder of the cache, or -1 if there is no place that only the user can reach. */
static int
cache_folder(void)
{
	static int folder = -1;
	const char *base = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME");
	mode_t others = S_IRWXG | S_IRWXO;
	struct stat status;

	if (folder >= 0)
		return folder;
	if (base != NULL && is_absolute_path(base))
		folder = enter_own_folder(AT_FDCWD, base, 0, 0);
	else if (home != NULL && stat(home, &status) == 0 && status.st_uid == geteuid())
		folder = enter_own_folder(enter_own_folder(AT_FDCWD, home, 0, 0), ".cache", 0, 0);
	folder =
		enter_own_folder(enter_own_folder(folder, "etlantic", 0, 0), "scratch", O_NOFOLLOW, others);
	if (folder < 0)
		folder = enter_own_folder(AT_FDCWD, psprintf("/tmp/etlantic-cache-%u", geteuid()),
								  O_NOFOLLOW, others);
	return folder;
}

/* Returns the name of the entry for all that "description" states.  It starts with "kind". */
char *
cache_name(const char *kind, const char *description)
{
	const unsigned char *bytes = (const unsigned char *) description;
	int length = (int) strlen(description);

	return psprintf("%s-%016llx%016llx", kind,
					(unsigned long long) hash_bytes_extended(bytes, length, 1),
					(unsigned long long) hash_bytes_extended(bytes, length, 2));
}

/* Opens an entry for reading and marks it as used, or returns -1 if there is none. */
int
cache_open(const char *name)
{
	int file = openat(cache_folder(), name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	if (file >= 0)
		(void) futimens(file, NULL);
	return file;
}

static char *
draft_name(const char *name)
{
	return psprintf("%s.%d" DRAFT_SUFFIX, name, (int) getpid());
}

/* Returns a new file that cache_finish() makes the entry of that name, or -1. */
int
cache_create(const char *name)
{
	return openat(cache_folder(), draft_name(name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				  S_IRUSR | S_IWUSR);
}

/* Removes an entry, if there is one. */
void
cache_remove(const char *name)
{
	(void) unlinkat(cache_folder(), name, 0);
}

/* Removes abandoned drafts, entries that were long unused, and the oldest of too many large. */
static void
prune_cache(void)
{
	DIR *listing = fdopendir(openat(cache_folder(), ".", O_RDONLY | O_DIRECTORY));
	char oldest[MAXPGPATH] = "";
	time_t longest = -1;
	int count = 0;

	if (listing == NULL)
		return;
	for (struct dirent *entry; (entry = readdir(listing)) != NULL;)
	{
		bool is_draft = strstr(entry->d_name, DRAFT_SUFFIX) != NULL;
		struct stat status;
		time_t age;

		if (fstatat(cache_folder(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
			!S_ISREG(status.st_mode))
			continue;
		age = time(NULL) - status.st_mtime;
		if (age > (is_draft ? MAX_DRAFT_SECONDS : MAX_UNUSED_SECONDS))
			cache_remove(entry->d_name);
		else if (!is_draft && status.st_size > BLCKSZ && ++count > 0 && age > longest)
		{
			longest = age;
			strlcpy(oldest, entry->d_name, sizeof(oldest));
		}
	}
	closedir(listing);
	if (count > MAX_ENTRIES)
		cache_remove(oldest);
}

/* Closes the file that cache_create() gave, and makes it the entry or else removes it. */
void
cache_finish(const char *name, int file, bool keeps)
{
	/* There is no fsync: unpack_folder() rejects what a crash cut short or left as zeros. */
	keeps = close(file) == 0 && keeps;
	if (!keeps || renameat(cache_folder(), draft_name(name), cache_folder(), name) != 0)
		cache_remove(draft_name(name));
	prune_cache();
}

/* Copies "size" bytes between two open files.  Returns false if it could not. */
static bool
copy_bytes(int from, int to, int64 size)
{
	static char block[1 << 17];

	while (size > 0)
	{
		ssize_t length = read(from, block, Min(size, (int64) sizeof(block)));

		if (length <= 0 || write(to, block, length) != length)
			return false;
		size -= length;
	}
	return true;
}

/* Appends the folder or file at a relative path, with all that it holds. */
static bool
pack_entry(const char *path, int file)
{
	int source = open(path, O_RDONLY | O_NOFOLLOW);
	struct stat status;
	PackedEntry packed = {(int64) strlen(path)};
	DIR *listing;
	bool ok;

	if (source < 0 || fstat(source, &status) != 0)
		return false;
	packed.size = S_ISDIR(status.st_mode) ? IS_FOLDER : status.st_size;
	ok = write(file, &packed, sizeof(packed)) == sizeof(packed) &&
		 write(file, path, packed.name_length) == packed.name_length &&
		 copy_bytes(source, file, packed.size);
	if (packed.size != IS_FOLDER || (listing = fdopendir(source)) == NULL)
		return close(source) == 0 && ok && packed.size != IS_FOLDER;
	for (struct dirent *entry; ok && (entry = readdir(listing)) != NULL;)
	{
		char *inner = path_in(path, entry->d_name);

		ok = entry->d_name[0] == '.' || pack_entry(inner, file);
		free(inner);
	}
	closedir(listing);
	return ok;
}

/*
 * Writes a folder to an open file, and returns whether it could.  It changes the current
 * folder, so call it in a child process.
 */
bool
pack_folder(const char *folder, int file)
{
	static const PackedEntry end = {0, IS_END};

	return chdir(folder) == 0 && pack_entry(".", file) &&
		   write(file, &end, sizeof(end)) == sizeof(end);
}

/*
 * Makes a folder from what pack_folder() wrote.  Returns false if the file is cut short or the
 * folder cannot be written.  It changes the current folder, so call it in a child process.
 */
bool
unpack_folder(int file, const char *folder)
{
	PackedEntry packed;

	if (mkdir(folder, S_IRWXU) != 0 || chdir(folder) != 0)
		return false;
	while (read(file, &packed, sizeof(packed)) == sizeof(packed))
	{
		char path[MAXPGPATH] = "";
		int target;

		if (packed.size == IS_END)
			return true;
		if (packed.name_length <= 0 || packed.name_length >= MAXPGPATH ||
			read(file, path, packed.name_length) != packed.name_length ||
			!path_is_relative_and_below_cwd(path) || strstr(path, "..") != NULL)
			return false;
		if (packed.size == IS_FOLDER)
		{
			if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
				return false;
		}
		else if ((target = open(path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR)) < 0 ||
				 !copy_bytes(file, target, packed.size) || close(target) != 0)
			return false;
	}
	return false;
}
