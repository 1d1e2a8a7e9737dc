/* The release, for the extension and the command alike. */
#ifndef ETL_VERSION_H
#define ETL_VERSION_H

#define ETL_VERSION "0.2.0"

#endif
