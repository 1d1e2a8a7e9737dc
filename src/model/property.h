/*
 * Properties: all that a subject has besides its fields and constraints, such as an owner, a
 * privilege, a trigger or the definition of a function.
 *
 * Each kind of property is described once, by an EtlPropertyKind.  The stored form, the JSON, the
 * diff, the wording and the masking all follow from that description.  A property is a name and a
 * text for each attribute of its kind, and holds all that it takes to make it again.
 */
#ifndef ETL_PROPERTY_H
#define ETL_PROPERTY_H

#include "model/change.h"

/*
 * What the catalog inspector records.  Revision 0 is that of release 0.1.0 and of outside sources,
 * and has no properties.  Raise it when the inspector learns more, and give the new attributes
 * that number as "since".  An older shape leaves them unstated, so they are never drift.
 */
#define ETL_INSPECTOR_REVISION 1

typedef enum EtlAttributeFlag
{
	ETL_LOGICAL = 1 << 0,  /* the fingerprint covers it; never for a property of a relation */
	ETL_SECRET = 1 << 1,   /* people put secrets there, so no message or masked view shows it */
	ETL_MENTIONS = 1 << 2, /* it names other objects, and changes when one of them is renamed */
	ETL_ROLES = 1 << 3,	   /* it names roles */
	ETL_FOLLOWS = 1 << 4   /* it usually follows from another change, and is reported only alone */
} EtlAttributeFlag;

typedef struct EtlAttribute
{
	const char *key;
	EtlChangeKind change; /* what is reported when it differs */
	uint32 flags;
	int since;
} EtlAttribute;

typedef struct EtlPropertyKind
{
	const char *word; /* stored */

	/* What is reported when it comes or goes.  ETL_BY_ATTRIBUTES compares with one that has none.
	 */
	int added;
	int removed;

	/* Their positions are stored, so add only at the end.  The last has a NULL key. */
	const EtlAttribute *attributes;
} EtlPropertyKind;

#define ETL_BY_ATTRIBUTES (-1)

/* The attributes of an EtlPropertyKind. */
#define ETL_ATTRIBUTES(...) ((const EtlAttribute[]){__VA_ARGS__, {NULL}})

/* No two properties of a shape have the same kind, field and name. */
typedef struct EtlProperty
{
	const EtlPropertyKind *kind;
	EtlField *field;	 /* the column that it belongs to, or NULL */
	const char *name;	 /* NULL if there can be only one */
	const char **values; /* one for each attribute; NULL where that has its default */

	/*
	 * Identity, valid within the shape's source scope; 0 is unknown.  "id" stays the same through a
	 * rename.  While "definition_id" is the same, attributes that mention objects or roles can
	 * differ only in their names.
	 */
	uint32 id;
	uint64 definition_id;
	bool predates_transaction; /* known to the catalog inspector alone; never stored */
} EtlProperty;

extern const char *etl_name_sql(const char *name);
extern int etl_attribute_count(const EtlPropertyKind *kind);
extern const EtlAttribute *etl_attribute_named(const EtlPropertyKind *kind, const char *key);
extern EtlProperty *etl_property_create(const EtlPropertyKind *kind, EtlField *field,
										const char *name);
extern EtlProperty *etl_shape_add_property(EtlShape *shape, const EtlPropertyKind *kind,
										   EtlField *field, const char *name);
extern void etl_property_set(EtlProperty *property, const char *key, const char *value);
extern void etl_property_set_flag(EtlProperty *property, const char *key, bool value);
extern const char *etl_property_get(const EtlProperty *property, const char *key);
extern List *etl_shape_properties(const EtlShape *shape, const EtlPropertyKind *kind);
extern EtlProperty *etl_shape_property(const EtlShape *shape, const EtlPropertyKind *kind);
extern void etl_shape_sort_properties(EtlShape *shape);

#endif
