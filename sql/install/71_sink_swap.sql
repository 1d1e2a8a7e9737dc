-- What a resync carries over to the shadow table besides what LIKE copies.  Each function only
-- reads the catalogs and gives statements, which src/sink/properties.c runs as the sink's owner.

CREATE OR REPLACE FUNCTION etlantic.grantee_sql(role oid) RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN CASE WHEN role = 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(role)) END;

CREATE OR REPLACE FUNCTION etlantic.table_privileges(relation regclass)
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

CREATE OR REPLACE FUNCTION etlantic.options_sql(options text[], prefix text DEFAULT '') RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN (SELECT '(' || string_agg(format('%s%I = %L', prefix, option_name, option_value), ', ') || ')'
            FROM pg_options_to_table(options));

CREATE OR REPLACE FUNCTION etlantic.enabling_sql(state "char") RETURNS text
    LANGUAGE sql IMMUTABLE STRICT
    RETURN CASE state WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS'
                      WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END;

-- A policy's USING and WITH CHECK, for a table of another name.
CREATE OR REPLACE FUNCTION etlantic.policy_clauses(policy oid, alias text) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_policy_clauses' LANGUAGE c STABLE STRICT;

-- Each index of the sink, and the shadow's that is defined alike.
CREATE OR REPLACE FUNCTION etlantic.sink_indexes(sink regclass, shadow text)
    RETURNS TABLE (original regclass, twin regclass)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH indexes AS (
        SELECT indrelid, indexrelid, k.kind,
               row_number() OVER (PARTITION BY indrelid, k.kind ORDER BY indexrelid) AS copy
        FROM pg_index,
             LATERAL (SELECT CASE WHEN indisprimary THEN 'key' ELSE indisunique::text ||
                             split_part(pg_get_indexdef(indexrelid),
                                        format(' ON %s ', indrelid::regclass), 2) END) k (kind)
        WHERE indrelid IN (sink, shadow::regclass))
    SELECT o.indexrelid::regclass, n.indexrelid::regclass
    FROM indexes o LEFT JOIN indexes n ON (n.kind, n.copy) = (o.kind, o.copy) AND n.indrelid <> sink
    WHERE o.indrelid = sink;
END;

-- The same, for the sequences of identity columns.
CREATE OR REPLACE FUNCTION etlantic.sink_sequences(sink regclass, shadow text)
    RETURNS TABLE (original regclass, twin regclass)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT pg_get_serial_sequence(sink::text, attname)::regclass,
           pg_get_serial_sequence(shadow, attname)::regclass
    FROM pg_attribute o JOIN pg_attribute n USING (attname)
    WHERE o.attrelid = sink AND n.attrelid = shadow::regclass
      AND o.attidentity <> '' AND n.attidentity <> '' AND NOT o.attisdropped;
END;

-- What LIKE copies, and whether the shadow lacks it.
CREATE OR REPLACE FUNCTION etlantic.sink_parts(sink regclass, shadow text)
    RETURNS TABLE (part text, lacking boolean)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT format('column %I', attname),
           attname NOT IN (SELECT attname FROM pg_attribute WHERE attrelid = shadow::regclass)
    FROM pg_attribute WHERE attrelid = sink AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT format('index %s', original), twin IS NULL FROM etlantic.sink_indexes(sink, shadow)
    UNION ALL
    SELECT format('constraint %I', conname),
           conname NOT IN (SELECT conname FROM pg_constraint WHERE conrelid = shadow::regclass)
    FROM pg_constraint WHERE conrelid = sink AND contype = 'c';
END;

-- What a new shadow is given once.  An identity goes on counting, so that no number is used twice.
CREATE OR REPLACE FUNCTION etlantic.sink_settings(sink regclass, shadow text) RETURNS SETOF text
    LANGUAGE sql STRICT
BEGIN ATOMIC
    SELECT format('ALTER TABLE %s %s', shadow, clause) FROM (
        SELECT format('SET TABLESPACE %I', spcname)
        FROM pg_class c JOIN pg_tablespace t ON t.oid = c.reltablespace WHERE c.oid = sink
        UNION ALL
        SELECT format('SET ACCESS METHOD %I', amname)
        FROM pg_class c JOIN pg_am a ON a.oid = c.relam
        WHERE c.oid = sink AND c.relam <> (SELECT relam FROM pg_class WHERE oid = shadow::regclass)
        UNION ALL
        SELECT format('ALTER %I SET ', attname) || setting
        FROM pg_attribute, unnest(ARRAY[
                 'STATISTICS ' || nullif(attstattarget, -1),
                 etlantic.options_sql(ARRAY(SELECT o FROM unnest(attoptions) o
                                            WHERE starts_with(o, 'n_distinct')))]) setting
        WHERE attrelid = sink AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT verb || quote_ident(relname)
        FROM etlantic.sink_indexes(sink, shadow)
             JOIN pg_index ON indexrelid = original JOIN pg_class c ON c.oid = twin,
             unnest(ARRAY[CASE WHEN indisclustered THEN 'CLUSTER ON ' END,
                          CASE WHEN indisreplident THEN 'REPLICA IDENTITY USING INDEX ' END]) verb
    ) c (clause)
    WHERE clause IS NOT NULL
    UNION ALL
    SELECT format('SELECT setval(%L, %s)', twin, last)
    FROM etlantic.sink_sequences(sink, shadow), pg_sequence_last_value(original) last
    WHERE last IS NOT NULL;
END;

-- Takes away what sink_properties() gives, and what default privileges did.
CREATE OR REPLACE FUNCTION etlantic.sink_strip(sink regclass, shadow text) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', shadow, grantee)
    FROM etlantic.table_privileges(shadow::regclass)
    UNION ALL
    SELECT format('DROP POLICY %I ON %s', polname, shadow)
    FROM pg_policy WHERE polrelid = shadow::regclass
    UNION ALL
    SELECT format('DROP TRIGGER %I ON %s', tgname, shadow)
    FROM pg_trigger WHERE tgrelid = shadow::regclass AND NOT tgisinternal
    UNION ALL
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', shadow, conname)
    FROM pg_constraint WHERE conrelid = shadow::regclass AND contype = 'f' AND conparentid = 0
    UNION ALL
    SELECT format('ALTER TABLE %s DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY', shadow)
    FROM pg_class WHERE oid = shadow::regclass AND (relrowsecurity OR relforcerowsecurity);
END;

-- Grants, policies, triggers, foreign keys, options, comments and security labels.
CREATE OR REPLACE FUNCTION etlantic.sink_properties(sink regclass, shadow text) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT statement FROM (
        SELECT 1, format('GRANT %s%s ON %s TO %s%s', privilege, columns, shadow, grantee,
                         CASE WHEN grantable THEN ' WITH GRANT OPTION' END)
        FROM etlantic.table_privileges(sink)
        UNION ALL
        SELECT 2, format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s', polname, shadow,
                         CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                         CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT'
                                     WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                         (SELECT string_agg(etlantic.grantee_sql(r), ', ') FROM unnest(polroles) r),
                         etlantic.policy_clauses(oid, (parse_ident(shadow))[2]))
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
        SELECT 4, format('ALTER TABLE %s %s TRIGGER %I', shadow, etlantic.enabling_sql(tgenabled), tgname)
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
                 'SET ' || etlantic.options_sql(c.reloptions),
                 (SELECT 'SET ' || etlantic.options_sql(reloptions, 'toast.')
                  FROM pg_class WHERE oid = c.reltoastrelid)]) clause
        WHERE c.oid = sink AND clause IS NOT NULL
        UNION ALL
        SELECT 7, format('COMMENT ON %s %s IS %L', object, shadow, description)
        FROM (SELECT 'TABLE', obj_description(sink, 'pg_class')
              UNION ALL
              SELECT format('POLICY %I ON', polname), obj_description(oid, 'pg_policy')
              FROM pg_policy WHERE polrelid = sink
              UNION ALL
              SELECT format('TRIGGER %I ON', tgname), obj_description(oid, 'pg_trigger')
              FROM pg_trigger WHERE tgrelid = sink AND NOT tgisinternal
              UNION ALL
              SELECT format('CONSTRAINT %I ON', conname), obj_description(oid, 'pg_constraint')
              FROM pg_constraint WHERE conrelid = sink AND contype = 'f' AND conparentid = 0
             ) d (object, description)
        WHERE description IS NOT NULL
        UNION ALL
        SELECT 8, format('SECURITY LABEL FOR %I ON %s IS %L', provider,
                         coalesce('COLUMN ' || shadow || '.' || quote_ident(attname),
                                  'TABLE ' || shadow), label)
        FROM pg_seclabel LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
        WHERE classoid = 'pg_class'::regclass AND objoid = sink
    ) s (stage, statement)
    ORDER BY stage, statement COLLATE "C";
END;

-- The views that use one of the columns, and those on them.  A materialized view cannot be pointed
-- at another table, so those of a table that is replaced are all in the way.
CREATE OR REPLACE FUNCTION etlantic.views_in_the_way(sink regclass, columns text[], is_replaced boolean)
    RETURNS SETOF regclass LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH RECURSIVE found (relation) AS (
        SELECT sink::oid
        UNION
        SELECT v.oid
        FROM found f
             JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = f.relation
             JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
             JOIN pg_class v ON v.oid = r.ev_class
        WHERE v.relkind IN ('v', 'm') AND v.relpersistence <> 't'
          AND (f.relation <> sink OR (is_replaced AND v.relkind = 'm') OR d.refobjsubid IN (
                   SELECT attnum FROM pg_attribute WHERE attrelid = sink AND attname = ANY (columns))))
    SELECT relation::regclass FROM found WHERE relation <> sink ORDER BY relation DESC;
END;

-- The functions and operators, other than built-in ones, that a view calls.
CREATE OR REPLACE FUNCTION etlantic.view_calls(relation regclass) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT pg_describe_object(d.refclassid, d.refobjid, 0)
    FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
    WHERE r.ev_class = relation AND d.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass);
END;

-- Reading a constant of a type that contains a domain runs the domain's checks, which can be any
-- role's code.  So a view whose definition has such a type is defined again by its own owner.
CREATE OR REPLACE FUNCTION etlantic.has_checked_types(relation regclass) RETURNS boolean
    LANGUAGE sql STABLE STRICT
    RETURN EXISTS (
        SELECT FROM pg_depend part
                    JOIN pg_depend d ON (d.classid, d.objid) = (part.classid, part.objid)
                    JOIN pg_type t ON d.refclassid = 'pg_type'::regclass AND t.oid = d.refobjid
                    LEFT JOIN pg_type e ON e.oid = t.typelem
        WHERE part.refclassid = 'pg_class'::regclass AND part.refobjid = relation
          AND part.deptype IN ('a', 'i') AND coalesce(e.typtype, t.typtype) NOT IN ('b', 'e'));

-- Points the sink's views at the table that has its name by then.
CREATE OR REPLACE FUNCTION etlantic.sink_views(sink regclass) RETURNS TABLE (statement text, role oid)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT format('CREATE OR REPLACE VIEW %s%s AS %s', v.oid::regclass,
                  ' WITH ' || etlantic.options_sql(v.reloptions), pg_get_viewdef(v.oid)),
           CASE WHEN pg_has_role(v.relowner, 'USAGE') AND etlantic.has_checked_types(v.oid)
                THEN v.relowner ELSE quote_ident(current_user)::regrole::oid END
    FROM pg_class v JOIN pg_rewrite r ON r.ev_class = v.oid AND r.ev_type = '1'
    WHERE v.relkind = 'v' AND r.oid IN (
        SELECT objid FROM pg_depend
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
          AND refobjid = sink)
    ORDER BY v.oid;
END;

-- What else points at the sink, to be run once the shadow has its name.  Anything that is not
-- here, such as another table's foreign key, makes the swap fail.
CREATE OR REPLACE FUNCTION etlantic.sink_dependents(sink regclass, shadow text) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT concat(pg_get_ruledef(oid),
                  format('ALTER TABLE %s %s RULE %I;', sink, etlantic.enabling_sql(ev_enabled), rulename),
                  format('COMMENT ON RULE %I ON %s IS %L', rulename, sink,
                         obj_description(oid, 'pg_rewrite')))
    FROM pg_rewrite WHERE ev_class = sink
    UNION ALL
    SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', d.objid::regclass, sink, a.attname)
    FROM pg_depend d
         JOIN pg_sequence s ON s.seqrelid = d.objid
         JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
    WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass
      AND d.refobjid = sink AND d.deptype = 'a'
      AND a.attname IN (SELECT attname FROM pg_attribute WHERE attrelid = shadow::regclass);
END;

-- Gives the shadow's indexes and sequences the names of the sink's, once that is dropped.
CREATE OR REPLACE FUNCTION etlantic.sink_names(sink regclass, shadow text) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT format('ALTER %s IF EXISTS %s RENAME TO %I', kind, twin, relname)
    FROM (SELECT 'INDEX' AS kind, * FROM etlantic.sink_indexes(sink, shadow)
          UNION ALL
          SELECT 'SEQUENCE', * FROM etlantic.sink_sequences(sink, shadow)) p
         JOIN pg_class c ON c.oid = original
    WHERE twin IS NOT NULL;
END;
