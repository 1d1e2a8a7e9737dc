-- Moves the public names back into the schema etlantic, where the files that follow expect them.
-- They keep their OIDs, so users' views and columns are not disturbed.
DO $$
DECLARE
    member record;
BEGIN
    FOR member IN
        SELECT CASE WHEN d.classid = 'pg_proc'::regclass THEN 'routine' ELSE o.type END AS type,
               o.identity
        FROM pg_extension e
             JOIN pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e',
             pg_identify_object(d.classid, d.objid, 0) o
        WHERE e.extname = 'etlantic' AND o.schema = e.extnamespace::regnamespace::text
          AND o.identity NOT LIKE '%[]'
        -- The identity of a routine or an operator names its types, so those move last.
        ORDER BY o.type = 'type'
    LOOP
        EXECUTE format('ALTER %s %s SET SCHEMA etlantic', member.type, member.identity);
    END LOOP;
END
$$;
