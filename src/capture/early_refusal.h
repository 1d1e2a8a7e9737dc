/* Refusing a statement before it works on a large table, if its commit would be refused. */
#ifndef ETL_CAPTURE_EARLY_REFUSAL_H
#define ETL_CAPTURE_EARLY_REFUSAL_H

#include "hazard/hazard.h"

extern void etl_refuse_before_work(const EtlComingWork *work);

#endif
