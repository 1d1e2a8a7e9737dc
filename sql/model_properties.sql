-- Properties of a shape, and shapes from an older inspector, which did not record them.
CREATE EXTENSION etlantic CASCADE;

CREATE FUNCTION shape(version int, properties jsonb DEFAULT NULL, type text DEFAULT 'int32')
    RETURNS schema_observation
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'version', version, 'subject', 'public.t', 'scope', '0000000100000001',
        'fields', jsonb_build_array(jsonb_build_object('name', 'a', 'type', type, 'id', 1)),
        'properties', properties))::schema_observation;
CREATE TABLE shapes AS
SELECT shape(1) AS old, shape(2) AS bare,
       shape(2, '[{"kind": "owner", "attributes": {"role": "ann"}, "id": 5, "definition_id": 7}]') AS owned;

-- Properties are in the digest, and not in the fingerprint.  They survive the text form.
SELECT etl_schema_fingerprint(old) = etl_schema_fingerprint(owned) AS same_fingerprint,
       bare = owned AS same_digest, owned::text::schema_observation::text = owned::text AS round_trip
FROM shapes;

-- What the older side did not record is no difference, in either direction.
SELECT etl_overall_impact(etl_schema_diff(old, owned)) AS forward,
       etl_overall_impact(etl_schema_diff(owned, old)) AS backward
FROM shapes;

-- What both sides record still is.
SELECT kind, path FROM shapes, etl_changes(etl_schema_diff(shape(1, type => 'int16'), owned));
SELECT kind, before, after
FROM shapes, etl_changes(etl_schema_diff(owned, shape(2,
    '[{"kind": "owner", "attributes": {"role": "bob"}, "id": 5, "definition_id": 8}]')));

-- The same role under another name is no new owner.  The owner's id tells the database.
SELECT kind, impact
FROM shapes, etl_changes(etl_schema_diff(owned, shape(2,
    '[{"kind": "owner", "attributes": {"role": "anne"}, "id": 5, "definition_id": 7}]')));

-- In another database the same number may be any role.
SELECT kind, impact
FROM shapes, etl_changes(etl_schema_diff(owned, shape(2,
    '[{"kind": "owner", "attributes": {"role": "anne"}, "id": 6, "definition_id": 7}]')));

\set SHOW_CONTEXT never
SELECT shape(1, '[]');
SELECT shape(99);
SELECT shape(2, '[{"kind": "colour"}]');
SELECT shape(2, '[{"kind": "owner", "attributes": {"colour": "red"}}]');
SELECT shape(2, '[{"kind": "owner"}, {"kind": "owner"}]');
SELECT shape(2, '[{"kind": "privilege", "name": "ann", "field": "b"}]');
