/* Decompressing documents, within a limit on the size of the result. */
#ifndef ETL_COMPRESSION_H
#define ETL_COMPRESSION_H

#include "formats/reader.h"

extern bool etl_is_gzip(EtlBytes bytes);
extern EtlBytes etl_gunzip(EtlBytes compressed, const char *what);
extern EtlBytes etl_decompress_page(EtlBytes compressed, int32 codec, size_t size,
									const char *what);

#endif
