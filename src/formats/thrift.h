/* Reading Thrift's compact protocol, front to back, from bytes that nobody has verified. */
#ifndef ETL_THRIFT_H
#define ETL_THRIFT_H

#include "formats/binary.h"

typedef struct EtlThrift
{
	EtlRegion region;
	int64 position;
	int depth; /* of the value that is being skipped */
} EtlThrift;

/* A field of a struct or an item of a list.  Its value must be read, or skipped, just once. */
typedef struct EtlThriftValue
{
	EtlThrift *thrift;
	int type;
	int id;		/* of a field */
	int64 left; /* the items that follow */
} EtlThriftValue;

/* The struct that the bytes start with. */
extern EtlThriftValue etl_thrift_root(EtlThrift *thrift);

/* for (EtlThriftValue f = etl_thrift_struct(&value); etl_thrift_next_field(&f);) read(&f); */
extern EtlThriftValue etl_thrift_struct(const EtlThriftValue *value);
extern bool etl_thrift_next_field(EtlThriftValue *field);
extern EtlThriftValue etl_thrift_list(const EtlThriftValue *value);
extern bool etl_thrift_next_item(EtlThriftValue *item);

/* A value of another type is an error.  Only a field can be read as a boolean. */
extern bool etl_thrift_bool(const EtlThriftValue *field);
extern int32 etl_thrift_int(const EtlThriftValue *value);
extern EtlRegion etl_thrift_bytes(const EtlThriftValue *value);
extern const char *etl_thrift_text(const EtlThriftValue *value);
extern void etl_thrift_skip(const EtlThriftValue *field);

extern void etl_thrift_error(const EtlThrift *thrift, const char *cause) pg_attribute_noreturn();

#endif
