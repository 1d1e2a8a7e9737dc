/*
 * What a role may see of the history.  Row security and the functions that read versions
 * both ask here, so they agree.
 */
#ifndef ETL_STORE_VISIBILITY_H
#define ETL_STORE_VISIBILITY_H

#include "model/map.h"
#include "store/versions.h"

/* One role's view.  It remembers its answers, so keep one for no longer than a statement. */
typedef struct EtlHistoryReader EtlHistoryReader;

extern EtlHistoryReader *etl_history_reader(void);
extern EtlHistoryReader *etl_history_reader_for(Oid role);
extern EtlMap *etl_reader_notes(EtlHistoryReader *reader);
extern bool etl_may_read(EtlHistoryReader *reader, const char *subject, int32 version, Oid owner);
extern bool etl_may_read_subject(EtlHistoryReader *reader, const char *subject);
extern bool etl_may_read_version(EtlHistoryReader *reader, const EtlVersion *version);
extern bool etl_holder_may_read(EtlHistoryReader *reader, const char *subject, int32 version);
extern bool etl_holder_may_read_at(EtlHistoryReader *reader, const char *subject, TimestampTz time,
								   bool is_retirement);
extern bool etl_owner_may_read_at(const char *subject, TimestampTz time);
extern EtlHistoryReader *etl_reader_of_call(FunctionCallInfo fcinfo);
extern bool etl_may_read_at(EtlHistoryReader *reader, const char *subject, TimestampTz time);
extern bool etl_may_read_all(const EtlHistoryReader *reader);

#endif
