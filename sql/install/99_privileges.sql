-- Everyone may read and call; row security and etl_grant() decide what they get.  Nothing that
-- ALTER DEFAULT PRIVILEGES gave may stay: with TRIGGER a role could replace a table's guard, and
-- with CREATE it could add a view for etlantic.redacted() to read.
--
-- Only new members are set, so an update keeps what an administrator has revoked.  A member is new
-- until a script has granted or revoked something on it, which pg_init_privs records.
DO $$
DECLARE
    member record;
    others text := (
        SELECT string_agg(DISTINCT ', ' || etlantic.grantee_sql(grantee), '')
        FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND grantee <> defaclrole);
BEGIN
    FOR member IN
        SELECT kind.word, kind.privilege, (pg_identify_object(d.classid, d.objid, 0)).identity,
               -- No role may put one of our triggers on a table of its own.
               coalesce(p.prorettype = 'trigger'::regtype OR p.proname = 'adopt_table', false) AS private
        FROM pg_extension e
             JOIN pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e'
             JOIN (VALUES ('pg_namespace'::regclass, 'SCHEMA', 'USAGE'), ('pg_class', 'TABLE', 'SELECT'),
                          ('pg_proc', 'ROUTINE', 'EXECUTE')) kind (class, word, privilege)
                 ON kind.class = d.classid
             LEFT JOIN pg_proc p ON p.tableoid = d.classid AND p.oid = d.objid
        WHERE e.extname = 'etlantic'
          AND NOT EXISTS (SELECT FROM pg_init_privs WHERE classoid = d.classid AND objoid = d.objid)
    LOOP
        EXECUTE format('REVOKE ALL ON %s %s FROM PUBLIC%s', member.word, member.identity, others);
        IF NOT member.private THEN
            EXECUTE format('GRANT %s ON %s %s TO PUBLIC', member.privilege, member.word, member.identity);
        END IF;
    END LOOP;
END
$$;
