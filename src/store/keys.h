/* The signing keys. */
#ifndef ETL_KEYS_H
#define ETL_KEYS_H

#include "model/bytes.h"

/* The id of the key that signs new rows; an error if there is none. */
extern int32 etl_key_current(void);

/* False if this database does not have that key's secret. */
extern bool etl_key_sign(int32 key_id, const bytea *message, EtlHash *signature);

/* HMAC-SHA-256 under a value of the type etlantic.secret. */
extern EtlHash etl_hmac(EtlBytes message, Datum secret);

extern bool etl_key_is_usable(void);

/* Creates a key unless there is one to sign with.  Takes the administration lock. */
extern void etl_key_ensure(void);

/* Creates the next key, and gives its id.  Takes the administration lock. */
extern int32 etl_key_create(void);

#endif
