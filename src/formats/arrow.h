/*
 * Arrow's schemas.  They come as FlatBuffers (arrow_ipc.c), as JSON (arrow.c) and as the text
 * that pyarrow prints (arrow_text.c).  Each form is decoded into a tree of EtlArrowField, and
 * only that tree is mapped to the model (arrow_types.c), so all forms give the same types.
 *
 * A tree starts with etl_arrow_root() and grows only through etl_arrow_add_child(), which
 * bounds its depth and size.  Each EtlArrowType pointer points into etl_arrow_types.
 */
#ifndef ETL_ARROW_H
#define ETL_ARROW_H

#include "formats/binary.h"
#include "formats/schema_parts.h"

/* The numbers are those of the union Type in Arrow's Schema.fbs. */
typedef enum EtlArrowKind
{
	ETL_ARROW_UNKNOWN,
	ETL_ARROW_NULL,
	ETL_ARROW_INT,
	ETL_ARROW_FLOAT,
	ETL_ARROW_BINARY,
	ETL_ARROW_UTF8,
	ETL_ARROW_BOOL,
	ETL_ARROW_DECIMAL,
	ETL_ARROW_DATE,
	ETL_ARROW_TIME,
	ETL_ARROW_TIMESTAMP,
	ETL_ARROW_INTERVAL,
	ETL_ARROW_LIST,
	ETL_ARROW_STRUCT,
	ETL_ARROW_UNION,
	ETL_ARROW_FIXED_BINARY,
	ETL_ARROW_FIXED_LIST,
	ETL_ARROW_MAP,
	ETL_ARROW_DURATION,
	ETL_ARROW_LARGE_BINARY,
	ETL_ARROW_LARGE_UTF8,
	ETL_ARROW_LARGE_LIST,
	ETL_ARROW_RUN_END,
	ETL_ARROW_BINARY_VIEW,
	ETL_ARROW_UTF8_VIEW,
	ETL_ARROW_LIST_VIEW,
	ETL_ARROW_LARGE_LIST_VIEW
} EtlArrowKind;

#define ETL_LAST_ARROW_KIND ETL_ARROW_LARGE_LIST_VIEW

/* A kind in one of its widths, units or modes. */
typedef struct EtlArrowType
{
	const char *name; /* as pyarrow prints it, less any arguments */
	EtlArrowKind kind;
	int32 variant; /* the bits, negated if unsigned; or the number of the unit or mode */
	EtlTypeKind logical;
	int32 size;
	const char *units; /* of an interval */
} EtlArrowType;

/* Ends with a NULL name. */
extern const EtlArrowType etl_arrow_types[];

/* arrow_types.c */
extern const EtlArrowType *etl_arrow_type(EtlArrowKind kind, int32 variant);
extern const EtlArrowType *etl_arrow_int_type(int32 bits, bool is_signed);

/* A field as Arrow describes it, before it is mapped to the model. */
typedef struct EtlArrowField
{
	const char *name;
	EtlNullability nullability;
	const EtlArrowType *type; /* NULL if unknown; then "extension" names it */
	int32 size;				  /* a precision, or a fixed length */
	int32 scale;
	const char *zone;
	List *children;

	const EtlArrowType *index_type; /* of a dictionary */
	bool is_ordered;

	/* The only metadata that is kept.  The rest may describe rows. */
	const char *extension;
	EtlRegion extension_metadata;
	EtlRegion enum_labels;

	const char *opaque_name; /* where the form has no metadata to take it from */
	struct EtlArrowField *root;
	int depth;
	int descendants; /* counted in the root */
} EtlArrowField;

/* arrow_types.c */
extern EtlArrowField *etl_arrow_root(void);
extern EtlArrowField *etl_arrow_add_child(EtlArrowField *parent, const char *name, bool nullable);
extern void etl_arrow_note_metadata(EtlArrowField *field, EtlBytes key, const EtlRegion *value);
extern void etl_arrow_map_type(EtlParsedSchema *schema, EtlField *field,
							   const EtlArrowField *arrow);
extern void etl_arrow_map_schema(EtlParsedSchema *schema, const EtlArrowField *root);
extern bool etl_arrow_extension_type(const char *name, const EtlType *storage, EtlType *type);

#define ETL_UNKNOWN_EXTENSION "An unknown or invalid extension type is read as its storage type."

/* arrow_ipc.c */
extern bool etl_arrow_is_file(EtlBytes document);
extern bool etl_arrow_is_ipc(EtlBytes document);
extern void etl_arrow_read_ipc(EtlParsedSchema *schema, EtlBytes document, const char *what);

/* arrow_text.c */
extern EtlArrowField *etl_arrow_parse_type(const char *text);

#endif
