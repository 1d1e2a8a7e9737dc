-- These helpers have other names now.  They keep their OIDs, and so their privileges.
ALTER FUNCTION etlantic.standing RENAME TO subject_state;
ALTER FUNCTION etlantic.sink_standing RENAME TO sink_state;
ALTER FUNCTION etlantic.sink_belongings RENAME TO sink_properties;
ALTER FUNCTION etlantic.pending_clearance RENAME TO pending_decision;
