/*
 * What every reader of an outside format is given, and gives back.  A reader
 * is pure: it touches no catalog, table, file or network.
 */
#ifndef ETL_READER_H
#define ETL_READER_H

#include "model/observation.h"

#define ETL_BAD_DOCUMENT ERRCODE_INVALID_PARAMETER_VALUE

/* One of the schemas in a document. */
typedef struct EtlParsedSchema
{
	const char *name;	   /* what the document calls it; may be NULL */
	const char *namespace; /* with "relation", the table that it describes; either may be NULL */
	const char *relation;
	EtlShape *shape;
	EtlProvenance provenance;
} EtlParsedSchema;

typedef struct EtlReading
{
	const char *format;
	EtlBytes document;	/* not terminated; text formats are valid UTF-8 */
	const char *object; /* which schema the user asked for; may be NULL */
	bool every_table;	/* give each table of the document, and not just one schema */
	List *schemas;
} EtlReading;

typedef void (*EtlReader)(EtlReading *reading);

/* Adds an empty schema, of a source that cannot state these ETL_FACET()s. */
extern EtlParsedSchema *etl_reading_add_schema(EtlReading *reading, const char *name,
											   uint32 unstated);

/* Notes, once, something that the source could not tell. */
extern void etl_schema_add_limitation(EtlParsedSchema *schema, const char *sentence);

/* Checks the size and encoding of text, which a format that may be binary does for itself. */
extern void etl_reading_require_text(const EtlReading *reading);

/* The document as JSON. */
extern EtlJson etl_reading_json(const EtlReading *reading);

/* The error for an object that is missing, or that has to be named.  Lists the first names. */
extern void etl_reading_reject_object(const EtlReading *reading, const List *names)
	pg_attribute_noreturn();

/* Runs the format's reader.  Unless "every_table" is set, gives exactly one schema. */
extern List *etl_read_document(EtlBytes document, const char *format, const char *object,
							   bool every_table);

/* A text value as the UTF-8 that readers take. */
extern EtlBytes etl_document_of_text(text *document);

#endif
