/*
 * The one model of a schema, which every inspector fills and everything else
 * reads: a tree of fields, and the constraints over them.
 *
 * A shape has three layers.  The logical one is what the fingerprint covers.
 * The digest adds the physical one.  Identity, which tells that two fields are
 * the same field whatever their names, is in neither hash.
 */
#ifndef ETL_SHAPE_H
#define ETL_SHAPE_H

#include "model/bytes.h"
#include "model/names.h"
#include "model/vocabulary.h"
#include "model/type.h"

#define ETL_MAX_DEPTH 200
#define ETL_MAX_FIELDS 500000

/* The numbers of the enums in this file are stored: add new ones at the end. */
typedef enum EtlNullability
{
	ETL_NULLABLE,
	ETL_NOT_NULL,
	ETL_NULLABILITY_UNSTATED
} EtlNullability;

typedef enum EtlGeneration
{
	ETL_NOT_GENERATED,
	ETL_IDENTITY_BY_DEFAULT,
	ETL_IDENTITY_ALWAYS,
	ETL_GENERATED_STORED,
	ETL_GENERATED_VIRTUAL
} EtlGeneration;

typedef enum EtlConstraintKind
{
	ETL_PRIMARY_KEY,
	ETL_UNIQUE,
	ETL_FOREIGN_KEY,
	ETL_CHECK,
	ETL_EXCLUSION,
	ETL_PARTITION_KEY,
	ETL_REPLICA_IDENTITY,
	ETL_INDEX /* the only kind that is physical */
} EtlConstraintKind;

/* What a whole source may be unable to state.  Bit numbers in EtlShape.unstated. */
typedef enum EtlFacet
{
	ETL_FACET_DEFAULTS, /* and generation */
	ETL_FACET_COLLATIONS,
	ETL_FACET_KEY,
	ETL_FACET_CONSTRAINTS,
	ETL_FACET_PARTITIONING,
	ETL_FACET_REPLICA_IDENTITY
} EtlFacet;

#define ETL_FACET(facet) (1U << (facet))
#define ETL_ALL_FACETS (ETL_FACET(ETL_FACET_REPLICA_IDENTITY + 1) - 1)

extern const EtlVocabulary etl_nullabilities;
typedef enum EtlSubjectKind
{
	ETL_NO_SUBJECT = -1, /* an object that can never be a subject, such as an index */
	ETL_TABLE_SUBJECT,
	ETL_VIEW_SUBJECT,
	ETL_MATERIALIZED_VIEW_SUBJECT,
	ETL_FOREIGN_TABLE_SUBJECT,
	ETL_FUNCTION_SUBJECT,
	ETL_SEQUENCE_SUBJECT,
	ETL_TYPE_SUBJECT,
	ETL_SCHEMA_SUBJECT,
	ETL_EXTENSION_SUBJECT,
	ETL_PUBLICATION_SUBJECT,
	ETL_OTHER_SUBJECT,
	ETL_OUTSIDE_SUBJECT /* has a URI for a name, and is in no catalog */
} EtlSubjectKind;

extern const EtlVocabulary etl_subject_kinds;
extern const EtlVocabulary etl_generations;
extern const EtlVocabulary etl_constraint_kinds;
extern const EtlVocabulary etl_facets;

/*
 * A default, a generation rule or the body of a constraint.  Both texts write
 * $1, $2, ... for the fields that they use, so renaming a field changes neither.
 */
typedef struct EtlExpression
{
	const char *logical; /* without what the fingerprint leaves out; constants are quoted */
	const char *printed; /* as the source would show it */
	List *fields;

	/* Identity: if it is the same, and not 0, only names that it mentions can differ. */
	uint64 definition_id;

	/* These are known to the catalog inspector alone, and never stored. */
	bool predates_transaction;
	bool is_unprinted;			  /* a lock was not free, so its texts are incomplete */
	struct EtlExpression *former; /* as release 0.1.0 wrote it, if that may differ */
} EtlExpression;

typedef struct EtlField
{
	const char *name; /* NULL for an element, a key or a value */
	EtlType type;
	EtlNullability nullability;
	EtlGeneration generation;
	EtlExpression *expression; /* the default, or what generates the value */
	const char *collation;	   /* NULL for the source's default */
	const char *encoding;	   /* NULL for Unicode */
	List *children;

	const char *physical_type;
	const char *comment;
	List *aliases; /* former names, as Avro declares them */
	List *details; /* "namespace.key" and value in turn, ordered by key */

	/*
	 * Identity, valid within the shape's scopes; 0 is unknown.  Source ids
	 * compare only within one container, and container 0 is the whole shape.
	 */
	uint32 source_container;
	uint32 source_id;
	uint32 history_id;
	uint32 rewrites;	 /* how often its values were replaced in place */
	uint32 collation_id; /* of a collation that can be renamed */

	struct EtlField *parent;
	int position; /* among its siblings, from 1 */
	int depth;	  /* 1 at the top */
	int index;	  /* in EtlShape.fields */
	int number;	  /* what the stored form calls it; only the encoder knows */
} EtlField;

typedef struct EtlConstraint
{
	EtlConstraintKind kind;
	const char *name; /* may be NULL */
	bool of_type;	  /* it comes with its field's type, as a domain's check does */
	EtlExpression body;
} EtlConstraint;

typedef struct EtlShape
{
	EtlField root; /* a struct, whose children are the top-level fields */
	List *fields;  /* every field but the root; a parent comes before its children */
	List *constraints;
	EtlExpression *query; /* a view's */

	/* With revision 0, the kind and the properties are unstated.  See model/property.h. */
	int revision;
	EtlSubjectKind kind;
	List *properties;
	bool has_plain_columns; /* none has a property; known to the catalog inspector, never stored */

	uint32 unstated; /* ETL_FACET() bits */

	/*
	 * Ids compare only between shapes of one scope; 0 is none.  The source's
	 * scope is a relation in one database, or a table that has field ids.  The
	 * history's scope is one relation's recorded life, which outlasts a restore.
	 */
	uint64 source_scope;
	uint64 history_scope;
	uint32 last_history_id;

	EtlField *spare; /* allocated, and not yet added */
	int nspare;
} EtlShape;

extern EtlShape *etl_shape_create(void);
extern EtlField *etl_shape_add_field(EtlShape *shape, EtlField *parent, const char *name);
extern EtlConstraint *etl_shape_add_constraint(EtlShape *shape, EtlConstraintKind kind,
											   const char *name, EtlExpression body);
extern EtlConstraint *etl_shape_add_key(EtlShape *shape, EtlConstraintKind kind, const char *name,
										List *fields);
extern void etl_field_set_detail(EtlField *field, const char *key, const char *value);
extern EtlExpression *etl_expression(const char *logical, const char *printed);
extern EtlExpression *etl_constant(const char *value, bool is_string);
extern const char *etl_field_detail(const EtlField *field, const char *key);
extern EtlField *etl_field_child(const EtlField *parent, const char *name);
extern const EtlExpression *etl_field_default(const EtlField *field);
extern const EtlConstraint *etl_shape_constraint(const EtlShape *shape, EtlConstraintKind kind);
extern char *etl_field_path(const EtlField *field);

/* The printed text, with each field written by "name_field", or as its path. */
typedef const char *(*EtlFieldNamer)(const EtlField *field, void *context);
extern const char *etl_expression_render(const EtlExpression *expression, EtlFieldNamer name_field,
										 void *context);
extern int etl_copy_to_placeholder(StringInfo out, const char **text, int nfields);
extern const char *etl_expression_text(const EtlExpression *expression);
extern const char *etl_skip_quoted(const char *text);
extern void etl_shape_validate(const EtlShape *shape);

#endif
