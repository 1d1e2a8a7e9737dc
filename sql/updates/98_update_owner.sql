-- New members belong to the extension's owner, whichever superuser runs the update.
DO $$
DECLARE
    member record;
BEGIN
    FOR member IN
        SELECT CASE WHEN d.classid = 'pg_proc'::regclass THEN 'routine' ELSE o.type END AS type,
               o.identity, e.extowner::regrole AS owner
        FROM pg_extension e
             JOIN pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e'
             JOIN (SELECT tableoid, oid, proowner FROM pg_proc
                   UNION ALL SELECT tableoid, oid, relowner FROM pg_class WHERE relkind IN ('r', 'v'))
                 owned (class, object, owner) ON (class, object) = (d.classid, d.objid),
             pg_identify_object(d.classid, d.objid, 0) o
        WHERE e.extname = 'etlantic' AND owned.owner <> e.extowner
          AND pg_get_userbyid(owned.owner) = current_user
    LOOP
        EXECUTE format('ALTER %s %s OWNER TO %s', member.type, member.identity, member.owner);
    END LOOP;
END
$$;
