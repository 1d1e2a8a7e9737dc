/* Reading and writing files.  These functions exit after an error. */
#ifndef ETL_CLIENT_FILES_H
#define ETL_CLIENT_FILES_H

#include "client/values.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

extern PQExpBuffer read_file(const char *path);
extern const char *text_in(const PQExpBufferData *contents, const char *path);
extern char *read_text_file(const char *path);
extern void replace_file(const char *path, const char *text);
extern char **json_files_in(const char *folder);
extern char *path_in(const char *folder, const char *name);
extern void locate_change(json_object *change, const char *path, const char *text);

#endif
