/* Findings as SARIF, for code scanning.  Each finding must have a "kind". */
#ifndef ETL_CLIENT_SARIF_H
#define ETL_CLIENT_SARIF_H

#include "client/values.h"

extern json_object *sarif_log(json_object *findings);

#endif
