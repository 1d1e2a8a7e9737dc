-- Grants and policies.

CREATE OR REPLACE FUNCTION etl_grant(role text, "right" text, subjects text DEFAULT '*') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_grant IS 'Gives a role a right over some subjects';

CREATE OR REPLACE FUNCTION etl_revoke(role text, "right" text, subjects text DEFAULT '*') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_revoke IS 'Takes back what etl_grant gave within a pattern';

CREATE OR REPLACE FUNCTION etl_policy_set(profile text, policy jsonb) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_policy_set IS 'Stores the next revision of a profile''s policy';

CREATE OR REPLACE FUNCTION etl_policy(profile text DEFAULT NULL) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
COMMENT ON FUNCTION etl_policy IS 'The policy of a profile, or of the one in force';
