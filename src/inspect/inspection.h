/*
 * What the files of the catalog inspector share.  It is private to this folder.
 *
 * relation.c drives an inspection, and each of the other files adds one part of the shape.
 * All of that happens between etl_printing_begin() and etl_printing_end().  The attributes
 * are read first, because expressions refer to their fields.
 *
 * Every expression has two texts.  The printed text is SQL, and goes into the digest.  The
 * logical text keeps only the meaning, and goes into the fingerprint.  Both are stored, so
 * neither may depend on the session, nor change in a dump and restore.
 */
#ifndef ETL_INSPECTION_H
#define ETL_INSPECTION_H

#include "access/transam.h"
#include "access/xact.h"
#include "inspect/catalog.h"
#include "inspect/no_wait.h"
#include "inspect/scan.h"
#include "model/map.h"
#include "nodes/primnodes.h"
#include "utils/resowner.h"

/* The state of reading one relation into a shape. */
typedef struct EtlInspection
{
	const EtlRelation *relation;
	EtlShape *shape;
	List *columns;	   /* fields by attribute number - 1; NULL where one was dropped */
	int nknown;		   /* so many of those came with the shape, and are not read again */
	bool may_wait;	   /* for the locks that printing an expression takes */
	bool has_defaults; /* some column has a default, or is a generated or identity column */

	/*
	 * Set while reading an attribute that this transaction wrote.  The checks and default of
	 * its domain may then be new to the field, even if the domain itself is old.
	 */
	bool in_altered_attribute;

	int guc_level;			   /* 0 until the first expression is printed */
	ResourceOwner outer_owner; /* to restore in etl_printing_end() */
	EtlNoWait no_wait;		   /* in use unless it may wait */
	bool skips_busy;		   /* see etl_skip_busy_expressions */
	EtlIdMap *labels;		   /* those of each enum type so far, which its fields share */
	Oid top_relid;			   /* whose attributes are the top-level fields */
	bool fields_are_counted;   /* their members were counted against the limit */
} EtlInspection;

/* An expression under construction. */
typedef struct EtlText
{
	EtlInspection *inspection;
	EtlField *domain_value; /* what VALUE stands for in a domain's check */
	StringInfoData logical; /* its meaning, for the fingerprint */
	StringInfoData printed; /* its SQL, for people and the digest */
	List *fields;			/* the fields that $1, $2 and so on stand for */
	bool is_unprinted;		/* a part is missing, because a lock was not free */
	bool is_former;			/* rows are left as they are stored, as release 0.1.0 left them */
	List *parts;			/* the trees so far, and where each is in the logical text */
	bool has_stale_row;		/* one of them has a ROW() whose type has changed since */
} EtlText;

/* relation.c */
extern List *etl_columns_by_number(const EtlShape *shape);
extern void etl_sort_constraints(EtlShape *shape);

/* identity.c */
extern const char *etl_constraint_key(const EtlConstraint *constraint);

/* printing.c */
extern void etl_printing_begin(EtlInspection *inspection);
extern void etl_printing_end(EtlInspection *inspection);
extern void etl_prepare_to_print(EtlInspection *inspection, Node *node);
extern void etl_print(EtlText *text, void (*print)(EtlText *text, Node *node), Node *node);
extern const char *etl_printed_name(const EtlInspection *inspection, Oid namespace,
									const char *name);
extern const char *etl_logical_name(const EtlInspection *inspection, Oid namespace,
									const char *name);
extern const char *etl_collation_name(const EtlInspection *inspection, Oid collation);
extern const char *etl_without_own_schema(const EtlInspection *inspection, const char *sql);

/* expression.c */
extern EtlText etl_text_begin(EtlInspection *inspection);
extern void etl_text_add(EtlText *text, const char *words);
extern void etl_text_add_column(EtlText *text, AttrNumber attnum);
extern void etl_text_add_node(EtlText *text, Node *node);
extern EtlExpression etl_text_end(EtlText *text, uint64 definition_id, HeapTuple definition);
extern const char *etl_tree_identity(const char *tree);
extern uint64 etl_definition_id_of_tree(const char *tree);
extern struct Query *etl_query_as_restored(struct Query *query);

/* defaults.c */
extern EtlExpression *etl_inspect_default(EtlInspection *inspection, const char *tree,
										  uint64 definition_id, HeapTuple definition);

/* logical.c */
extern void etl_append_logical(StringInfo out, const EtlInspection *inspection, Node *node);

/* types.c */
extern void etl_inspect_attributes(EtlInspection *inspection, Oid relid, EtlField *parent);

/* column_properties.c */
extern bool etl_column_is_plain(const EtlInspection *inspection, const EtlScan *scan);

/* constraints.c */
extern void etl_inspect_constraints(EtlInspection *inspection);
extern void etl_inspect_domain_checks(EtlInspection *inspection, Oid domain, EtlField *field);

/* indexes.c */
extern void etl_text_add_index(EtlText *text, HeapTuple tuple, EtlConstraintKind kind,
							   const Oid *operators);
extern void etl_inspect_indexes(EtlInspection *inspection, const List *of_constraints);
extern void etl_inspect_partition_key(EtlInspection *inspection);

/* view.c */
extern void etl_inspect_view_query(EtlInspection *inspection);

/* Returns true if this transaction inserted or updated the catalog row. */
static inline bool
etl_written_by_us(HeapTuple row)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
}

/*
 * Returns the id by which a renamed collation is recognized: its OID, or 0 for one that
 * comes with the server, since users do not rename those.
 */
static inline uint32
etl_collation_id(Oid collation)
{
	return collation >= FirstNormalObjectId ? collation : 0;
}

/* Returns the scale in a typmod of numeric, where it is a signed number of 11 bits. */
static inline int32
etl_numeric_scale(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7FF) ^ 1024) - 1024;
}

/* Returns the field with that attribute number, or NULL for a dropped or system column. */
static inline EtlField *
etl_column(const EtlInspection *inspection, int attnum)
{
	return attnum >= 1 && attnum <= list_length(inspection->columns)
			   ? list_nth(inspection->columns, attnum - 1)
			   : NULL;
}

#endif
