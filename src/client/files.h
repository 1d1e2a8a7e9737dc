/* Files, and the operands that name a schema.  These exit after an error. */
#ifndef ETL_CLIENT_FILES_H
#define ETL_CLIENT_FILES_H

#include "client/values.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The path "-" is standard input. */
extern PQExpBuffer read_file(const char *path);

/* The same for UTF-8, without its byte order mark. */
extern char *read_text_file(const char *path);

/* A reader sees the old contents or the new, and never a part. */
extern void replace_file(const char *path, const char *text);

/* The paths of a folder's *.json files, in order, with NULL after the last. */
extern char **json_files_in(const char *folder);
extern char *path_in(const char *folder, const char *name);

/* Gives a change the file, and the line in its text that most likely defines the field. */
extern void locate_change(json_object *change, const char *path, const char *text);

/* operand.c */
#define NO_SCHEMA "\"%s\" names no schema: the subject is absent there"

typedef struct Operand
{
	const char *reference; /* NULL for a file */
	const char *path;
	const char *format;
	const char *object;
	PQExpBuffer contents;
} Operand;

extern Operand read_operand(const char *argument);
extern Operand read_file_operand(const char *argument);
extern json_object *observe_operand(const Operand *operand);

#endif
