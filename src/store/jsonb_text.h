/*
 * jsonb orders an object's keys by their length in bytes and then by their bytes, so its
 * text depends on the database's encoding.  This gives the text for any encoding, so that
 * what was signed in one database can be verified in another.
 */
#ifndef ETL_STORE_JSONB_TEXT_H
#define ETL_STORE_JSONB_TEXT_H

typedef struct EtlJsonbText
{
	const char *native; /* in the encoding that was asked for */
	const char *utf8;	/* the same characters, in the same order */
} EtlJsonbText;

extern EtlJsonbText etl_jsonb_text_in(const char *text, int encoding);
extern int etl_find_encoding(bool (*matches)(int encoding, void *argument), void *argument);

#endif
