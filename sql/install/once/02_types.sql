-- The public types, with their input and output, casts and operators.

CREATE TYPE drift_impact AS ENUM (
    'informational', 'compatible', 'conditionally_compatible', 'unknown', 'breaking');
COMMENT ON TYPE drift_impact IS 'How much a change can hurt, mildest first';

CREATE TYPE schema_observation;
CREATE FUNCTION etlantic.observation_in(cstring) RETURNS schema_observation
    AS 'MODULE_PATHNAME', 'etl_observation_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_out(schema_observation) RETURNS cstring
    AS 'MODULE_PATHNAME', 'etl_observation_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_recv(internal) RETURNS schema_observation
    AS 'MODULE_PATHNAME', 'etl_observation_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_send(schema_observation) RETURNS bytea
    AS 'MODULE_PATHNAME', 'etl_stored_value_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE TYPE schema_observation (
    INPUT = etlantic.observation_in, OUTPUT = etlantic.observation_out,
    RECEIVE = etlantic.observation_recv, SEND = etlantic.observation_send,
    INTERNALLENGTH = VARIABLE, STORAGE = extended);
COMMENT ON TYPE schema_observation IS 'One schema, with its subject and provenance';

CREATE TYPE change_set;
CREATE FUNCTION etlantic.change_set_in(cstring) RETURNS change_set
    AS 'MODULE_PATHNAME', 'etl_change_set_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.change_set_out(change_set) RETURNS cstring
    AS 'MODULE_PATHNAME', 'etl_change_set_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.change_set_recv(internal) RETURNS change_set
    AS 'MODULE_PATHNAME', 'etl_change_set_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.change_set_send(change_set) RETURNS bytea
    AS 'MODULE_PATHNAME', 'etl_stored_value_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE TYPE change_set (
    INPUT = etlantic.change_set_in, OUTPUT = etlantic.change_set_out,
    RECEIVE = etlantic.change_set_recv, SEND = etlantic.change_set_send,
    INTERNALLENGTH = VARIABLE, STORAGE = extended);
COMMENT ON TYPE change_set IS 'The classified changes between two schemas';

CREATE CAST (schema_observation AS jsonb) WITH INOUT;
CREATE CAST (jsonb AS schema_observation) WITH INOUT;
CREATE CAST (change_set AS jsonb) WITH INOUT;
CREATE CAST (jsonb AS change_set) WITH INOUT;

-- Observations compare by digest.  The order means nothing, but lets them be sorted and grouped.
CREATE FUNCTION etlantic.observation_eq(schema_observation, schema_observation) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_observation_eq' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_ne(schema_observation, schema_observation) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_observation_ne' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_lt(schema_observation, schema_observation) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_observation_lt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_le(schema_observation, schema_observation) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_observation_le' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_gt(schema_observation, schema_observation) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_observation_gt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_ge(schema_observation, schema_observation) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_observation_ge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_cmp(schema_observation, schema_observation) RETURNS integer
    AS 'MODULE_PATHNAME', 'etl_observation_cmp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.observation_hash(schema_observation) RETURNS integer
    AS 'MODULE_PATHNAME', 'etl_observation_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE OPERATOR = (
    LEFTARG = schema_observation, RIGHTARG = schema_observation, FUNCTION = etlantic.observation_eq,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES);
CREATE OPERATOR <> (
    LEFTARG = schema_observation, RIGHTARG = schema_observation, FUNCTION = etlantic.observation_ne,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel);
CREATE OPERATOR < (
    LEFTARG = schema_observation, RIGHTARG = schema_observation, FUNCTION = etlantic.observation_lt,
    COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel);
CREATE OPERATOR <= (
    LEFTARG = schema_observation, RIGHTARG = schema_observation, FUNCTION = etlantic.observation_le,
    COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel);
CREATE OPERATOR > (
    LEFTARG = schema_observation, RIGHTARG = schema_observation, FUNCTION = etlantic.observation_gt,
    COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel);
CREATE OPERATOR >= (
    LEFTARG = schema_observation, RIGHTARG = schema_observation, FUNCTION = etlantic.observation_ge,
    COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel);
CREATE OPERATOR CLASS schema_observation_ops DEFAULT FOR TYPE schema_observation USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 etlantic.observation_cmp(schema_observation, schema_observation);
CREATE OPERATOR CLASS schema_observation_ops DEFAULT FOR TYPE schema_observation USING hash AS
    OPERATOR 1 =, FUNCTION 1 etlantic.observation_hash(schema_observation);
