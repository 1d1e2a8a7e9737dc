/*
 * The state of one change's analysis. analysis.c walks the graph, and report.c turns what
 * it meets into consequences.  Nothing else needs this.
 *
 * An effect says how the change alters one dataset, and by which route of consumers it got
 * there.  A contact is the pair of an effect and one use of that dataset; each contact can
 * give consequences for the consumer, and a new effect on what the consumer writes.
 */
#ifndef ETL_REPORT_H
#define ETL_REPORT_H

#include "lineage/analysis.h"
#include "lineage/audience.h"

/* How much of a dataset is affected. */
typedef enum Extent
{
	SOME_FIELDS, /* those in Effect.fields */
	ALL_VALUES,	 /* its rows may change, or any of its fields */
	AS_A_WHOLE	 /* it is gone, or the change is to no field in particular */
} Extent;

/* Bits that weaken an effect, and that it passes on. */
enum
{
	UNCERTAIN = 1 << 0, /* a consumer on the route may not be affected at all */
	SHIELDED = 1 << 1,	/* the change is a rename, which a consumer on the route follows */
	STRENGTHS = 1 << 2	/* the number of combinations */
};

/* How the change alters one dataset. */
typedef struct Effect
{
	const char *dataset;
	const char *label; /* what people call the dataset */
	Extent extent;
	List *fields;			  /* the affected paths, for SOME_FIELDS */
	int weakness;			  /* UNCERTAIN and SHIELDED */
	int depth;				  /* 0 for the changed subject itself */
	bool is_gone;			  /* this transaction drops the dataset */
	bool is_loosely_named;	  /* another tool spelled the paths; see etl_paths_overlap() */
	bool is_from_child;		  /* it came from one child table, and does not affect the others */
	bool is_of_view;		  /* the dataset is a view that the catalog shows to be affected */
	const char *last_subject; /* the last dataset on the route that is a subject */
	const char *coarse_at;	  /* the first consumer on the route whose basis was ETL_BY_DATASET */
	const char *doubt_at;	  /* the first that may or may not be affected */
	List *route;			  /* the subject, then each consumer so far */
	uint64 written;			  /* of the newest use on the route */

	/* The route as a result shows it. */
	List *via;
	List *guards;
} Effect;

/* The state of following one change. */
typedef struct Analysis
{
	EtlGraph *graph;
	const EtlFinding *finding;
	const EtlChange *change;
	EtlAudience audience;
	List *queues[STRENGTHS]; /* the effects to follow, by weakness */
	EtlMap *seen;			 /* the effects followed and the columns reported so far */
	EtlMap *by_name;		 /* the items of "consumers", by kind and name */
	List *consumers;		 /* the results, private to report.c */
} Analysis;

/* An effect on a dataset, and one use of that dataset. */
typedef struct Contact
{
	Analysis *analysis;
	const Effect *effect;
	const EtlUse *use;
	int weakness; /* the effect's, adjusted for this use */
} Contact;

extern bool etl_is_imperceptible(const EtlChange *change);
extern List *etl_contact_guards(const Contact *contact);
extern void etl_report_whole(const Contact *contact, bool is_reached, const char *cause);
extern void etl_report_columns(const Contact *contact, const List *paths, const char *cause);
extern List *etl_collect_reaches(const Analysis *analysis);

#endif
