/* Refusing a transaction. */
#ifndef ETL_CAPTURE_REFUSAL_H
#define ETL_CAPTURE_REFUSAL_H

#include "capture/requests.h"

extern void etl_refuse(const EtlRequest *request, const EtlPolicy *policy) pg_attribute_noreturn();

#endif
