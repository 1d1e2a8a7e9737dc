-- The types that evidence is made of.  docs/internals.md explains the design.

-- A role by OID, with the name and OID that it had.  A dump names it only while it exists.
CREATE TYPE etlantic.role;
CREATE FUNCTION etlantic.role_in(cstring) RETURNS etlantic.role
    AS 'MODULE_PATHNAME', 'etl_role_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.role_out(etlantic.role) RETURNS cstring
    AS 'MODULE_PATHNAME', 'etl_role_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.role_recv(internal) RETURNS etlantic.role
    AS 'MODULE_PATHNAME', 'etl_role_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.role_send(etlantic.role) RETURNS bytea
    AS 'MODULE_PATHNAME', 'etl_role_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE TYPE etlantic.role (
    INPUT = etlantic.role_in, OUTPUT = etlantic.role_out,
    RECEIVE = etlantic.role_recv, SEND = etlantic.role_send,
    INTERNALLENGTH = VARIABLE, STORAGE = main);

-- Only a superuser can write or print one.  It has no operators or casts.
CREATE TYPE etlantic.secret;
CREATE FUNCTION etlantic.secret_in(cstring) RETURNS etlantic.secret
    AS 'MODULE_PATHNAME', 'etl_secret_in' LANGUAGE c STABLE STRICT;
CREATE FUNCTION etlantic.secret_out(etlantic.secret) RETURNS cstring
    AS 'MODULE_PATHNAME', 'etl_secret_out' LANGUAGE c STABLE STRICT;
CREATE FUNCTION etlantic.secret_recv(internal) RETURNS etlantic.secret
    AS 'MODULE_PATHNAME', 'etl_secret_recv' LANGUAGE c STABLE STRICT;
CREATE FUNCTION etlantic.secret_send(etlantic.secret) RETURNS bytea
    AS 'MODULE_PATHNAME', 'etl_secret_send' LANGUAGE c STABLE STRICT;
CREATE TYPE etlantic.secret (
    INPUT = etlantic.secret_in, OUTPUT = etlantic.secret_out,
    RECEIVE = etlantic.secret_recv, SEND = etlantic.secret_send,
    INTERNALLENGTH = VARIABLE, STORAGE = plain);

-- The first columns of every signed table.  etl_evidence_append() fills them.
CREATE TYPE etlantic.evidence AS (
    id          bigint,
    recorded_at timestamptz,
    lane        integer,
    key_id      integer,
    signature   bytea,
    actor       etlantic.role,
    actor_role  etlantic.role
);
