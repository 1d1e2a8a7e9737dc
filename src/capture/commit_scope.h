/* Whether a commit can share the capture lock with others. */
#ifndef ETL_CAPTURE_COMMIT_SCOPE_H
#define ETL_CAPTURE_COMMIT_SCOPE_H

extern bool etl_notes_are_confined(void);

#endif
