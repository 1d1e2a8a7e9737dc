/*
 * A bundle: a magic text, the origin, the position that it starts from, rows, and the
 * origin's signature over all of that.  It may be wrapped in an OpenPGP message.  Users keep
 * bundles, so this form must stay readable.
 */
#ifndef ETL_BUNDLE_H
#define ETL_BUNDLE_H

#include "exchange/position.h"
#include "store/origins.h"

/* A bundle that is being read. */
typedef struct EtlBundle
{
	const EtlOrigin *origin;
	List *since;   /* a position */
	EtlBytes rows; /* those that are still to be read */
} EtlBundle;

extern void etl_exported_row_encode(StringInfo out, const EtlExportedRow *row);
extern void etl_bundle_begin(StringInfo out, const EtlOrigin *origin, const char *since);
extern void etl_bundle_add(StringInfo out, const EtlExportedRow *row, EtlBytes shape);
extern void etl_bundle_end(StringInfo out, const EtlOrigin *origin);
extern bool etl_bundle_is_plain(EtlBytes bytes);
extern const char *etl_bundle_origin(EtlBytes bytes);
extern EtlBundle etl_bundle_open(EtlBytes bytes, const EtlOrigin *origin);
extern bool etl_bundle_next(EtlBundle *bundle, EtlExportedRow *row, EtlBytes *shape);
extern EtlBytes etl_bundle_encrypt(EtlBytes bytes, const char *passphrase, bool is_random);
extern EtlBytes etl_bundle_decrypt(EtlBytes bytes, const char *passphrase);
extern const char *etl_feed_passphrase(const EtlOrigin *origin);

#endif
