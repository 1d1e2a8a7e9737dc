-- Everyone may read and call; row security and etl_grant() decide what they get.  Nothing that
-- ALTER DEFAULT PRIVILEGES gave may stay: with TRIGGER a role could replace a table's guard, and
-- with CREATE it could add a view for etlantic.redacted() to read.

DO $$
DECLARE
    revocation text;
BEGIN
    FOR revocation IN
        SELECT DISTINCT format('REVOKE ALL ON %s etlantic, etlantic_redacted FROM %s',
                               objects, etlantic.grantee_sql(grantee))
        FROM pg_default_acl, aclexplode(defaclacl),
             unnest('{SCHEMA, ALL TABLES IN SCHEMA, ALL ROUTINES IN SCHEMA}'::text[]) objects
        WHERE pg_get_userbyid(defaclrole) = current_user AND grantee <> defaclrole
    LOOP
        EXECUTE revocation;
    END LOOP;
END
$$;

GRANT USAGE ON SCHEMA etlantic, etlantic_redacted TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA etlantic, etlantic_redacted TO PUBLIC;
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA etlantic, etlantic_redacted TO PUBLIC;

-- No role may put one of our triggers on a table of its own.
REVOKE ALL ON ROUTINE etlantic.adopt_table, etlantic.guard_table, etlantic.discard_replicated,
    etlantic.feed_receive, etlantic.receive_announcement, etlantic.announce_truncation
    FROM PUBLIC;
