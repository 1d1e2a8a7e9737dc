/*
 * One side of a change: the type, path, constraint or other thing that was there before, or is
 * there after.
 *
 * A value stands alone.  It names fields by their paths, so it can be stored and read without a
 * shape.  It does not own its strings and lists, and nobody changes it once it is made.  A side
 * that has nothing is a NULL pointer.
 *
 * To add a kind of value, append it to EtlValueKind, give it a row in the table of value.c, and
 * spell it in spelling.c.  Its binary and JSON forms follow from the row.
 */
#ifndef ETL_VALUE_H
#define ETL_VALUE_H

#include "model/json.h"
#include "model/shape.h"

/* These numbers are stored: add new ones at the end.  Each comment lists the members in use. */
typedef enum EtlValueKind
{
	ETL_VALUE_TEXT,		   /* text: a comment, a name or a phrase, which has no structure */
	ETL_VALUE_SUBJECT,	   /* text */
	ETL_VALUE_PATH,		   /* text */
	ETL_VALUE_TYPE,		   /* type */
	ETL_VALUE_FIELD,	   /* type, nullability, generation; text and fields of any expression */
	ETL_VALUE_NULLABILITY, /* nullability */
	ETL_VALUE_EXPRESSION,  /* text, fields: a default or a view's query */
	ETL_VALUE_GENERATION,  /* generation; text and fields of any expression */
	ETL_VALUE_CONSTRAINT,  /* constraint_kind, name, text, fields */
	ETL_VALUE_ORDER,	   /* fields: siblings, each by the last part of its path */
	ETL_VALUE_PROPERTY	   /* text: its kind; name; fields: attributes and their values in turn */
} EtlValueKind;

typedef struct EtlValue
{
	EtlValueKind kind;
	EtlNullability nullability;
	EtlGeneration generation;
	EtlConstraintKind constraint_kind;
	EtlType type;
	const char *name; /* may be NULL */

	/*
	 * An expression is as its source prints it, with $1, $2, ... for the paths in "fields".  One
	 * that was read from its spelling has the paths in its text, and no fields.
	 */
	const char *text;
	List *fields;
} EtlValue;

/* value.c */
extern const EtlValue *etl_value_create(EtlValue value);
extern const EtlValue *etl_value_of_string(EtlValueKind kind, const char *text);
extern const EtlValue *etl_value_of_text(const char *text);
extern const EtlValue *etl_value_of_path(const EtlField *field);
extern const EtlValue *etl_value_of_type(const EtlType *type);
extern const EtlValue *etl_value_of_field(const EtlField *field);
extern const EtlValue *etl_value_of_nullability(EtlNullability nullability);
extern const EtlValue *etl_value_of_expression(const EtlExpression *expression);
extern const EtlValue *etl_value_of_generation(const EtlField *field);
extern const EtlValue *etl_value_of_constraint(const EtlConstraint *constraint);
extern const EtlValue *etl_value_of_order(const List *names);

extern const char *etl_value_path(const EtlValue *value);
extern const EtlType *etl_value_type(const EtlValue *value);

extern void etl_put_value(StringInfo out, const EtlValue *value);
extern const EtlValue *etl_get_value(EtlBytes *in);
extern void etl_json_put_value(StringInfo out, const char *key, const EtlValue *value);
extern const EtlValue *etl_json_get_value(const EtlJson *object, const char *key);

/* spelling.c */
extern const char *etl_value_spelling(const EtlValue *value);
extern const EtlValue *etl_value_from_spelling(EtlValueKind expected, const char *spelling);

/* wording.c */
extern const char *etl_value_display(const EtlValue *value);

#endif
