/*
 * The interface of the readers of outside formats: etl_read_document() runs one, and the rest is
 * what a reader is given and gives back.
 *
 * A reader is pure: it touches no catalog, table, file or network.  Its input is untrusted, so
 * whatever is wrong with it raises an error.  All that it allocates belongs to the current
 * memory context, and the strings in its result are in the database's encoding.
 */
#ifndef ETL_READER_H
#define ETL_READER_H

#include "model/observation.h"

#define ETL_BAD_DOCUMENT ERRCODE_INVALID_PARAMETER_VALUE
#define ETL_MAX_DOCUMENT_MB 512

/* One of the schemas in a document. */
typedef struct EtlParsedSchema
{
	const char *name;	   /* what the document calls it; may be NULL */
	const char *namespace; /* with "relation", the table that it describes; either may be NULL */
	const char *relation;
	EtlShape *shape;
	EtlProvenance provenance;
} EtlParsedSchema;

/* One run of a reader: what was asked for, and the EtlParsedSchema list that it has made so far. */
typedef struct EtlReading
{
	const char *format;
	EtlBytes document;	/* not terminated; text formats are valid UTF-8 */
	const char *object; /* which schema the user asked for; may be NULL */
	bool every_table;	/* give each table of the document, and not just one schema */
	List *schemas;
	bool was_accepted; /* it is stored, maybe by a release that took what is now an error */
} EtlReading;

typedef void (*EtlReader)(EtlReading *reading);

/* reader.c */
extern EtlParsedSchema *etl_reading_add_schema(EtlReading *reading, const char *name,
											   uint32 unstated);
extern void etl_schema_add_limitation(EtlParsedSchema *schema, const char *sentence);
extern void etl_reading_require_text(const EtlReading *reading);
extern EtlJson etl_reading_json(const EtlReading *reading);
extern void etl_reading_reject_object(const EtlReading *reading, const List *names)
	pg_attribute_noreturn();
extern EtlBytes etl_document_of_text(text *document);

/* formats.c */
extern List *etl_read_document(EtlBytes document, const char *format, const char *object,
							   bool every_table);

#endif
