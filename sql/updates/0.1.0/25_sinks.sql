-- Who decided a proposal, and how far an outside sink's DDL has run.
ALTER TABLE etlantic.sink_proposal_log ADD decider etlantic.role, ADD statements text[], ADD ran integer;
