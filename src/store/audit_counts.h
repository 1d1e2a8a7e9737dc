/*
 * Audit events that recur, such as each check of one version by one role.
 *
 * The first is a signed row of audit_log, and etlantic.audit_counts says how many there were: the
 * sum of the event's rows.  Whoever gets the event's lock replaces those rows by one.  Anyone else
 * adds a row, so that nobody waits.
 */
#ifndef ETL_STORE_AUDIT_COUNTS_H
#define ETL_STORE_AUDIT_COUNTS_H

extern void etl_audit_counted(const char *event, const char *subject, int32 version);
extern void etl_audit_counts_remove(int64 event);

#endif
