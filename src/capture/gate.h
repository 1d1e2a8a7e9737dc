/* The gate: whether a pipeline may read a subject. */
#ifndef ETL_CAPTURE_GATE_H
#define ETL_CAPTURE_GATE_H

extern void etl_check_gate(const char *subject, const char *run);

#endif
