/*
 * The cache of scratch servers: stopped clusters, each packed into one file.
 *
 * Only the user who runs the command can read or write it.  An entry is replaced by a rename,
 * so commands that run at once need no lock.  Without a safe folder there is no cache.
 */
#ifndef ETL_CLIENT_SCRATCH_CACHE_H
#define ETL_CLIENT_SCRATCH_CACHE_H

#include "client/client.h"

extern char *cache_name(const char *kind, const char *description);
extern int cache_open(const char *name);
extern int cache_create(const char *name);
extern void cache_finish(const char *name, int file, bool keeps);
extern void cache_remove(const char *name);

extern bool pack_folder(const char *folder, int file);
extern bool unpack_folder(int file, const char *folder);

#endif
