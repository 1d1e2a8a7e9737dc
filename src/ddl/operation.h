/*
 * What has to be done to a table to take it from one shape to another, in no dialect's words.
 *
 * Each operation goes from one state of the table to the next, and can be spelled on its own.  So
 * a planner of whole schemas may sort the operations of many tables among its own, provided that
 * those on one column keep their order and a table's renames come before what follows them here.
 */
#ifndef ETL_OPERATION_H
#define ETL_OPERATION_H

#include "diff/match.h"
#include "model/observation.h"

/* A table as one side of a comparison has it. */
typedef struct EtlDdlTable
{
	const char *subject; /* may be NULL */
	const char *schema;	 /* NULL unless the subject is a schema-qualified name */
	const char *name;
	const EtlShape *shape;
	const char *inspector;
} EtlDdlTable;

typedef struct EtlTableChange
{
	const struct EtlDdlDialect *dialect;
	const EtlDdlTable *before; /* NULL if the table is created */
	const EtlDdlTable *after;  /* NULL if it is dropped; under the name that it is to have */

	/*
	 * Pairs the columns that keep their values, or is NULL if a side is.  Unlike a diff, it follows
	 * ids before names, so that two columns can exchange their names.
	 */
	EtlMatch *match;

	/* Set it if the caller makes the types and sequences that the columns name. */
	bool caller_makes_types;
} EtlTableChange;

/* In the order in which they run, but for the dropping of a column's default and generation. */
typedef enum EtlOperationKind
{
	ETL_OP_DROP_TABLE,
	ETL_OP_CREATE_TABLE, /* with its constraints, but see etl_is_created_with_table() */
	ETL_OP_RENAME_TABLE, /* also to another schema */
	ETL_OP_DROP_CONSTRAINT,
	ETL_OP_DROP_COLUMN,
	ETL_OP_RENAME_COLUMN,
	ETL_OP_SET_TYPE,	  /* and with it the collation and the default */
	ETL_OP_SET_COLLATION, /* of a column that keeps its type */
	ETL_OP_SET_DEFAULT,
	ETL_OP_SET_NULLABILITY,
	ETL_OP_SET_GENERATION,
	ETL_OP_ADD_COLUMN,
	ETL_OP_RENAME_CONSTRAINT,
	ETL_OP_ADD_CONSTRAINT,
	ETL_OP_COMMENT_COLUMN,
	ETL_OP_COMMENT_TABLE
} EtlOperationKind;

#define ETL_OPERATION_KINDS (ETL_OP_COMMENT_TABLE + 1)

/* How a column's values get into its new type.  Only the PostgreSQL dialect has a choice. */
typedef enum EtlConversion
{
	ETL_CONVERT_IF_NEEDED, /* as the two logical types suggest, unless they have one name */
	ETL_CONVERT_BY_TYPES,  /* the same, even if the new type has taken the old one's name */

	/* For a caller that has looked at the catalog, or at the table. */
	ETL_CONVERT_BY_ASSIGNMENT,
	ETL_CONVERT_BY_CAST,
	ETL_CONVERT_TO_JSON,
	ETL_CONVERT_NO_ROWS
} EtlConversion;

typedef struct EtlOperation
{
	EtlOperationKind kind;
	const EtlTableChange *change;

	/*
	 * The column just before and just after this operation; NULL where there is none.  These may
	 * be copies, which have the index of their field in the old and in the new shape.
	 */
	const EtlField *old_column;
	const EtlField *column;

	/* Constraints include indexes, the partition key and the replica identity. */
	const EtlConstraint *old_constraint;
	const EtlConstraint *constraint;

	bool destroys_data;
	EtlConversion conversion; /* of ETL_OP_SET_TYPE */
} EtlOperation;

/* Returns whether the column is generated from other columns, stored or virtual. */
static inline bool
etl_is_computed(const EtlField *column)
{
	return column->generation == ETL_GENERATED_STORED ||
		   column->generation == ETL_GENERATED_VIRTUAL;
}

/* Returns whether the column is an identity column. */
static inline bool
etl_is_identity(const EtlField *column)
{
	return column->generation == ETL_IDENTITY_ALWAYS ||
		   column->generation == ETL_IDENTITY_BY_DEFAULT;
}

/* Returns whether the table's physical types and printed expressions are in PostgreSQL's SQL. */
static inline bool
etl_is_from_postgresql(const EtlDdlTable *table)
{
	return strcmp(table->inspector, "postgresql") == 0;
}

/* table_change.c */
extern EtlDdlTable *etl_ddl_table(EtlObservation *observation);
extern EtlTableChange *etl_table_change(const struct EtlDdlDialect *dialect,
										const EtlDdlTable *before, const EtlDdlTable *after);
extern bool etl_change_states(const EtlTableChange *change, EtlFacet facet);
extern bool etl_change_has_one_source(const EtlTableChange *change);
extern bool etl_expressions_alike(const EtlTableChange *change, const EtlExpression *old,
								  const EtlExpression *wanted);
extern bool etl_column_type_changes(const EtlTableChange *change, const EtlField *old,
									const EtlField *wanted);
extern bool etl_type_keeps_values(const EtlField *old, const EtlField *wanted);

/* operations.c */
extern bool etl_is_created_with_table(const EtlConstraint *constraint);
extern const char *etl_column_collation(const EtlField *column);
extern List *etl_table_operations(const EtlTableChange *change);

#endif
