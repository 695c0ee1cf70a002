PRAGMA page_size = 16384;
PRAGMA application_id = 1131299681;
PRAGMA user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE checkpoints (
  path      TEXT PRIMARY KEY NOT NULL, -- the transcript
  offset    INTEGER NOT NULL, -- just past the last newline folded
  version   INTEGER NOT NULL, -- the fold's version
  kind      TEXT NOT NULL,    -- the fold's name
  model     TEXT,             -- the model in effect at offset
  fold      TEXT NOT NULL,    -- the state at offset, as JSON
  pruned    INTEGER,          -- how far the fold has pruned the state
  size      INTEGER NOT NULL, -- the stat taken before the read
  mtime_ns  INTEGER NOT NULL,
  ctime_ns  INTEGER NOT NULL,
  inode     INTEGER NOT NULL,
  head_hash INTEGER NOT NULL, -- XXH3 of the first 4 KiB before offset
  tail_hash INTEGER NOT NULL, -- XXH3 of the last 4 KiB before offset
  checksum  INTEGER NOT NULL  -- XXH3 of the other columns
, btime_ns INTEGER NOT NULL DEFAULT 0);
INSERT INTO checkpoints VALUES('/HOME/data/sessions/s/transcript.jsonl',97,2,'construct',NULL,'{"seq":1,"message_count":1,"last_message_at":"2027-01-04T17:00:00Z","last_message_role":"user","last_message":"old text","last_error":null,"model":null,"context_used":null,"context_window":null,"context_segments":[],"last_activity_at":"2027-01-04T17:00:00Z","skipped_lines":0,"tokens":{"input":0,"output":0,"cached":0,"cache_write":null},"history":{}}',NULL,97,1799302343724878070,1799302343724878070,10077835,3495794322062073484,3495794322062073484,-6567619726265490019,1799302343724878070);
INSERT INTO checkpoints VALUES('/HOME/.claude/projects/p/a.jsonl',138,3,'claude','opus','{"seq":1,"message_count":1,"last_message_at":"2027-01-04T17:00:00Z","last_message_role":null,"last_message":null,"last_error":null,"model":"opus","context_used":0,"context_window":null,"context_segments":[],"last_activity_at":"2027-01-04T17:00:00Z","skipped_lines":0,"cwd":null,"session_id":null,"has_main_reply":true,"calls":{"models":["opus"],"list":{"sum_with_copies":{"input":0,"output":7,"cached":0,"cache_write":0},"packed":"AR9Olh62MsbmgPqlmtxoAAEABwABAA=="}}}',NULL,138,1799302343724878070,1799302343724878070,10192520,-1306675595284210567,-1306675595284210567,5849184548734756516,1799302343724878070);
INSERT INTO checkpoints VALUES('/HOME/.codex/sessions/a.jsonl',80,4,'codex',NULL,'{"seq":1,"message_count":0,"last_message_at":null,"last_message_role":null,"last_message":null,"last_error":null,"model":null,"context_used":null,"context_window":null,"context_segments":[],"last_activity_at":null,"skipped_lines":0,"id":"a","parent_id":null,"cwd":null,"is_subagent":false,"lineage":[],"total":null,"recent_records":[],"compaction":null,"unpaired_message":null,"calls":{"models":[],"list":{"sum_with_copies":{"input":0,"output":0,"cached":0,"cache_write":null},"packed":"AA=="}},"last_count_spelling":null}',NULL,80,1799302343724878070,1799302343724878070,10199200,5011902627773100769,5011902627773100769,-869989735686729135,1799302343724878070);
CREATE TABLE checkpoint_epoch (
  epoch INTEGER NOT NULL -- random; a commit begun under another value is dropped
);
INSERT INTO checkpoint_epoch VALUES(-4481858275221520962);
COMMIT;
