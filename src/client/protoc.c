/* Runs protoc, the compiler of Protobuf. */
#include "postgres_fe.h"

#include <sys/wait.h>

#include "client/processes.h"
#include "client/protoc.h"
#include "client/terminal.h"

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
	int status;

	appendPQExpBufferStr(folders, "--proto_path=");
	for (int length = (int) strlen(file) - 1; length >= 0; length--)
	{
		if (file[length] == '/')
			appendPQExpBuffer(folders, "%.*s:", length + 1, file);
	}
	appendPQExpBufferChar(folders, '.');
	status = append_output(descriptors,
						   (const char *[]){"protoc", "--include_imports", folders->data,
											"--descriptor_set_out=/dev/stdout", file, NULL});
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND)
	{
		complain("error", "could not run protoc, which is needed to read \"%s\"", path);
		complain("hint", "Install it (on Debian, protobuf-compiler and libprotobuf-dev), "
						 "or pass a descriptor set.");
	}
	else if (status != 0)
		complain("error", "protoc could not compile \"%s\"", path);
	destroyPQExpBuffer(folders);
	free(file);
	return status == 0;
}
