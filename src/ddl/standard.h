/* The statements that several dialects spell alike.  Most serve as an EtlSpellOperation. */
#ifndef ETL_DDL_STANDARD_H
#define ETL_DDL_STANDARD_H

#include "ddl/dialect.h"

extern void etl_standard_drop_table(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_standard_drop_column(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_standard_rename_column(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_standard_set_nullability(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_standard_comment_column(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_standard_comment_table(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_standard_first_comments(EtlDdlWriter *writer, const EtlOperation *operation);

#endif
