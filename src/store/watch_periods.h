/* When the database was watched, according to setting_log. */
#ifndef ETL_STORE_WATCH_PERIODS_H
#define ETL_STORE_WATCH_PERIODS_H

#include "datatype/timestamp.h"

extern bool etl_was_watching_at(TimestampTz time);

#endif
