/*
 * Writing the safer SQL for a statement that has just done its work.
 *
 * Advice is a script for psql, in which each statement commits by itself.  What SQL cannot say is
 * in comments.  Definitions are printed from the catalogs, which have the statement's result.
 */
#ifndef ETL_HAZARD_ADVICE_H
#define ETL_HAZARD_ADVICE_H

#include "catalog/pg_attribute.h"
#include "catalog/pg_constraint.h"
#include "hazard/work.h"

/* A script that is being written. */
typedef struct EtlAdvice
{
	const EtlStatementWork *statement;
	Oid target;	 /* the table that ALTER TABLE names; InvalidOid for another statement */
	List *drops; /* the steps that first remove what the statement creates anew */
	List *steps;
	List *last_steps;		/* those that need the steps of all partitions */
	bool repeats_statement; /* the steps only prepare for the statement, which is then quick */
} EtlAdvice;

/* advice_parts.c */
extern void etl_advise(EtlAdvice *advice, const char *format, ...) pg_attribute_printf(2, 3);
extern const char *etl_advice_relation(Oid relid);
extern const char *etl_advice_helper_name(const char *name, const char *suffix);
extern Form_pg_constraint etl_advice_constraint(Oid constraint);
extern const char *etl_advice_constraint_sql(Oid constraint);
extern Form_pg_attribute etl_advice_column(Oid relid, const char *name);
extern const char *etl_advice_type(Form_pg_attribute column);
extern Node *etl_advice_default(Form_pg_attribute column);
extern const char *etl_advice_expression(Node *expression, Oid relid, const char *row);
extern const char *etl_advice_add_column(const char *table, Form_pg_attribute column);
extern const char *etl_advice_add_then_validate(const char *table, const char *name,
												const char *definition);
extern const char *etl_advice_prove_not_null(const char *table, const char *column);
extern const char *etl_advice_build_index(const char *definition, Oid index, const char *name);
extern const char *etl_advice_key_from_index(Form_pg_constraint key, const char *index);

/* advice_filling.c */
extern Oid etl_advice_sequence(Form_pg_attribute column);
extern const char *etl_advice_backfill(Oid table, const char *assignments, const char *unfilled);
extern const char *etl_advice_take_identity(const char *table, const char *name,
											Form_pg_attribute column, const char *from_sequence);
extern void etl_advise_on_new_column(EtlAdvice *advice, Form_pg_attribute column);

/* advice_swap.c */
extern void etl_advise_on_new_types(EtlAdvice *advice);

#endif
