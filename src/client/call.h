/* Operations as the commands use them: on the connection "database", and exiting after an error. */
#ifndef ETL_CLIENT_CALL_H
#define ETL_CLIENT_CALL_H

#include "client/values.h"

/* Takes an operation's name, and then names and values.  A value that is NULL is not given. */
#define CALL(...)                                                                                  \
	call_with(lengthof(((const char *[]){__VA_ARGS__})), (const char *[]){__VA_ARGS__})

extern json_object *call_with(int count, const char *const *words);
extern json_object *call(const char *name, json_object *request);
extern json_object *operands_as_list(void);

#endif
