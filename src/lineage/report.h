/* The state of one change's analysis, and its results.  Only analysis.c needs this. */
#ifndef ETL_REPORT_H
#define ETL_REPORT_H

#include "lineage/analysis.h"

typedef enum Extent
{
	SOME_FIELDS,
	ALL_VALUES, /* its rows may change, or any of its fields */
	AS_A_WHOLE	/* it is gone, or the change is to no field in particular */
} Extent;

/* Bits that weaken an effect, and that it passes on. */
enum
{
	UNCERTAIN = 1 << 0,
	SHIELDED = 1 << 1, /* a rename, past a consumer that follows it */
	STRENGTHS = 1 << 2
};

typedef struct Effect
{
	const char *dataset;
	const char *label; /* what people call the dataset */
	Extent extent;
	List *fields;
	int weakness;
	int depth;
	bool is_gone;
	bool is_loosely_named;
	bool is_from_child;		  /* so it leaves the other partitions and heirs alone */
	const char *last_subject; /* on the route; evidence about a private dataset is about it */
	const char *coarse_at;	  /* the first consumer on the route that had no column evidence */
	const char *doubt_at;	  /* the first that may or may not be affected */
	List *route;
	uint64 written; /* of the newest evidence on the route */

	/* The route as a result shows it. */
	List *via;
	List *guards;
} Effect;

typedef struct Analysis
{
	EtlGraph *graph;
	const EtlFinding *finding;
	const EtlChange *change;
	List *queues[STRENGTHS];
	EtlMap *seen;
	EtlMap *by_name;
	List *consumers;
} Analysis;

/* One use, under one effect. */
typedef struct Contact
{
	Analysis *analysis;
	const Effect *effect;
	const EtlUse *use;
	int weakness;
} Contact;

/* Whether no reader can notice the change. */
extern bool etl_is_imperceptible(const EtlChange *change);

/* The catalog is open to all; what was loaded is for those who may read these subjects. */
extern List *etl_contact_guards(const Contact *contact);

/* Results for the consumer as a whole, and for those of its columns that have none yet. */
extern void etl_report_whole(const Contact *contact, bool is_reached, const char *cause);
extern void etl_report_columns(const Contact *contact, const List *paths, const char *cause);

/* All results, in order. */
extern List *etl_collect_reaches(const Analysis *analysis);

#endif
