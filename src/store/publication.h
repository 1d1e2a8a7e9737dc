/* The publications that the extension makes. */
#ifndef ETL_STORE_PUBLICATION_H
#define ETL_STORE_PUBLICATION_H

extern void etl_publication_adopt(const char *name);

#endif
