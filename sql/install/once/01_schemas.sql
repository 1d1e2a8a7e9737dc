-- The extension's own schemas.

CREATE SCHEMA etlantic;
COMMENT ON SCHEMA etlantic IS 'Schema history and the evidence around it';

CREATE SCHEMA etlantic_redacted;
COMMENT ON SCHEMA etlantic_redacted IS 'The views of etlantic, with what is classified masked';
