/*
 * SQLSTATEs for conditions that PostgreSQL has no code for.  Class YE lies in
 * the range that the SQL standard leaves to implementations.  docs/codes.md
 * lists these, and the standard codes that we raise.
 */
#ifndef ETL_ERRCODES_H
#define ETL_ERRCODES_H

#define ERRCODE_ETL_REFUSED MAKE_SQLSTATE('Y', 'E', '0', '0', '1')
#define ERRCODE_ETL_GATE_CLOSED MAKE_SQLSTATE('Y', 'E', '0', '0', '2')
#define ERRCODE_ETL_CAPTURE_FAILED MAKE_SQLSTATE('Y', 'E', '0', '0', '3')
#define ERRCODE_ETL_BUSY MAKE_SQLSTATE('Y', 'E', '0', '0', '4')
#define ERRCODE_ETL_FORGED MAKE_SQLSTATE('Y', 'E', '0', '2', '1')
#define ERRCODE_ETL_FORKED MAKE_SQLSTATE('Y', 'E', '0', '2', '2')
#define ERRCODE_ETL_GAP MAKE_SQLSTATE('Y', 'E', '0', '2', '3')

/* Warnings belong to class 01. */
#define ERRCODE_ETL_WARNING_DRIFT MAKE_SQLSTATE('0', '1', 'Y', '0', '1')
#define ERRCODE_ETL_WARNING_DEFERRED MAKE_SQLSTATE('0', '1', 'Y', '0', '2')

#endif
