-- pg_dump no longer reads the tables themselves.  No function takes a table off its list, and
-- dropping each from the extension and adding it again would make its present privileges the
-- initial ones, which a dump leaves out.
UPDATE pg_extension SET extconfig = NULL, extcondition = NULL WHERE extname = 'etlantic';
