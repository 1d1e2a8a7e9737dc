/*
 * A bundle: a magic text, the origin, the position that it starts from, rows,
 * and the origin's signature over all of that.  It may be wrapped in an OpenPGP
 * message.
 */
#ifndef ETL_BUNDLE_H
#define ETL_BUNDLE_H

#include "exchange/origins.h"
#include "store/signature.h"

#define ETL_VERSION_EVIDENCE "version_log"

/* One row of evidence, away from home. */
typedef struct EtlParcel
{
	const char *evidence;
	int64 id;
	const char *chain; /* the table, a blank, and the subject or lane */
	int64 place;	   /* in its chain: the version, or the id */
	const char *subject;
	int32 version;
	EtlHash previous;
	EtlHash signature;
	bool after_checkpoint; /* the row before it was pruned */
	EtlRowValidity validity;
	EtlHash digest;		 /* a version's */
	const char *content; /* all columns, as jsonb prints them */
} EtlParcel;

extern void etl_parcel_encode(StringInfo out, const EtlParcel *parcel);

/*
 * A position is a list of marks, one for each table that has rows: every row up
 * to the mark's id has been sent.  The signature tells two histories apart.
 */
typedef struct EtlMark
{
	const char *evidence;
	int64 id;
	const char *signature; /* its first digits */
} EtlMark;

/* NULL and "" are the start. */
extern List *etl_position_parse(const char *text, const char *origin);
extern char *etl_position_text(const List *position, const char *origin);
extern const EtlMark *etl_position_mark(const List *position, const char *evidence);
extern List *etl_position_advance(List *position, const EtlParcel *parcel);
extern bool etl_mark_is_of(const EtlMark *mark, const EtlHash *signature);

extern void etl_bundle_begin(StringInfo out, const EtlOrigin *origin, const char *since);

/* "shape" is empty unless this is the bundle's first version with that digest. */
extern void etl_bundle_add(StringInfo out, const EtlParcel *parcel, EtlBytes shape);
extern void etl_bundle_end(StringInfo out, const EtlOrigin *origin);

typedef struct EtlBundle
{
	const EtlOrigin *origin;
	List *since;
	EtlBytes rows;
} EtlBundle;

/* The name that it claims, unchecked. */
extern const char *etl_bundle_origin(EtlBytes bytes);

/* An error unless the origin signed it. */
extern EtlBundle etl_bundle_open(EtlBytes bytes, const EtlOrigin *origin);
extern bool etl_bundle_next(EtlBundle *bundle, EtlParcel *parcel, EtlBytes *shape);

/* A passphrase that is random needs no stretching. */
extern EtlBytes etl_bundle_encrypt(EtlBytes bytes, const char *passphrase, bool is_random);
extern EtlBytes etl_bundle_decrypt(EtlBytes bytes, const char *passphrase);
extern bool etl_bundle_is_plain(EtlBytes bytes);

/* What the bundles of an origin's feed are encrypted with. */
extern const char *etl_feed_passphrase(const EtlOrigin *origin);

#endif
