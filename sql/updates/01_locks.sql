-- Taking these locks one by one could deadlock with a transaction that has read one of our tables.
CREATE FUNCTION etlantic.lock_together(relations oid[]) RETURNS void
    AS 'MODULE_PATHNAME', 'etl_lock_together' LANGUAGE c STRICT;
SELECT etlantic.lock_together(array_agg(d.objid))
FROM pg_extension e JOIN pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid
WHERE e.extname = 'etlantic' AND d.deptype = 'e' AND d.classid = 'pg_class'::regclass;
DROP FUNCTION etlantic.lock_together;
