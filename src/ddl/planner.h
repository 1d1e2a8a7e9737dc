/* From two sets of observations to the steps that make the first into the second. */
#ifndef ETL_DDL_PLANNER_H
#define ETL_DDL_PLANNER_H

#include "ddl/dialect.h"

typedef struct EtlPlanSide
{
	List *observations;
	List *recorded; /* canonical patterns for what it would hold if that existed; NIL for all */
} EtlPlanSide;

typedef struct EtlPlanRequest
{
	const EtlDdlDialect *dialect;
	EtlPlanSide baseline;
	EtlPlanSide candidate;

	/*
	 * Canonical patterns for the subjects to change, under their name on either side; NIL for all.
	 * The baseline's others stay as they are, but are made again if they are in the way.
	 */
	List *subjects;
	List *within;	/* further patterns, each of which a subject must match too */
	List *excluded; /* subjects of which a side cannot tell */

	/* The first observations of the two sides are of one subject, whatever they are called. */
	bool is_one_subject;

	bool single_transaction;
	bool without_owners;
	bool without_privileges;

	/* A role that stands for whoever runs the plan, and that one's name.  Either may be NULL. */
	const char *stand_in;
	const char *runner;

	/*
	 * The identity of the database that plans, and what it calls a role now as SQL; NULL for a role
	 * that is gone.  Without the function, a role that only the candidate has keeps its name.
	 */
	uint32 local_database;
	const char *(*local_role)(Oid role);
} EtlPlanRequest;

extern List *etl_plan_steps(const EtlPlanRequest *request, bool *touches_dependents);

#endif
