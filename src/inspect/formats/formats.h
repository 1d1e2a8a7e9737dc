/* The readers, one for each format.  reader.c maps the formats' names to them. */
#ifndef ETL_FORMATS_H
#define ETL_FORMATS_H

#include "inspect/formats/reader.h"

#endif
