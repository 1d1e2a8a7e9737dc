-- What is masked for roles that have the right "redacted".  The latest row of each pair counts.

CREATE OR REPLACE VIEW etlantic.classifications WITH (security_invoker) AS
SELECT subjects, fields, recorded_at AS classified_at, etlantic.role_name(actor) AS actor
FROM (SELECT DISTINCT ON (subjects, fields) subjects, fields, classified, recorded_at, actor
      FROM etlantic.classification_log ORDER BY subjects, fields, id DESC) latest
WHERE classified;
COMMENT ON VIEW etlantic.classifications IS 'The classifications that are in force';

CREATE OR REPLACE FUNCTION etl_classify(subjects text, fields text DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_classify IS 'Masks subjects, or some of their fields, in etlantic_redacted';

CREATE OR REPLACE FUNCTION etl_declassify(subjects text, fields text DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_declassify IS 'Takes back a classification';
