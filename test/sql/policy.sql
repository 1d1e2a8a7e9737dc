-- The extension, the cast and some shorthands for the policy tests.
\set ECHO none
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
CREATE ROLE dev;
CREATE ROLE reviewer;
CREATE ROLE stranger;
GRANT CREATE ON SCHEMA public TO dev;
DO $$ BEGIN PERFORM etl_watch(profile => 'production'), etl_grant('reviewer', 'review'); END $$;

CREATE FUNCTION last_request() RETURNS text LANGUAGE sql SECURITY DEFINER
    RETURN (SELECT request FROM etlantic.refusals ORDER BY id DESC LIMIT 1);

CREATE PROCEDURE enforce(policy jsonb) LANGUAGE sql
    AS $$ SELECT etl_policy_set('custom', policy); SELECT etl_watch(profile => 'custom') $$;

-- The SQLSTATE of a statement, or "ok".
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'ok';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END $$;

CREATE FUNCTION gate(subject text, run text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM etl_schema_gate(subject, run);
    RETURN 'open';
EXCEPTION WHEN SQLSTATE 'YE002' THEN
    RETURN 'closed';
END $$;

-- Such as "1 record accepted, 2 warn observed".
CREATE FUNCTION story(name text) RETURNS text LANGUAGE sql
    RETURN (SELECT string_agg(concat_ws(' ', version, action, state), ', ' ORDER BY version)
            FROM etlantic.history WHERE subject = name);

-- An outside schema, from "name:type" pairs of Avro.
CREATE FUNCTION avro(VARIADIC fields text[]) RETURNS schema_observation LANGUAGE sql
    RETURN etl_schema_parse(jsonb_build_object('type', 'record', 'name', 'event', 'fields',
        (SELECT jsonb_agg(jsonb_build_object('name', split_part(field, ':', 1),
                                             'type', split_part(field, ':', 2)))
         FROM unnest(fields) AS field))::text, 'avro');

\pset format unaligned
\pset tuples_only on
\set ECHO all
