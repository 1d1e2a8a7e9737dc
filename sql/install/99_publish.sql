-- Moves the public types, their operators and the etl_* functions to the extension's schema.

DO $$
DECLARE
    member text;
BEGIN
    FOR member IN
        SELECT format('ROUTINE %s', oid::regprocedure) FROM pg_proc
        WHERE pronamespace = 'etlantic'::regnamespace AND proname LIKE 'etl\_%'
        UNION ALL
        SELECT format('OPERATOR %s', oid::regoperator) FROM pg_operator
        WHERE oprnamespace = 'etlantic'::regnamespace
        UNION ALL
        SELECT format('OPERATOR %s schema_observation_ops USING %s', kind, method)
        FROM unnest('{CLASS,FAMILY}'::text[]) kind, unnest('{btree,hash}'::text[]) method
    LOOP
        EXECUTE format('ALTER %s SET SCHEMA %s', member,
                       (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'etlantic'));
    END LOOP;
END
$$;

ALTER TYPE drift_impact SET SCHEMA @extschema@;
ALTER TYPE schema_observation SET SCHEMA @extschema@;
ALTER TYPE change_set SET SCHEMA @extschema@;
