/*
 * A plan: the subjects to look at, and a draft of a version for each that changed.
 *
 *		collect (plan.c, markers.c)		which subjects, and on whose account
 *		draft (draft.c)					inspect and diff
 *		judge (evidence.c, judge.c)		contracts, lineage, policy
 *		clear (clearance.c)				approvals, or a refusal
 *		record (record.c)				sign and store
 *
 * A commit does all five.  Dry runs, the monitor and the gate stop after the
 * third, so they show exactly what a commit would do.
 */
#ifndef ETL_PLAN_H
#define ETL_PLAN_H

#include "inspect/catalog.h"
#include "inspect/dependents.h"
#include "model/map.h"
#include "store/reviews.h"
#include "store/settings.h"

/* Why a subject is looked at.  A later cause takes the place of an earlier one. */
typedef enum EtlCause
{
	ETL_CAUSE_SURVEY,	  /* the monitor, the gate or etl_watch() */
	ETL_CAUSE_MARKER,	  /* an earlier transaction could not record it */
	ETL_CAUSE_TRANSACTION /* this one touched it */
} EtlCause;

typedef struct EtlAccount
{
	EtlCause cause;
	const EtlActor *actor;
	int64 approval; /* a prepared transaction's */
} EtlAccount;

/* What is known of one relation. */
typedef struct EtlTouch
{
	Oid relid;
	const char *old_subject; /* before the transaction, if that was another */
	Oid old_owner;
	bool is_view;
	List *rewritten; /* attribute numbers */
	bool with_scratch;
	bool created;
	bool detached;
	bool located;
	EtlAccount account;
} EtlTouch;

typedef struct EtlTarget
{
	const char *subject;
	EtlAccount account;
	Oid holder;			  /* the relation that had this name when it was collected, if known */
	const EtlTouch *left; /* the relation that had this name before the transaction */
	const EtlVersion *prepared; /* the head, once prepared transactions' versions are chained */

	bool overdue;		  /* its grace is over */
	bool needs_temporary; /* it will lose a part when this session ends */

	/* Set if it could not be drafted. */
	bool busy;
	const char *failure;
} EtlTarget;

typedef struct EtlDraft
{
	EtlVersion version;
	const EtlVersion *head;
	EtlObservation *observation; /* NULL if the subject is absent */
	EtlChangeSet *changes;
	EtlCause cause;
	bool refusable;
	bool with_scratch;
	bool joins_its_root; /* it left to be a partition of the root that it seems made for */

	EtlOpenDrift standing;
	EtlEvaluation *evaluation;
	EtlDecision decision;
	struct EtlAssessment *assessment; /* NULL if lineage was not asked */
	List *approvals;				  /* those that it spends */
} EtlDraft;

typedef struct EtlPlan
{
	const EtlSettings *settings;
	const EtlPolicy *policy;

	bool dry;	   /* writes nothing, and takes the capture lock only for a subject at a time */
	bool careful;  /* an error in one subject does not stop the others */
	bool baseline; /* a surveyed subject without a history is no news */
	bool refusable;
	bool renames;

	EtlIdMap *touches;
	EtlDependents *dependents;
	EtlAccount account; /* of what is being collected */
	EtlMap *by_subject;
	List *targets;
	List *drafts;
	Snapshot before;

	/* Work that is done when the plan is carried out. */
	List *markers;		   /* their places */
	List *partition_names; /* those whose entry as a former partition changes */
	EtlMap *partition_entries;
	List *prepared; /* versions that a dry plan took as recorded */
} EtlPlan;

/* plan.c */
extern EtlPlan *etl_plan_create(bool dry);

/* NULL if the name is not watched. */
extern EtlTarget *etl_plan_add_subject(EtlPlan *plan, const char *subject, EtlAccount account);
extern void etl_plan_add_object(EtlPlan *plan, Oid class, Oid object, EtlReach reach,
								EtlAccount account);
extern void etl_plan_add_notes(EtlPlan *plan);

/* Only what the notes say of each relation, without looking for subjects. */
extern void etl_plan_absorb_notes(EtlPlan *plan);

/* Surveys every relation and every recorded subject that a pattern matches. */
extern void etl_plan_add_all(EtlPlan *plan, const List *patterns);
extern EtlAccount etl_account(EtlCause cause, Oid role);
extern EtlAccount etl_survey_account(void);

/* Drafts and judges, in the order of the subjects. */
extern void etl_plan_draft(EtlPlan *plan);
extern void etl_plan_end(EtlPlan *plan);

extern EtlTarget *etl_plan_target(EtlPlan *plan, const char *subject);
extern const EtlVersion *etl_plan_head(EtlPlan *plan, const char *subject);
extern const EtlTouch *etl_plan_touch(const EtlPlan *plan, Oid relid);
extern Snapshot etl_plan_before(EtlPlan *plan);

/* Whether any note can concern a subject.  Takes no lock. */
extern bool etl_notes_matter(void);

/* partitions.c */
extern void etl_plan_follow_partition(EtlPlan *plan, const EtlTouch *touch,
									  const EtlRelation *before, const EtlRelation *now);
extern bool etl_is_former_partition(const EtlPlan *plan, const char *subject);
extern void etl_store_former_partitions(const EtlPlan *plan);
extern const EtlRelation *etl_root_of(const EtlRelation *relation);

/* Whether a subject began after a root, and with the fields that the root had then. */
extern bool etl_was_made_for_root(const EtlVersion *head, const EtlVersion *root);

/* draft.c.  NULL if the subject has not changed. */
extern EtlDraft *etl_draft_subject(EtlPlan *plan, EtlTarget *target);
extern EtlObservation *etl_observe_in_history(EtlPlan *plan, const EtlRelation *relation,
											  EtlObservation *previous, bool may_wait);

/* The part of a draft that is the same for a local subject and an outside one. */
extern EtlDraft *etl_draft_create(const char *subject, const EtlVersion *head,
								  EtlObservation *observation, const List *changes, EtlMode mode,
								  const EtlActor *actor);

/* temporary.c.  Adds the subjects that a noted object will take along when the session ends. */
extern void etl_plan_add_temporary_dependents(EtlPlan *plan);
extern EtlChange *etl_temporary_dependence(void);

/* evidence.c */
extern void etl_draft_set_changes(EtlDraft *draft, List *changes);
extern void etl_gather_evidence(EtlDraft *draft, const EtlPolicy *policy);
extern void etl_store_evidence(const EtlDraft *draft);

/* judge.c */
extern void etl_judge(EtlDraft *draft, const EtlPolicy *policy);
extern bool etl_returns_to_baseline(const EtlDraft *draft);

/* successor.c.  For a judged draft that brings a name back under another owner. */
extern void etl_conceal_predecessor(EtlDraft *draft);

/* record.c */
extern void etl_record_draft(EtlDraft *draft);

/* Applies the deferred action of an overdue removal. */
extern void etl_end_grace(const EtlVersion *head);

#endif
