-- Stored proposals and their decisions: see src/store/proposals.h.

CREATE TABLE etlantic.proposal_log (
    LIKE etlantic.evidence,
    subject           text COLLATE "C" NOT NULL,
    kind              text NOT NULL,
    proposal          jsonb NOT NULL,
    contract_revision integer NOT NULL -- the subject's latest at the time, or 0
);

-- Its author has no claim to a row: it may know the subject only by a pseudonym.
CALL etlantic.adopt_table('proposal_log', 'etlantic.readable_at(subject, NULL, recorded_at)');

CREATE TABLE etlantic.proposal_decision_log (
    LIKE etlantic.evidence,
    proposal bigint NOT NULL,
    accepted boolean NOT NULL,
    note     text
);
CREATE INDEX proposal_decision_log_proposal ON etlantic.proposal_decision_log (proposal);
CALL etlantic.adopt_table('proposal_decision_log', $$
    EXISTS (SELECT FROM etlantic.proposal_log p WHERE p.id = proposal_decision_log.proposal)$$);
