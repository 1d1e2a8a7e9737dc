/*
 * What each SQL type name means in each dialect.  Only sql_types.c needs this.  The entries are
 * constant, and those of one dialect come before the general one of the same name.
 */
#ifndef ETL_SQL_NAMES_H
#define ETL_SQL_NAMES_H

#include "formats/sql_types.h"

typedef struct EtlSqlName
{
	const char *name; /* lower case, one blank between words */
	EtlTypeKind kind;
	int32 size;
	bool size_is_default; /* and not part of the name's meaning */
	uint32 dialects;	  /* bits; 0 is all that have no entry of their own */
	int32 scale;
} EtlSqlName;

extern const EtlSqlName *etl_sql_name(const char *name, EtlDialect dialect);

#endif
