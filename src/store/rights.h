/* Who may do what to which subjects.  A superuser may do everything. */
#ifndef ETL_RIGHTS_H
#define ETL_RIGHTS_H

#include "model/map.h"
#include "store/versions.h"

typedef enum EtlRight
{
	ETL_RIGHT_READ,
	ETL_RIGHT_RECORD,
	ETL_RIGHT_REVIEW,
	ETL_RIGHT_ADMIN,
	ETL_RIGHT_REDACTED
} EtlRight;

/* Only while this is set, by src/exchange/redacted.c, does "redacted" include "read". */
extern bool etl_output_is_masked;

/* The patterns over which grants give a role this right, or one that includes it. */
extern List *etl_granted_patterns(Oid role, EtlRight right);

/* For ETL_RIGHT_READ, owning the subject is enough. */
extern bool etl_has_right(Oid role, EtlRight right, const char *subject);

/* Whether one grant covers every name that a pattern can match. */
extern bool etl_has_right_over(Oid role, EtlRight right, const char *pattern);

/* Errors unless the current role has the right: for a subject, a whole pattern, or anything. */
extern void etl_require_right(EtlRight right, const char *subject);
extern void etl_require_right_over(EtlRight right, const char *pattern);
extern void etl_require_some_right(EtlRight right);

/* For what needs no right, but is not for a masked reader: a subject, or with NULL all of them. */
extern void etl_require_unredacted(const char *subject);
extern void etl_require_superuser(const char *function);

/* For a subject that the caller did not name: the error names it only to one who may read it. */
extern void etl_require_right_discreetly(EtlRight right, const char *subject);

/*
 * What the current role may see of the history.  It remembers its answers, so
 * keep one for no longer than a statement.
 */
typedef struct EtlHistoryReader EtlHistoryReader;

extern EtlHistoryReader *etl_history_reader(void);
extern EtlHistoryReader *etl_history_reader_for(Oid role);

/* One that a function keeps in fn_extra, for all its calls in a statement. */
extern EtlHistoryReader *etl_reader_of_call(FunctionCallInfo fcinfo);

/* For whatever else its caller wants to remember for as long. */
extern EtlMap *etl_reader_notes(EtlHistoryReader *reader);

/* Version 0 is the latest.  "owner" is the version's, or InvalidOid to look it up. */
extern bool etl_may_read(EtlHistoryReader *reader, const char *subject, int32 version, Oid owner);
extern bool etl_may_read_subject(EtlHistoryReader *reader, const char *subject);
extern bool etl_may_read_version(EtlHistoryReader *reader, const EtlVersion *version);

/*
 * Contracts, adapters, sinks and checkpoints stay with a name.  Whoever holds it sees
 * them, but not those that date from when it was the name of another role's table.
 * A retirement that was registered between two tables belongs to the earlier.
 */
extern bool etl_holder_may_read(EtlHistoryReader *reader, const char *subject, int32 version);
extern bool etl_holder_may_read_at(EtlHistoryReader *reader, const char *subject, TimestampTz time,
								   bool is_retirement);

/* The same, for the role that owns the subject, or last did. */
extern bool etl_owner_may_read_at(const char *subject, TimestampTz time);

#endif
