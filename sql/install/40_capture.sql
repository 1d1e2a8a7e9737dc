-- Watching, references, and what people and pipelines call.

CREATE OR REPLACE FUNCTION etlantic.on_ddl_command_start() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'etl_reconnect_to_load_0_2' LANGUAGE c;
CREATE OR REPLACE FUNCTION etlantic.on_ddl_command_end() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'etl_on_ddl_command_end' LANGUAGE c;

CREATE OR REPLACE FUNCTION etl_watch(include text[] DEFAULT NULL, exclude text[] DEFAULT NULL,
                          profile text DEFAULT NULL, environment text DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_watch IS 'Starts capture, or changes the settings that it is given';

CREATE OR REPLACE FUNCTION etl_unwatch() RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_unwatch IS 'Stops capture, and keeps the history';

CREATE OR REPLACE FUNCTION etlantic.finish_update() RETURNS void
    AS 'MODULE_PATHNAME', 'etl_finish_update' LANGUAGE c;

CREATE OR REPLACE FUNCTION etl_status() RETURNS TABLE (item text, ok boolean, detail text)
    AS 'MODULE_PATHNAME', 'etl_capture_status' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION etl_status IS 'Whether capture works, and what it needs if not';

CREATE OR REPLACE FUNCTION etl_schema(reference text) RETURNS schema_observation
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION etl_schema IS 'The schema that a reference names; NULL where it was absent';

CREATE OR REPLACE FUNCTION etl_schema_diff(baseline text, candidate text) RETURNS change_set
    AS 'MODULE_PATHNAME', 'etl_schema_diff_references' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION etl_schema_diff(text, text) IS 'The changes from one reference to another';

CREATE OR REPLACE FUNCTION etl_recorded_changes(reference text) RETURNS change_set
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION etl_recorded_changes IS 'The change set that was recorded with a version';

CREATE OR REPLACE FUNCTION etl_schema_pending()
    RETURNS TABLE (subject text, kind text, path text, before text, after text, impact drift_impact,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text, action text, request text, rule text, verdict text,
                   consumers text[])
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION etl_schema_pending IS 'What the open transaction would record';

CREATE OR REPLACE FUNCTION etl_schema_monitor()
    RETURNS TABLE (subject text, kind text, path text, before text, after text, impact drift_impact,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION etl_schema_monitor IS 'Finds what capture missed, and records it at commit';

CREATE OR REPLACE FUNCTION etl_schema_record(subject text, observation schema_observation,
                                  context jsonb DEFAULT '{}',
                                  OUT version integer, OUT impact drift_impact, OUT action text)
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_schema_record IS 'Records the schema of an outside subject';

CREATE OR REPLACE FUNCTION etl_policy_evaluate(changes change_set, policy jsonb DEFAULT NULL,
                                    mode text DEFAULT 'ddl', OUT action text, OUT rule text,
                                    OUT revision integer, OUT reason text)
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
COMMENT ON FUNCTION etl_policy_evaluate IS 'What a policy, or the one in force, makes of changes';

CREATE OR REPLACE FUNCTION etl_schema_approve(request text, risks text[] DEFAULT NULL,
                                   expires interval DEFAULT '24 hours', note text DEFAULT NULL)
    RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_schema_approve IS 'Lets a refused change commit once in this database';

CREATE OR REPLACE FUNCTION etl_schema_approve_window(role text, subjects text, duration interval,
                                          note text DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_schema_approve_window IS 'Lets a role''s changes pass for a while';

CREATE OR REPLACE FUNCTION etl_schema_approval_revoke(approval bigint) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION etl_schema_approval_revoke IS 'Withdraws an approval, or closes a window';

CREATE OR REPLACE FUNCTION etl_schema_gate(subject text, run text DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_schema_gate IS 'Raises an error while the subject''s gate is closed';

CREATE OR REPLACE FUNCTION etl_schema_acknowledge(reference text, state text DEFAULT 'acknowledged',
                                       note text DEFAULT NULL, link text DEFAULT NULL)
    RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_schema_acknowledge IS
    'Sets the state of a version, and of the open ones before it';
