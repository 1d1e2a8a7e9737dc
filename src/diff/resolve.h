/*
 * Whether a reader with one schema can read all that was written with another, by the rules of
 * their format.  Registry compatibility and the diff's impacts both come from this judgement.
 */
#ifndef ETL_RESOLVE_H
#define ETL_RESOLVE_H

#include "model/change.h"
#include "model/map.h"
#include "model/shape.h"

typedef enum EtlFormatRules
{
	ETL_GENERAL_RULES, /* the type lattice, with fields found by name */
	ETL_ICEBERG_RULES,
	ETL_DELTA_RULES,
	ETL_AVRO_RULES,
	ETL_JSONSCHEMA_RULES,
	ETL_PROTOBUF_RULES
} EtlFormatRules;

/* Returns whether these are the rules of Iceberg or Delta. */
static inline bool
etl_is_table_format(EtlFormatRules rules)
{
	return rules == ETL_ICEBERG_RULES || rules == ETL_DELTA_RULES;
}

typedef enum EtlProblemKind
{
	ETL_DATA_REFUSED,
	ETL_DATA_MISREAD,		/* it is read, but as other values */
	ETL_UNDECLARED_REFUSED, /* only in a property that the writer allows without declaring it */
	ETL_DATA_UNDECIDED,
	ETL_DATA_AT_RISK /* it is read, but going from the writer's schema to the reader's needs care */
} EtlProblemKind;

/* One reason why the reader may not read the data.  Paths are "" for the schema as a whole. */
typedef struct EtlReadProblem
{
	EtlProblemKind kind;
	const char *path;		  /* in the reader's schema */
	const char *written_path; /* in the writer's; the reader's if the data lacks the field */
	const char *sentence;
	const char *keyword;	 /* of JSON Schema; otherwise NULL */
	const EtlField *written; /* NULL if the data lacks the field, and for JSON Schema */
	const EtlField *read;	 /* NULL for JSON Schema */
	EtlChange *change;		 /* what the diff reports for it, if that is not about a type */
	bool needs_older_writer; /* it is none if the writer's schema is the newer one */
} EtlReadProblem;

/* Returns whether a problem makes the two schemas incompatible. */
static inline bool
etl_problem_stops_reader(const EtlReadProblem *problem, bool writer_is_older)
{
	return problem->kind != ETL_DATA_AT_RISK && (writer_is_older || !problem->needs_older_writer);
}

/* The state of one walk over a writer's and a reader's shape. */
typedef struct EtlResolution
{
	EtlFormatRules rules;
	bool by_id;		   /* fields are found by id where both have one */
	EtlIdMap *records; /* the pairs of structs that were reached, which ends recursion */
	List *problems;
	size_t path_bytes;
} EtlResolution;

/* resolution.c */
extern EtlReadProblem *etl_add_read_problem(EtlResolution *state, EtlProblemKind kind,
											const EtlField *written, const EtlField *read,
											const char *sentence);
extern bool etl_reach_pair(EtlResolution *state, const EtlField *written, const EtlField *read);

/* resolve.c */
extern EtlFormatRules etl_shared_rules(const EtlShape *a, const EtlShape *b);
extern List *etl_read_problems(const EtlShape *written, const EtlShape *read, EtlFormatRules rules);
extern bool etl_field_can_be_absent(const EtlField *field);

/* table_formats.c */
extern EtlFormatRules etl_table_format_rules(const EtlObservation *a, const EtlObservation *b);
extern bool etl_table_format_reads(EtlFormatRules rules, const EtlType *written,
								   const EtlType *read);

/* avro_types.c */
extern bool etl_is_avro_shape(const EtlShape *shape);
extern const EtlField *etl_avro_top(const EtlShape *shape);
extern const EtlField *etl_avro_definition(const EtlField *field);
extern const char *etl_avro_type_text(const EtlField *field);
extern bool etl_avro_types_match(const EtlField *written, const EtlField *read);
extern const EtlField *etl_avro_branch(const EtlField *written, const EtlField *read);
extern bool etl_avro_misreads(const EtlField *written, const EtlField *read);

/* protobuf_rules.c */
extern bool etl_protobuf_is_required(const EtlField *field);
extern void etl_resolve_protobuf(EtlResolution *state, const EtlShape *written,
								 const EtlShape *read);

/* inclusion.c */
extern List *etl_inclusion_problems(const char *written, const char *read);

#endif
