-- For tests of the properties of tables and views.  :news comes from capture.sql.
\i test/sql/capture.sql
\set ECHO none

-- Lists a relation's properties, but for an owner who is the test's own role.
CREATE FUNCTION harness.properties(regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT replace(concat_ws(' | ', '  ' || (p ->> 'kind'), p ->> 'field', p ->> 'name', p ->> 'attributes'),
                   '"' || session_user || '"', '"me"')
    FROM jsonb_path_query(public.etl_schema_inspect($1)::text::jsonb, 'strict $.**.properties[*]') p
    WHERE p -> 'attributes' <> jsonb_build_object('role', session_user::text) $$;
\set ECHO all
