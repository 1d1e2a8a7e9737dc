/*
 * Reading Thrift's compact protocol, front to back, from untrusted bytes.
 *
 * All values share one position, so each must be read or skipped exactly once, in order.
 * Reading a value as a type that it does not have raises an error.  A struct is read like this:
 *
 * for (EtlThriftValue f = etl_thrift_struct(&value); etl_thrift_next_field(&f);) read(&f);
 */
#ifndef ETL_THRIFT_H
#define ETL_THRIFT_H

#include "formats/binary.h"

/* A field of a struct or an item of a list.  It also serves as the iterator over those. */
typedef struct EtlThriftValue
{
	EtlInput *thrift;
	int type;
	int id;		/* of a field */
	int64 left; /* the items that follow */
} EtlThriftValue;

extern EtlThriftValue etl_thrift_root(EtlInput *thrift);
extern EtlThriftValue etl_thrift_struct(const EtlThriftValue *value);
extern bool etl_thrift_next_field(EtlThriftValue *field);
extern EtlThriftValue etl_thrift_list(const EtlThriftValue *value);
extern bool etl_thrift_next_item(EtlThriftValue *item);
extern bool etl_thrift_bool(const EtlThriftValue *field);
extern int32 etl_thrift_int(const EtlThriftValue *value);
extern int64 etl_thrift_size(const EtlThriftValue *value);
extern EtlRegion etl_thrift_bytes(const EtlThriftValue *value);
extern const char *etl_thrift_text(const EtlThriftValue *value);
extern void etl_thrift_skip(const EtlThriftValue *field);

#endif
