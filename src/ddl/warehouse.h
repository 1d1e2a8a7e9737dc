/*
 * What the dialects other than PostgreSQL's share.
 *
 * Their tables are copies, which get every value from the source.  So they have columns, defaults,
 * comments and keys, and no generated columns, checks, foreign keys, indexes or collations.
 */
#ifndef ETL_DDL_WAREHOUSE_H
#define ETL_DDL_WAREHOUSE_H

#include "ddl/standard.h"

typedef enum EtlDefaultKind
{
	ETL_DEFAULT_BARE, /* a number, true or false */
	ETL_DEFAULT_TEXT,
	ETL_DEFAULT_MOMENT, /* a date, a time or both, in digits; an instant is in UTC */
	ETL_DEFAULT_EMPTY_LIST,
	ETL_DEFAULT_NOW, /* of a column that has a time zone */
	ETL_DEFAULT_TODAY,
	ETL_DEFAULT_RANDOM_UUID
} EtlDefaultKind;

/*
 * Spells a default, or returns NULL if the engine has no words for it.  "value" is a constant as
 * SQL, quoted unless it is bare, and NULL for the kinds that have none.
 */
typedef const char *(*EtlSpellDefault)(const EtlField *column, EtlDefaultKind kind,
									   const char *value);

extern const char *etl_quote_doubling(const char *text, char quote);
extern const char *etl_quote_escaping(const char *text, char quote);
extern const char *etl_adapted_name(EtlDdlWriter *writer, const char *name, const char *adapted);
extern const char *etl_substitute_type(EtlDdlWriter *writer, const EtlField *field,
									   const char *name);
extern const char *etl_lossy_type(EtlDdlWriter *writer, const EtlField *field, const char *name,
								  const char *loss);
extern int etl_second_digits(EtlDdlWriter *writer, const EtlField *field, int most);
extern int etl_integer_bits(const EtlType *type);
extern bool etl_decimal_digits(EtlDdlWriter *writer, const EtlField *field, int most,
							   int *precision, int *scale);
extern const char *etl_member_types(EtlDdlWriter *writer, const EtlField *field);
extern const char *etl_label_list(EtlDdlWriter *writer, const EtlField *field);
extern const char *etl_old_type_name(const EtlOperation *operation);
extern const char *etl_portable_default(EtlDdlWriter *writer, const EtlField *column,
										EtlSpellDefault spell);
extern bool etl_default_changes(const EtlOperation *operation, EtlSpellDefault spell);
extern const char *etl_column_head(EtlDdlWriter *writer, const EtlField *column,
								   EtlSpellDefault spell);
extern List *etl_portable_key(const EtlConstraint *constraint);
extern bool etl_is_in_key(const EtlShape *shape, const EtlField *column, EtlConstraintKind kind);
extern const char *etl_omit_constraint(EtlDdlWriter *writer, const EtlConstraint *constraint);
extern const char *etl_key_definition(EtlDdlWriter *writer, const EtlConstraint *constraint);
extern bool etl_begin_table(EtlDdlWriter *writer, const char *container);
extern void etl_create_container(EtlDdlWriter *writer, const char *container);
extern void etl_alter_default(EtlDdlWriter *writer, const EtlOperation *operation,
							  EtlSpellDefault spell);
extern void etl_warehouse_add_key(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_warehouse_rename_in_schema(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_warehouse_rename_table(EtlDdlWriter *writer, const EtlOperation *operation);
extern void etl_warehouse_note_attribute(EtlDdlWriter *writer, const EtlOperation *operation);

#endif
