-- The table that says what is masked.

CREATE TABLE etlantic.classification_log (
    LIKE etlantic.evidence,
    subjects   text NOT NULL,
    fields     text, -- NULL for whole subjects
    classified boolean NOT NULL
);
CALL etlantic.adopt_table('classification_log', $$(SELECT etlantic.holds('read', '*'))$$);
