/*
 * The signing keys, in the table signing_keys.  The latest signs new rows.  None is ever
 * removed, so older rows still verify.
 */
#ifndef ETL_STORE_KEYS_H
#define ETL_STORE_KEYS_H

#include "model/bytes.h"

extern bool etl_key_is_usable(void);
extern int32 etl_key_current(void);
extern EtlHash etl_hmac(EtlBytes message, Datum secret);
extern bool etl_key_sign(int32 key_id, const bytea *message, EtlHash *signature);
extern int32 etl_key_create(void);
extern void etl_key_ensure(void);

#endif
