-- Each signed row states its signature scheme.  The column stays NULL in the rows of 0.1.0, as it does
-- when a dump of 0.1.0 is restored, and no table is rewritten.
ALTER TABLE etlantic.adapter_log ADD scheme integer;
ALTER TABLE etlantic.approval_log ADD scheme integer;
ALTER TABLE etlantic.approval_use_log ADD scheme integer;
ALTER TABLE etlantic.audit_log ADD scheme integer;
ALTER TABLE etlantic.checkpoint_log ADD scheme integer;
ALTER TABLE etlantic.classification_log ADD scheme integer;
ALTER TABLE etlantic.contract_document_log ADD scheme integer;
ALTER TABLE etlantic.contract_log ADD scheme integer;
ALTER TABLE etlantic.grant_log ADD scheme integer;
ALTER TABLE etlantic.impact_log ADD scheme integer;
ALTER TABLE etlantic.import_log ADD scheme integer;
ALTER TABLE etlantic.notification_log ADD scheme integer;
ALTER TABLE etlantic.policy_log ADD scheme integer;
ALTER TABLE etlantic.refusal_log ADD scheme integer;
ALTER TABLE etlantic.refusal_name_log ADD scheme integer;
ALTER TABLE etlantic.review_log ADD scheme integer;
ALTER TABLE etlantic.run_block_log ADD scheme integer;
ALTER TABLE etlantic.setting_log ADD scheme integer;
ALTER TABLE etlantic.sink_log ADD scheme integer;
ALTER TABLE etlantic.sink_proposal_log ADD scheme integer;
ALTER TABLE etlantic.version_log ADD scheme integer;
ALTER TABLE etlantic.prepared_versions ADD scheme integer;
