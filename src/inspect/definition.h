/*
 * Writing the definition of a subject that is not a table or view.  It is private to this folder.
 *
 * A definition is written twice, by the same code.  The first time, the functions here give SQL.
 * The second time they give OIDs and stored trees, which no rename changes, and a hash of that is
 * each property's definition_id.  So whatever names another object must go through them, and both
 * passes must add the same properties in the same order.  Both run under the pinned settings,
 * between etl_printing_begin() and etl_printing_end().
 */
#ifndef ETL_INSPECT_DEFINITION_H
#define ETL_INSPECT_DEFINITION_H

#include "inspect/object_row.h"
#include "inspect/property_parts.h"
#include "inspect/subject_kind.h"
#include "model/object_properties.h"

/* One pass over an object's definition. */
typedef struct EtlDefinition
{
	const EtlObject *object;
	const EtlRow *row; /* the object's own */
	EtlShape *shape;   /* gets the properties */
	bool by_oid;	   /* the second pass */
	List *parts;	   /* of ObjectAddress: what the object depends on, these may for it */
} EtlDefinition;

/* What a column of a clause holds, if not an OID of some catalog. */
#define ETL_CLAUSE_FLAG ((Oid) 1)
#define ETL_CLAUSE_NUMBER ((Oid) 2)
#define ETL_CLAUSE_TEXT ((Oid) 3)

/* A clause of a CREATE statement, which is left out if its column is null, false or zero. */
typedef struct EtlClause
{
	const char *words; /* before the value */
	const char *column;
	Oid holds; /* a catalog, or one of the above */
} EtlClause;

#define ETL_CLAUSES(...) ((const EtlClause[]){__VA_ARGS__, {NULL}})

/* definition.c */
extern EtlProperty *etl_define(EtlDefinition *definition, const EtlPropertyKind *kind,
							   const char *name, const EtlRow *source);
extern uint32 etl_property_id(Oid object, uint32 number);
extern void etl_define_part(EtlDefinition *definition, Oid class, Oid oid);
extern const char *etl_mention(const EtlDefinition *definition, Oid class, Oid oid);
extern const char *etl_mention_type(const EtlDefinition *definition, Oid type, int32 typmod);
extern const char *etl_mention_signature(const EtlDefinition *definition, Oid function);
extern const char *etl_expression_sql(const EtlDefinition *definition, Node *node, List *context);
extern List *etl_add_clauses(List *list, const EtlDefinition *definition, const EtlRow *row,
							 const EtlClause *clauses);

/* function_definition.c */
extern void etl_define_function(EtlDefinition *definition);

/* type_definition.c */
extern void etl_define_type(EtlDefinition *definition);

/* publication_definition.c */
extern void etl_define_publication(EtlDefinition *definition);

/* other_definitions.c */
extern void etl_define_other(EtlDefinition *definition);

/* default_privileges.c */
extern void etl_inspect_default_privileges(EtlShape *shape, const EtlObject *object);

#endif
