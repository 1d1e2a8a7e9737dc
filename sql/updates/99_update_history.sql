-- When the update commits, the history catches up with the new release.
SELECT etlantic.finish_update();
