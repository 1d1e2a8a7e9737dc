/*
 * The table adapter_log.
 *
 * It only grows.  For each subject and view the latest row counts, and a row without a shape
 * removes the adapter.  Nothing here checks a right.
 */
#ifndef ETL_STORE_ADAPTERS_H
#define ETL_STORE_ADAPTERS_H

#include "model/observation.h"

typedef struct EtlAdapter
{
	const char *name;	   /* the view, spelled as a subject */
	const char *presents;  /* a reference */
	int32 since;		   /* the subject's latest version when it was registered */
	EtlObservation *older; /* the shape that it presents */
} EtlAdapter;

extern EtlAdapter *etl_adapter_create(const char *name, const char *presents, int32 since,
									  EtlObservation *older);
extern EtlAdapter *etl_adapter_named(const char *subject, const char *name);
extern bool etl_any_adapter_stored(const char *subject);
extern List *etl_adapters_of(const char *subject);
extern void etl_adapter_append(const char *subject, const EtlAdapter *adapter);

#endif
