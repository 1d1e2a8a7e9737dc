/*
 * Origins, in the table origin_keys: the name under which a database's history travels, and
 * the secret that it shares with those who import it.  The signing key is never shared.
 * Nothing here checks a right.
 */
#ifndef ETL_STORE_ORIGINS_H
#define ETL_STORE_ORIGINS_H

#include "model/bytes.h"

#define ETL_MAX_ORIGIN_NAME 63

typedef struct EtlOrigin
{
	const char *name;
	Datum secret; /* of the type etlantic.secret */
} EtlOrigin;

extern bool etl_origin_name_is_valid(const char *name);
extern const EtlOrigin *etl_origin_own(bool missing_ok);
extern const EtlOrigin *etl_origin_find(const char *name);
extern const EtlOrigin *etl_origin_get(const char *name);
extern const char *etl_origin_subject(const char *name);
extern void etl_origin_lock(const char *name);
extern EtlHash etl_origin_sign(const EtlOrigin *origin, const char *purpose, EtlBytes message);
extern void etl_origin_forget(const char *name);
extern const char *etl_origin_parse_token(const char *token, EtlHash *secret);
extern void etl_origin_store(const char *name, const EtlHash *secret);
extern const char *etl_origin_set_own(const char *name);

#endif
