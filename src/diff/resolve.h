/*
 * Whether a reader with one schema can read all that was written with another, by the rules of
 * their format.  Registry compatibility and the diff's impacts both come from this judgement.
 */
#ifndef ETL_RESOLVE_H
#define ETL_RESOLVE_H

#include "model/shape.h"

typedef enum EtlFormatRules
{
	ETL_GENERAL_RULES, /* the type lattice, with fields found by name */
	ETL_RULES_BY_ID,   /* the same, with fields found by id where both have one */
	ETL_AVRO_RULES,
	ETL_JSONSCHEMA_RULES
} EtlFormatRules;

typedef enum EtlProblemKind
{
	ETL_DATA_REFUSED,
	ETL_DATA_MISREAD,		/* it is read, but as other values */
	ETL_UNDECLARED_REFUSED, /* only in a property that the writer allows without declaring it */
	ETL_DATA_UNDECIDED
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
} EtlReadProblem;

/* resolve.c */
extern EtlFormatRules etl_shared_rules(const EtlShape *a, const EtlShape *b);
extern List *etl_read_problems(const EtlShape *written, const EtlShape *read, EtlFormatRules rules);
extern bool etl_field_can_be_absent(const EtlField *field);

/* avro_types.c */
extern bool etl_is_avro_shape(const EtlShape *shape);
extern const EtlField *etl_avro_top(const EtlShape *shape);
extern const EtlField *etl_avro_definition(const EtlField *field);
extern const char *etl_avro_type_text(const EtlField *field);
extern bool etl_avro_types_match(const EtlField *written, const EtlField *read);
extern const EtlField *etl_avro_branch(const EtlField *written, const EtlField *read);
extern bool etl_avro_misreads(const EtlField *written, const EtlField *read);

/* inclusion.c */
extern List *etl_inclusion_problems(const char *written, const char *read);

#endif
