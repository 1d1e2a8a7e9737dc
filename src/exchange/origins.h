/*
 * Origins: the name under which a database's history travels, and the secret
 * that it shares with those who import it.  The signing key stays at home.
 */
#ifndef ETL_ORIGINS_H
#define ETL_ORIGINS_H

#include "model/bytes.h"

typedef struct EtlOrigin
{
	const char *name;
	Datum secret;
} EtlOrigin;

/* This database's; NULL, or an error, if it has none that it can sign with. */
extern const EtlOrigin *etl_origin_own(bool missing_ok);

/* Another database's; NULL, or an error, unless it was added. */
extern const EtlOrigin *etl_origin_find(const char *name);
extern const EtlOrigin *etl_origin_get(const char *name);

/* Adds the origin of a token, and gives its name.  Checks the caller's right. */
extern const char *etl_origin_store(const char *token);
extern void etl_origin_forget(const char *name);

/* What grants have to cover: "origin://" and the name. */
extern const char *etl_origin_subject(const char *name);

/* Orders the transactions that import an origin's history or remove it. */
extern void etl_origin_lock(const char *name);

/* A signature for one purpose is of no use for another. */
extern EtlHash etl_origin_sign(const EtlOrigin *origin, const char *purpose, EtlBytes message);

#endif
