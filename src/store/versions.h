/*
 * The versions of subjects, and the shapes that they refer to.
 *
 * A subject's versions are numbered from 1, each is signed together with the one before it, and
 * their times never go back.  Nothing here checks a right.
 */
#ifndef ETL_VERSIONS_H
#define ETL_VERSIONS_H

#include "access/xlogdefs.h"
#include "policy/policy.h"
#include "store/record.h"
#include "store/shapes.h"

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

/* Returns whether a version in this state is drift that nobody has settled. */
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
	bool starts_ownership;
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

	EtlBytes partitions; /* only until it is appended: see store/partitions.h */
} EtlVersion;

/* The start of a role's time as the owner of a subject. */
typedef struct EtlOwnership
{
	const char *subject;
	int32 version;
	Oid owner;
} EtlOwnership;

/* Returns whether the subject exists in this version, which may be NULL. */
static inline bool
etl_version_is_present(const EtlVersion *version)
{
	return version != NULL && !etl_hash_is_absent(&version->digest);
}

extern EtlVersion *etl_version_read(EtlRecord *record);
extern void etl_version_fill(EtlRecord *record, const EtlVersion *v);
extern void etl_version_place(EtlVersion *version, const EtlVersion *head);
extern void etl_version_append(EtlVersion *version, const EtlVersion *head);
extern int32 etl_predecessor_for(const EtlVersion *head, Oid owner);
extern EtlCursor *etl_version_cursor(const char *subject, int32 first);
extern EtlVersion *etl_version_latest(const char *subject);
extern void etl_assume_versions(const List *pending, void (*work)(void *argument), void *argument);
extern List *etl_assumed_versions(const char *subject, int32 first);
extern EtlVersion *etl_version_get(const char *subject, int32 version);
extern int32 etl_previous_number(const char *subject);
extern EtlVersion *etl_version_at(const char *subject, TimestampTz time);
extern List *etl_recorded_subjects(void);
extern EtlObservation *etl_version_observation(const EtlVersion *version);
extern EtlChangeSet *etl_version_changes(const EtlVersion *version);
extern EtlVersion *etl_version_next(EtlCursor *cursor);
extern bool etl_subject_has_history(const char *subject);
extern bool etl_version_is_uncommitted(const EtlVersion *version);
extern List *etl_ownership_starts(const char *prefix);
extern int64 etl_last_version_id(void);

#endif
