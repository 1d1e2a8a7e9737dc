-- What a resync carries over to the shadow table besides what LIKE copies.  Each function only
-- reads the catalogs and gives statements, which src/sink/resync.c runs as the sink's owner.

CREATE FUNCTION etlantic.grantee_sql(role oid) RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN CASE WHEN role = 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(role)) END;

CREATE FUNCTION etlantic.table_privileges(relation regclass)
    RETURNS TABLE (columns text, grantee text, privilege text, grantable boolean)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT DISTINCT l.columns, etlantic.grantee_sql(a.grantee), a.privilege_type, a.is_grantable
    FROM (SELECT '' AS columns, relacl AS acl FROM pg_class WHERE oid = relation
          UNION ALL
          SELECT format(' (%I)', attname), attacl FROM pg_attribute
          WHERE attrelid = relation AND NOT attisdropped) l,
         aclexplode(l.acl) a
    WHERE a.grantee <> (SELECT relowner FROM pg_class WHERE oid = relation);
END;

-- Takes away what sink_belongings() gives, and what default privileges did.
CREATE FUNCTION etlantic.sink_strip(relation regclass, name text) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', name, grantee)
    FROM etlantic.table_privileges(relation)
    UNION ALL
    SELECT format('DROP POLICY %I ON %s', polname, name) FROM pg_policy WHERE polrelid = relation
    UNION ALL
    SELECT format('DROP TRIGGER %I ON %s', tgname, name)
    FROM pg_trigger WHERE tgrelid = relation AND NOT tgisinternal
    UNION ALL
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', name, conname)
    FROM pg_constraint WHERE conrelid = relation AND contype = 'f' AND conparentid = 0
    UNION ALL
    SELECT format('ALTER TABLE %s DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY', name)
    FROM pg_class WHERE oid = relation AND (relrowsecurity OR relforcerowsecurity);
END;

-- Grants, policies, triggers, foreign keys, settings and the comment.
CREATE FUNCTION etlantic.sink_belongings(sink regclass, shadow text) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT statement FROM (
        SELECT 1, format('GRANT %s%s ON %s TO %s%s', privilege, columns, shadow, grantee,
                         CASE WHEN grantable THEN ' WITH GRANT OPTION' END)
        FROM etlantic.table_privileges(sink)
        UNION ALL
        SELECT 2, format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname, shadow,
                         CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                         CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT'
                                     WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                         (SELECT string_agg(etlantic.grantee_sql(r), ', ') FROM unnest(polroles) r),
                         ' USING (' || pg_get_expr(polqual, polrelid) || ')',
                         ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
        FROM pg_policy WHERE polrelid = sink
        UNION ALL
        -- The table's name comes after the trigger's, which could be spelled the same.
        SELECT 3, left(d.text, n.after) || overlay(substr(d.text, n.after + 1) PLACING shadow
                      FROM strpos(substr(d.text, n.after + 1), format(' ON %s ', sink)) + 4
                      FOR length(sink::text))
        FROM pg_trigger t, pg_get_triggerdef(t.oid) d (text),
             LATERAL (SELECT strpos(d.text, 'TRIGGER ') + 7 + length(quote_ident(t.tgname))) n (after)
        WHERE tgrelid = sink AND NOT tgisinternal
        UNION ALL
        SELECT 4, format('ALTER TABLE %s %s TRIGGER %I', shadow,
                         CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS'
                                        ELSE 'ENABLE REPLICA' END, tgname)
        FROM pg_trigger WHERE tgrelid = sink AND NOT tgisinternal AND tgenabled <> 'O'
        UNION ALL
        SELECT 5, format('ALTER TABLE %s ADD CONSTRAINT %I %s', shadow, conname,
                         CASE WHEN confrelid = sink
                              THEN replace(pg_get_constraintdef(oid), format('REFERENCES %s(', sink),
                                           format('REFERENCES %s(', shadow))
                              ELSE pg_get_constraintdef(oid) END)
        FROM pg_constraint WHERE conrelid = sink AND contype = 'f' AND conparentid = 0
        UNION ALL
        SELECT 6, format('ALTER TABLE %s %s', shadow, clause)
        FROM pg_class c, unnest(ARRAY[
                 CASE WHEN c.relrowsecurity THEN 'ENABLE ROW LEVEL SECURITY' END,
                 CASE WHEN c.relforcerowsecurity THEN 'FORCE ROW LEVEL SECURITY' END,
                 CASE c.relreplident WHEN 'f' THEN 'REPLICA IDENTITY FULL'
                                     WHEN 'n' THEN 'REPLICA IDENTITY NOTHING' END,
                 (SELECT 'SET (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
                  FROM pg_options_to_table(c.reloptions))]) clause
        WHERE c.oid = sink AND clause IS NOT NULL
        UNION ALL
        SELECT 7, format('COMMENT ON TABLE %s IS %L', shadow, description)
        FROM obj_description(sink, 'pg_class') description WHERE description IS NOT NULL
    ) s (stage, statement)
    ORDER BY stage, statement COLLATE "C";
END;

-- What points at the sink, to be run once the shadow has its name.  Anything else that does, such
-- as a materialized view or another table's foreign key, makes the swap fail.
CREATE FUNCTION etlantic.sink_dependents(sink regclass, shadow text) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT format('CREATE OR REPLACE VIEW %s%s AS %s', v.oid::regclass,
                  (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
                   FROM pg_options_to_table(v.reloptions)),
                  pg_get_viewdef(v.oid))
    FROM pg_class v
    WHERE v.relkind = 'v' AND v.oid IN (
        SELECT r.ev_class FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
        WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass
          AND d.refobjid = sink)
    UNION ALL
    SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = sink
    UNION ALL
    SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', d.objid::regclass, sink, a.attname)
    FROM pg_depend d
         JOIN pg_sequence s ON s.seqrelid = d.objid
         JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
    WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass
      AND d.refobjid = sink AND d.deptype = 'a'
      AND a.attname IN (SELECT attname FROM pg_attribute WHERE attrelid = shadow::regclass);
END;

-- Gives the shadow's indexes the names that they had on the sink, once that is dropped.
CREATE FUNCTION etlantic.sink_index_names(sink regclass, shadow text) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH indexes AS (
        SELECT indrelid, indexrelid, c.relname, k.kind,
               row_number() OVER (PARTITION BY indrelid, k.kind ORDER BY indexrelid) AS copy
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid,
             LATERAL (SELECT CASE WHEN indisprimary THEN 'key' ELSE indisunique::text ||
                             split_part(pg_get_indexdef(indexrelid),
                                        format(' ON %s ', indrelid::regclass), 2) END) k (kind)
        WHERE indrelid IN (sink, shadow::regclass))
    SELECT format('ALTER INDEX %s RENAME TO %I', n.indexrelid::regclass, o.relname)
    FROM indexes o JOIN indexes n USING (kind, copy)
    WHERE o.indrelid = sink AND n.indrelid <> sink;
END;
