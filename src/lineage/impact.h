/*
 * Who a change affects.
 *
 * The catalog is read as it was before this transaction.  No lock is taken on a
 * user's relation and no user's code runs, so this is safe just before commit.
 */
#ifndef ETL_IMPACT_H
#define ETL_IMPACT_H

#include "store/versions.h"

/* Mildest first. */
typedef enum EtlReachVerdict
{
	ETL_UNAFFECTED,
	ETL_MAYBE_AFFECTED,
	ETL_AFFECTED
} EtlReachVerdict;

extern const EtlVocabulary etl_reach_verdicts;

/* What one change means for one consumer, or for one of its columns. */
typedef struct EtlConsequence
{
	const EtlChange *change;
	const char *consumer;
	const char *kind;
	const char *owner;		   /* may be NULL */
	const char *source;		   /* of the evidence; NULL for the catalog */
	const char *consumer_path; /* NULL for the consumer as a whole */
	int depth;
	List *via; /* the subject, then each consumer on the way */
	EtlReachVerdict verdict;
	EtlSeverity severity;
	const char *reason;
	List *guards;	/* the subjects, other than the changed one, that its reader needs a right to */
	uint64 written; /* etl_write_order() of the newest evidence on its route */
} EtlConsequence;

typedef struct EtlAssessment
{
	List *reaches; /* by change, then depth, consumer and column */
} EtlAssessment;

/*
 * Sets each finding's severity, unknown_dependency and consumers, and the case's
 * empty_graph.  A consumer that the current role may not see gets a pseudonym.
 */
extern EtlAssessment *etl_lineage_assess(EtlEvaluation *evaluation);

/* Signs and stores it with a version that has been appended.  It may be NULL. */
extern void etl_assessment_store(const EtlAssessment *assessment, const EtlVersion *version);

/*
 * The rows of etl_schema_impact() as a list of EtlConsequence, with those that the
 * current role may not see reduced to one for each change.  The caller checks
 * the right to read the subject itself.
 */
extern List *etl_lineage_impact(const EtlChangeSet *set);

#endif
