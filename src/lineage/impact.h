/*
 * The entry points of impact analysis: which consumers a subject's changes affect.
 *
 * The result is a list of consequences.  A consequence is what one change means for one
 * consumer, and is a row of etl_schema_impact().  Its guards, named after the column of
 * impact_log, are the other subjects whose loaded lineage it tells of.
 *
 * The catalog is read as it was before this transaction.  No lock is taken on a user's
 * relation and no user's code runs, so this is safe just before commit.
 */
#ifndef ETL_IMPACT_H
#define ETL_IMPACT_H

#include "store/versions.h"

/* Whether a change affects a consumer, mildest first. */
typedef enum EtlConsumerVerdict
{
	ETL_UNAFFECTED,
	ETL_MAYBE_AFFECTED,
	ETL_AFFECTED
} EtlConsumerVerdict;

extern const EtlVocabulary etl_reach_verdicts;

/* What one change means for one consumer, or for one of its columns. */
typedef struct EtlConsequence
{
	const EtlChange *change;
	const char *consumer;
	const char *kind;
	const char *owner;		   /* may be NULL */
	const char *source;		   /* as in EtlUse; NULL for the catalog */
	const char *consumer_path; /* NULL for the consumer as a whole */
	int depth;				   /* 1 if it reads the subject itself */
	List *via;				   /* the subject, then each consumer on the way */
	EtlConsumerVerdict verdict;
	EtlSeverity severity;
	const char *reason;
	List *guards;	/* the other subjects that a role must be allowed to read to see this */
	uint64 written; /* etl_write_order() of the newest use on its route */
} EtlConsequence;

/* The consequences of all changes of one subject. */
typedef struct EtlAssessment
{
	List *consequences; /* sorted by change, then depth, consumer and column */
} EtlAssessment;

extern void etl_lineage_begin_plan(void);
extern EtlAssessment *etl_lineage_assess(EtlEvaluation *evaluation);
extern void etl_assessment_store(const EtlAssessment *assessment, const EtlVersion *version);
extern List *etl_lineage_impact(const EtlChangeSet *set);

#endif
