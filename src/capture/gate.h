/* The gate of a subject. */
#ifndef ETL_GATE_H
#define ETL_GATE_H

/* Raises while it is closed.  "run" may be NULL.  The caller checks the right to ask. */
extern void etl_check_gate(const char *subject, const char *run);

/* Closes every gate for a run, while this version is open. */
extern void etl_block_run(const char *run, const char *subject, int32 version);

#endif
