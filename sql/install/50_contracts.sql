-- Contracts and adapters.  In each log a subject's latest row counts.

CREATE OR REPLACE FUNCTION etlantic.adapter_problem(subject text, adapter text) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_adapter_problem' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION etlantic.adapter_gaps(reference text, adapter regclass) RETURNS TABLE (problem text)
    AS 'MODULE_PATHNAME', 'etl_adapter_gaps' LANGUAGE c STRICT ROWS 2;

CREATE OR REPLACE VIEW etlantic.contracts WITH (security_invoker) AS
SELECT c.subject, c.revision, latest AND NOT c.retired AS in_force,
       CASE WHEN latest THEN etlantic.contract_status(c.subject) END AS status,
       c.format, c.object, c.version, c.retired, c.recorded_at AS registered_at,
       etlantic.role_name(c.actor) AS actor, etlantic.role_name(c.actor_role) AS actor_role,
       etlantic.hash_text(c.fingerprint) AS fingerprint, encode(c.document_hash, 'hex') AS sha256,
       (SELECT convert_from(d.document, 'UTF8') FROM etlantic.contract_document_log d
        WHERE d.id = c.document) AS document,
       etlantic.subject_kind(c.subject) AS subject_kind
FROM etlantic.contract_log c,
     LATERAL (SELECT NOT EXISTS (SELECT FROM etlantic.contract_log
                                 WHERE subject = c.subject AND revision > c.revision)) l (latest);
COMMENT ON VIEW etlantic.contracts IS 'One row for each revision of each subject''s contract';

CREATE OR REPLACE VIEW etlantic.adapters WITH (security_invoker) AS
SELECT subject, adapter, presents, problem IS NULL AS ok, problem, recorded_at AS registered_at,
       etlantic.role_name(actor) AS actor, etlantic.role_name(actor_role) AS actor_role,
       etlantic.subject_kind(subject) AS subject_kind
FROM (SELECT DISTINCT ON (subject, adapter) subject, adapter, presents, recorded_at, actor, actor_role
      FROM etlantic.adapter_log ORDER BY subject, adapter, id DESC) latest,
     etlantic.adapter_problem(subject, adapter) AS problem
WHERE presents IS NOT NULL;
COMMENT ON VIEW etlantic.adapters IS 'The registered adapters, and whether each still works';

CREATE OR REPLACE FUNCTION etl_contract_register(document text, format text DEFAULT 'odcs',
                                      schema text DEFAULT NULL, subject text DEFAULT NULL,
                                      object text DEFAULT NULL)
    RETURNS TABLE (subject text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 2;
COMMENT ON FUNCTION etl_contract_register IS
    'Stores a revision of a contract, and returns the subjects that it binds';

CREATE OR REPLACE FUNCTION etl_contract_export(reference text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_contract_export IS 'A schema as an ODCS contract, in YAML';

CREATE OR REPLACE FUNCTION etl_schema_check(subject text)
    RETURNS TABLE (kind text, path text, before text, after text, impact drift_impact,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text, basis text, verdict text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 5;
COMMENT ON FUNCTION etl_schema_check IS
    'How a subject differs from its contract, its baseline and its previous version';

-- The same rows, with no audit event.
CREATE OR REPLACE FUNCTION etlantic.checked_changes(subject text)
    RETURNS TABLE (kind text, path text, before text, after text, impact drift_impact,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text, basis text, verdict text)
    AS 'MODULE_PATHNAME', 'etl_checked_changes' LANGUAGE c ROWS 5;

CREATE OR REPLACE FUNCTION etl_schema_incompatibilities(subject text, candidate schema_observation,
                                             mode text DEFAULT 'backward')
    RETURNS TABLE (version integer, direction text, path text, problem text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 2;
COMMENT ON FUNCTION etl_schema_incompatibilities IS
    'Why a schema registry in this mode would refuse the candidate';

CREATE OR REPLACE FUNCTION etl_schema_compatible(subject text, candidate schema_observation,
                                      mode text DEFAULT 'backward') RETURNS boolean
    LANGUAGE sql
    RETURN NOT EXISTS (SELECT FROM etl_schema_incompatibilities(subject, candidate, mode));
COMMENT ON FUNCTION etl_schema_compatible IS
    'Whether a schema registry in this mode would accept the candidate';

CREATE OR REPLACE FUNCTION etl_schema_propose(subject text) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_schema_propose IS
    'The next contract and an adapter view, for a person to review; applies nothing';

CREATE OR REPLACE FUNCTION etl_adapter_register(subject text, adapter regclass) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_adapter_register IS
    'Names a view that presents a subject in an older shape, and returns which';

CREATE OR REPLACE FUNCTION etl_adapter_remove(subject text, adapter text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_adapter_remove IS 'Stops a view from counting as an adapter';
