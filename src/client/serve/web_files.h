/* The files of src/client/web, which the Makefile turns into an array. */
#ifndef ETL_CLIENT_SERVE_WEB_FILES_H
#define ETL_CLIENT_SERVE_WEB_FILES_H

typedef struct WebFile
{
	const char *name; /* the last file has none */
	const unsigned char *text;
} WebFile;

extern const WebFile web_files[];

#endif
