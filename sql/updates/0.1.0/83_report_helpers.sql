-- The report, as it has just been defined, no longer calls these.
DROP FUNCTION etlantic.timeline_facts(text, integer), etlantic.graph_facts(text),
              etlantic.report_graph(jsonb, text);
