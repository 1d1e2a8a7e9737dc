/*
 * The etlantic command: it parses arguments, calls SQL and renders the result.
 *
 * Every file of the command includes this.  The server compares and judges schemas.
 * Memory is freed only where a loop or a long-running monitor would let it grow.
 */
#ifndef ETL_CLIENT_H
#define ETL_CLIENT_H

#include <json-c/json.h>

#include "libpq-fe.h"
#include "model/version.h"
#include "pqexpbuffer.h"

#define EXIT_CLEAR 0
#define EXIT_DRIFT 1
#define EXIT_ERROR 2

#endif
