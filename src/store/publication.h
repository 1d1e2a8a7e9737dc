/* The publications that the extension makes. */
#ifndef ETL_STORE_PUBLICATION_H
#define ETL_STORE_PUBLICATION_H

/*
 * Makes it depend on the extension.  DROP EXTENSION then neither leaves it behind
 * nor, without CASCADE, takes it from subscribers whose slots would keep WAL.
 */
extern void etl_publication_adopt(const char *name);

#endif
