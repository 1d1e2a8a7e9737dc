/*
 * A plan: the subjects to look at, and a draft of a version for each that changed.
 *
 *	collect (collect.c, markers.c)	which subjects, and who changed them
 *	compare (compare.c)				inspect and diff
 *	judge (judge.c)					contracts, lineage, policy
 *	approve (requests.c)			approvals, or a refusal
 *	record (record.c)				sign and store
 *
 * A commit takes all five steps.  Dry runs, the monitor and the gate stop after the third, so they
 * show exactly what a commit would do.  A plan lives in the memory context that made it.
 */
#ifndef ETL_CAPTURE_PLAN_H
#define ETL_CAPTURE_PLAN_H

#include "capture/draft.h"
#include "inspect/dependents.h"
#include "inspect/subject_kind.h"
#include "model/map.h"
#include "store/settings.h"

/* A plan with more subjects needs the capture lock exclusively, or it could fill the lock table. */
#define ETL_MAX_CHAIN_LOCKS 32

/* Why a subject is in a plan, and whom its version will name as the actor. */
typedef struct EtlAttribution
{
	EtlCause cause;
	const EtlActor *actor;
	int64 approval; /* the one that let an earlier transaction commit the change, or 0 */
} EtlAttribution;

/* What the transaction did to one object. */
typedef struct EtlTouch
{
	Oid class;
	Oid oid;
	const EtlObject *before; /* as it was before the transaction, if it has lost that name */
	List *rewritten;		 /* the attribute numbers of columns whose values USING replaced */
	bool with_scratch;		 /* dropped by a statement that named only scratch relations */
	bool had_rows; /* it, or a partition of it, may have had rows or values when dropped */
	uint32 gains;  /* a bit for the EtlGain of each of its notes */
	bool created;
	bool detached;
	bool located; /* its names are in the plan, with this attribution */
	EtlAttribution attribution;

	/* For a table that lost a partition: when the earliest of those that it keeps ends. */
	bool knows_earliest_end;
	TimestampTz earliest_end;
} EtlTouch;

/* A name that the plan looks at. */
typedef struct EtlTarget
{
	const char *subject;
	EtlAttribution attribution;
	const EtlTouch *holder;	   /* the object that had the name when it was collected, if known */
	const EtlTouch *left;	   /* the object that had it before the transaction, and lost it */
	const EtlVersion *pending; /* the latest pending version that the plan took as recorded */
	List *partitions;		   /* the touches of what is, or was, a partition of it */
	bool is_monitored;		   /* it is to be compared whole, whatever was touched */
	bool overdue;			   /* it is absent, and its grace is over */
	List *opened_by;	  /* the unwatched names through which its hidden rows can now be read */
	bool needs_temporary; /* it will lose a part when this session ends */

	/* Its EtlHazards; the findings of those that go into its draft; and those that only warn. */
	List *hazards;
	List *hazard_findings;
	List *advised_hazards;

	/* What drafting it gave.  It can be judged and still be busy, and then needs another look. */
	EtlDraft *draft;
	bool is_judged;
	bool busy;
	const char *failure;
} EtlTarget;

typedef struct EtlPlan
{
	const EtlSettings *settings;
	const EtlPolicy *policy;
	bool dry;			   /* it appends nothing, and needs no lock */
	bool defers;		   /* it is a commit's dry plan, of only what the transaction touched */
	bool is_unfinished;	   /* it is made in the middle of a statement, whose caches must stay */
	bool exclusive;		   /* it holds the capture lock exclusively, and so needs no chain locks */
	bool leaves_work;	   /* it left markers alone, because others hold their locks */
	bool skips_monitored;  /* it left out some of what the monitor found, likewise */
	bool tolerates_errors; /* an error in one subject does not stop the others */
	bool baseline;		   /* a monitored subject without a history is recorded without changes */
	bool refusable;		   /* the transaction ran a statement that an error at commit undoes */
	bool renames;		   /* the transaction renamed something */
	bool loses_values;	   /* it dropped something that may have held values */

	EtlIdMap *touches; /* by class and OID */
	EtlDependents *dependents;
	EtlAttribution attribution; /* of the object that is being collected */
	bool skips_partitions;		/* those that it reaches have only inherited its change */
	EtlMap *by_subject;			/* the targets */
	List *targets;
	List *unwatched; /* the touches of what the transaction changed under names that are not watched
					  */
	List *drafts;
	Snapshot before; /* see etl_plan_before() */

	/* Work that is done when the plan is stored. */
	List *taken_markers; /* the EtlMarkers that it deals with */
	List *markers;		 /* those of them whose change may be in no pending version */

	List *pending; /* the pending versions that it takes as recorded */
} EtlPlan;

extern EtlPlan *etl_plan_create(bool dry);
extern Snapshot etl_plan_before(EtlPlan *plan);
extern void etl_plan_end(EtlPlan *plan);
extern EtlAttribution etl_attribution(EtlCause cause, Oid role);
extern EtlAttribution etl_monitor_attribution(void);
extern EtlTarget *etl_plan_target(EtlPlan *plan, const char *subject);
extern EtlTarget *etl_plan_add_subject(EtlPlan *plan, const char *subject,
									   EtlAttribution attribution);
extern bool etl_plan_lock_targets(EtlPlan *plan);
extern bool etl_plan_may_add(EtlPlan *plan, const char *subject);
extern const EtlVersion *etl_plan_head(EtlPlan *plan, const char *subject);
extern const EtlTouch *etl_plan_touch(const EtlPlan *plan, const EtlObject *object);
extern EtlTouch *etl_plan_enter_touch(EtlPlan *plan, Oid class, Oid oid);

#endif
