/* The gate: whether a pipeline may read a subject. */
#ifndef ETL_CAPTURE_GATE_H
#define ETL_CAPTURE_GATE_H

extern void etl_check_gate(const char *subject, const char *run);
extern bool etl_history_closes_gate(const char *subject);

#endif
