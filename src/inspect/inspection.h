/* What the parts of the catalog inspector share.  Private to this folder. */
#ifndef ETL_INSPECTION_H
#define ETL_INSPECTION_H

#include "access/transam.h"
#include "access/xact.h"
#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "nodes/primnodes.h"
#include "utils/resowner.h"

typedef struct EtlInspection
{
	const EtlRelation *relation;
	EtlShape *shape;
	List *columns; /* fields by attribute number - 1; NULL where one was dropped */
	bool may_wait;
	bool has_defaults; /* or generated columns */

	/* Within an attribute that this transaction altered, an old domain may be new to the field. */
	bool in_altered_attribute;

	int guc_level; /* 0 until the first expression is printed */
	ResourceOwner outer_owner;
} EtlInspection;

/* An expression under construction. */
typedef struct EtlText
{
	EtlInspection *inspection;
	EtlField *domain_value; /* what VALUE stands for */
	StringInfoData logical;
	StringInfoData printed;
	List *fields;
} EtlText;

/* printing.c: settings and locks for the server's own printing routines */
extern void etl_printing_begin(EtlInspection *inspection);
extern void etl_printing_end(EtlInspection *inspection);
extern void etl_prepare_to_print(EtlInspection *inspection, Node *node);

/* A name as the digest has it: bare if it is the system's or in the subject's own schema. */
extern const char *etl_printed_name(const EtlInspection *inspection, Oid namespace,
									const char *name);

/* A name as the fingerprint has it: also bare in "public", which tenants share. */
extern const char *etl_logical_name(const EtlInspection *inspection, Oid namespace,
									const char *name);

/* Unquoted, as other sources give it, and with its schema where a logical name has one. */
extern const char *etl_collation_name(const EtlInspection *inspection, Oid collation);
extern const char *etl_without_own_schema(const EtlInspection *inspection, const char *sql);

/* expression.c */
extern EtlText etl_text_begin(EtlInspection *inspection);
extern void etl_text_add(EtlText *text, const char *words);
extern void etl_text_add_column(EtlText *text, AttrNumber attnum);
extern void etl_text_add_node(EtlText *text, Node *node);
extern EtlExpression etl_text_end(EtlText *text, uint64 definition_id, HeapTuple definition);

/* A copy that prints the same before and after a dump and restore. */
extern struct Query *etl_query_as_restored(struct Query *query);

/* defaults.c.  NULL for a default that is just NULL. */
extern EtlExpression *etl_inspect_default(EtlInspection *inspection, const char *tree,
										  uint64 definition_id, HeapTuple definition);

/* An id for a definition that is replaced in place, and so keeps its OID. */
extern uint64 etl_definition_id_of_tree(const char *tree);

/* logical.c */
extern void etl_append_logical(StringInfo out, const EtlInspection *inspection, Node *node);

/* types.c */
extern void etl_inspect_attributes(EtlInspection *inspection, Oid relid, EtlField *parent);
extern int32 etl_numeric_scale(int32 typmod);

/* The composite type's relation that a type holds its members in, if any. */
extern Oid etl_members_relation(Oid type);

/* constraints.c, indexes.c and view.c */
extern void etl_inspect_constraints(EtlInspection *inspection);
extern void etl_inspect_domain_checks(EtlInspection *inspection, Oid domain, EtlField *field);
extern void etl_text_add_index(EtlText *text, HeapTuple tuple, EtlConstraintKind kind,
							   const Oid *operators);
extern void etl_inspect_indexes(EtlInspection *inspection, const List *of_constraints);
extern void etl_inspect_partition_key(EtlInspection *inspection);
extern void etl_inspect_view_query(EtlInspection *inspection);

static inline bool
etl_written_by_us(HeapTuple row)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
}

/* Users do not rename the collations that come with the server. */
static inline uint32
etl_collation_id(Oid collation)
{
	return collation >= FirstNormalObjectId ? collation : 0;
}

static inline EtlField *
etl_column(const EtlInspection *inspection, int attnum)
{
	return attnum >= 1 && attnum <= list_length(inspection->columns)
			   ? list_nth(inspection->columns, attnum - 1)
			   : NULL;
}

#endif
