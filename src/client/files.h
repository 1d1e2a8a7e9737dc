/* Reading and writing files.  A function that returns no bool exits after an error. */
#ifndef ETL_CLIENT_FILES_H
#define ETL_CLIENT_FILES_H

#include "client/values.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* What follows a footer: its length, and the file's first bytes again. */
#define PARQUET_TRAILER_BYTES 8
#define ARROW_TRAILER_BYTES 10

extern bool append_file(PQExpBuffer contents, const char *path);
extern bool append_file_part(PQExpBuffer contents, const char *path, off_t offset, off_t length);
extern bool append_footer(PQExpBuffer contents, const char *path, off_t trailer);
extern PQExpBuffer read_file(const char *path);
extern const char *text_in(const PQExpBufferData *contents, const char *path);
extern char *read_text_file(const char *path);
extern void replace_file(const char *path, const char *text);
extern char **json_files_in(const char *folder);
extern char *path_in(const char *folder, const char *name);
extern void locate_change(json_object *change, const char *path, const char *text);

#endif
