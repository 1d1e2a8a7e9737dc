-- Proposals that wait for a person.

CREATE OR REPLACE FUNCTION etl_proposal_add(subject text, proposal jsonb) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_proposal_add IS
    'Stores a proposed contract, adapter or migration for review, and gives its id';

CREATE OR REPLACE FUNCTION etl_proposal_decide(id bigint, accept boolean, note text DEFAULT NULL)
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_proposal_decide IS
    'Accepts or rejects a stored proposal; registers an accepted contract, and runs no SQL';

CREATE OR REPLACE VIEW etlantic.proposals WITH (security_invoker) AS
SELECT p.id, p.subject, p.kind,
       CASE WHEN d.id IS NULL THEN 'pending' WHEN d.accepted THEN 'accepted' ELSE 'rejected' END AS status,
       p.proposal, p.recorded_at AS proposed_at, etlantic.role_name(p.actor) AS actor,
       etlantic.role_name(p.actor_role) AS actor_role, etlantic.role_name(d.actor) AS decided_by,
       d.recorded_at AS decided_at, d.note, etlantic.subject_kind(p.subject) AS subject_kind
FROM etlantic.proposal_log p LEFT JOIN etlantic.proposal_decision_log d ON d.proposal = p.id;
COMMENT ON VIEW etlantic.proposals IS 'Stored proposals, with their authors and what was decided';
