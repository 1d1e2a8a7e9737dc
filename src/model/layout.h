/*
 * A shape's stored form.  Private to encode.c and decode.c.
 *
 * content:    version, unstated facets, the root field, the fields' expressions,
 *             the constraints, the view's query
 * field:      one byte of length, type kind, a mask of the parts that follow,
 *             those parts, children
 * expression: logical text, printed text if it differs, numbers of its fields
 * identity:   the scopes; then ids in the order of the fields, then of the
 *             expressions
 *
 * A shape of inspector revision 0 has version 1.  Any other has version 2, whose content goes on
 * with the revision, the kind of subject and the properties, and whose identity with their ids.
 *
 * Only a plain field has a length, and a reader can skip it: it is at the top,
 * it is short, it has no children, and no expression or property refers to it.
 * The others have 0 there, and are numbered in order.
 *
 * The digest is the SHA-256 of the content, so a shape has exactly one encoding.
 */
#ifndef ETL_LAYOUT_H
#define ETL_LAYOUT_H

#include "model/codec.h"

#define CONTENT_VERSION_1 1
#define CONTENT_VERSION_2 2

/* The first seven fit the mask's first byte, and are the ones that most fields use. */
enum
{
	HAS_NAME = 1 << 0,
	HAS_SIZE = 1 << 1,
	HAS_SCALE = 1 << 2,
	HAS_PHYSICAL_TYPE = 1 << 3,
	HAS_NULLABILITY = 1 << 4,
	HAS_CHILDREN = 1 << 5,
	HAS_COMMENT = 1 << 6,
	HAS_TYPE_NAME = 1 << 7,
	HAS_LABELS = 1 << 8,
	HAS_GENERATION = 1 << 9,
	HAS_COLLATION = 1 << 10,
	HAS_ENCODING = 1 << 11,
	HAS_ALIASES = 1 << 12,
	HAS_DETAILS = 1 << 13,
	ALL_PARTS = (1 << 14) - 1
};

/* Ids mostly count up among siblings; a field says which of its own do not. */
enum
{
	OWN_CONTAINER = 1 << 0,
	OWN_SOURCE_ID = 1 << 1,
	OWN_HISTORY_ID = 1 << 2,
	OWN_REWRITES = 1 << 3,
	OWN_COLLATION = 1 << 4,
	ALL_IDS = (1 << 5) - 1
};

typedef struct Ids
{
	uint32 source_container;
	uint32 source_id;
	uint32 history_id;
} Ids;

/* Returns the ids that a first child has unless it states its own. */
static inline Ids
ids_of_first_child(const EtlShape *shape)
{
	return (Ids){.source_id = shape->source_scope != 0, .history_id = shape->history_scope != 0};
}

/* Returns the ids that a later sibling has if they simply count up. */
static inline Ids
ids_after(const EtlField *field, uint32 distance)
{
	return (Ids){.source_container = field->source_container,
				 .source_id = field->source_id != 0 ? field->source_id + distance : 0,
				 .history_id = field->history_id != 0 ? field->history_id + distance : 0};
}

#endif
