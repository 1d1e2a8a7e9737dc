/*
 * The promotions of Iceberg and Delta.  Their data files stay as they were written, so a type that
 * holds all the old values reads them only if the format says so.
 */
#include "postgres.h"

#include "diff/lattice.h"
#include "diff/resolve.h"

/* Returns the rules of Iceberg or Delta if both schemas were read as that, or the general ones. */
EtlFormatRules
etl_table_format_rules(const EtlObservation *a, const EtlObservation *b)
{
	const char *format = etl_observation_provenance(a).inspector;
	EtlFormatRules rules = strcmp(format, "iceberg") == 0 ? ETL_ICEBERG_RULES
						   : strcmp(format, "delta") == 0 ? ETL_DELTA_RULES
														  : ETL_GENERAL_RULES;

	if (rules == ETL_GENERAL_RULES || strcmp(format, etl_observation_provenance(b).inspector) != 0)
		return ETL_GENERAL_RULES;
	return rules;
}

static bool
iceberg_widens(const EtlType *from, const EtlType *to)
{
	if (from->kind == ETL_TYPE_DATE)
		return to->kind == ETL_TYPE_TIMESTAMP;
	return from->kind == to->kind && (from->kind == ETL_TYPE_INT || from->kind == ETL_TYPE_FLOAT ||
									  (from->kind == ETL_TYPE_DECIMAL && from->scale == to->scale));
}

/* Of the lattice's widenings, Delta lacks only that of a small integer to a float. */
static bool
delta_widens(const EtlType *from, const EtlType *to)
{
	return from->kind != ETL_TYPE_INT || to->kind != ETL_TYPE_FLOAT || to->size == 64;
}

/* Returns whether, by the rules of Iceberg or Delta, one type reads the values of another. */
bool
etl_table_format_reads(EtlFormatRules rules, const EtlType *written, const EtlType *read)
{
	EtlTypeRelation relation = etl_type_relation(written, read);

	if (relation != ETL_TYPES_WIDER)
		return relation < ETL_TYPES_WIDER;
	return written->kind == ETL_TYPE_NULL ||
		   (rules == ETL_ICEBERG_RULES ? iceberg_widens : delta_widens)(written, read);
}
