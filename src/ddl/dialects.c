/* The list of dialects. */
#include "postgres.h"

#include "ddl/dialect.h"

static const char *const names[] = {"postgresql"};
static const EtlDdlDialect *const dialects[lengthof(names)] = {&etl_postgresql_dialect};

const EtlVocabulary etl_ddl_dialect_names = ETL_VOCABULARY("dialect", names);

/* Returns the dialect that has this name, or raises an error that lists them. */
const EtlDdlDialect *
etl_ddl_dialect(const char *name)
{
	return dialects[etl_word_require(&etl_ddl_dialect_names, name)];
}
