/* Runs protoc, the compiler of Protobuf. */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/files.h"
#include "client/processes.h"
#include "client/protoc.h"
#include "client/terminal.h"

#define MAIN_FILE "etlantic-subject.proto"

/* "folders" is the option that says where imports are, and "name" is the file's in messages. */
static bool
run_protoc(const char *file, const char *folders, const char *name, PQExpBuffer descriptors)
{
	int status = append_output(descriptors,
							   (const char *[]){"protoc", "--include_imports", folders,
												"--descriptor_set_out=/dev/stdout", file, NULL});

	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND)
	{
		complain("error", "could not run protoc, which is needed to read \"%s\"", name);
		complain("hint", "Install it (on Debian, protobuf-compiler and libprotobuf-dev), "
						 "or pass a descriptor set.");
	}
	else if (status != 0)
		complain("error", "protoc could not compile \"%s\"", name);
	return status == 0;
}

/*
 * Appends the descriptor set of a .proto file and its imports.  Those are looked for in the file's
 * folder, then in each folder above it, and then in the current one.  Returns false after
 * reporting an error.
 */
bool
compile_proto(const char *path, PQExpBuffer descriptors)
{
	char *file = make_absolute_path(path);
	PQExpBuffer folders = createPQExpBuffer();
	bool ok;

	appendPQExpBufferStr(folders, "--proto_path=");
	for (int length = (int) strlen(file) - 1; length >= 0; length--)
	{
		if (file[length] == '/')
			appendPQExpBuffer(folders, "%.*s:", length + 1, file);
	}
	appendPQExpBufferChar(folders, '.');
	ok = run_protoc(file, folders->data, path, descriptors);
	destroyPQExpBuffer(folders);
	free(file);
	return ok;
}

/* Writes a file below a folder.  Its name is a stranger's, and must not lead out of there. */
static bool
write_below(const char *folder, const char *name, const char *text)
{
	char *path;
	char *parent;
	FILE *file;
	bool ok;

	if (is_absolute_path(name) || strstr(name, "..") != NULL)
	{
		complain("error", "the import \"%s\" is no relative path", name);
		return false;
	}
	parent = pg_strdup(path = path_in(folder, name));
	get_parent_directory(parent);
	file = pg_mkdir_p(parent, S_IRWXU) == 0 ? fopen(path, "wx") : NULL;
	ok = file != NULL && fputs(text, file) >= 0;
	if (file == NULL || fclose(file) != 0 || !ok)
	{
		complain("error", "could not write \"%s\": %m", path);
		ok = false;
	}
	free(parent);
	free(path);
	return ok;
}

/*
 * Is compile_proto() for a text.  Each of "imports" has a "name" and, as "schema", its text. Others
 * are looked for in the current folder.
 */
bool
compile_proto_text(const char *text, json_object *imports, PQExpBuffer descriptors)
{
	char *folder = path_in(or_else(getenv("TMPDIR"), "/tmp"), "etlantic-proto-XXXXXX");
	bool ok = mkdtemp(folder) != NULL;

	if (!ok)
		complain("error", "could not create the folder \"%s\": %m", folder);
	else
	{
		char *folders = psprintf("--proto_path=%s:.", folder);

		ok = write_below(folder, MAIN_FILE, text);
		foreach_item(import, imports)
			ok = ok && write_below(folder, text_of(import, "name"), text_of(import, "schema"));
		ok = ok && run_protoc(MAIN_FILE, folders, MAIN_FILE, descriptors);
		rmtree(folder, true);
		free(folders);
	}
	free(folder);
	return ok;
}
