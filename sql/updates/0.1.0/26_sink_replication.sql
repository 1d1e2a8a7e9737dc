-- What a sync learns of a subscription's health.
ALTER TABLE etlantic.sink_feeds ADD left_out text[];
ALTER TABLE etlantic.sink_streams ADD synced_at timestamptz, ADD marks text[];
