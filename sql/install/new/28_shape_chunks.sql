-- The parts of large shapes.

-- In both tables, a digest is the hash of its content.  A group's content is the digests of its
-- chunks.  As with shapes, the indexes are not unique, so that no transaction waits for another.
CREATE TABLE etlantic.shape_groups (digest bytea NOT NULL, content bytea NOT NULL);
CREATE INDEX shape_groups_digest ON etlantic.shape_groups (digest);
CREATE TABLE etlantic.shape_chunks (digest bytea NOT NULL, content bytea NOT NULL);
CREATE INDEX shape_chunks_digest ON etlantic.shape_chunks (digest);

-- The digests of a large shape's groups.  Its own content is then empty.
ALTER TABLE etlantic.shapes ADD groups bytea;

CALL etlantic.adopt_table('shape_groups', $$
    digest IN (SELECT substr(s.groups, n, 32)
               FROM etlantic.shapes s, generate_series(1, length(s.groups), 32) n)$$);
CALL etlantic.adopt_table('shape_chunks', $$
    digest IN (SELECT substr(g.content, n, 32)
               FROM etlantic.shape_groups g, generate_series(1, length(g.content), 32) n)$$);
