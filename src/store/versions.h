/* A subject's versions, and their shapes. */
#ifndef ETL_VERSIONS_H
#define ETL_VERSIONS_H

#include "access/xlogdefs.h"
#include "policy/policy.h"
#include "store/record.h"

/* The first two are open. */
typedef enum EtlState
{
	ETL_OBSERVED,
	ETL_REVIEWED,
	ETL_ACKNOWLEDGED,
	ETL_ACCEPTED,
	ETL_INCORPORATED,
	ETL_RESOLVED
} EtlState;

extern const EtlVocabulary etl_states;

static inline bool
etl_state_is_open(EtlState state)
{
	return state <= ETL_REVIEWED;
}

/* A row of version_log, which describes the columns.  What is null there is zero here. */
typedef struct EtlVersion
{
	int64 id;
	TimestampTz recorded_at;
	EtlHash signature;
	EtlActor actor;

	const char *subject;
	int32 version;
	XLogRecPtr lsn;
	int32 since;
	int32 predecessor;
	int32 open_from;
	int32 gated_from;
	bool starts_tenure;
	EtlRole owner;
	EtlMode mode;
	const char *environment;
	const char *context; /* JSON */
	const char *link;

	EtlHash prior;
	EtlHash fingerprint;
	EtlHash digest;
	EtlBytes provenance;
	EtlBytes identity;
	EtlBytes changes;
	EtlImpact impact;

	EtlState state;
	EtlAction action;
	const char *profile;
	int32 policy_revision;
	const char *rule;
	const char *reason;
	const char *request;
	int64 approval;
	TimestampTz grace_until;
	EtlAction deferred_action;
} EtlVersion;

static inline bool
etl_version_is_present(const EtlVersion *version)
{
	return version != NULL && !etl_hash_is_absent(&version->digest);
}

/* These check no right, and give NULL if there is no such version. */
extern EtlVersion *etl_version_latest(const char *subject);
extern EtlVersion *etl_version_get(const char *subject, int32 version);
extern EtlVersion *etl_version_at(const char *subject, TimestampTz time);

/* The "predecessor" of a version after "head", which may be NULL, if the subject has this owner. */
extern int32 etl_predecessor_for(const EtlVersion *head, Oid owner);

/* A cursor over a subject's versions from "first" on, for etl_version_read(). */
extern EtlCursor *etl_version_cursor(const char *subject, int32 first);
extern EtlVersion *etl_version_read(EtlRecord *record);

/* The names of all subjects that have a version, in order. */
extern List *etl_recorded_subjects(void);

/* NULL for a NULL version, and for one in which the subject is absent. */
extern EtlObservation *etl_version_observation(const EtlVersion *version);
extern EtlChangeSet *etl_version_changes(const EtlVersion *version);

extern void etl_shape_store(const EtlObservation *observation);

/*
 * Chains a version after "head", which is NULL for the first, and sets its
 * number, id and signature.  The caller has the capture lock for a local
 * subject, and the subject's lock for an outside one.
 */
extern void etl_version_append(EtlVersion *version, const EtlVersion *head);

/* Sets the columns that say what happened: all but those that place it in a chain. */
extern void etl_version_fill(EtlRecord *record, const EtlVersion *version);

#endif
